"""Edits that make expressions simpler."""

from collections.abc import Iterator

from difftest.engine.source.syntax import Node, Tree
from difftest.engine.source.text import TOKEN, Change, Edit

LITERALS = ("IntegerLiteral", "FloatingLiteral", "CharacterLiteral", "StringLiteral")
SHORT = 4  # tokens of a value that may be copied to each use of its variable
EARLIER = 12  # variables, from the latest, that are tried in each store
_ACCESSES = ("ArraySubscriptExpr", "MemberExpr", "ExtVectorElementExpr")
_PRIMARY = (*LITERALS, *_ACCESSES, "DeclRefExpr", "CallExpr", "ParenExpr")
_OPERATORS = (
    "BinaryOperator",
    "UnaryOperator",
    "ConditionalOperator",
)  # whose operands need no brackets in their place
_OPERATIONS = (*_OPERATORS, "CStyleCastExpr", "CallExpr", "AsTypeExpr")
_EFFECTS = ("=", "++", "--")


def values(tree: Tree) -> Iterator[Node]:
    """The expressions within functions that are only read, and need not be constant."""
    for function in tree.root.of_kind("FunctionDecl"):
        waiting = function.of_kind("CompoundStmt")
        while waiting:
            node = waiting.pop()
            if node.kind in ("ConstantExpr", "UnaryExprOrTypeTraitExpr") or b"constant" in _head(tree, node):
                continue
            waiting += reversed(node.children)
            stores = node.operator in _EFFECTS or node.kind == "CompoundAssignOperator"
            is_written = node.start < node.end and node.kind != "InitListExpr"
            if node.is_value and is_written and not (node.is_statement or stores or _shares_text(node)):
                yield node


def _head(tree: Tree, node: Node) -> bytes:
    return tree[node].partition(b"=")[0] if node.kind == "VarDecl" and "*" not in node.type else b""


def _shares_text(node: Node) -> bool:
    """As the nodes within a macro's expansion do."""
    return node.parent is not None and (node.start, node.end) == (node.parent.start, node.parent.end)


def hoistings(tree: Tree) -> Iterator[Edit]:
    """An operand in the place of its operation, and a stored value in the place of the store."""
    for store in tree.all("BinaryOperator", "CompoundAssignOperator"):
        if store.is_statement and store.children[1].kind == "CallExpr":
            yield [Change(store.start, store.children[1].start)]
    for node in values(tree):
        first = 1 if node.kind in ("CallExpr", "ConditionalOperator") else 0  # past the function or the condition
        for operand in node.children[first:] if node.kind in _OPERATIONS else ():
            if node.start <= operand.start < operand.end <= node.end:
                left, right = (b"", b"") if operand.kind in _PRIMARY or node.kind in _OPERATORS else (b"(", b")")
                yield [Change(node.start, operand.start, left), Change(operand.end, node.end, right)]


def ones(tree: Tree) -> Iterator[Edit]:
    return _literals(tree, b"1")


def zeros(tree: Tree) -> Iterator[Edit]:
    return _literals(tree, b"0")


def _literals(tree: Tree, number: bytes) -> Iterator[Edit]:
    for node in values(tree):
        if "*" not in node.type and tree[node] not in (b"0", number) and not tree[node].startswith(b"CLK_"):
            yield [Change(node.start, node.end, number)]


def parentheses(tree: Tree) -> Iterator[Edit]:
    for node in tree.all("ParenExpr"):
        if tree.text[node.start : node.start + 1] == b"(":
            yield [Change(node.start, node.start + 1), Change(node.end - 1, node.end)]


def inlined_variables(tree: Tree) -> Iterator[Edit]:
    """The initial value of a variable that never changes, in the place of its uses."""
    for variable in tree.all("VarDecl"):
        if not (variable.children and variable.uses and all(use.is_value for use in variable.uses)):
            continue
        value = variable.children[-1]
        if len(variable.uses) == 1 or len(TOKEN.findall(tree[value])) <= SHORT:
            text = tree[value] if value.kind in _PRIMARY else b"(" + tree[value] + b")"
            yield [Change(use.start, use.end, text) for use in variable.uses]


def earlier_results(tree: Tree) -> Iterator[Edit]:
    """A variable in the place of what is stored through a pointer, which frees all that was computed from it."""
    for store in tree.all("BinaryOperator"):
        if store.operator == "=" and store.children[0].kind in ("ArraySubscriptExpr", "UnaryOperator"):
            value, blocks = store.children[1], [one for one in store.around() if one.kind == "CompoundStmt"]
            declared = (one for block in blocks for step in block.of_kind("DeclStmt") for one in step.children)
            alike = [one for one in declared if one.end < store.start and one.type == value.type]
            for variable in sorted(alike, key=lambda one: one.start)[-EARLIER:]:
                yield [Change(value.start, value.end, variable.name.encode())]
