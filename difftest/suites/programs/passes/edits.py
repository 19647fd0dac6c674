"""Passes that offer local edits. An edit may change what a program means: it only has to stay defined, and fail."""

from collections.abc import Iterator

from difftest.suites.programs import tree
from difftest.suites.programs.tree import INT, LOOPS, UINT, Node, Path, assign, block, cast, literal, query, root, when

Edit = tuple[Path, Node]


def statements(program: Node) -> Iterator[Edit]:
    for path, node in program.paths():
        if len(path) > 2 and path[1] == 1 and program.at(path[:-1]).op == "block":
            yield path, node


def values(node: Node, path: Path = (), *, is_place: bool = False) -> Iterator[Edit]:
    """The scalars and vectors that are computed or read, outermost first."""
    if node.type.is_value and not is_place and node.op not in ("declare", "function"):
        yield path, node
    for at, arg in enumerate(node.args):
        first_is_place = node.op in ("assign", "atomic", "address") or (is_place and node.op != "deref")
        if (node.op, at) not in (("function", 0), ("for", 2)):
            found = values(arg, (*path, at), is_place=at == 0 and first_is_place)
            is_statement = node.op == "block"  # a call may have a value, but no other value can stand in its place
            yield from ((where, value) for where, value in found if not (is_statement and value is arg))


def remove_statements(program: Node) -> Iterator[Edit]:
    """Leaves out declarations, which `cleanup.swept` removes once nothing uses them."""
    return ((path, block()) for path, node in statements(program) if node.op != "declare")


def remove_declarations(program: Node) -> Iterator[Edit]:
    return ((path, block()) for path, node in statements(program) if node.op == "declare")


def unwrap(program: Node) -> Iterator[Edit]:
    """Replaces a branch or a loop by what it holds."""
    for path, node in statements(program):
        match node.op, node.args:
            case "if", (_, *arms):
                yield from ((path, arm) for arm in arms if arm.args)
            case "switch", (_, *cases):
                yield from ((path, _without_jumps(case.args[0], ("break",))) for case in cases)
            case "for", (start, _, _, body):
                yield path, block(start, _without_jumps(body))
            case (("while" | "do"), (_, body)):
                yield path, _without_jumps(body)


def weaken(program: Node) -> Iterator[Edit]:
    """Replaces a statement by a simpler kind, such as a loop by an `if`."""
    for path, node in statements(program):
        match node.op, node.args:
            case "switch", (selector, *cases):
                for case in cases:
                    yield path, node.having(selector, *(other for other in cases if other is not case))
                    label = literal(UINT, int(case.text) if case.text.isdigit() else 0)
                    equal = Node("apply", INT, (selector, label), "==")
                    yield path, when(equal, _without_jumps(case.args[0], ("break",)))
            case "for", (start, condition, _, body):
                yield path, block(start, when(condition, _without_jumps(body)))
            case "while", (condition, body):
                yield path, when(condition, _without_jumps(body))
            case "atomic", (place, *operands):
                yield path, assign(place, operands[0] if operands else literal(place.type, 1))
            case "barrier", () if len(node.fences) > 1:
                yield from ((path, Node("barrier", text=space)) for space in node.fences)
            case "assign", (place, value) if place.op == "swizzle":
                yield path, node.having(place.args[0], literal(place.args[0].type, 1))
            case "assign", (_, value) if value.op == "call":
                yield path, value


def _without_jumps(node: Node, ops: tuple[str, ...] = ("break", "continue")) -> Node:
    if node.op in ops:
        return block()
    if node.op in LOOPS:
        return node
    inner = [_without_jumps(arg, tuple(op for op in ops if (node.op, op) != ("switch", "break"))) for arg in node.args]
    return block(*inner) if node.op == "block" else node.having(*inner)


def store_constants(program: Node) -> Iterator[Edit]:
    """Gives each stored value a small constant of its own, and keeps the old value of a place that is updated."""
    for count, (path, node) in enumerate(statements(program)):
        if node.op in ("declare", "assign", "atomic", "return") and len(node.args) > (1 if node.op == "atomic" else 0):
            path, value = (*path, len(node.args) - 1), node.args[-1]
            if node.op == "assign" and value.op == "apply" and value.args[0] == node.args[0]:
                path, value = (*path, len(value.args) - 1), value.args[-1]
            if value.type.is_value and value.op != "literal":
                yield path, literal(value.type, count % 7 + 1)


def steady_conditions(program: Node) -> Iterator[Edit]:
    """Makes a condition depend only on the arguments, to show whether work-items must disagree on it."""
    for path, node in statements(program):
        if node.op in ("if", "switch", *LOOPS):
            path = (*path, 1 if node.op == "for" else 0)
            yield path, program.at(path).mapped(_steadied)


def _steadied(node: Node) -> Node:
    varies = node.op in ("query", "index", "member", "deref") or (node.op == "name" and not tree.is_counter(node.text))
    return literal(node.type, 0) if varies and node.type.is_value else node


def hoist_operands(program: Node) -> Iterator[Edit]:
    """Replaces an expression by a part of it. This is what drops a guard that the inputs do not need."""
    for path, node in values(program):
        if node.op in ("index", "member", "deref"):
            continue
        parts = [part for at, part in values(node) if at and (part.type == node.type or len(at) == 1)]
        for part in sorted(dict.fromkeys(parts), key=lambda part: len(list(part.walk())))[::-1][:4]:
            if part.type.count == node.type.count and part.op != "literal":
                yield path, cast(node.type, part)


def substitute_leaves(program: Node) -> Iterator[Edit]:
    for path, node in values(program):
        yield from ((path, literal(node.type, value)) for value in (1, 0, 2))
        if node.type.is_scalar and node.op != "literal":
            yield path, cast(node.type, query("lid"))


def reuse_arguments(program: Node) -> Iterator[Edit]:
    """Replaces a value by a kernel argument, which is simpler and still unknown to the compiler."""
    arguments = list(dict.fromkeys(node for _, node in values(program) if node.op == "resource"))
    for path, node in values(program):
        if node.op != "literal" and root(node).type.role != "output":
            yield from ((path, argument) for argument in arguments[:2] if argument.type == node.type)
