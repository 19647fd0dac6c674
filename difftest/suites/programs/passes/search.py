"""The greedy search: it takes any smaller sample that the reference finds defined, and that fails the same way."""

import itertools
import time
import zlib
from collections.abc import Callable, Iterable, Iterator

import msgspec
from msgspec.structs import replace

from difftest.device.device_worker import DeviceWorker
from difftest.model.data import repeated
from difftest.model.finding import Failure
from difftest.suites.programs import shapes
from difftest.suites.programs.passes import edits, rewrites
from difftest.suites.programs.passes.cleanup import simplified, swept, well_formed
from difftest.suites.programs.recipe import Sample
from difftest.suites.programs.tree import JUMPS, LOOPS, Node, resources
from difftest.suites.programs.worker import Plan, outcomes

Edits = Callable[[Node], Iterator[edits.Edit]]

# Candidates share a build, which on a CPU driver costs more than compiling and running one of them.
TOGETHER = 8
# A candidate that hangs costs this much. One that is only slow is caught when the result runs with the full limit.
LAUNCH_SECONDS = 1.5

_WEIGHTS = {"literal": 1, "block": 0, "resource": 4, "function": 20, "switch": 20, "atomic": 18, "if": 12, "case": 8}
_WEIGHTS |= dict.fromkeys(("declare", "assign", "barrier", *JUMPS), 10) | dict.fromkeys(LOOPS, 20)


def size(sample: Sample) -> tuple[int, ...]:
    """The order of simplicity. Every accepted step lowers it, so the search ends."""
    geometry, used = sample.geometry, resources(sample.program)
    syntax = sum(map(_weight, sample.program.walk())) + 3 * len(used)
    data = [
        given.type.scalar.unpack(repeated(sample.data[given.name], geometry.bytes_of(given)))
        for given in used
        if given.name in sample.data
    ]
    launch = len(geometry.local) + bool(geometry.offset) + bool(sample.options) + sample.program.args[-1].value
    return syntax, launch, geometry.total, sum(bits.bit_length() for lanes in data for bits in lanes)


def _weight(node: Node) -> int:
    type_ = node.type
    unusual = type_.count.bit_length() - (type_.kind == "uint") if type_.is_value else 0
    detail = node.value > 2 if node.op == "literal" else node.text != "lid" if node.op == "query" else " " in node.text
    return _WEIGHTS.get(node.op, 3) + unusual + detail


class Search:
    def __init__(self, worker: DeviceWorker, sample: Sample, failure: Failure, deadline: float) -> None:
        self.worker, self.best, self.failure, self.deadline = worker, sample, failure, deadline
        self.together = 1 if failure.phase == "build" else TOGETHER
        self.sweeping = False
        self.tried: set[int] = set()  # a search that is given these resumes where this one stopped

    def narrow(self) -> None:
        """Keeps only what feeds the first wrong result."""
        wrong = self.failure.mismatches[0].where.split("[")[0]
        self.sweeping = True
        self.sweeping = (
            self.first([replace(self.best, program=rewrites.keeping_output(self.best.program, wrong))]) is not None
        )

    def roughly(self) -> None:
        """Enough to show what kind of program fails."""
        self.rewrite(rewrites.plain_launch)
        for _ in self._rounds():
            self.edit(edits.remove_statements, bulk=True)
            self.edit(edits.unwrap)
            self.rewrite(rewrites.inline_helpers)
            self.edit(edits.store_constants, bulk=True)
            self.edit(edits.weaken)
            self.edit(edits.steady_conditions, bulk=True)

    def thoroughly(self) -> None:
        self.edit(edits.remove_statements, bulk=True)
        for _ in self._rounds():
            for rewrite in (
                rewrites.plain_launch,
                rewrites.inline_helpers,
                rewrites.observe_sooner,
                rewrites.split_aggregates,
                rewrites.plainer_types,
                rewrites.inline_variables,
                rewrites.remove_parameters,
            ):
                self.rewrite(rewrite)
            for offer in (edits.remove_statements, edits.unwrap, edits.weaken, edits.hoist_operands):
                self.edit(offer)
            self.rewrite(rewrites.fix_arguments)
            for offer in (edits.substitute_leaves, edits.reuse_arguments, edits.remove_declarations):
                self.edit(offer)
        self.rewrite(rewrites.smaller_launch)
        self.rewrite(rewrites.plain_inputs)

    def _rounds(self) -> Iterator[None]:
        before = None
        while before != self.best and time.monotonic() < self.deadline:
            before = self.best
            yield

    def rewrite(self, offer: rewrites.Rewrite) -> None:
        self._sweep()
        while self.first(offer(self.best)) is not None:
            pass

    def edit(self, offer: Edits, *, bulk: bool = False) -> None:
        """Goes through the edits once. In `bulk` it does so in runs of half of them, then a quarter, down to one."""
        self._sweep()
        run = max(1, len(list(offer(self.best.program))) // 2) if bulk else 1
        while run:
            start: int | None = 0
            while start is not None:
                best, offered = self.best, list(offer(self.best.program))
                runs = (dict(offered[at : at + run]) for at in range(start, len(offered), run))
                found = self.first(replace(best, program=best.program.edited(made)) for made in runs)
                start = None if found is None else start + found * run
            run = run // 3 or int(run > 1)

    def _sweep(self) -> None:
        """Sweeps every candidate from now on, unless the failure needs code that has no effect."""
        self.sweeping = True
        self.sweeping = swept(self.best.program) == self.best.program or self.first([self.best]) is not None

    def first(self, candidates: Iterable[Sample]) -> int | None:
        """Takes the first candidate that will do, and gives its position."""
        worthy = self._worthy(candidates)
        while time.monotonic() < self.deadline and (batch := list(itertools.islice(worthy, self.together))):
            plan = Plan(until=self.failure, deadline=self.deadline, launch_seconds=LAUNCH_SECONDS)
            results = outcomes(self.worker, [sample for _, sample in batch], plan)
            self.tried -= {_key(sample) for _, sample in batch[len(results) :]}
            self.worker.recycle()
            if plan.ends_at(results[-1]):
                position, self.best = batch[len(results) - 1]
                self.failure = results[-1].failure or self.failure
                return position
        return None

    def _worthy(self, candidates: Iterable[Sample]) -> Iterator[tuple[int, Sample]]:
        limit = size(self.best)
        for position, candidate in enumerate(candidates):
            program = simplified(candidate.program)
            sample = replace(candidate, program=swept(program) if self.sweeping else program)
            if _key(sample) not in self.tried and size(sample) < limit and well_formed(sample.program):
                self.tried.add(_key(sample))
                if self.failure.kind != "wrong-result" or shapes.stays_plain(self.best.program, sample.program):
                    yield position, sample


def _key(sample: Sample) -> int:
    return zlib.crc32(msgspec.msgpack.encode(sample))
