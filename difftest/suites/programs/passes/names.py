"""Gives a reduced program the names that a person would."""

import itertools
from collections.abc import Iterator

from msgspec.structs import replace

from difftest.suites.programs.recipe import Sample
from difftest.suites.programs.tree import Node, is_counter, query

_NAMES = {
    "output": "out",
    "exchange": "buf",
    "tally": "total",
    "input": "in",
    "tile": "tile",
    "scratch": "scratch",
    "constant": "values",
    "table": "table",
    "preset": "preset",
    "static": "state",
    "image": "image",
    "labelled": "done",
    "argument": "n m u w",
    "function": "f g h",
    "counter": "i j l",
    "id": "id",
    "pointer": "p q r",
    "variable": "a b c d e",
}


def tidied(sample: Sample) -> Sample:
    program = sample.program
    unused = {kind: _fresh_names(names.split()) for kind, names in _NAMES.items()}
    renamed: dict[str, str] = {}
    for node in program.walk():
        if _is_named(node) and node.text not in renamed:
            renamed[node.text] = next(unused[_kind(node)])
    program = program.mapped(lambda node: replace(node, text=renamed[node.text]) if _is_named(node) else node)
    data = {renamed[name]: pattern for name, pattern in sample.data.items() if name in renamed}
    return replace(sample, program=program, data=data)


def _is_named(node: Node) -> bool:
    return node.op in ("name", "resource", "declare", "function", "call", "labelled", "goto") and node.text != "main"


def _kind(node: Node) -> str:
    if node.op == "resource":
        return node.role if node.type.role else "argument"
    if node.op in ("function", "labelled"):
        return node.op
    if node.args == (query("lid"),) and node.text == "id":
        return "id"
    if node.type.kind == "pointer":
        return "pointer"
    return "counter" if is_counter(node.text) else "variable"


def _fresh_names(names: list[str]) -> Iterator[str]:
    return itertools.chain(names, (f"{names[0]}{number}" for number in itertools.count(2)))
