"""Draws helper functions, each with its first call."""

from dataclasses import replace

from difftest.suites.programs.generate.context import Context, Variable
from difftest.suites.programs.generate.control import Control
from difftest.suites.programs.generate.leaves import is_copyable
from difftest.suites.programs.tree import VOID, Node, assign, block, name, query


class Calls(Control):
    def call(self, context: Context) -> Node | None:
        """One that returns nothing may synchronise, and is called only here."""
        targets = [v.node for v in self.writable(context) if is_copyable(v.node.type) and not v.uniform]
        target = self.choose.among(targets) if targets and not (context.barriers and self.choose.below(2)) else None
        arguments = []
        for _ in range(self.choose.between(1, 2)):
            uniform = context.uniform and not target and self.choose.chance("uniform variable")
            arguments.append(Variable(self.value(context, self.passed_type(), uniform, as_part=True), uniform))
        if pointer := self.pointer(context) if self.choose.chance("pointer parameter") else None:
            arguments.append(pointer)
        parameters = [given._replace(node=name(given.node.type, self.state.fresh("x"))) for given in arguments]
        variables = [*self.state.constants, *parameters]
        inner = Context(variables, dead_jumps=("return",), depth=context.depth + 1, trips=context.trips)
        if target:
            inner = replace(inner, uniform=False, shares=False, jumps=("return",), returns=target.type)
        else:
            inner = replace(inner, uniform=context.uniform, barriers=context.barriers, shares=context.shares)
        lid, self.lid = self.lid, query("lid")
        body = self.block(inner, 4)
        body = block(body, self.leaving(inner, "return")) if target else body
        self.lid = lid
        type_, hints = target.type if target else VOID, self._hints(bool(target), pointer)
        helper = Node(
            "function", type_, (block(*(p.node for p in parameters)), body), self.state.fresh("f"), hints=hints
        )
        self.state.helpers.append(helper)
        call = Node("call", type_, tuple(given.node for given in arguments), helper.text)
        return assign(target, call) if target else call

    def _hints(self, returns: bool, pointer: Variable | None) -> tuple[str, ...]:
        if not returns and (not pointer or pointer.node.type.space) and self.choose.chance("called kernel"):
            return self.choose.hints("called kernel")
        # A helper has no other way to its caller's private memory.
        restrict = bool(pointer and not pointer.node.type.role) and self.choose.chance("restrict parameter")
        return self.choose.hints("helper") + ("restrict",) * restrict
