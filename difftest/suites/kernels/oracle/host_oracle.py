"""Runs a kernel's own source on the host, to learn which results a correct device may give for an example."""

import functools
from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from difftest.device.device_worker import DeviceWorker
from difftest.model.program import Program
from difftest.reference import clang
from difftest.reference.emulator import launch, source
from difftest.reference.emulator.launch import Fault, Policy
from difftest.reference.emulator.runtime import Compiled, Place
from difftest.suites.kernels.example import Arrays, Example
from difftest.suites.kernels.oracle import probes
from difftest.suites.kernels.oracle.bounds import Bounds, Mask, any_by_lane
from difftest.suites.kernels.read.declared import Declaration, declaration_of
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


@functools.lru_cache(source.KEPT_LIBRARIES)
def _declaration(program: Program, kernel: str, file: str, capabilities: frozenset[str]) -> Declaration | None:
    return declaration_of(source.module_of(program, file, capabilities, "plain"), kernel)


def declaration_for(subject: Subject, capabilities: frozenset[str]) -> Declaration | None:
    return _declaration(subject.whole_program, subject.program.kernel, subject.file, capabilities)


class HostOracle:
    def __init__(
        self, subject: Subject, capabilities: frozenset[str], runner: Runner, worker: DeviceWorker | None = None
    ) -> None:
        """The `worker` only answers the `probes`."""
        self.subject, self.capabilities, self.runner, self.worker = subject, capabilities, runner, worker
        self.seconds = 0.0  # that a launch may take, if not the emulator's usual limit
        self.strict = False
        self.sample = 0, 0  # the seed and the count of the work-groups to run, if not all
        self.never_ran: frozenset[Place] | None = None  # in any of its runs so far
        self._sub_group_sizes: dict[tuple[int, ...], int] = {}
        self._last_flaw: tuple[Example, Flaw | None] | None = None
        options = " ".join((*(unit.options for unit in subject.whole_program.units), subject.route.link_options))
        self.flushed_sizes = sum(
            size
            for name, size in _SIZES.items()
            if f"{name}-denormals" not in capabilities or (size > 2 and "-cl-denorms-are-zero" in options)
        )
        self.finite_only = "-cl-finite-math-only" in options or "float-inf-nan" not in capabilities
        self.relaxed = any(option in options for option in _RELAXING) or "float-round-to-nearest" not in capabilities

    @property
    def floating(self) -> bool:
        return self.compiled().floating

    @property
    def has_atomics(self) -> bool:
        return any(name.startswith("atom") for name in self.compiled().calls)

    @property
    def declaration(self) -> Declaration | None:
        return declaration_for(self.subject, self.capabilities)

    def compiled(self, variant: source.Variant = "plain") -> Compiled:
        subject = self.subject
        return source.compiled(subject.whole_program, subject.program.kernel, subject.file, self.capabilities, variant)

    def run(self, example: Example, policy: Policy = Policy(), variant: source.Variant = "plain") -> HostRun:  # noqa: B008
        policy = policy._replace(flushed_sizes=self.flushed_sizes, finite_only=self.finite_only, relaxed=self.relaxed)
        if any(self.sample):
            policy = policy._replace(sample=self.sample[0], sample_groups=self.sample[1])
        compiled = self.compiled(variant)
        size = self._sub_group_size(example)
        run = self.runner.on_host(
            compiled, example, policy, seconds=self.seconds, strict=self.strict, sub_group_size=size
        )
        if variant == "plain" and run.ran:
            missed = frozenset(place for place, ran in zip(compiled.places, run.ran, strict=True) if not ran)
            self.never_ran = missed if self.never_ran is None else missed & self.never_ran
        return run

    def _sub_group_size(self, example: Example) -> int:
        group, subject = example.local_size, self.subject
        if not (group and self.worker and self.compiled().uses_sub_groups) or subject.against:
            return 0
        if group not in self._sub_group_sizes:
            size = probes.sub_group_size(self.worker, subject.whole_program, subject.program.kernel, group)
            self._sub_group_sizes[group] = size
        return self._sub_group_sizes[group]

    def order_flaw(self, example: Example, first: HostRun, shuffles: int) -> Flaw | None:
        """Compares the forward run `first` with runs in other orders, and with other contents of local memory."""
        if any(fault.kind not in launch.RACES for fault in first.faults):
            return Flaw(first.faults[-1], (first.arrays,))
        if example.independent:
            return None
        race, results = min(first.faults, default=None), [first.arrays]
        for order in range(1, shuffles + 2):
            other = self.run(example, Policy(order=order, local_fill=(0xFF, 0x3C, 0)[order % 3 - 1], tracked=not race))
            if other.faults and not race:
                return Flaw(other.faults[-1], (first.arrays, other.arrays))
            if not differ(example, first.arrays, other.arrays):
                continue
            if race:
                fault = race._replace(what=f"depends on the order of work-items: it {race.what}")
                return Flaw(fault, (first.arrays, other.arrays))
            if differ(example, other.arrays, self.run(example, Policy(order=order, tracked=False)).arrays):
                return Flaw(Fault(launch.RACE, "reads uninitialized local memory"), (first.arrays, other.arrays))
            results.append(other.arrays)
        if race or len(results) == 1:
            return Flaw(race, (first.arrays,)) if race else None
        kind = launch.ORDER if self.has_atomics else launch.RACE
        return Flaw(Fault(kind, "depends on the order of work-items"), tuple(results))

    def flaw(self, example: Example) -> Flaw | None:
        """Looks for every kind of flaw. Those of kind OPEN and ORDER are not the kernel's fault, and come last."""
        if not (self._last_flaw and self._last_flaw[0] is example):
            self._last_flaw = example, self._flaw(example)
        return self._last_flaw[1]

    def _flaw(self, example: Example) -> Flaw | None:
        ordered = self.order_flaw(example, self.run(example), SHUFFLES)
        if ordered and ordered.fault.kind != launch.ORDER:
            return ordered
        group, quick = example.local_size, Policy(nan_bits=1, tracked=False)
        asked = self.worker if self._sub_group_size(example) else None
        if asked and group and not probes.sub_groups_are_in_order(asked, self.subject.program.options, group):
            return Flaw(Fault(launch.UNSUPPORTED, "uses sub-groups that are not runs of linear local ids"))
        if self.worker and (macro := probes.disputed_macro(self.worker, self.subject.whole_program)):
            return Flaw(Fault(launch.UNSUPPORTED, f"has code that depends on whether the driver defines {macro}"))
        patterned = self.run(example, quick, "exploring")
        if patterned.faults:
            return Flaw(patterned.faults[-1], ordered.results if ordered else ())
        if differ(example, patterned.arrays, self.run(example, quick._replace(nan_bits=2), "exploring").arrays):
            return Flaw(Fault(launch.OPEN, "exposes the bits of a NaN, or others that the specification leaves open"))
        zeroed = self.run(example, quick, "zeroed")
        if zeroed.faults:
            return Flaw(zeroed.faults[-1], (patterned.arrays,))
        program = self.subject.program  # two values of a vector may give one result, as after a saturation
        is_certain = clang.doubts(program.source, program.options, self.capabilities)["uninitialized"]
        if is_certain or differ(example, patterned.arrays, zeroed.arrays):
            return Flaw(Fault(launch.UNDEFINED, "reads an uninitialized variable"), (zeroed.arrays, patterned.arrays))
        return ordered

    def settled(self, example: Example, results: int) -> int:
        """How many of the `results` count as checked, when the device gave others that may be as right."""
        if not (flaw := self.flaw(example)):
            return results
        if flaw.fault.kind != launch.ORDER:
            return 0
        columns = zip(
            example.outputs(flaw.results[0]), example.outputs(example.arrays), varying(example, flaw), strict=True
        )
        return sum(int(np.count_nonzero(after != before)) for after, before, varies in columns if not varies)

    def envelope(self, example: Example, wanted: list[Bounds]) -> Envelope | Flaw:
        """Bounds for a single lane or a whole launch. Stops early once they meet all that is `wanted`."""
        bounds, most, tried = Bounds.exactly(example, self.run(example).arrays), 1.0, 0
        for copies, policy in self._trials(example):
            if all(bounds.meets(one) for one in wanted):
                return Envelope(bounds, complete=True)
            if most > LAUNCH_TRIALS and not example.independent:
                return Envelope(bounds, complete=False)
            if policy.rounding == launch.ENUMERATED and most > LANE_TRIALS:
                continue
            many = example.select(np.zeros(int(min(most * 64, copies)), int)) if copies > 1 else example
            run = self.run(many, policy._replace(trial=policy.trial or tried), "exploring")
            if run.faults:  # some allowed rounding leads there, so nothing can be demanded
                fault = run.faults[-1]._replace(kind=launch.OPEN, what=f"with some rounding {run.faults[-1].what}")
                self._last_flaw = example, Flaw(fault)
                return Flaw(fault)
            found = Bounds.exactly(many, run.arrays)
            bounds, most = bounds.hull(found.folded() if copies > 1 else found), max(most, run.combinations)
            tried += (many.lanes if copies > 1 else 1) * (policy.rounding == launch.ENUMERATED)
            if tried >= most:
                return Envelope(bounds, complete=True)
        # Samples miss the extremes, so the bounds reach as far again on each side.
        return Envelope(Bounds([column.widened(1) for column in bounds.columns]), complete=False)

    def _trials(self, example: Example) -> Iterator[tuple[int, Policy]]:
        """The usual roundings, then all in turn, then random ones. Each comes with how many lanes try it at once."""
        yield from ((1, policy) for policy in USUAL if self.floating)
        copies = launch.MAX_CHECKED_LANES if example.independent else 1
        rounds = LANE_TRIALS // copies + 1 if example.independent else LAUNCH_TRIALS
        yield from ((copies, Policy(rounding=launch.ENUMERATED)) for _ in range(rounds))
        for trial in range(1, 3) if example.independent else ():
            yield copies, Policy(launch.FUSE_ANY, (launch.EITHER_END, launch.ANYWHERE)[trial % 2], trial)


def varying(example: Example, flaw: Flaw) -> list[bool]:
    """For each field of each output, whether the flaw's results differ in it."""
    runs = [Bounds.exactly(example, arrays) for arrays in flaw.results or (example.arrays,)]
    return [
        any(first.misses(other).any() for other in rest)
        for first, *rest in zip(*(r.columns for r in runs), strict=True)
    ]


def differ(example: Example, one: Arrays, other: Arrays) -> bool:
    """Whether any output differs. All NaNs count as equal."""
    if all(map(np.array_equal, example.outputs(one), example.outputs(other), strict=True)):
        return False
    return not Bounds.exactly(example, one).meets(Bounds.exactly(example, other))


def unequal_lanes(example: Example, one: Arrays, other: Arrays) -> Mask:
    """Compares bits, which is quick, and so finds some NaNs unequal."""
    return any_by_lane([a != b for a, b in zip(example.outputs(one), example.outputs(other), strict=True)])
