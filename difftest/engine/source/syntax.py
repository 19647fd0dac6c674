"""OpenCL C as clang parses it: a tree whose nodes know their place in the text, their type, and what they name."""

import functools
import re
from collections.abc import Iterator
from dataclasses import dataclass, field

import msgspec

from difftest.reference import clang

_SPACE = re.compile(rb"\s*")
_QUALIFIER = re.compile(r"\b(?:__\w+|const|volatile|restrict) ?")
_BRACKETS = {ord("("): 1, ord(")"): -1}


class _Place(msgspec.Struct, rename="camel"):
    offset: int | None = None
    tok_len: int = 0
    included_from: object = None
    spelling_loc: _Place | None = None
    expansion_loc: _Place | None = None
    is_macro_arg_expansion: bool = False


class _Range(msgspec.Struct):
    begin: _Place
    end: _Place


class _Type(msgspec.Struct, rename="camel"):
    qual_type: str = ""
    desugared_qual_type: str = ""


class _Dumped(msgspec.Struct, rename="camel"):
    """A node of `clang -ast-dump=json`."""

    id: str = ""
    kind: str = ""
    name: str = ""
    opcode: str = ""
    range: _Range | None = None
    type: _Type | None = None
    value_category: str = ""
    is_implicit: bool = False
    referenced_decl: _Dumped | None = None
    referenced_member_decl: str = ""
    inner: list[_Dumped] = []


@dataclass(eq=False)
class Node:
    """A part of a `for` that is left out has the kind "". Implicit conversions have no node."""

    kind: str  # clang's name for it
    start: int = 0
    end: int = 0
    name: str = ""  # that it declares or refers to
    operator: str = ""
    type: str = ""  # with typedefs resolved, and no qualifiers
    is_private: bool = False  # its type is in that address space
    is_value: bool = False  # an expression that is read, and not one that is stored to
    children: list[Node] = field(default_factory=list)
    parent: Node | None = None
    uses: list[Node] = field(default_factory=list)  # of a declaration

    @property
    def is_statement(self) -> bool:
        """Whether it stands directly in a block."""
        return self.parent is not None and self.parent.kind == "CompoundStmt"

    def walk(self) -> Iterator[Node]:
        """Outer nodes first, in the order of the text."""
        waiting = [self]
        while waiting:
            yield (node := waiting.pop())
            waiting += reversed(node.children)

    def of_kind(self, *kinds: str) -> list[Node]:
        return [child for child in self.children if child.kind in kinds]

    def around(self) -> Iterator[Node]:
        node = self
        while node.parent:
            yield (node := node.parent)


@dataclass(eq=False)
class Tree:
    text: bytes  # clang counts bytes
    root: Node

    def __getitem__(self, node: Node) -> bytes:
        return self.text[node.start : node.end]

    def all(self, *kinds: str) -> list[Node]:
        return [node for node in self.root.walk() if node.kind in kinds]

    def statement_end(self, node: Node) -> int:
        """Clang leaves the semicolon out of most statements."""
        after = self.after_space(node.end)
        is_open = self.text[after : after + 1] == b";" and node.kind not in ("CompoundStmt", "DeclStmt", "NullStmt")
        return after + 1 if is_open else node.end

    def after_space(self, offset: int) -> int:
        found = _SPACE.match(self.text, offset)
        return found.end() if found else offset


@functools.lru_cache(4)
def parsed(source: str, options: str, capabilities: frozenset[str]) -> Tree:
    """Of a source that is preprocessed. The tree is empty if clang rejects it."""
    flags = [*clang.language_flags(options, capabilities), "-w", "-fsyntax-only", "-Xclang", "-ast-dump=json"]
    done, tree = clang.run(flags, source), Tree(source.encode(), Node("TranslationUnitDecl"))
    if done.returncode == 0:
        try:
            _Reader(tree).read(msgspec.json.decode(done.stdout, type=_Dumped))
        except RecursionError:
            tree.root.children.clear()
    return tree


class _Reader:
    def __init__(self, tree: Tree) -> None:
        self.tree = tree
        self.declared: dict[str, list[Node]] = {}  # the uses of each

    def read(self, unit: _Dumped) -> None:
        own = (one for one in unit.inner if one.range and not one.is_implicit and self._offset(one.range.begin) >= 0)
        self.tree.root.children = [self._node(one, self.tree.root) for one in own]

    def _node(self, dumped: _Dumped, parent: Node) -> Node:
        if dumped.kind == "ImplicitCastExpr":
            node = self._node(dumped.inner[0], parent)
            node.is_value |= "[" not in node.type and "(" not in node.type.partition("__attribute__")[0]
            return node
        type_ = dumped.type or _Type()
        node = Node(dumped.kind, name=dumped.name, operator=dumped.opcode, parent=parent)
        node.type = _QUALIFIER.sub(_unless_attribute, type_.desugared_qual_type or type_.qual_type).strip()
        node.is_private = "__private" in type_.qual_type
        node.is_value = dumped.value_category == "prvalue"
        if dumped.range:
            node.start, node.end = self._offset(dumped.range.begin), self._end(dumped.range.end)
        if dumped.kind.endswith("Decl"):
            # A function is one thing under each of its declarations.
            node.uses = self.declared.setdefault(dumped.name if dumped.kind == "FunctionDecl" else dumped.id, [])
        if target := dumped.referenced_decl:
            node.name = target.name
            self.declared.setdefault(target.name if target.kind == "FunctionDecl" else target.id, []).append(node)
        elif dumped.referenced_member_decl:
            self.declared.setdefault(dumped.referenced_member_decl, []).append(node)
        if dumped.kind != "TypedefDecl":  # whose children are types, with no place
            node.children = [self._node(one, node) for one in dumped.inner if not one.kind.endswith("Attr")]
        return node

    def _offset(self, place: _Place) -> int:
        """-1 if it is in a header. Only OpenCL's own macros, such as `as_int`, are left to expand."""
        written = _written(place)
        return -1 if written.offset is None or written.included_from else written.offset

    def _end(self, place: _Place) -> int:
        written, text = _written(place), self.tree.text
        end = (written.offset or 0) + written.tok_len
        if written is place.expansion_loc and text[(at := self.tree.after_space(end)) : at + 1] == b"(":
            depth = 1  # it ends with a macro's arguments
            while depth and (at := at + 1) < len(text):
                depth += _BRACKETS.get(text[at], 0)
            return at + 1
        return end


def _written(place: _Place) -> _Place:
    """Where the token stands in the source: in a macro's argument, or else where the macro is named."""
    if place.expansion_loc is None or place.spelling_loc is None:
        return place
    is_ours = place.expansion_loc.is_macro_arg_expansion and not place.spelling_loc.included_from
    return place.spelling_loc if is_ours else place.expansion_loc


def _unless_attribute(word: re.Match[str]) -> str:
    return word[0] if word[0] == "__attribute__" else ""
