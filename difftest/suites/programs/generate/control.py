"""Draws blocks, branches, loops and jumps, and keeps every barrier where the whole group reaches it."""

from dataclasses import replace

from difftest.suites.programs.generate.context import Context, Variable
from difftest.suites.programs.generate.leaves import is_copyable
from difftest.suites.programs.generate.loops import Loops
from difftest.suites.programs.generate.policy import NESTING
from difftest.suites.programs.operations import apply
from difftest.suites.programs.passes.cleanup import reads
from difftest.suites.programs.tree import FEW, INT, UINT, VOID, Node, assign, block, declare, literal, name, query, when

_ATTEMPTS = 4  # to draw a statement that is possible here
_LOOP_JUMPS = ("break", "continue")
_ZERO, _ONE = literal(UINT, 0), literal(UINT, 1)


class Control(Loops):
    def statement(self, context: Context) -> Node:
        self.state.statements_left -= 1
        for _ in range(_ATTEMPTS):
            kind = self.choose.pick("statement")
            nests = kind in ("branch", "loop", "switch", "labelled", "call")
            if nests and (context.depth >= NESTING or self.state.statements_left < 1):
                continue
            found: Node | None = getattr(self, kind)(context)
            if found:
                return found
        return self.declare(context)

    def block(self, context: Context, most: int = 3) -> Node:
        count = self.choose.between(1, max(1, min(most, self.state.statements_left)))
        outer = len(context.variables)
        body = block(*(self.statement(context) for _ in range(count)))
        # The compiler would delete a variable that ends with its block unread.
        read = set(reads(body))
        unread = [v for v in context.variables[outer:] if context.shares and v.node.text not in read and not v.claims]
        return block(body, *(self.output(context, self.part(context, v, False, is_copyable)) for v in unread))

    def _enter(self, context: Context) -> tuple[Context, bool]:
        """The context inside a branch or a loop, and whether its condition must be uniform."""
        if context.uniform and self.choose.chance("nested uniform control" if context.depth else "uniform control"):
            return context.inner(barriers=context.barriers and self.choose.chance("barrier inside")), True
        return context.inner().divergent(), False

    def branch(self, context: Context) -> Node:
        inner, uniform = self._enter(context)
        has_dead_code = "dead code" in self.choose.features
        is_guard = has_dead_code and context.barriers and not uniform and self.choose.chance("dead jump in a guard")
        if has_dead_code and inner.barriers and self.choose.chance("always taken"):
            condition = apply("<", self.lid, self.argument("many"))
        elif is_guard:
            condition = apply("<", self.lid, self.argument("some"))
        else:
            condition = self.condition(context, uniform, self.depth)
        before = set(self.state.claims)
        then = block(self.dead(inner) if is_guard else block(), self.block(inner.inner(depth=inner.depth)))
        after = set(self.state.claims)
        # Without barriers, different work-items or iterations may take both arms in one interval.
        if inner.barriers:
            self.state.claims = before
        otherwise = self.block(inner, 2) if self.choose.chance("else") else block()
        self.state.claims |= after
        return Node("if", VOID, (condition, then, otherwise))

    def switch(self, context: Context) -> Node:
        inner, uniform = self._enter(context)
        jumps = tuple(jump for jump in inner.jumps if jump != "break")
        uniform_jumps = tuple(jump for jump in inner.uniform_jumps if jump != "break")
        inner = replace(inner, jumps=jumps, uniform_jumps=uniform_jumps, dead_jumps=(*inner.dead_jumps, "break"))
        is_full = self.choose.chance("every case")
        step = 1 if is_full else self.choose.among((1, 1, 3))
        labels = [str(step * label) for label in range(self.choose.between(2, 5))]
        values = literal(UINT, step * len(labels) + (not is_full))
        selector = apply("%", self.expression(context, UINT, uniform, 1), values)
        if not is_full and self.choose.chance("default case"):
            labels[self.choose.below(len(labels))] = "default"
        cases, claims = [], set(self.state.claims)
        for label in labels:
            body = self.block(inner.inner(depth=inner.depth), 2)
            claims |= self.state.claims
            self.state.claims = set(claims)
            if not self.choose.chance("fall through"):
                body = block(body, Node("break"))
            cases.append(Node("case", VOID, (body,), label))
        return Node("switch", VOID, (selector, *cases))

    def loop(self, context: Context) -> Node | None:
        inner, uniform = self._enter(context)
        kind = self.choose.pick("loop")
        log_size = self.state.group_size.bit_length()
        trips = {"strided": 2, "halving": log_size, "doubling": log_size}.get(kind, FEW)
        if context.trips * trips > self.state.most_trips:
            return None
        if kind == "strided":
            inner, uniform = inner.divergent(), False
        own = () if kind == "goto" else _LOOP_JUMPS
        jumps, uniform_jumps, dead_jumps = (
            tuple(jump for jump in outer if jump not in _LOOP_JUMPS)
            for outer in (inner.jumps, inner.uniform_jumps, inner.dead_jumps)
        )
        inner = replace(
            inner,
            jumps=jumps if uniform else jumps + own,
            uniform_jumps=uniform_jumps + own if uniform else uniform_jumps,
            dead_jumps=dead_jumps + own,
            exits=set(self.state.claims),
            in_synchronised_loop=inner.barriers,
            trips=context.trips * trips,
        )
        counter, bound = name(UINT, self.state.fresh("i")), self._bound(context, uniform)
        inner.variables.append(Variable(counter, uniform, writable=False, counter=True))
        start = len(self.state.history)
        body = self.block(inner, 4)
        # An iteration must end in a barrier if its last uses of shared memory would race with the next one's.
        if inner.barriers and not all(claim.fits(self.state.claims) for claim in self.state.history[start:]):
            body = block(body, self.barrier(inner, full=True) or block())
        self.state.claims |= inner.exits
        return self._looped(kind, counter, bound, body)

    def _bound(self, context: Context, uniform: bool) -> Node:
        """A loop's bound, which is never above `FEW`. It reads no shared memory, as the body may write that."""
        match self.choose.pick("bound"):
            case "literal" if uniform:
                return literal(UINT, self.choose.between(1, FEW))
            case "few" if uniform:
                return self.argument("few")
            case "masked":
                private = context.inner(shares=False, variables=[v for v in context.variables if not v.claims])
                return apply("&", self.expression(private, UINT, uniform, 0), literal(UINT, FEW - 1))
        return self.argument("few") if uniform else apply("%", self.lid, literal(UINT, self.choose.between(2, FEW)))

    def _looped(self, kind: str, counter: Node, bound: Node, body: Node) -> Node:
        size, more = query("size"), apply("<", counter, bound)
        first, step = declare(counter, _ZERO), assign(counter, apply("+", counter, _ONE))
        hints = ("goto",) if kind == "goto" else self.choose.hints("loop")
        match kind:
            case "top":
                return block(first, Node("while", VOID, (more, block(step, body)), hints=hints))
            case "bottom" | "goto":
                return block(first, Node("do", VOID, (more, block(step, body)), hints=hints))
            case "endless":
                leave = when(apply(">=", counter, bound), Node("break"))
                return block(first, Node("while", VOID, (literal(INT, 1), block(leave, step, body)), hints=hints))
        start, more, key, amount = {
            "up": (_ZERO, more, "+", _ONE),
            "down": (bound, apply(">", counter, _ZERO), "-", _ONE),
            "strided": (self.lid, apply("<", counter, self.argument("some")), "+", size),
            "halving": (apply(">>", size, _ONE), apply(">", counter, _ZERO), ">>", _ONE),
            "doubling": (_ONE, apply("<", counter, size), "<<", _ONE),
        }[kind]
        step = assign(counter, apply(key, counter, amount))
        return Node("for", VOID, (declare(counter, start), more, step, body), hints=hints)

    def labelled(self, context: Context) -> Node:
        """A block with a `goto` to its end. Nothing jumps into a block, so control flow stays reducible."""
        inner, uniform = self._enter(context)
        label = self.state.fresh("done")
        jump = f"goto {label}"
        inner = replace(inner, dead_jumps=(*inner.dead_jumps, jump))
        if uniform:
            inner = replace(inner, uniform_jumps=(*inner.uniform_jumps, jump))
        else:
            inner = replace(inner, jumps=(*inner.jumps, jump))
        before, start = set(self.state.claims), len(self.state.history)
        body = block(self.jump(inner, jump) or block(), self.block(inner, 4))
        self.state.claims |= {*before, *self.state.history[start:]}  # a `goto` may have skipped any barrier
        return Node("labelled", VOID, (body,), label)

    def jump(self, context: Context, op: str = "") -> Node | None:
        if not (jumps := context.jumps + context.uniform_jumps):
            return None
        op = op or self.choose.among(jumps)
        uniform = op not in context.jumps
        inner = context.inner() if uniform else context.inner().divergent()
        condition = self.condition(context, uniform, self.depth)
        before = set(self.state.claims)
        work = self.block(inner, 1) if self.choose.chance("work before a jump") else block()
        if op == "continue" and self.state.claims and context.in_synchronised_loop:
            # It would skip the barrier that ends the iteration.
            if not (fence := self.barrier(inner, full=True)):
                return when(condition, work)
            work = block(work, fence)
        leave = self.leaving(inner, op)
        context.exits.update(self.state.claims)
        self.state.claims |= before
        return when(condition, work, leave)

    def leaving(self, context: Context, jump: str) -> Node:
        op, _, label = jump.partition(" ")
        result = (self.value(context, context.returns),) if op == "return" and context.returns else ()
        return Node(op, VOID, result, label)

    def dead(self, context: Context) -> Node:
        condition = self.never(context)
        before = set(self.state.claims)
        inner = context.inner(exits=set())
        work = self.block(inner, 2) if inner.depth <= NESTING and self.choose.chance("work before a jump") else block()
        leave = self.leaving(inner, self.choose.among(context.dead_jumps))
        self.state.claims = before
        return when(condition, work, leave)
