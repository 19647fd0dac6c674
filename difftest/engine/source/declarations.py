"""Edits that remove parameters, members and qualifiers, and that make types plainer."""

import re
from collections.abc import Iterator, Sequence

from difftest.engine.source.syntax import Node, Tree
from difftest.engine.source.text import TOKEN, Change, Edit
from difftest.model.types import SCALARS

_DECORATION = re.compile(
    rb"\b(?:const|volatile|restrict|__restrict|static|inline|__inline|private|__private)\b"
    rb"|__attribute__\s*\(\((?:[^()]|\([^()]*\))*\)\)|(?m:^\s*#\s*pragma.*)"
)
_LONG_SPELLING = re.compile(rb"\b__(?=(?:global|local|constant|kernel|read_only|write_only)\b)")
_PLAIN = ("bool", "unsigned", *SCALARS)
_NUMBER_TYPE = re.compile(rb"(u?(?:char|short|int|long)|half|float|double)(\d*)")


def without(items: Sequence[Node], removed: set[int]) -> list[Change]:
    """Removes some items of a list, with their commas."""
    kept = [at for at in range(len(items)) if at not in removed]
    last = max(kept, default=-1)
    changes = [Change(items[at].start, items[at + 1].start) for at in removed if at < last]
    if last < len(items) - 1:
        changes.append(Change(items[last].end if kept else items[0].start, items[-1].end))
    return changes


def unused_parameters(function: Node) -> set[int]:
    return {at for at, parameter in enumerate(function.of_kind("ParmVarDecl")) if not parameter.uses}


def helper_parameters(tree: Tree) -> Iterator[Edit]:
    for helper in tree.root.of_kind("FunctionDecl"):
        if helper.uses and helper.of_kind("CompoundStmt") and (unused := unused_parameters(helper)):
            lists = [one.of_kind("ParmVarDecl") for one in tree.root.children if one.uses is helper.uses]
            lists += [use.parent.children[1:] for use in helper.uses if use.parent]
            yield [change for items in lists for change in without(items, unused)]


def declarators(tree: Tree) -> Iterator[Edit]:
    """An unused member of a struct, and an unused variable that shares its declaration with others."""
    for member in tree.all("FieldDecl"):
        if not member.uses:
            yield [Change(member.start, tree.statement_end(member))]
    for statement in tree.all("DeclStmt"):
        variables = statement.of_kind("VarDecl")
        for before, variable in zip([None, *variables], variables, strict=False):
            if variable.uses or len(variables) == 1:
                continue
            if before:
                yield [Change(before.end, variable.end)]
            elif name := re.search(rb"[*\s]*\b%s\b" % re.escape(variable.name.encode()), tree[variable]):
                yield [Change(variable.start + name.start(), tree.after_space(variable.end) + 1)]


def initializations(tree: Tree) -> Iterator[Edit]:
    """These make a program longer. With them, removing a store cannot leave a variable without a value."""
    for variable in tree.all("VarDecl"):
        if variable.is_private and not variable.children:
            is_plain = variable.type.endswith("*") or variable.type.partition(" ")[0] in _PLAIN
            yield [Change(variable.end, variable.end, b"= 0" if is_plain and "[" not in variable.type else b"= {0}")]


def late_declarations(tree: Tree) -> Iterator[Edit]:
    """`int x = 0; ... x = 1;` becomes `int x = 1;`."""
    for statement in tree.all("DeclStmt"):
        variable, *others = statement.children
        store = variable.uses[0].parent if variable.uses and not others else None
        if store and store.operator == "=" and store.children[0] is variable.uses[0]:
            head = tree[variable].partition(b"=")[0]
            yield [Change(statement.start, statement.end), Change(store.start, variable.uses[0].end, head)]


def decorations(tree: Tree) -> Iterator[Edit]:
    """Qualifiers, attributes and pragmas, and the underscores of `__global` and its kin."""
    for found in _DECORATION.finditer(tree.text):
        yield [Change(*found.span())]
    yield [Change(found.start(), found.end()) for found in _LONG_SPELLING.finditer(tree.text)]


def plainer_types(tree: Tree) -> Iterator[Edit]:
    """Throughout the program, a typedef becomes what it stands for, a vector a scalar, and a scalar an int."""
    places: dict[bytes, list[re.Match[bytes]]] = {}
    for token in TOKEN.finditer(tree.text):
        places.setdefault(token[0], []).append(token)
    for name in tree.all("TypedefDecl"):
        meaning = tree[name].removeprefix(b"typedef").removesuffix(name.name.encode())
        if b"{" not in meaning:
            uses = (use for use in places.get(name.name.encode(), ()) if not name.start <= use.start() < name.end)
            yield [Change(name.start, tree.statement_end(name)), *(Change(*use.span(), meaning) for use in uses)]
    for word, tokens in places.items():
        if (found := _NUMBER_TYPE.fullmatch(word)) and word != b"int":
            yield [Change(*token.span(), found[1] if found[2] else b"int") for token in tokens]
