"""Splits preprocessed C or OpenCL C into its functions and type declarations. Bodies stay text."""

import re
import subprocess
from collections.abc import Iterator, Sequence
from typing import NamedTuple

from difftest.errors import UsageError
from difftest.reference.build import COMPILE_SECONDS, compiler

_NOISE = re.compile(r"""(?m)^[ \t]*#.*|"(?:\\.|[^"\\\n])*"|'(?:\\.|[^'\\\n])*'""")
_QUALIFIERS = re.compile(r"\b(?:__)?(?:const|volatile|restrict|register|global|local|constant|private)(?:__)?\b")
_OPENERS, _CLOSERS = "([{<", ")]}>"


class Declared(NamedTuple):
    """A function's parameter."""

    text: str
    name: str
    type: str  # without qualifiers, and of the elements if it is a pointer
    is_pointer: bool


class Function(NamedTuple):
    name: str
    head: str  # its attributes, and everything before its name
    parameters: tuple[Declared, ...]
    body: str

    @property
    def returns(self) -> str:
        return bare(re.sub(r"\b(?:__)?(?:static|inline|extern)(?:__)?\b", "", without_attributes(self.head)))


class Unit(NamedTuple):
    functions: list[Function]
    declarations: list[str]


def marked(text: str, file: str, line: int = 1) -> str:
    """Puts a `#line` before the text, so that compilers name the file in their messages."""
    return f'#line {line} "' + re.sub(r'["\\\x00-\x1f]', "_", file) + f'"\n{text}\n'


def preprocess(text: str, flags: Sequence[str]) -> str:
    command = [*compiler(), "-E", "-P", "-w", *flags, "-x", "c", "-"]
    done = subprocess.run(command, input=text.encode(), capture_output=True, timeout=COMPILE_SECONDS, check=False)
    if done.returncode:
        raise UsageError(done.stderr.decode(errors="replace").strip())
    return done.stdout.decode(errors="replace")


def read(preprocessed: str) -> Unit:
    text = _NOISE.sub(" ", preprocessed)
    unit, start, at = Unit([], []), 0, 0
    stops = re.compile(r"[;{]")
    while stop := stops.search(text, at):
        if stop[0] == ";":
            unit.declarations.append(text[start : stop.end()].strip())
            start = at = stop.end()
            continue
        at = closing(text, stop.start())
        head = text[start : stop.start()]
        if named := re.fullmatch(r"(?s)([^(=]*?)(\w+)\s*\((.*)\)\s*", without_attributes(head)):
            parameters = tuple(_declared(part) for part in split(named[3]) if part not in ("", "void"))
            attributes = " ".join(head[first:last] for first, last in _attributes(head))
            unit.functions.append(Function(named[2], f"{attributes} {named[1]}", parameters, text[stop.start() : at]))
            start = at
    return unit


def closing(text: str, opening: int) -> int:
    """The position after the bracket that matches the one at `opening`."""
    pair = text[opening] + _CLOSERS[_OPENERS.index(text[opening])]
    depth = 0
    for bracket in re.compile(f"[{re.escape(pair)}]").finditer(text, opening):
        depth += 1 if bracket[0] == pair[0] else -1
        if not depth:
            return bracket.end()
    return len(text)


def split(text: str) -> list[str]:
    """Splits the text at the commas that are outside all brackets."""
    parts, depth, start = [], 0, 0
    for mark in re.finditer(r"[][(){}<>,]", text):
        depth += (mark[0] in _OPENERS) - (mark[0] in _CLOSERS)
        if mark[0] == "," and not depth:
            parts.append(text[start : mark.start()].strip())
            start = mark.end()
    return [*parts, text[start:].strip()]


def without_attributes(text: str) -> str:
    for first, last in reversed(list(_attributes(text))):
        text = f"{text[:first]} {text[last:]}"
    return text


def bare(type_text: str) -> str:
    return " ".join(_QUALIFIERS.sub(" ", type_text).split())


def _attributes(text: str) -> Iterator[tuple[int, int]]:
    return ((found.start(), closing(text, found.end() - 1)) for found in re.finditer(r"__attribute(?:__)?\s*\(", text))


def _declared(text: str) -> Declared:
    words = bare(re.sub(r"\[.*\]|[*()]", " ", text)).split() or [""]
    return Declared(text, words[-1], " ".join(words[:-1]), "*" in text or "[" in text)
