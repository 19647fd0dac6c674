"""Passes that offer local edits. An edit may change what a program means: it only has to stay defined, and fail."""

from collections.abc import Iterator
from functools import partial

from msgspec.structs import replace

from difftest.suites.programs import tree
from difftest.suites.programs.collectives import SUB_GROUP, SUB_GROUP_BARRIER
from difftest.suites.programs.tree import INT, LOOPS, UINT, Node, Path, assign, block, cast, literal, query, root, when

Edit = tuple[Path, Node]

_BARRIER = Node("barrier", text="local global")


def statements(program: Node) -> Iterator[Edit]:
    for path, node in program.paths():
        if len(path) > 2 and path[1] == 1 and program.at(path[:-1]).op == "block":
            yield path, node


def values(node: Node) -> Iterator[Edit]:
    """The scalars and vectors that are computed or read, outermost first."""
    return ((path, value) for path, value in _copyables(node) if value.type.is_value)


def _copyables(node: Node, path: Path = (), *, is_place: bool = False) -> Iterator[Edit]:
    if node.type.is_copyable and not is_place and node.op not in ("declare", "function"):
        yield path, node
    for at, arg in enumerate(node.args):
        first_is_place = node.op in ("assign", "atomic", "address") or (is_place and node.op not in ("deref", "vload"))
        if (node.op, at) not in (("function", 0), ("for", 2)):
            found = _copyables(arg, (*path, at), is_place=at == 0 and first_is_place)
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
            case "labelled", (body,):
                yield path, block(*body.mapped(partial(_without_goto, node.text)).args)


def weaken(program: Node) -> Iterator[Edit]:
    """Replaces a statement by a simpler kind, such as a loop by an `if`."""
    for path, node in statements(program):
        if plainer := as_barrier(node):
            yield path, plainer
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
            case "assign", (place, _) if place.op == "vload":
                yield path, assign(tree.pointee(place.args[0]), literal(place.args[0].type.parts[0], 1))
            case "assign", (_, value) if value.op == "call":
                yield path, value
            case "async", (*ends, _) if len(ends) > 2:
                yield path, node.having(*ends)


def as_barrier(statement: Node) -> Node | None:
    """A barrier of the group or the sub-group, and a plain copy or the operand in the place of a collective."""
    if statement.op == "async":
        return block(assign(*(tree.pointee(end, query("lid")) for end in statement.args[:2])), _BARRIER)
    calls = [node for node in statement.walk() if node.op == "collective"]
    if statement.op not in ("declare", "assign") or not calls:
        return None
    barrier = Node("collective", text=SUB_GROUP_BARRIER) if calls[0].text in SUB_GROUP else _BARRIER
    return block(barrier, statement.mapped(lambda node: node.args[0] if node.op == "collective" else node))


def removed(statement: Node) -> Node:
    """What is left of a statement that is taken out. Others may use a variable that it declares."""
    is_kept = statement.op == "declare" and statement.type.kind != "pointer"
    return tree.declare(tree.name(statement.type, statement.text), tree.ones(statement.type)) if is_kept else block()


def _without_goto(label: str, node: Node) -> Node:
    if node.op != "block":
        return node
    return block(*(statement for statement in node.args if (statement.op, statement.text) != ("goto", label)))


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
        if node.op in tree.PLACES:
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


def drop_hints(program: Node) -> Iterator[Edit]:
    for path, node in program.paths():
        yield from ((path, replace(node, hints=tuple(h for h in node.hints if h != hint))) for hint in node.hints)


def plainer_records(program: Node) -> Iterator[Edit]:
    """Replaces a struct or union that is copied by a constant, and leaves more of an array to be zero."""
    yield from ((path, tree.ones(node.type)) for path, node in _copyables(program) if node.type.is_record)
    for path, node in program.paths():
        if node.op == "init" and node.type.kind == "array":
            yield path, node.having(node.args[0])


def plainer_pointers(program: Node) -> Iterator[Edit]:
    """Replaces a pointer by one that it is made from, and a `vload` by a plain read."""
    read = dict(values(program))
    for path, node in program.paths():
        if node.op in ("offset", "choose") and node.type.kind == "pointer":
            yield from ((path, arg) for arg in node.args if arg.type == node.type)
        elif node.op == "deref" and (pointer := node.args[0]).op == "recast":
            if pointer.args[0].type.parts == pointer.type.parts:
                yield path, tree.pointee(pointer.args[0])
        elif node.op == "vload" and path in read:
            yield path, Node("compose", node.type, (tree.pointee(node.args[0]),))


def reuse_arguments(program: Node) -> Iterator[Edit]:
    """Replaces a value by a kernel argument, which is simpler and still unknown to the compiler."""
    arguments = list(dict.fromkeys(node for _, node in values(program) if node.op == "resource"))
    for path, node in values(program):
        if node.op != "literal" and root(node).type.role != "output":
            yield from ((path, argument) for argument in arguments[:2] if argument.type == node.type)
