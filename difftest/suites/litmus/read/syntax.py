"""The grammar, its errors, and the parts that both formats share: the initial state and the condition."""

import functools
from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import replace
from typing import Any

from lark import Lark, Token, Tree, UnexpectedCharacters, UnexpectedInput, UnexpectedToken

from difftest.errors import UsageError
from difftest.suites.litmus import program
from difftest.suites.litmus.program import Binary, Condition, Expression, Location, Register, Test, Thread, Variable

Node = Any  # a Lark tree or token: the grammar, not the type, says which

MAX_NESTING = 64
MAX_NODES = 5000
MAX_ARRAY = 16
TEMPORARY = "0"  # starts the registers that a reader makes up, so that they are no identifiers and never clash
GAVE_UP = "gave_up"  # the register that a thread sets when it abandons a loop
_DESCRIPTIONS = {"$END": "the end of the file", "QUANTIFIER": "exists, ~exists or forall", "PLACED": "a memory map"}
_DESCRIPTIONS |= {name: f"a {name.lower()}" for name in ("NAME", "NUMBER", "TYPE", "THREAD")}
_DESCRIPTIONS |= {"OPCODE": "an instruction", "HEADER": "OPENCL, RACE_OPENCL or GPU_PTX"}


class LitmusError(UsageError):
    """An error in a test's text. Its message starts with the line and column."""

    @classmethod
    def at(cls, place: Node, message: str) -> LitmusError:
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
        raise LitmusError(f"line {error.line}, column {error.column}: {_describe_error(error)}") from None
    pending, nodes = [(tree, 0)], 0
    while pending:
        node, depth = pending.pop()
        nodes += 1
        if not node.meta.empty and (depth > MAX_NESTING or nodes > MAX_NODES):
            problem = f"nests more than {MAX_NESTING} deep" if depth > MAX_NESTING else "is too large"
            raise LitmusError.at(node, f"the test {problem}")
        pending += [(child, depth + 1) for child in node.children if isinstance(child, Tree)]
    return tree


def _describe_error(error: UnexpectedInput) -> str:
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


def check_title(title: Token, index: int) -> None:
    if thread_number(title) != index:
        raise LitmusError.at(title, f"expected P{index}")


def number(node: Node) -> int:
    *sign, digits = node.children if isinstance(node, Tree) else [node]
    value = int(str(digits), 16 if "x" in str(digits).lower() else 10) * (-1 if sign else 1)
    if not -(2**31) <= value < 2**32:
        raise LitmusError.at(node, f"{value} does not fit in 32 bits")
    return program.wrap(value)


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
    memory = dict(locations)
    for name, values in initial_memory(tree).items():
        declared = memory.get(name, Location())
        for at, value in enumerate(values):
            memory[program.element(name, at)] = replace(declared, initial=value, element=(name, at) if at else None)
    conditions = children(tree, "condition")
    if len(conditions) != 1:
        raise LitmusError.at([tree, *conditions][-1], "a test needs exactly one exists, ~exists or forall condition")
    labels: dict[Variable, str] = {}

    def variable(node: Node) -> Variable:
        owner, name = node.children[0] if node.data == "variable" else None, identifier(tokens(node, "NAME")[0])
        index = thread_number(owner) if owner else -1
        found: Variable = program.element(name, sum(number(size.children[0]) for size in children(node, "size")))
        if 0 <= index < len(threads) and name in threads[index].registers and not tokens(node, "OWNED"):
            found = Register(index, name)
        elif found not in memory:
            or_register = f" or a register of P{index}" if owner else ""
            raise LitmusError.at(node, f"{found} is not a location{or_register}")
        labels.setdefault(found, "".join(text[node.meta.start_pos : node.meta.end_pos].split()))
        return found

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
    # A run in which a thread gave up on a loop is neither a witness nor a counter-example.
    for flag in (Register(index, GAVE_UP) for index, thread in enumerate(threads) if GAVE_UP in thread.registers):
        labels[flag] = str(flag)
        claim = Binary("|", claim, flag) if quantifier == "forall" else Binary("&", claim, Binary("==", flag, 0))
    labels = {name: labels[name] for name in sorted(labels, key=lambda name: (isinstance(name, str), str(name)))}
    written = " ".join(text[conditions[0].meta.start_pos : conditions[0].meta.end_pos].split())
    title = "".join(filter(str.isprintable, "".join(tree.children[0].split()[1:2]))) or "unnamed"
    condition = Condition(quantifier, claim, "".join(filter(str.isprintable, written)), labels)
    return Test(title, memory, tuple(threads), condition, _observed(threads, labels), obstacle)


def _observed(threads: Sequence[Thread], named: Iterable[Variable]) -> tuple[Variable, ...]:
    """Adds every value that is read, and every location whose final value depends on the order of its writes."""
    steps = [(at, step) for at, thread in enumerate(threads) for step in thread.accesses]
    registers = [Register(at, step.target) for at, step in steps if step.target.isidentifier()]
    writes = Counter(step.location for _, step in steps if step.operation != "load")
    return tuple(dict.fromkeys([*named, *registers, *(name for name, count in writes.items() if count > 1)]))
