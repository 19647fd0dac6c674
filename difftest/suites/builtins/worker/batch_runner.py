"""Runs batches of one probe on the device, and screens what comes back."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from difftest.device.worker import batches, rows
from difftest.device.worker.session import Session
from difftest.device.worker.watchdog import leave_checkpoint
from difftest.engine import routes
from difftest.engine.pace import power_of_two
from difftest.inputs.consecutive import Consecutive, Operand
from difftest.inputs.edges import Lanes
from difftest.model.case import POISON
from difftest.suites.builtins.emit.printer import GROUP, Program
from difftest.suites.builtins.generate.operands import Batch, Counted, Drawn, Given
from difftest.suites.builtins.recipe import Probe, Vectors
from difftest.suites.builtins.reference import exact, screen

_GUARD = 128  # bytes after each width's results; also the alignment of the widest vector
# A sound device needs far less. Overrunning only starts a search for a single call that hangs.
_SECONDS, _SECONDS_PER_LANE = 2.0, 1e-5
_COMPARED_LANES = 1 << 18  # with fewer, downloading every width is quicker than having the device compare them
_SLOW_SECONDS, _SLOW_SECONDS_PER_LANE = 0.02, 3e-6


class Judged(NamedTuple):
    """Its arrays are the slot's own, and change with the next batch."""

    operands: Sequence[Operand]
    results: list[screen.Screening]
    overruns: list[int]  # widths that wrote past their end

    def one_lane(self, result: int, column: int, lane: int) -> tuple[list[Lanes], list[Lanes]]:
        """Its operands and its result, to screen on their own."""
        one = slice(lane, lane + 1)
        return [lanes[one] for lanes in self.operands], [self.results[result].columns[column].actual[one]]


class Launching(NamedTuple):
    """The checkpoint of a batch."""

    batch: Batch
    group: int  # work-items


class BatchRunner:
    """`load` and `judge` may run in other threads, each on its own slot."""

    def __init__(self, session: Session, program: Program, probe: Probe, widths: Sequence[int] | None = None) -> None:
        self.session, self.program, self.probe = session, program, probe
        self.widths = tuple(widths or probe.widths)
        self.rule = probe.rule(session.device)
        members = [program.members[probe, width] for width in self.widths]
        built = routes.program_for(program.route, program.source(session.device))
        self._members = [(session.kernel_in(built, name), which) for name, which in members]
        self.group = min(GROUP, *(power_of_two(kernel.group_limit) for kernel, _ in self._members))
        self.is_slow = False  # as a simulator is, which then keeps to small batches
        self._compares_widths = session.device.type != "cpu" and not session.device.lacks(rows.NEEDS)
        screen.prepare(self.rule)

    @property
    def bytes_per_lane(self) -> int:
        overload = self.probe.overload
        outputs = len(self.widths) * len(overload.results) * max(result.scalar.size for result in overload.results)
        return outputs + sum(kind.size for kind in overload.operands)

    def slot(self, index: int, count: int) -> batches.Slot:
        slot = batches.slot(self.session, index)
        slot.reserve(*self._sizes(count))
        return slot

    def load(self, slot: batches.Slot, batch: Batch) -> None:
        slot.counted = self._consecutive(batch)
        if slot.counted is None:
            for array, operand in zip(slot.inputs, batch.expand(self.probe, self.rule), strict=False):
                array.host[: operand.nbytes] = operand.view(np.uint8)
        elif slot.shares_memory:
            slot.counted.write(slot.inputs[0].host[: 4 * batch.count].view(np.uint32))

    def launch(self, slot: batches.Slot, batch: Batch, seconds: float | None = None) -> None:
        count, stride = batch.count, self._stride(batch.count)
        steps = [
            batches.Step(kernel, which, index * stride, count // width, self.group)
            for index, (width, (kernel, which)) in enumerate(zip(self.widths, self._members, strict=True))
        ]
        if seconds is None:
            leave_checkpoint(Launching(batch, self.group))
        seconds = seconds or _SECONDS + _SECONDS_PER_LANE * count * len(steps)
        alike = len(steps) if self._compares_widths and count >= _COMPARED_LANES else 1
        spent = slot.run(steps, *self._sizes(count), seconds, alike)
        self._compares_widths &= alike == 1 or slot.has_first_rows_only  # widths that differ once will again
        self.is_slow = spent > _SLOW_SECONDS + _SLOW_SECONDS_PER_LANE * count

    def judge(self, slot: batches.Slot, batch: Batch) -> Judged:
        overload, stride = self.probe.overload, self._stride(batch.count)
        count = batch.stop - batch.start if isinstance(batch, Counted) else batch.count
        operands, given = (self._operands(slot, lanes) for lanes in (batch.count, count))
        results, overruns, quick = [], [], isinstance(batch, Drawn) and batch.copies > 1
        copies = len(self.widths) if slot.has_first_rows_only else 1  # widths that each downloaded row stands for
        for index, (array, result) in enumerate(zip(slot.outputs, overload.results, strict=False)):
            held = array.host[: stride * len(self.widths) // copies].reshape(-1, stride)
            size = batch.count * result.scalar.size
            actuals = [row[:size].view(result.scalar.unsigned.code)[:count] for row in held]
            screening = screen.screen(self.rule, index, given, actuals, quick=quick, coarse=isinstance(batch, Counted))
            screening.columns *= copies
            results.append(screening)
            intact = (held[:, size : size + _GUARD] == POISON[0]).all(axis=1).repeat(copies)
            overruns += [width for width, good in zip(self.widths, intact, strict=True) if not good]
        return Judged(operands, results, overruns)

    def fault(self, judged: Judged, result: int, column: int, lane: int) -> str:
        """How the screen says that the lane fails, if the exact judge agrees that it does."""
        found = judged.results[result].columns[column]
        if not found.classes[lane]:
            return ""
        allowed = exact.allowed(self.rule, result, [int(lanes[lane]) for lanes in judged.operands])
        is_wrong = allowed and not allowed.admits(self.probe.overload.results[result].scalar, int(found.actual[lane]))
        return screen.Fault(found.classes[lane]).name.lower() if is_wrong else ""

    def run(self, batch: Batch, seconds: float | None = None) -> Judged:
        slot = self.slot(-1, batch.count)
        self.load(slot, batch)
        self.launch(slot, batch, seconds)
        return self.judge(slot, batch)

    def given(self, calls: Sequence[Vectors]) -> Given:
        """A batch that starts with these calls of the runner's one width, and repeats them to fill its work-groups."""
        count = -(-len(calls) // GROUP) * GROUP * self.widths[0]
        kinds = self.probe.overload.operands
        return Given(
            [
                np.resize(np.array([call[at] for call in calls], kind.unsigned.code), count)
                for at, kind in enumerate(kinds)
            ]
        )

    def _consecutive(self, batch: Batch) -> Consecutive | None:
        """The batch's operand, if it is a single one of 32 bits that counts up."""
        is_wide = self.probe.overload.operands[0].size == 4
        return Consecutive(batch.start, batch.count) if is_wide and isinstance(batch, Counted) else None

    def _operands(self, slot: batches.Slot, count: int) -> Sequence[Operand]:
        if slot.counted:
            return [Consecutive(slot.counted.first, count)]
        pairs = zip(slot.inputs, self.probe.overload.operands, strict=False)
        return [array.host[: count * kind.size].view(kind.unsigned.code) for array, kind in pairs]

    def _stride(self, count: int) -> int:
        size = count * max(result.scalar.size for result in self.probe.overload.results)
        return -(-size // _GUARD) * _GUARD + _GUARD

    def _sizes(self, count: int) -> tuple[list[int], list[int]]:
        overload = self.probe.overload
        inputs = [count * kind.size for kind in overload.operands]
        outputs = [self._stride(count) * len(self.widths)] * len(overload.results)
        return inputs + [0] * (self.program.inputs - len(inputs)), outputs + [0] * (self.program.outputs - len(outputs))
