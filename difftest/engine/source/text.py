"""Changes to the text of a program, and the tools that work on all of it."""

import re
import subprocess
import tempfile
from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path
from typing import NamedTuple

import clang_format

from difftest.engine.source.syntax import Node, Tree
from difftest.model.program import Program, write_headers
from difftest.reference import clang

TOKEN = re.compile(rb'"(?:\\.|[^"\\])*"|\.?\d(?:[eEpP][-+]|[\w.])*|\w+|\S')
_STYLE = (
    "{BasedOnStyle: LLVM, ColumnLimit: 120, MaxEmptyLinesToKeep: 0, AllowShortFunctionsOnASingleLine: Empty, "
    "AllowShortIfStatementsOnASingleLine: WithoutElse, AllowShortLoopsOnASingleLine: true}"
)
_TYPES = ("TypedefDecl", "RecordDecl", "EnumDecl")


class Change(NamedTuple):
    start: int
    end: int
    new: bytes = b""


Edit = Sequence[Change]  # the changes of one step, which stand or fall together


def applied(tree: Tree, edits: Iterable[Edit]) -> str:
    """Leaves out each edit that overlaps an earlier one."""
    return _changed(tree, _compatible(tree, edits))


def swept(tree: Tree, edits: Iterable[Edit], kernel: str) -> str:
    """Like `applied`, and then without the declarations that nothing uses."""
    changes = _compatible(tree, edits)
    while dead := list(unused(tree, changes, kernel)):
        changes = [one for one in changes if not any(d.start <= one.start and one.end <= d.end for d in dead)] + dead
    return _changed(tree, changes)


def unused(tree: Tree, changes: Sequence[Change], kernel: str) -> Iterator[Change]:
    """A removal of each function, variable or type that nothing would use after these changes."""
    gone = bytearray(len(tree.text) + 1)
    for change in changes:
        gone[change.start : change.end] = b"\1" * (change.end - change.start)
    added = set(TOKEN.findall(b" ".join(change.new for change in changes)))
    words: dict[bytes, list[int]] = {}
    for token in TOKEN.finditer(tree.text):
        words.setdefault(token[0], []).append(token.start())

    def is_used(declaration: Node, start: int, end: int) -> bool:
        names = [one.name.encode() for one in (declaration, *declaration.of_kind("EnumConstantDecl")) if one.name]
        places = [at for name in names for at in words.get(name, ())]
        if declaration.kind not in _TYPES:  # clang records no use of a type
            places = [use.start for use in declaration.uses]
        return not added.isdisjoint(names) or any(not gone[at] and not start <= at < end for at in places)

    for start, end, declarations in _declarations(tree):
        needed = (one.name == kernel or is_used(one, start, end) for one in declarations)
        if not (gone[start] or any(needed)):
            yield Change(start, end)


def _declarations(tree: Tree) -> Iterator[tuple[int, int, list[Node]]]:
    """Each statement that only declares, with its place. One such as `typedef struct {} a;` has several nodes."""
    groups: list[list[Node]] = []
    for node in tree.root.children:
        if groups and node.start < max(one.end for one in groups[-1]):
            groups[-1].append(node)
        else:
            groups.append([node])
    for group in groups:
        yield min(one.start for one in group), max(map(tree.statement_end, group)), group
    for node in tree.all("DeclStmt"):
        if node.is_statement:
            yield node.start, node.end, node.children


def _compatible(tree: Tree, edits: Iterable[Edit]) -> list[Change]:
    taken, changes = bytearray(len(tree.text) + 1), list[Change]()
    for edit in edits:
        if not any(1 in taken[change.start : change.end] for change in edit):
            changes += edit
            for change in edit:
                taken[change.start : change.end] = b"\1" * (change.end - change.start)
    return changes


def _changed(tree: Tree, changes: Iterable[Change]) -> str:
    parts, at = [], 0
    for change in sorted(changes, key=lambda change: (change.start, change.end)):
        parts += [tree.text[at : change.start], change.new]
        at = max(at, change.end)
    return b" ".join([*parts, tree.text[at:]]).decode(errors="replace")


def preprocessed(program: Program, capabilities: frozenset[str]) -> str:
    """With its own headers and macros expanded. OpenCL's, such as CLK_LOCAL_MEM_FENCE, keep their names."""
    with tempfile.TemporaryDirectory() as folder:
        write_headers((*program.route.files, *program.route.headers), Path(folder))
        flags = [*clang.language_flags(program.options, capabilities), "-cl-no-stdinc", "-E", "-P"]
        done = clang.run(flags, program.source, folder if program.route.files or program.route.headers else None)
    return program.source if done.returncode else done.stdout


def formatted(source: str) -> str:
    command = [str(clang_format.get_executable("clang-format")), f"--style={_STYLE}", "--assume-filename=k.cl"]
    return subprocess.run(command, input=source, capture_output=True, text=True, check=True).stdout.strip() + "\n"
