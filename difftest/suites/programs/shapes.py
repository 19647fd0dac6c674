"""Describes a program by its traits. Those of a reduced program are what its failure needs, and name its finding."""

from collections import defaultdict
from typing import NamedTuple

from difftest.suites.programs.collectives import SUB_GROUP
from difftest.suites.programs.recipe import LARGE_GROUP, Sample
from difftest.suites.programs.traits import (
    DATA,
    LARGE_LAUNCH,
    LONG,
    MANY_ARGUMENTS,
    NAMED,
    PLAINEST,
    of_node,
)
from difftest.suites.programs.tree import JUMPS, LOOPS, Node, Path, resources, root

Shape = tuple[str, ...]

_VARYING_RETURN = "a return in a varying branch before a barrier"
_STALE_LOAD = "a load that outlives a barrier and a store to its memory"
_VARYING_LOOP = "a varying loop and a barrier"
_REPEATED = "a barrier in a loop"
_SKIPPED = "a barrier that may be skipped"
_BRANCHING = "a barrier and a branch"
CONTROL = (_VARYING_RETURN, _STALE_LOAD, _VARYING_LOOP, _REPEATED, _SKIPPED, _BRANCHING, "a barrier")
_NON_UNIFORM = "non-uniform work-groups"
_SUB_GROUP_RETURN = "a return in a varying branch before a sub-group function"
_SUB_GROUP_BRANCHING = "a sub-group function and a branch"
_SUB_GROUP, _WORK_GROUP, _ASYNC = "a sub-group function", "a work-group function", "an asynchronous copy"
BARRIER_LIKE = (_WORK_GROUP, _ASYNC)  # a compiler mostly turns these into barriers
# Most telling first. Then come the built-ins and conversions, which are named as they come, and then `DATA`.
_FIRST = (_NON_UNIFORM, _SUB_GROUP_RETURN, _SUB_GROUP_BRANCHING, _SUB_GROUP, *BARRIER_LIKE, *CONTROL)
_MANY_ARGUMENTS, _MANY_STATEMENTS = 16, 100  # more than these are many


def traits(sample: Sample) -> dict[str, list[Path]]:
    """Each trait, most telling first, with the statements that give it. Those of the whole sample have none."""
    finder = _TraitFinder(sample.program)
    whole = {
        _NON_UNIFORM: sample.geometry.short,
        LARGE_LAUNCH: sample.geometry.size > LARGE_GROUP,
        MANY_ARGUMENTS: sum(not used.space for used in resources(sample.program)) > _MANY_ARGUMENTS,
        LONG: len(finder.steps) > _MANY_STATEMENTS,
    }
    found = finder.found
    for trait in (*of_node(sample.program.args[-1]), *filter(whole.get, whole)):
        found.setdefault(trait, [])
    return dict(sorted(found.items(), key=lambda item: rank(item[0])))


def rank(trait: str) -> tuple[int, str]:
    """Lower is more telling."""
    if trait in _FIRST:
        return _FIRST.index(trait) - len(_FIRST), trait
    return (DATA.index(trait) + 1 if trait in DATA else 0), trait


def shape_of(sample: Sample) -> Shape:
    """One cause shows in many programs, so only the most telling trait counts. A barrier says too little alone."""
    found = [*traits(sample), PLAINEST]
    return tuple(found[: 1 + (found[0] == "a barrier")])


def stays_plain(before: Sample, after: Sample) -> bool:
    """A step that makes a program's shape more telling is likely to have slid from one bug into another."""
    return rank(shape_of(after)[0]) >= rank(shape_of(before)[0])


def has_shape(found: dict[str, list[Path]], shape: Shape) -> bool:
    return set(shape) <= found.keys()


def describe(shape: Shape) -> str:
    return ", with ".join(shape)


_SHAPES = (*((trait,) for trait in (*_FIRST, *NAMED, *DATA)), *(("a barrier", trait) for trait in (*NAMED, *DATA)))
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
            self.meetings: list[tuple[str, int]] = []  # the trait of each barrier or collective, and its step
            self._block(program.args[-1].args[1], (len(program.args) - 1, 1), ())
        self._control()
        self._sub_groups()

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
        step = len(self.steps)
        self.steps.append((node, path, around))
        heads = [arg for arg in node.args if arg.op not in ("block", "case")]
        for part in (node, *(part for head in heads for part in head.walk())):
            for trait in of_node(part):
                self.found[trait].append(path)
            if meeting := _meeting(part):
                self.found[meeting].append(path)
                self.meetings.append((meeting, step))
            if part.op == "call":
                at, helper = self.helpers[part.text]
                for trait in of_node(helper):
                    self.found[trait].append(path)
                self.varying |= {
                    p.text for p, given in zip(helper.args[0].args, part.args, strict=True) if self._varies(given)
                }
                self._block(helper.args[1], (at, 1), around)
        for store in (node, *heads):
            if store.op in ("assign", "declare") and (self._varies(store) or any(outer.varying for outer in around)):
                target = store if store.op == "declare" else root(store.args[0])
                if (
                    target.text
                    and not (target.op == "resource" and target.type.role)
                    and (store.op == "assign" or self._varies(store))
                ):
                    self.varying.add(target.text)
        inner = (*around, _Enclosing(node, path, any(map(self._varies, heads))))
        for at, arg in enumerate(node.args):
            if arg.op in ("block", "case"):
                self._block(*((arg, (*path, at)) if arg.op == "block" else (arg.args[0], (*path, at, 0))), inner)

    def _control(self) -> None:
        """What the whole group meets at counts as a barrier, since a compiler mostly turns it into one."""
        barriers = [(at, *self.steps[at][1:]) for meeting, at in self.meetings if meeting != _SUB_GROUP]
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
            if node.op == "goto" and precedes and not varying:
                self.found[_SKIPPED].append(path)
            if node.op == "return" and around and precedes:
                self.found[_VARYING_RETURN if varying else _SKIPPED].append(path)
            if node.op in ("if", "switch", *LOOPS):
                self.found[_BRANCHING].append(path)
            if node.op in LOOPS and (any(map(self._varies, node.args[:-1])) or self._left_early(path)):
                self.found[_VARYING_LOOP].append(path)
            kept = node.op == "declare" or (node.op == "assign" and root(node.args[0]).op == "name")
            if kept and precedes and self._overwritten(node.args[-1], 0 if repeated else at):
                self.found[_STALE_LOAD].append(path)

    def _sub_groups(self) -> None:
        calls = [at for meeting, at in self.meetings if meeting == _SUB_GROUP]
        for at, (node, path, around) in enumerate(self.steps if calls else ()):
            if node.op in ("if", "switch", *LOOPS):
                self.found[_SUB_GROUP_BRANCHING].append(path)
            if node.op == "return" and at < calls[-1] and any(outer.varying for outer in around):
                self.found[_SUB_GROUP_RETURN].append(path)

    def _left_early(self, loop: Path) -> bool:
        return any(
            node.op in JUMPS and loop in [outer.path for outer in around] and around[-1].varying
            for node, _, around in self.steps
        )

    def _overwritten(self, value: Node, after: int) -> bool:
        stored = {root(node.args[0]) for node, _, _ in self.steps[after:] if node.op in ("assign", "atomic", "async")}
        return any(part.op == "resource" and part in stored for part in value.walk())


def _meeting(node: Node) -> str | None:
    if node.op == "collective":
        return _SUB_GROUP if node.text in SUB_GROUP else _WORK_GROUP
    return {"barrier": "a barrier", "async": _ASYNC}.get(node.op)
