"""Runs calls in fused kernels, and turns what fails into suspects."""

from collections.abc import Iterator, Sequence

from msgspec.structs import replace

from difftest.device.failures import DriverError
from difftest.engine.context import Context
from difftest.engine.fuse import Culprit, Interaction, Passed, TooBig, run_fused
from difftest.model.finding import Failure, Signature
from difftest.model.work import Known
from difftest.suites.printf.emit import case_of, source_of
from difftest.suites.printf.recipe import Calls, Directive
from difftest.suites.printf.signature import OF_FUSED, OF_VECTORS, signature_of, suspect_of, wrong_lane
from difftest.suites.printf.worker import Tried, Wrong, run_calls, run_case

MEMBERS = 200  # of a fused kernel


class _BrokenVectors(set[tuple[int, int]]):
    """The vectors that this driver passes wrongly, each as the size of a lane and the number of lanes."""


class CallRunner:
    """A test of several directives runs only if each of them is right alone."""

    def __init__(self, context: Context, seed: int, rounds: int) -> None:
        self._context, self._seed, self._rounds = context, seed, rounds
        self._failed: set[Directive] = set()
        self._broken_vectors = context.worker.state[_BrokenVectors]
        self._only_fused: set[Signature] = set()
        self._members: list[Calls] = []  # of the program that ran last

    def run(self, tests: list[Calls]) -> None:
        context = self._context
        alone = [Calls(test.target, ((one,),)) for test in tests if test.directives[1:] for one in test.directives]
        # The simplest come first, as the first failure of each kind is the one that is reported.
        ordered = sorted(dict.fromkeys([*alone, *tests]), key=_complexity)
        for event in run_fused(ordered, self._run, context.limits("printf", MEMBERS), untested=self._untested):
            match event:
                case Passed(test, tried):
                    context.report.count(test.target, tried.checked)
                    for wrong in tried.wrong:
                        self._report(test, wrong.test, wrong.failure, wrong.printed)
                case Culprit(test, error):
                    self._report(test, error.last(Calls) or test, error.failure)
                case Interaction(members, error):
                    self._members = members
                    self._report(members[0], members[0], error.failure)
                case TooBig(test, reason):
                    context.problem(test.target, reason, "out-of-memory")

    def _untested(self, test: Calls) -> list[Calls]:
        return [] if (test.target, test.form) in self._context.fatal_forms() else [test]

    def _run(self, members: list[Calls]) -> Iterator[Tried]:
        self._members, source = members, source_of(members)
        self._context.worker.recycle()
        for which, test in enumerate(members):
            self._context.stop_if_over()
            if test.directives[1:] and self._failed.intersection(test.directives):
                yield Tried(0, [])
            else:
                arguments = (source, which if members[1:] else None, test, self._seed + which, self._rounds)
                yield self._context.worker.call(run_calls, *arguments)

    def _report(self, member: Calls, test: Calls, failure: Failure, printed: str = "") -> None:
        """`test` is the member with the values that failed."""
        context, device = self._context, self._context.device
        signature = signature_of(test, failure, printed, device)
        if len(test.directives) == 1 and not (test.checks_result or test.excess_argument):
            self._failed.update(test.directives)
        if test.form and len(test.directives) == 1 and not test.checks_result and failure.kind == "wrong-result":
            signature = OF_VECTORS if self._needs_the_vector(test, signature, printed) else signature
        at = self._members.index(member)
        fused = replace(test, before=tuple(self._members[:at]), after=tuple(self._members[at + 1 :]))
        if failure.kind == "wrong-result" and fused != test and self._needs_the_others(test, fused, signature):
            signature = OF_FUSED
        if Known(signature, test.target, test.form) in context.known:
            context.dismiss_failures()
            return
        if fused == test:
            context.suspect(suspect_of(test, signature, failure, device))
            return
        in_fused = suspect_of(fused, signature, failure, device)
        if signature == OF_FUSED:
            context.suspect(in_fused)
        elif failure.kind != "wrong-result" and (wrong := self._wrong_alone(test)):
            # A stray argument of %s can crash one kernel and print wrongly in another. Each is named for itself.
            context.suspect(in_fused)
            self._report(member, test, wrong.failure, wrong.printed)
        else:
            context.suspect(replace(suspect_of(test, signature, failure, device), fallback=in_fused))

    def _wrong_alone(self, test: Calls) -> Wrong | None:
        """None if its own kernel passes, or stops the driver."""
        try:
            tried = self._context.worker.call(run_case, test, case_of(test, self._context.device))
        except DriverError:
            return None
        return next(iter(tried.wrong), None)

    def _needs_the_others(self, test: Calls, fused: Calls, signature: Signature) -> bool:
        """A driver that mixes up the calls of a kernel would seem to have every symptom. Finding out costs a build."""
        context = self._context
        is_new = signature not in {*self._only_fused, *(one.signature for one in context.known)}
        fails = (bool(context.worker.run(case_of(one, context.device)).failure) for one in (test, fused))
        if is_new and not next(fails) and next(fails):  # if both pass, it only comes and goes
            self._only_fused.add(signature)
        return signature in self._only_fused

    def _needs_the_vector(self, test: Calls, signature: Signature, printed: str) -> bool:
        """A vector that is passed wrongly would seem a bug of each conversion. Trying its lane alone costs a build."""
        context, (directive,) = self._context, test.directives
        layout = (directive.scalar.size, len(directive.values))
        if layout not in self._broken_vectors and signature not in {one.signature for one in context.known}:
            bits, _ = wrong_lane(directive, printed, context.device.capabilities)
            scalar = test.with_directives([replace(directive, values=(bits,))])
            if not context.worker.run(case_of(scalar, context.device)).failure:
                self._broken_vectors.add(layout)
        return layout in self._broken_vectors


def try_candidates(context: Context, candidates: Sequence[Calls]) -> Iterator[tuple[Calls, Failure | None]]:
    """An oracle for wrong text. The candidates share a program, and a failure's cause is its signature."""
    shapes = list(dict.fromkeys(one.shape for one in candidates))
    source = source_of(shapes)
    for test in candidates:
        try:
            tried = context.worker.call(run_calls, source, shapes.index(test.shape) if shapes[1:] else None, test, 0, 1)
        except DriverError:
            tried = Tried(0, [])
        causes = [signature_of(test, wrong.failure, wrong.printed, context.device).id for wrong in tried.wrong]
        yield test, Failure("wrong-result", "", causes[0]) if causes else None


def _complexity(test: Calls) -> tuple[int, ...]:
    first = test.directives[0]
    return len(test.directives), test.checks_result, len(first.modifiers), len(first.values), len(first.text)
