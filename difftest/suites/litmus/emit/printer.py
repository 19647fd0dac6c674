"""A thread's statements as OpenCL C."""

from dataclasses import dataclass
from typing import Literal

from difftest.spec.atomics import FUNCTIONS
from difftest.suites.litmus.program import (
    FETCHES,
    GLOBAL,
    LOCAL,
    Access,
    Assign,
    Binary,
    Block,
    Expression,
    Fence,
    If,
    Test,
)

# "volatile" gives up atomics for bare loads and stores. "legacy" also keeps to the functions of OpenCL C 1.1.
Dialect = Literal["atomic", "volatile", "legacy"]

_FLAGS = {GLOBAL: "CLK_GLOBAL_MEM_FENCE", LOCAL: "CLK_LOCAL_MEM_FENCE"}


def flags(spaces: int) -> str:
    return " | ".join(flag for space, flag in _FLAGS.items() if spaces & space) or "0"


def c_name(prefix: str, variable: str) -> str:
    """A location, `array[k]` or `thread:register` as an identifier. The prefix keeps it clear of C's own names."""
    thread, _, name = variable.rpartition(":")
    array, _, index = name.removesuffix("]").partition("[")
    return f"{prefix}{f'p{thread}' if thread else f'm{index}'}_{array}"


def literal(value: int) -> str:
    return "INT_MIN" if value == -(2**31) else str(value)


@dataclass(frozen=True)
class Printer:
    test: Test
    dialect: Dialect

    def is_c11(self, access: Access) -> bool:
        return bool(access.order) and self.dialect != "legacy" and (self.dialect, access.form) != ("volatile", "bare")

    def type_of(self, name: str, *, atomic: bool | None = None) -> str:
        """The type that the location's pointer points to, or the one that an atomic or other access needs."""
        location, accesses = self.test.locations[name], [each for each in self.test.accesses() if each.location == name]
        space = "local" if location.space == LOCAL else "global"
        if any(map(self.is_c11, accesses)) if atomic is None else atomic:
            return f"{space} atomic_int"
        return "volatile " * (location.volatile or any(each.order for each in accesses)) + f"{space} int"

    def block(self, statements: Block, thread: int) -> list[str]:
        lines = []
        for step in statements:
            match step:
                case Assign():
                    lines.append(f"{self.value(step.target, thread)} = {self.value(step.value, thread)};")
                case Access():
                    lines += self.access(step, thread)
                case Fence() if self.dialect == "legacy":
                    lines.append(f"mem_fence({flags(step.spaces)});")
                case Fence():
                    arguments = f"{flags(step.spaces)}, memory_order_{step.order}, memory_scope_{step.scope}"
                    lines.append(f"atomic_work_item_fence({arguments});")
                case If():
                    then, otherwise = (
                        [f"  {line}" for line in self.block(side, thread)] for side in (step.then, step.otherwise)
                    )
                    lines += [f"if ({self.value(step.condition, thread, outermost=True)}) {{", *then]
                    lines += ["} else {", *otherwise, "}"] if otherwise else ["}"]
        return lines

    def value(self, expression: Expression, thread: int, *, outermost: bool = False) -> str:
        if not isinstance(expression, Binary):
            return literal(expression) if isinstance(expression, int) else c_name("", f"{thread}:{expression}")
        sign, left, right = (
            expression.operator,
            self.value(expression.left, thread),
            self.value(expression.right, thread),
        )
        if sign.isalpha():
            return f"{sign}({left}, {right})"
        if sign in "+-*":  # signed overflow is undefined
            return f"as_int((uint){left} {sign} (uint){right})"
        return f"{left} {sign} {right}" if outermost else f"({left} {sign} {right})"

    def access(self, step: Access, thread: int) -> list[str]:
        pointer = c_name("", step.location) + " + i" * (self.test.locations[step.location].space == GLOBAL)
        needed = self.type_of(step.location, atomic=self.is_c11(step))
        if needed != self.type_of(step.location):
            pointer = f"({needed} *){pointer}"
        value, expected = self.value(step.value, thread), self.value(step.expected, thread)
        target = f"{self.value(step.target, thread)} = " if step.target else ""
        success = f"{self.value(step.succeeded, thread)} = " if step.succeeded else ""
        if not step.is_update and not self.is_c11(step):
            return [f"{target}*({pointer});" if step.operation == "load" else f"*({pointer}) = {value};"]
        name = f"atomic_{'fetch_' * (step.operation in FETCHES)}{step.operation}"
        if not self.is_c11(step):
            operands = f"{expected}, {value}" if step.compares else value
            call = f"atomic_{FUNCTIONS[name].operation}({pointer}, {operands})"
            return [f"{success}({target}{call}) == {expected};" if success else f"{target}{call};"]
        arguments = [pointer, *["&seen"] * step.compares, *[value] * (step.operation != "load")]
        if step.form != "plain":
            name += "_explicit"
            arguments += [f"memory_order_{order}" for order in (step.order, step.failure_order)[: 1 + step.compares]]
            arguments.append(f"memory_scope_{step.scope}")
        call = f"{name}({', '.join(arguments)});"
        if not step.compares:
            return [target + call]
        return ["{", f"  int seen = {expected};", f"  {success}{call}", *[f"  {target}seen;"] * bool(target), "}"]
