"""The grammar, its errors, and the parts that both formats share: the initial state and the condition."""

import functools
from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any

from lark import Lark, Token, Tree, UnexpectedCharacters, UnexpectedInput, UnexpectedToken

from difftest.errors import UsageError
from difftest.suites.litmus.program import (
    Access,
    Binary,
    Condition,
    Expression,
    Location,
    Test,
    Thread,
    element,
    walk,
    wrap,
)

Node = Any  # a Lark tree or token: the grammar, not the type, says which

MAX_NESTING = 64
MAX_NODES = 5000
MAX_ARRAY = 16
HIDDEN = "0"  # starts the registers that a reader makes up, since no name in a file can
SPUN = "gave_up"  # the register that a thread sets when it abandons a loop
_DESCRIPTIONS = {"$END": "the end of the file", "QUANTIFIER": "exists, ~exists or forall", "PLACED": "a memory map"}
_DESCRIPTIONS |= {name: f"a {name.lower()}" for name in ("NAME", "NUMBER", "TYPE", "THREAD")}
_DESCRIPTIONS |= {"OPCODE": "an instruction", "HEADER": "OPENCL, RACE_OPENCL or GPU_PTX"}


class LitmusError(UsageError):
    """Starts with the line and column."""

    @classmethod
    def at(cls, place: Node, message: str) -> "LitmusError":
        position = place.meta if isinstance(place, Tree) else place
        return cls(f"line {position.line}, column {position.column}: {message}")


@functools.cache
def _parser() -> Lark:
    starts = ["c_like", "columns"]
    return Lark.open("litmus.lark", rel_to=__file__, parser="lalr", start=starts, propagate_positions=True)


def parse_tree(text: str, start: str) -> Node:
    try:
        tree = _parser().parse(text, start)
    except UnexpectedInput as error:
        raise LitmusError(f"line {error.line}, column {error.column}: {_complaint(error)}") from None
    pending, nodes = [(tree, 0)], 0
    while pending:
        node, depth = pending.pop()
        nodes += 1
        if not node.meta.empty and (depth > MAX_NESTING or nodes > MAX_NODES):
            problem = f"nests more than {MAX_NESTING} deep" if depth > MAX_NESTING else "is too large"
            raise LitmusError.at(node, f"the test {problem}")
        pending += [(child, depth + 1) for child in node.children if isinstance(child, Tree)]
    return tree


def _complaint(error: UnexpectedInput) -> str:
    if isinstance(error, UnexpectedCharacters):
        return f"unexpected {error.char!r}"
    assert isinstance(error, UnexpectedToken)
    literals = {each.name: repr(each.pattern.value) for each in _parser().terminals if each.pattern.type == "str"}
    names = _DESCRIPTIONS | literals
    wanted = sorted(names[name] for name in error.accepts or error.expected if name in names)
    found = "end of file" if error.token.type == "$END" else repr(error.token.split("\n")[0][:30])
    return f"unexpected {found}" + (f"; expected {' or '.join(wanted)}" if 0 < len(wanted) < 7 else "")


def children(node: Node, *kinds: str) -> list[Node]:
    return [child for child in node.children if isinstance(child, Tree) and child.data in kinds]


def tokens(node: Node, kind: str) -> list[Token]:
    return [child for child in node.children if isinstance(child, Token) and child.type == kind]


def identifier(token: Token) -> str:
    return str(token).removeprefix("%")


def thread_number(token: Token) -> int:
    return number(token) if token.type == "NUMBER" else int(token[1:])


def number(node: Node) -> int:
    *sign, digits = node.children if isinstance(node, Tree) else [node]
    value = int(str(digits), 16 if "x" in str(digits).lower() else 10) * (-1 if sign else 1)
    if not -(2**31) <= value < 2**32:
        raise LitmusError.at(node, f"{value} does not fit in 32 bits")
    return wrap(value)


def initial_memory(tree: Node) -> dict[str, list[int]]:
    """The elements of each location that the initial state lists."""
    memory = {}
    for entry in tree.find_data("memory"):
        *_, name, size, given = entry.children
        values = [number(value) for value in given.children] if given else []
        length = number(size.children[0]) if size else 1
        if not max(1, len(values)) <= length <= MAX_ARRAY:
            raise LitmusError.at(entry, f"{name} needs from 1 to {MAX_ARRAY} elements, and one for each value")
        memory[identifier(name)] = values + [0] * (length - len(values))
    return memory


def assemble(
    tree: Node, text: str, locations: Mapping[str, Location], threads: Sequence[Thread], obstacle: str = ""
) -> Test:
    """Completes a test with its name, initial values and condition."""
    cells = dict(locations)
    for name, values in initial_memory(tree).items():
        declared = cells.get(name, Location())
        cells |= {element(name, at): replace(declared, initial=value) for at, value in enumerate(values)}
    conditions = children(tree, "condition")
    if len(conditions) != 1:
        raise LitmusError.at([tree, *conditions][-1], "a test needs exactly one exists, ~exists or forall condition")
    labels: dict[str, str] = {}

    def variable(node: Node) -> str:
        owner, name = node.children[0] if node.data == "variable" else None, identifier(tokens(node, "NAME")[0])
        index = thread_number(owner) if owner else -1
        if 0 <= index < len(threads) and name in threads[index].registers and not tokens(node, "OWNED"):
            name = f"{index}:{name}"
        else:
            name = element(name, sum(number(size.children[0]) for size in children(node, "size")))
            if name not in cells:
                raise LitmusError.at(node, f"{name} is not a location" + (f" or a register of P{index}" * bool(owner)))
        labels.setdefault(name, "".join(text[node.meta.start_pos : node.meta.end_pos].split()))
        return name

    def proposition(node: Node) -> Expression:
        if node.data == "equality":
            sign = "!=" if tokens(node, "UNEQUAL") else "=="
            return Binary(sign, variable(node.children[0]), number(node.children[-1]))
        if node.data == "negation":
            return Binary("==", proposition(node.children[0]), 0)
        return Binary("&" if node.data == "both" else "|", *map(proposition, node.children))

    quantifier, claim = "".join(conditions[0].children[0].split()), proposition(conditions[0].children[1])
    for extra in children(tree, "extra"):
        for node in extra.children:
            variable(node)
    for name in (f"{index}:{SPUN}" for index, thread in enumerate(threads) if SPUN in thread.registers):
        labels[name] = name
        claim = Binary("|", claim, name) if quantifier == "forall" else Binary("&", claim, Binary("==", name, 0))
    labels = dict(sorted(labels.items(), key=lambda pair: (":" not in pair[0], pair[0])))
    written = " ".join(text[conditions[0].meta.start_pos : conditions[0].meta.end_pos].split())
    title = "".join(filter(str.isprintable, "".join(tree.children[0].split()[1:2]))) or "unnamed"
    condition = Condition(quantifier, claim, "".join(filter(str.isprintable, written)), labels)
    return Test(title, cells, tuple(threads), condition, _observed(threads, labels), obstacle)


def _observed(threads: Sequence[Thread], named: Mapping[str, str]) -> tuple[str, ...]:
    """Adds every value that is read, and every location whose final value depends on the order of its writes."""
    steps = [(at, step) for at, thread in enumerate(threads) for step in walk(thread.body) if isinstance(step, Access)]
    registers = [f"{at}:{step.target}" for at, step in steps if step.target and not step.target.startswith(HIDDEN)]
    writes = Counter(step.location for _, step in steps if step.operation != "load")
    return tuple(dict.fromkeys([*named, *registers, *(name for name, count in writes.items() if count > 1)]))
