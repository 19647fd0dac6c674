"""Runs a kernel's own source on the host, to learn which results a correct device may give for an example."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from difftest.reference.emulator import launch, source
from difftest.reference.emulator.launch import Fault, Policy
from difftest.reference.emulator.runtime import Compiled
from difftest.suites.kernels.example import Arrays, Example
from difftest.suites.kernels.oracle.bounds import Bounds, Mask, any_by_lane
from difftest.suites.kernels.runner import HostRun, Runner
from difftest.suites.kernels.subject import Subject

# The roundings that real devices come nearest to.
USUAL = tuple(
    Policy(fusing, rounding)
    for fusing in (launch.FUSE_LEFT, launch.UNFUSED, launch.FUSE_RIGHT)
    for rounding in (launch.LOWEST, launch.HIGHEST)
)
SHUFFLES = 6
# How many roundings are tried on one lane, and on one whole launch. If there are no more than that, it is all of them.
LANE_TRIALS = 1 << 14
LAUNCH_TRIALS = 48
_SIZES = {"half": 2, "float": 4, "double": 8}
_RELAXING = ("-cl-fast-relaxed-math", "-cl-unsafe-math-optimizations", "-cl-no-signed-zeros")


class Flaw(NamedTuple):
    """Why the source has no single right result for an example. `results` are some that the host got."""

    fault: Fault
    results: tuple[Arrays, ...] = ()


class Envelope(NamedTuple):
    """The range of results that the allowed roundings give."""

    bounds: Bounds
    complete: bool  # every allowed rounding went into it


class HostOracle:
    def __init__(self, subject: Subject, capabilities: frozenset[str], runner: Runner) -> None:
        self.subject, self.capabilities, self.runner = subject, capabilities, runner
        options = subject.program.options
        self.flushed_sizes = sum(
            size
            for name, size in _SIZES.items()
            if f"{name}-denormals" not in capabilities or (size > 2 and "-cl-denorms-are-zero" in options)
        )
        self.finite_only = "-cl-finite-math-only" in options or "float-inf-nan" not in capabilities
        self.relaxed = any(option in options for option in _RELAXING) or "float-round-to-nearest" not in capabilities

    @property
    def floating(self) -> bool:
        return self._compiled("plain").floating

    def _compiled(self, variant: source.Variant) -> Compiled:
        program, file = self.subject.program, self.subject.file
        return source.compiled(program.source, program.options, program.kernel, file, self.capabilities, variant)

    def run(self, example: Example, policy: Policy = Policy(), variant: source.Variant = "plain") -> HostRun:  # noqa: B008
        policy = policy._replace(flushed_sizes=self.flushed_sizes, finite_only=self.finite_only, relaxed=self.relaxed)
        return self.runner.on_host(self._compiled(variant), example, policy)

    def order_flaw(self, example: Example, first: HostRun, shuffles: int) -> Flaw | None:
        """Compares the forward run `first` with runs in other orders, and with other contents of local memory."""
        if any(fault.kind not in (launch.RACE, launch.GROUP_RACE) for fault in first.faults):
            return Flaw(first.faults[-1], (first.arrays,))
        if example.independent:
            return None
        race = min(first.faults, default=None)
        for order in range(1, shuffles + 2):
            other = self.run(example, Policy(order=order, local_fill=(0xFF, 0x3C, 0)[order % 3 - 1]))
            if other.faults and not race:
                return Flaw(other.faults[-1], (first.arrays, other.arrays))
            if differ(example, first.arrays, other.arrays):
                same_fill = self.run(example, Policy(order=order))
                ordered = race or differ(example, first.arrays, same_fill.arrays)
                what = "depends on the order of work-items" if ordered else "reads uninitialized local memory"
                fault = race._replace(what=f"{what}: it {race.what}") if race else Fault(launch.RACE, what)
                return Flaw(fault, (first.arrays, other.arrays))
        return Flaw(race, (first.arrays,)) if race else None

    def flaw(self, example: Example) -> Flaw | None:
        """Looks for every kind of flaw. A result that the specification leaves open is one of kind OPEN."""
        if flaw := self.order_flaw(example, self.run(example), SHUFFLES):
            return flaw
        patterned = self.run(example, Policy(nan_bits=1), "exploring")
        if patterned.faults:
            return Flaw(patterned.faults[-1])
        if self.floating and differ(
            example, patterned.arrays, self.run(example, Policy(nan_bits=2), "exploring").arrays
        ):
            return Flaw(Fault(launch.OPEN, "exposes the bits of a NaN"))
        zeroed = self.run(example, Policy(nan_bits=1), "zeroed")
        if differ(example, patterned.arrays, zeroed.arrays):
            return Flaw(Fault(launch.UNDEFINED, "reads an uninitialized variable"), (zeroed.arrays, patterned.arrays))
        return None

    def envelope(self, example: Example, wanted: list[Bounds]) -> Envelope | Flaw:
        """Bounds for a single lane or a whole launch. Stops early once they meet all that is `wanted`."""
        bounds, most, tried = Bounds.exactly(example, self.run(example).arrays), 1.0, 0
        for copies, policy in self._trials(example):
            if all(bounds.meets(one) for one in wanted):
                return Envelope(bounds, complete=True)
            if policy.rounding == launch.ENUMERATED and most > (LANE_TRIALS if example.independent else LAUNCH_TRIALS):
                continue
            many = example.select(np.zeros(int(min(most * 64, copies)), int)) if copies > 1 else example
            run = self.run(many, policy._replace(trial=policy.trial or tried), "exploring")
            if run.faults:  # some allowed rounding leads there, so nothing can be demanded
                return Flaw(run.faults[-1]._replace(kind=launch.OPEN))
            found = Bounds.exactly(many, run.arrays)
            bounds, most = bounds.hull(found.folded() if copies > 1 else found), max(most, run.combinations)
            tried += (many.lanes if copies > 1 else 1) * (policy.rounding == launch.ENUMERATED)
            if tried >= most:
                return Envelope(bounds, complete=True)
        # Samples miss the extremes, so the bounds reach as far again on each side.
        spreads = (np.maximum(column.high.astype(np.longdouble) - column.low, 0) for column in bounds.columns)
        return Envelope(Bounds([c.stretched(spread) for c, spread in zip(bounds.columns, spreads, strict=True)]), False)

    def _trials(self, example: Example) -> Iterator[tuple[int, Policy]]:
        """The usual roundings, then all in turn, then random ones. Each comes with how many lanes try it at once."""
        yield from ((1, policy) for policy in USUAL if self.floating)
        copies = launch.MAX_CHECKED_LANES if example.independent else 1
        rounds = LANE_TRIALS // copies + 1 if example.independent else LAUNCH_TRIALS
        yield from ((copies, Policy(rounding=launch.ENUMERATED)) for _ in range(rounds))
        for trial in range(1, 3 if example.independent else LAUNCH_TRIALS):
            yield copies, Policy(launch.FUSE_ANY, (launch.EITHER_END, launch.ANYWHERE)[trial % 2], trial)


def differ(example: Example, one: Arrays, other: Arrays) -> bool:
    """Whether any output differs. All NaNs count as equal."""
    return not Bounds.exactly(example, one).meets(Bounds.exactly(example, other))


def unequal_lanes(example: Example, one: Arrays, other: Arrays) -> Mask:
    """Compares bits, which is quick, and so finds some NaNs unequal."""
    return any_by_lane([a != b for a, b in zip(example.outputs(one), example.outputs(other), strict=True)])
