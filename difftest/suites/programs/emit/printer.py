"""What printing a program as OpenCL C and as its C reference have in common: declarations and statements."""

from abc import ABC, abstractmethod

from difftest.suites.programs.tree import JUMPS, PACKED, Node, Type

LINE_WIDTH = 100
_SIMPLE = ("assign", "atomic", "call", "barrier", "fence", "collective", *JUMPS)


def indented(lines: list[str]) -> list[str]:
    return ["  " + line for line in lines]


class Printer(ABC):
    """`suffix` keeps apart the functions and tags of programs that share a source."""

    def __init__(self, program: Node, suffix: str = "") -> None:
        self.program, self.suffix = program, suffix
        self.functions = {function.text: function for function in program.args}
        self.tags: dict[Type, str] = {}
        self.definitions: list[str] = []

    @abstractmethod
    def expression(self, node: Node) -> str: ...

    @abstractmethod
    def action(self, node: Node) -> str:
        """A statement that holds no others and is no jump, call or declaration, without its semicolon."""

    def stored(self, node: Node) -> str:
        """An expression in a position where C converts it to its own type anyway, so a cast can be left out."""
        return self.expression(node)

    def tested(self, node: Node) -> str:
        """An expression in a position where its type does not matter."""
        return self.expression(node)

    def loop_condition(self, loop: Node, condition: Node) -> str:
        return self.tested(condition)

    def negated(self, condition: Node) -> str:
        return f"!({self.expression(condition)})"

    def variable(self, name: str) -> str:
        return name

    def declaration(self, node: Node) -> str:
        return f"{self.declarator(node.type, self.variable(node.text))} = {self.initializer(node.args[0])}"

    def initializer(self, node: Node) -> str:
        return f"{{{', '.join(map(self.initializer, node.args))}}}" if node.op == "init" else self.stored(node)

    def compound_literal(self, node: Node) -> str:
        return f"({self.declarator(node.type, '').strip()}){self.initializer(node)}"

    @abstractmethod
    def pointer_declarator(self, pointer: Type, name: str) -> str: ...

    def declarator(self, type_: Type, name: str) -> str:
        match type_.kind:
            case "array":
                return self.declarator(type_.parts[0], f"{name}[{type_.count}]")
            case "pointer":
                return self.pointer_declarator(type_, name)
            case "struct" | "union":
                if type_ not in self.tags:
                    members = " ".join(f"{self.declarator(part, f'm{at}')};" for at, part in enumerate(type_.parts))
                    self.tags[type_] = f"{type_.kind} {type_.kind[0].upper()}{len(self.tags)}{self.suffix}"
                    layout = "packed" if type_.alignment == PACKED else f"aligned({type_.alignment})"
                    attribute = f" __attribute__(({layout}))" if type_.alignment else ""
                    self.definitions.append(f"{self.tags[type_]} {{ {members} }}{attribute};")
                return f"{self.tags[type_]} {name}"
        return f"{type_.vector.name if type_.is_value else 'void'} {name}"

    def parameters(self, function: Node) -> list[str]:
        return [self.declarator(given.type, self.variable(given.text)) for given in function.args[0].args]

    def body(self, block: Node) -> list[str]:
        return indented([line for statement in block.args for line in self.statement(statement)])

    def statement(self, node: Node) -> list[str]:
        match node.op, node.args:
            case "if", (condition, then, otherwise):
                if not then.args and otherwise.args:
                    return self._nested(f"if ({self.negated(condition)})", otherwise)
                lines = self._nested(f"if ({self.tested(condition)})", then)
                if otherwise.args:
                    rest = self._nested("else", otherwise)
                    return [*lines[:-1], "} " + rest[0], *rest[1:]] if lines[-1] == "}" else lines + rest
                return lines
            case "for", (start, condition, step, body):
                parts = self._clause(start), self.loop_condition(node, condition), self._clause(step)
                return self._nested(f"for ({'; '.join(parts)})", body)
            case "while", (condition, body):
                return self._nested(f"while ({self.loop_condition(node, condition)})", body)
            case "do", (condition, body):
                return ["do {", *self.body(body), f"}} while ({self.loop_condition(node, condition)});"]
            case "switch", (selector, *cases):
                lines = [line for case in cases for line in self._case(case)]
                return [f"switch ({self.expression(selector)}) {{", *indented(lines), "}"]
            case "labelled", (body,):
                return [*(line for inner in body.args for line in self.statement(inner)), f"{node.text}:;"]
        return [self._clause(node) + ";"]

    def _clause(self, node: Node) -> str:
        match node.op:
            case "declare":
                return self.declaration(node)
            case "goto":
                return f"goto {node.text}"
            case "break" | "continue" | "return":
                return " ".join([node.op, *map(self.stored, node.args)])
            case "call":
                return self.expression(node)
        return self.action(node)

    def _nested(self, head: str, block: Node) -> list[str]:
        lines = self.body(block)
        if len(lines) == 1 and block.args[0].op in _SIMPLE:
            return [f"{head} {lines[0].strip()}"] if len(head + lines[0]) < LINE_WIDTH else [head, *lines]
        return [head + " {", *lines, "}"] if lines else [head + " {}"]

    def _case(self, case: Node) -> list[str]:
        label = "default:" if case.text == "default" else f"case {case.text}:"
        block = case.args[0]
        if len(block.args) <= 2 and all(statement.op in _SIMPLE for statement in block.args):
            return [" ".join([label, *(line.strip() for line in self.body(block) or [";"])])]
        return [label + " {", *self.body(block), "}"]
