"""Checks that an edited program is valid OpenCL C, and removes its dead code. The reference checks it is defined."""

from collections.abc import Iterator
from functools import partial

from difftest.suites.programs.operations import OPERATIONS, may_alias, result_type
from difftest.suites.programs.tree import (
    GENERIC,
    INT,
    JUMPS,
    LOOPS,
    UINT,
    VOID,
    Node,
    block,
    is_place,
    literal,
    pointee,
    root,
)


def well_formed(program: Node) -> bool:
    """Whether names are in scope, jumps have somewhere to go, operations have their types, and helpers return."""
    for function in program.args:
        parameters, body = function.args
        if function.type != VOID and not (body.args and body.args[-1].op == "return"):
            return False
        if not _valid(body, {parameter.text for parameter in parameters.args}, {"return"}):
            return False
    # A helper would get a copy of an argument that the kernel changes.
    return not any(node.role == "changed" for helper in program.args[:-1] for node in helper.walk())


def _valid(node: Node, scope: set[str], jumps: set[str]) -> bool:
    if node.op in ("block", "for"):
        scope = set(scope)
    if node.op in (*LOOPS, "switch"):
        jumps = jumps | ({"break", "continue"} if node.op in LOOPS else {"break"})
    if node.op == "labelled":
        jumps = jumps | {node.text}
    if (node.op == "name" and node.text not in scope) or (node.op in JUMPS and (node.text or node.op) not in jumps):
        return False
    if not _has_its_operands(node):
        return False
    valid = all(_valid(arg, scope, jumps) for arg in node.args)
    if node.op == "declare":
        scope.add(node.text)
    return valid


def _has_its_operands(node: Node) -> bool:
    match node.op, node.args:
        case "apply", (first, *_):
            return result_type(OPERATIONS[node.text], first.type) == node.type
        case "address", (place,) if _is_hidden(place):
            return False
        case (("index" | "member" | "address" | "atomic" | "assign"), (place, *_)):
            return is_place(place.args[0] if place.op == "swizzle" else place)
        case "recast", (pointer,):
            roles = {pointer.type.role, node.type.role}
            return (len(roles) == 1 or GENERIC in roles) and may_alias(pointer.type.parts[0], node.type.parts[0])
    return True


def _is_hidden(place: Node) -> bool:
    return place.op in ("index", "member") and (place.args[0].type.hides_parts or _is_hidden(place.args[0]))


def simplified(program: Node) -> Node:
    """The program without helpers that nothing calls, and without syntax that cancels out."""
    kept = [program.args[-1]]
    for helper in program.args[-2::-1]:
        if any(node.op == "call" and node.text == helper.text for caller in kept for node in caller.walk()):
            kept.insert(0, helper)
    return program.having(*kept).mapped(_cancelled)


def _cancelled(node: Node) -> Node:
    match node.op, node.args:
        case (("if" | "while" | "do" | "choose"), (test, *rest)) if test.text == "cast":
            if {test.type, test.args[0].type} == {INT, UINT}:
                return node.having(test.args[0], *rest)
        case "deref", (pointer,) if pointer.op == "address":
            return pointer.args[0]
        case "deref", (pointer,) if pointer.op == "offset":
            return pointee(*pointer.args)
        case (("convert" | "recast"), (value,)) if value.type == node.type:
            return value
        case "convert", (value,) if value.op == "literal" and node.wraps and not node.rounds:
            return literal(node.type, value.type.scalar.value(value.value))
    return node


def swept(program: Node) -> Node:
    """The program without statements that cannot affect a result."""
    while True:
        after = simplified(program.mapped(partial(_swept_block, read=set(reads(program)))))
        if after == program:
            return program
        program = after


def _target(statement: Node) -> str:
    """The private or local variable that a statement only stores to, or ""."""
    if statement.op == "declare":
        return statement.text
    if statement.op in ("assign", "atomic") and not statement.holds("call"):
        variable = root(statement.args[0])
        if variable.type.kind != "pointer" and variable.type.space != "global":
            return variable.text
    return ""


def reads(node: Node, ignored: str = "") -> Iterator[str]:
    """The variables that it uses, other than to compute their own next values."""
    if node.op in ("name", "resource") and node.text != ignored:
        yield node.text
    for arg in node.args:
        yield from reads(arg, _target(node) or ignored)


def _swept_block(body: Node, read: set[str]) -> Node:
    if body.op != "block":
        return body
    kept = []
    for statement in body.args:
        if statement.op == "switch":
            empty = all(case.args[0] in (block(), block(Node("break"))) for case in statement.args[1:])
        else:
            blocks = [arg for arg in statement.args if arg.op == "block"]
            empty = bool(blocks) and not any(inner.args for inner in blocks)
        if not empty and _target(statement) in read | {""}:
            kept.append(statement)
        if statement.op in JUMPS:
            break
    return block(*kept)
