"""Edits that remove or unwrap statements, and that inline helpers."""

from collections.abc import Iterator

from difftest.engine.source.syntax import Node, Tree
from difftest.engine.source.text import TOKEN, Change, Edit

_LOOPS = ("ForStmt", "WhileStmt", "DoStmt")
_LABELS = ("CaseStmt", "DefaultStmt", "LabelStmt", "AttributedStmt")


def removals(tree: Tree) -> Iterator[Edit]:
    """Of each statement of a block, but for declarations, which `text.swept` removes once nothing uses them."""
    for node in tree.root.walk():
        if node.is_statement and node.kind != "DeclStmt":
            yield [Change(node.start, tree.statement_end(node))]


def unwrappings(tree: Tree) -> Iterator[Edit]:
    for node in tree.root.walk():
        end = tree.statement_end(node)
        for part in _parts(node):
            yield [Change(node.start, part.start), Change(tree.statement_end(part), end)]
        if node.kind == "IfStmt" and len(node.children) == 3:
            yield [Change(tree.statement_end(node.children[1]), end)]
        elif node.kind == "ForStmt":
            first, body = node.children[0], node.children[-1]
            start = tree.text[first.start : tree.statement_end(first)] if first.kind else b""
            yield [Change(node.start, body.start, b"{" + start), Change(end, end, b"}")]
        elif node.kind == "SwitchStmt":
            yield from ([Change(node.start, end, b"{" + body + b"}")] for body in _cases(tree, node))


def braces(tree: Tree) -> Iterator[Edit]:
    """Those of a block within a block, and those around a single statement."""
    for block in tree.all("CompoundStmt"):
        outer = block.parent.kind if block.parent else ""
        is_single = len(block.children) == 1 and block.children[0].kind not in ("DeclStmt", "IfStmt")
        if outer == "CompoundStmt" or (outer in ("IfStmt", *_LOOPS) and is_single):
            yield [Change(block.start, block.start + 1), Change(block.end - 1, block.end)]


def _parts(node: Node) -> list[Node]:
    if node.kind == "IfStmt":
        return node.children[1:]
    if node.kind == "DoStmt":
        return node.children[:1]
    return node.children[-1:] if node.kind in ("WhileStmt", *_LABELS) else []


def _cases(tree: Tree, switch: Node) -> Iterator[bytes]:
    """What each label runs, up to its `break`."""
    statements = switch.children[-1].children
    for at, label in enumerate(statements):
        if label.kind not in _LABELS:
            continue
        run = []
        for statement in statements[at:]:
            while statement.kind in _LABELS:
                statement = statement.children[-1]
            run += statement.children if statement.kind == "CompoundStmt" else [statement]
            if any(one.kind == "BreakStmt" for one in run):
                break
        yield b" ".join(tree.text[one.start : tree.statement_end(one)] for one in run if one.kind != "BreakStmt")


def inlinings(tree: Tree) -> Iterator[Edit]:
    """Of a helper that is called once, and returns only at its end. Its body goes before the calling statement."""
    for helper in tree.root.of_kind("FunctionDecl"):
        bodies = helper.of_kind("CompoundStmt")
        if not bodies or len(helper.uses) != 1 or not (call := helper.uses[0].parent):
            continue
        steps = bodies[0].children
        result = steps[-1].children[:1] if steps and steps[-1].kind == "ReturnStmt" else []
        steps = steps[: len(steps) - len(result)]
        if any(node.kind == "ReturnStmt" for step in steps for node in step.walk()):
            continue
        if statement := next((one for one in (call, *call.around()) if one.is_statement), None):
            yield _inlined(tree, helper, steps, result, call, statement)


def _inlined(tree: Tree, helper: Node, steps: list[Node], result: list[Node], call: Node, statement: Node) -> Edit:
    *_, caller, _ = call.around()
    taken = {node.name for node in caller.walk()}
    passed = dict(zip(helper.of_kind("ParmVarDecl"), call.children[1:], strict=False))
    # A parameter that gets the caller's variable of the same name needs no declaration.
    same = {one for one, given in passed.items() if (given.kind, given.name) == ("DeclRefExpr", one.name)}
    clashing = (one for one in helper.walk() if one.kind.endswith("VarDecl") and one.name in taken and one not in same)
    names = {one.name.encode(): f"{helper.name}_{one.name}".encode() for one in clashing}

    def renamed(start: int, end: int) -> bytes:
        return TOKEN.sub(lambda token: names.get(token[0], token[0]), tree.text[start:end])

    lines = [
        renamed(one.start, one.end) + b" = " + tree[given] + b";" for one, given in passed.items() if one not in same
    ]
    lines += [renamed(one.start, tree.statement_end(one)) for one in steps]
    value = b"".join(b"(" + renamed(one.start, one.end) + b")" for one in result)
    return [
        Change(helper.start, helper.end),
        Change(statement.start, statement.start, b"\n".join(lines)),
        Change(call.start, call.end, value),
    ]
