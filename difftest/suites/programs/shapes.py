"""Describes a program by its traits. Those of a reduced program are what its failure needs, and name its finding."""

from collections import defaultdict
from typing import NamedTuple

from difftest.suites.programs.operations import OPERATIONS
from difftest.suites.programs.tree import JUMPS, LOOPS, Node, Path, root

Shape = tuple[str, ...]

# Most telling first. Built-ins and conversions, which are named as they come, go between the two lists.
_VARYING_RETURN = "a return in a varying branch before a barrier"
_STALE_LOAD = "a load that outlives a barrier and a store to its memory"
_VARYING_LOOP = "a varying loop and a barrier"
_REPEATED = "a barrier in a loop"
_SKIPPED = "a barrier that may be skipped"
_BRANCHING = "a barrier and a branch"
CONTROL = (_VARYING_RETURN, _STALE_LOAD, _VARYING_LOOP, _REPEATED, _SKIPPED, _BRANCHING, "a barrier")
_PLAINEST = "plain stores"
_DATA = (
    "an atomic operation",
    "a union",
    "double arithmetic",
    "float arithmetic",
    "a struct",
    "a private array",
    "a pointer",
    "a shuffle",
    "a vector",
    "a switch",
    "a helper function",
    "a loop",
    "a division",
    "a shift",
    "local memory",
    "a branch",
    "arithmetic",
    _PLAINEST,
)
_SYNTAX = {"atomic": "an atomic operation", "shuffle": "a shuffle", "switch": "a switch", "if": "a branch"}
_SYNTAX |= {"call": "a helper function", "barrier": "a barrier"} | dict.fromkeys(LOOPS, "a loop")
_TYPES = {"union": "a union", "struct": "a struct", "array": "a private array", "pointer": "a pointer"}
_OPERATORS = {"division": "a division", "shifts": "a shift"}
_CONVERSIONS = _SATURATING, _FLOATING = ("a saturating conversion", "a floating-point conversion")


def traits(program: Node) -> dict[str, list[Path]]:
    """Each trait, most telling first, with the statements that give it."""
    return dict(sorted(_TraitFinder(program).found.items(), key=lambda item: rank(item[0])))


def rank(trait: str) -> tuple[int, str]:
    """Lower is more telling."""
    if trait in CONTROL:
        return CONTROL.index(trait) - len(CONTROL), trait
    return (_DATA.index(trait) + 1 if trait in _DATA else 0), trait


def shape_of(program: Node) -> Shape:
    """One cause shows in many programs, so only the most telling trait counts. A barrier says too little alone."""
    found = [*traits(program), _PLAINEST]
    return tuple(found[: 1 + (found[0] == "a barrier")])


def stays_plain(before: Node, after: Node) -> bool:
    """A step that makes a program's shape more telling is likely to have slid from one bug into another."""
    return rank(shape_of(after)[0]) >= rank(shape_of(before)[0])


def has_shape(found: dict[str, list[Path]], shape: Shape) -> bool:
    return set(shape) <= found.keys()


def describe(shape: Shape) -> str:
    return ", with ".join(shape)


_NAMED = (*(f"the built-in {name}" for name in OPERATIONS), *_CONVERSIONS)
_SHAPES = (*((trait,) for trait in (*CONTROL, *_NAMED, *_DATA)), *(("a barrier", trait) for trait in (*_NAMED, *_DATA)))
BY_NAME = {describe(shape): shape for shape in _SHAPES}  # all that `shape_of` can give


class _Enclosing(NamedTuple):
    """A branch or a loop that encloses a statement."""

    node: Node
    path: Path
    varying: bool


class _TraitFinder:
    """Walks the kernel in order, through its calls. What depends on the work-item is judged as a compiler would."""

    def __init__(self, program: Node) -> None:
        self.helpers = {function.text: (at, function) for at, function in enumerate(program.args)}
        self.varying: set[str] = set()
        settled = -1
        while settled != len(self.varying):
            settled = len(self.varying)
            self.found: dict[str, list[Path]] = defaultdict(list)
            self.steps: list[tuple[Node, Path, tuple[_Enclosing, ...]]] = []
            self._block(program.args[-1].args[1], (len(program.args) - 1, 1), ())
        self._control()

    def _varies(self, node: Node) -> bool:
        return any(
            part.text in self.varying
            or (part.op == "query" and part.text.startswith(("lid", "gid", "get_local_id", "get_global_id")))
            for part in node.walk()
        )

    def _block(self, block: Node, path: Path, around: tuple[_Enclosing, ...]) -> None:
        for at, statement in enumerate(block.args):
            self._statement(statement, (*path, at), around)

    def _statement(self, node: Node, path: Path, around: tuple[_Enclosing, ...]) -> None:
        self.steps.append((node, path, around))
        heads = [arg for arg in node.args if arg.op not in ("block", "case")]
        for part in (node, *(part for head in heads for part in head.walk())):
            for trait in _plain_traits(part):
                self.found[trait].append(path)
            if part.op == "call":
                at, helper = self.helpers[part.text]
                self.varying |= {
                    p.text for p, given in zip(helper.args[0].args, part.args, strict=True) if self._varies(given)
                }
                self._block(helper.args[1], (at, 1), around)
        for store in (node, *heads):
            if store.op in ("assign", "declare") and (self._varies(store) or any(outer.varying for outer in around)):
                target = store if store.op == "declare" else root(store.args[0])
                if target.op != "resource" and (store.op == "assign" or self._varies(store)):
                    self.varying.add(target.text)
        inner = (*around, _Enclosing(node, path, any(map(self._varies, heads))))
        for at, arg in enumerate(node.args):
            if arg.op in ("block", "case"):
                self._block(*((arg, (*path, at)) if arg.op == "block" else (arg.args[0], (*path, at, 0))), inner)

    def _control(self) -> None:
        barriers = [(at, path, around) for at, (node, path, around) in enumerate(self.steps) if node.op == "barrier"]
        if not barriers:
            return
        synchronised = {outer.path for _, _, around in barriers for outer in around if outer.node.op in LOOPS}
        for _, path, around in barriers:
            for outer in around:
                self.found[_REPEATED if outer.node.op in LOOPS else _SKIPPED].append(path)
        for at, (node, path, around) in enumerate(self.steps):
            repeated = any(outer.path in synchronised for outer in around)
            precedes = repeated or at < barriers[-1][0]
            varying = any(outer.varying for outer in around)
            if node.op == "return" and around and precedes:
                self.found[_VARYING_RETURN if varying else _SKIPPED].append(path)
            if node.op in ("if", "switch", *LOOPS):
                self.found[_BRANCHING].append(path)
            if node.op in LOOPS and (any(map(self._varies, node.args[:-1])) or self._left_early(path)):
                self.found[_VARYING_LOOP].append(path)
            kept = node.op == "declare" or (node.op == "assign" and root(node.args[0]).op == "name")
            if kept and precedes and self._overwritten(node.args[-1], 0 if repeated else at):
                self.found[_STALE_LOAD].append(path)

    def _left_early(self, loop: Path) -> bool:
        return any(
            node.op in JUMPS and loop in [outer.path for outer in around] and around[-1].varying
            for node, _, around in self.steps
        )

    def _overwritten(self, value: Node, after: int) -> bool:
        stored = {root(node.args[0]) for node, _, _ in self.steps[after:] if node.op in ("assign", "atomic")}
        return any(part.op == "resource" and part in stored for part in value.walk())


def _plain_traits(node: Node) -> list[str]:
    type_ = node.type
    found = [
        _SYNTAX.get(node.op),
        "local memory" if type_.space == "local" else None if type_.role else _TYPES.get(type_.kind),
    ]
    if type_.is_value and type_.count > 1:
        found.append("a vector")
    if node.op == "apply":
        operation, operand = OPERATIONS[node.text], node.args[0].type
        if not operation.symbol:
            found.append(f"the built-in {node.text}")
        found.append(
            f"{operand.kind} arithmetic" if operand.scalar.is_float else _OPERATORS.get(operation.feature, "arithmetic")
        )
    if node.op == "convert" and ("sat" in node.text or type_.scalar.is_float or node.args[0].type.scalar.is_float):
        found.append(_SATURATING if "sat" in node.text else _FLOATING)
    return [trait for trait in found if trait]
