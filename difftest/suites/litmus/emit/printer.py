"""A thread's statements as OpenCL C."""

from dataclasses import dataclass
from typing import Literal, NamedTuple

from difftest.spec.atomics import FUNCTIONS
from difftest.suites.litmus import program
from difftest.suites.litmus.program import GLOBAL, LOCAL, Access, Binary, Expression, Fence, Register, Test, Variable

# "volatile" gives up atomics for bare loads and stores. "legacy" also keeps to the functions of OpenCL C 1.1.
Dialect = Literal["atomic", "volatile", "legacy"]

_FLAGS = {GLOBAL: "CLK_GLOBAL_MEM_FENCE", LOCAL: "CLK_LOCAL_MEM_FENCE"}


def flags(spaces: int) -> str:
    return " | ".join(flag for space, flag in _FLAGS.items() if spaces & space) or "0"


class Phase(NamedTuple):
    """A thread's code up to a barrier, or up to its end."""

    lines: list[str]
    barrier: str  # the barrier's flags, or "" at the end


@dataclass(frozen=True)
class ThreadPrinter:
    test: Test
    dialect: Dialect

    def c_name(self, variable: Variable) -> str:
        """The identifier of a register, or of the pointer to a location. Its prefix keeps it clear of C's names."""
        if isinstance(variable, Register):
            return f"p{variable.thread}_{variable.name}"
        array, index = self.test.locations[variable].element or (variable, "")
        return f"m{index}_{array}"

    def is_c11(self, access: Access) -> bool:
        return bool(access.order) and self.dialect != "legacy" and (self.dialect, access.form) != ("volatile", "bare")

    def is_atomic(self, location: str) -> bool:
        return any(self.is_c11(access) for access in self.test.accesses() if access.location == location)

    def type_of(self, name: str, *, atomic: bool | None = None) -> str:
        """The type that the location's pointer points to, or the one that an atomic or other access needs."""
        location = self.test.locations[name]
        space = "local" if location.space == LOCAL else "global"
        if self.is_atomic(name) if atomic is None else atomic:
            return f"{space} atomic_int"
        volatile = location.volatile or any(each.order for each in self.test.accesses() if each.location == name)
        return f"volatile {space} int" if volatile else f"{space} int"

    def phases(self, thread: int) -> list[Phase]:
        """The thread's code, cut at its barriers. It ends by storing the registers that are observed."""
        phases, lines = [], list[str]()
        for step in self.test.threads[thread].body:
            lines += self.block((step,), thread)
            if isinstance(step, program.Barrier):
                phases.append(Phase(lines, flags(step.spaces)))
                lines = []
        own = [self.c_name(name) for name in self.test.observed if isinstance(name, Register) and name.thread == thread]
        return [*phases, Phase(lines + [f"out_{name}[i] = {name};" for name in own], "")]

    def block(self, statements: program.Block, thread: int) -> list[str]:
        lines = []
        for step in statements:
            match step:
                case program.Assign():
                    lines.append(f"{self.value(step.target, thread)} = {self.value(step.value, thread)};")
                case Access():
                    lines += self.access(step, thread)
                case Fence() if self.dialect == "legacy":
                    lines.append(f"mem_fence({flags(step.spaces)});")
                case Fence():
                    arguments = f"{flags(step.spaces)}, memory_order_{step.order}, memory_scope_{step.scope}"
                    lines.append(f"atomic_work_item_fence({arguments});")
                case program.If():
                    then = [f"  {line}" for line in self.block(step.then, thread)]
                    otherwise = [f"  {line}" for line in self.block(step.otherwise, thread)]
                    lines += [f"if ({self.value(step.condition, thread, outermost=True)}) {{", *then]
                    lines += ["} else {", *otherwise, "}"] if otherwise else ["}"]
        return lines

    def value(self, expression: Expression, thread: int, *, outermost: bool = False) -> str:
        if isinstance(expression, int):
            return "INT_MIN" if expression == -(2**31) else str(expression)
        if not isinstance(expression, Binary):
            return self.c_name(Register(thread, str(expression)))
        sign = expression.operator
        left, right = self.value(expression.left, thread), self.value(expression.right, thread)
        if sign.isalpha():
            return f"{sign}({left}, {right})"
        if sign in "+-*":  # signed overflow is undefined
            return f"as_int((uint){left} {sign} (uint){right})"
        return f"{left} {sign} {right}" if outermost else f"({left} {sign} {right})"

    def access(self, step: Access, thread: int) -> list[str]:
        pointer = self.c_name(step.location) + (" + i" if self.test.locations[step.location].space == GLOBAL else "")
        needed = self.type_of(step.location, atomic=self.is_c11(step))
        if needed != self.type_of(step.location):
            pointer = f"({needed} *){pointer}"
        value, expected = self.value(step.value, thread), self.value(step.expected, thread)
        target = f"{self.value(step.target, thread)} = " if step.target else ""
        success = f"{self.value(step.succeeded, thread)} = " if step.succeeded else ""
        if not step.is_update and not self.is_c11(step):
            return [f"{target}*({pointer});" if step.operation == "load" else f"*({pointer}) = {value};"]
        name = f"atomic_fetch_{step.operation}" if step.operation in program.FETCHES else f"atomic_{step.operation}"
        if not self.is_c11(step):
            operands = f"{expected}, {value}" if step.compares else value
            call = f"atomic_{FUNCTIONS[name].operation}({pointer}, {operands})"
            return [f"{success}({target}{call}) == {expected};" if success else f"{target}{call};"]
        arguments, orders = [pointer] if step.operation == "load" else [pointer, value], [step.order]
        if step.compares:
            arguments, orders = [pointer, "&seen", value], [step.order, step.failure_order]
        if step.form != "plain":
            name += "_explicit"
            arguments += [*(f"memory_order_{order}" for order in orders), f"memory_scope_{step.scope}"]
        call = f"{name}({', '.join(arguments)});"
        if not step.compares:
            return [target + call]
        return ["{", f"  int seen = {expected};", f"  {success}{call}", *([f"  {target}seen;"] if target else []), "}"]
