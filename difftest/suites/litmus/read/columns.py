"""Reads the column format, RACE_OPENCL or GPU_PTX, and the logs that echo it."""

import re
from collections.abc import Iterator
from dataclasses import dataclass, field, replace

from lark import Token, Tree

from difftest.spec.atomics import ORDERS
from difftest.suites.litmus import program
from difftest.suites.litmus.program import GLOBAL, LOCAL, Access, Assign, Binary, Expression, Location, Statement
from difftest.suites.litmus.read import syntax
from difftest.suites.litmus.read.syntax import TEMPORARY, LitmusError, Node, children, identifier, number, tokens

_SPACES = {"global": GLOBAL, "shared": LOCAL, "local": LOCAL}
_SCOPES = {"cta": "work_group", "gl": "device", "gpu": "device", "sys": "all_svm_devices"}
_ORDERS = {order: order for order in ORDERS} | {"sc": "seq_cst"}
_UPDATES = {key: key for key in program.FETCHES} | {"exch": "exchange", "cas": "compare_exchange_strong"}
_STEPS = {"inc": "add", "dec": "sub"}
_ARITHMETIC = program.FETCHES | {"mul": "*"}
_COMPARISONS = {"eq": "==", "ne": "!=", "lt": "<", "le": "<=", "gt": ">", "ge": ">="}
# Cache hints, address spaces and types, which change nothing for a 32-bit value.
_IGNORED = re.compile(r"c[agsv]|w[bt]|lu|volatile|weak|global|shared|sync|lo|pred|[bsu](32|64)")
# What each level of a scope tree starts anew.
_LEVELS = {"system": "", "device": "launch", "kernel": "launch", "grid": "launch", "cta": "group", "warp": "warp"}
_LEVELS |= {"work_group": "group", "wg": "group", "sub_group": "warp", "sg": "warp"}


def read(text: str) -> program.Test:
    tree = syntax.parse_tree(text, "columns")
    for log in tokens(tree, "LOG"):
        if re.search(r"^(RACE_OPENCL|GPU_PTX) ", log, re.MULTILINE):
            raise LitmusError.at(log, "this log holds several tests; give each a file of its own")
    titles = children(tree, "heading")[0].children
    for index, title in enumerate(titles):
        syntax.check_title(title, index)
    shared = _TestState(_locations(tree), tree)
    columns = [_ThreadReader(index, shared) for index in range(len(titles))]
    for entry in tree.find_data("register"):
        if not 0 <= syntax.thread_number(entry.children[0]) < len(columns):
            raise LitmusError.at(entry, "the test has no such thread")
        columns[syntax.thread_number(entry.children[0])].declare(entry)
    rows = children(tree, "row")
    for row in rows:
        if len(row.children) != len(columns):
            raise LitmusError.at(row, f"this row has {len(row.children)} columns, and the heading {len(columns)}")
    for index, column in enumerate(columns):
        column.read([instruction for row in rows for instruction in row.children[index].children])
    places = _places(tree, len(columns))
    threads = [program.Thread(tuple(column.body), *places[column.index]) for column in columns]
    test = syntax.assemble(tree, text, shared.locations, threads)
    for log in tokens(tree, "LOG"):
        # The header of a log adds the placement to the name that its results go by.
        if (named := re.search(r"^Test (\S+) ", log, re.MULTILINE)) and test.name.startswith(named[1]):
            test = replace(test, name=named[1])
    if len({thread.home for thread in threads}) > 1 or any(step.form != "bare" for step in test.accesses()):
        return test
    # The narrowest scope that covers the threads is the one that most devices have.
    return test.rewritten(lambda step: [replace(step, scope="work_group") if isinstance(step, Access) else step])


def _locations(tree: Node) -> dict[str, Location]:
    locations = dict.fromkeys(syntax.initial_memory(tree), Location())
    for name, space in (placement.children for placement in children(tree, "placement")):
        if space not in _SPACES:
            raise LitmusError.at(space, f"expected {' or '.join(_SPACES)}")
        locations[str(name)] = Location(_SPACES[space])
    return locations


def _places(tree: Node, count: int) -> list[tuple[int, int, int]]:
    """The warp, work-group and launch of each thread. Threads share only what the scope tree says they do."""
    places: dict[int, tuple[int, int, int]] = {}

    def visit(level: Node, inside: dict[str, int]) -> None:
        kind, *members = level.children
        if kind.lower() not in _LEVELS:
            raise LitmusError.at(kind, f"expected one of {', '.join(_LEVELS)}")
        inside = inside | {_LEVELS[kind.lower()]: count + len(places)}
        for member in members:
            if isinstance(member, Tree):
                visit(member, inside)
                continue
            index = syntax.thread_number(member)
            if index >= count or index in places:
                raise LitmusError.at(member, f"{member} is not a thread, or is placed twice")
            warp = inside.get("warp", index)
            places[index] = (warp, inside.get("group", warp), inside.get("launch", 0))

    for node in children(tree, "tree"):
        visit(node.children[0], {})
        if len(places) < count:
            raise LitmusError.at(node, f"the scope tree leaves out P{min(set(range(count)) - set(places))}")
    return [places.get(index, (index, index, 0)) for index in range(count)]


@dataclass
class _TestState:
    locations: dict[str, Location]
    tree: Node
    moves: int = 0  # bare MOVs so far in the whole test. A log leaves out their values, so the n-th is taken to move n


@dataclass
class _ThreadReader:
    index: int
    shared: _TestState
    body: list[Statement] = field(default_factory=list)
    registers: set[str] = field(default_factory=set)
    pointers: dict[str, tuple[str, Expression]] = field(default_factory=dict)  # a location, and an offset from it
    last_move: int | None = None

    def declare(self, entry: Node) -> None:
        _, name, value = entry.children
        if isinstance(value, Token):
            self.shared.locations.setdefault(identifier(value), Location())
            self.pointers[identifier(name)] = (identifier(value), 0)
        else:
            self.body.append(Assign(self.target(name), number(value) if value else 0))

    def read(self, instructions: list[Node]) -> None:
        names = self.loaded_registers([each for each in instructions if each.children[1].lower() == "ld"])
        for node in instructions:
            guard, opcode, *operands = node.children
            bare = not operands and opcode.lower() in ("mov", "ld", "st")
            steps = self.bare(node, opcode.lower(), names) if bare else self.instruction(node, opcode, operands)
            if guard:
                predicate = self.value(guard.update(value=guard.lstrip("@!")))
                steps = [program.If(Binary("==" if "!" in guard else "!=", predicate, 0), tuple(steps))]
            self.body += steps

    def loaded_registers(self, loads: list[Node]) -> Iterator[str]:
        """For bare LDs: the registers that the condition names for this thread, in the order of their numbers."""
        variables = (node for node in self.shared.tree.find_data("variable") if not tokens(node, "OWNED"))
        ours = (node for node in variables if node.children[0] and syntax.thread_number(node.children[0]) == self.index)
        names = {identifier(tokens(node, "NAME")[0]) for node in ours} - set(self.shared.locations)
        if names and len(names) != len(loads):
            problem = f"P{self.index} has {len(loads)} LD but the condition names {len(names)} of its registers"
            raise LitmusError.at(loads[0], f"{problem}, so the log does not say which LD fills which")
        yield from sorted(names, key=lambda name: (len(name), name))
        yield from (f"{TEMPORARY}{at}" for at in range(len(loads)))

    def bare(self, node: Node, opcode: str, names: Iterator[str]) -> list[Statement]:
        if opcode == "mov":
            self.last_move = self.shared.moves = self.shared.moves + 1
            return []
        location = self.only_location(node, f"which one this {opcode.upper()} uses")
        if opcode == "ld":
            return [Access("load", location, next(names), order="relaxed", form="bare")]
        if self.last_move is None:
            raise LitmusError.at(node, "no MOV comes before this ST, so the log does not say what it stores")
        return [Access("store", location, value=self.last_move, order="relaxed", form="bare")]

    def only_location(self, node: Node, what: str) -> str:
        names = list(self.shared.locations)
        if len(names) != 1:
            count = f"{len(names)} locations ({', '.join(names)})" if names else "no location"
            raise LitmusError.at(node, f"the test has {count} and does not say {what}. If it is a log, use its source")
        return names[0]

    def instruction(self, node: Node, opcode: Token, operands: list[Node]) -> list[Statement]:
        name, *suffixes = opcode.lower().split(".")
        for suffix in suffixes:
            if not _IGNORED.fullmatch(suffix) and suffix not in _SCOPES | _ORDERS | _UPDATES | _STEPS | _COMPARISONS:
                raise LitmusError.at(opcode, f".{suffix} has no OpenCL form here")

        def chosen(table: dict[str, str], default: str = "") -> str:
            return next((table[suffix] for suffix in suffixes if suffix in table), default)

        order, scope = chosen(_ORDERS), chosen(_SCOPES, "device")
        access = Access("", "", order=order or "relaxed", scope=scope, form="explicit" if order else "bare")
        match name, operands:
            case (("membar" | "fence"), []):
                default = "acq_rel" if name == "fence" and suffixes else "seq_cst"
                return [program.Fence(GLOBAL | LOCAL, order or default, scope)]
            case (("bar" | "barrier"), [] | [_]):
                return [program.Barrier(GLOBAL | LOCAL)]
            case (("mov" | "cvt"), [target, source]):
                if isinstance(source, Token) and identifier(source) in self.pointers | self.shared.locations:
                    return self.point(node, target, *self.address(source))
                value = self.value(source)
                return [Assign(self.target(target), value)]
            case "ld", [target, address]:
                place = self.address(address)
                return self.access(replace(access, operation="load", target=self.target(target)), *place)
            case "st", [address, source]:
                return self.access(replace(access, operation="store", value=self.value(source)), *self.address(address))
            case (("atom" | "red"), _) if chosen(_UPDATES | _STEPS):
                access = replace(access, operation=chosen(_UPDATES | _STEPS), form="explicit")
                # The address and the value, after a target if it returns one, and with the value to compare, if any.
                if len(operands) == 2 + sum((name == "atom", access.compares)):
                    return self.update(access, operands, returns=name == "atom", by_one=bool(chosen(_STEPS)))
            case "add", [target, Token() as base, offset] if identifier(base) in self.pointers:
                location, start = self.address(base)
                total = f"{TEMPORARY}{node.meta.start_pos}_offset"
                step = Assign(total, Binary("+", start, self.value(offset)))
                return [step, *self.point(node, target, location, total)]
            case _, [target, left, right] if sign := chosen(_COMPARISONS) if name == "setp" else _ARITHMETIC.get(name):
                value = Binary(sign, self.value(left), self.value(right))
                return [Assign(self.target(target), value)]
        raise LitmusError.at(opcode, f"{opcode} with {len(operands)} operands is not a supported instruction")

    def update(self, access: Access, operands: list[Node], *, returns: bool, by_one: bool) -> list[Statement]:
        address, *rest = operands[1:] if returns else operands
        place, values = self.address(address), [self.value(each) for each in rest]
        access = replace(access, expected=values[0], value=1 if by_one else values[-1])
        return self.access(replace(access, target=self.target(operands[0]) if returns else ""), *place)

    def access(self, access: Access, location: str, offset: Expression) -> list[Statement]:
        return [program.indexed(replace(access, location=location), offset, 1)]

    def point(self, node: Node, target: Node, location: str, offset: Expression) -> list[Statement]:
        if node.children[0]:
            raise LitmusError.at(node, "an address cannot be set under a predicate")
        name = self.target(target)
        self.registers.remove(name)
        self.pointers[name] = (location, offset)
        return []

    def address(self, operand: Node) -> tuple[str, Expression]:
        token: Node = operand.children[0] if isinstance(operand, Tree) else operand
        name = identifier(token)
        if token.type != "NAME" or name in self.registers:
            raise LitmusError.at(operand, "expected a location, or a register that points to one")
        if name in self.pointers:
            return self.pointers[name]
        if name not in self.shared.locations and re.fullmatch(r"r\d+", name):
            return self.only_location(operand, f"which one {name} points to"), 0
        self.shared.locations.setdefault(name, Location())
        return name, 0

    def target(self, operand: Node) -> str:
        if isinstance(operand, Tree) or identifier(operand) in self.shared.locations:
            raise LitmusError.at(operand, "expected a register")
        self.pointers.pop(identifier(operand), None)
        self.registers.add(identifier(operand))
        return identifier(operand)

    def value(self, operand: Node) -> Expression:
        if isinstance(operand, Tree) and operand.data == "signed":
            return number(operand)
        if isinstance(operand, Tree) or identifier(operand) not in self.registers:
            raise LitmusError.at(operand, "expected a number, or a register that holds one")
        return identifier(operand)
