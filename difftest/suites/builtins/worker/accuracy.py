"""Keeps the worst error of each target, and the operands around which the next batch searches for a worse one."""

import math
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from difftest.inputs.edges import Lanes
from difftest.model.work import Accuracy, Notes
from difftest.spec.builtins.rules import Rule
from difftest.suites.builtins.reference import screen
from difftest.suites.builtins.worker.batch_runner import Judged

PARENTS = 16
_BUCKETS = 64  # of exponents, in the plot of error by magnitude
_FAR_OFF = 1e9  # ULP; stands for any greater error, and for a wrong infinity or NaN
_PLOTTED_LANES = 4096


class Observation(NamedTuple):
    worst: list[tuple[str, float, list[int]]]  # target, error and operands
    parents: list[list[int]]  # operands with large errors
    by_exponent: dict[int, float]


class Tracker:
    """Follows the errors of one overload that has a bound in ULP. For any other it does nothing."""

    def __init__(self, rule: Rule, widths: Sequence[int], earlier: dict[str, Notes]) -> None:
        self.rule, self.kinds = rule, rule.overload.operands
        self.tracks = 0 < rule.ulps < math.inf and rule.allowance is None and rule.checks
        self.targets = [rule.overload.target(width) for width in widths]
        self.worst: dict[str, tuple[float, list[int]]] = {}
        self.by_exponent: dict[int, float] = {}
        for target in self.targets:
            if (notes := earlier.get(target)) and notes.accuracy and "worst" in notes.memory:
                self.worst[target] = notes.accuracy.worst_ulp, [int(bits, 16) for bits in notes.memory["worst"]]
                self.by_exponent |= notes.accuracy.by_exponent
        self._latest: list[list[int]] = []

    def observe(self, judged: Judged, *, plot: bool) -> Observation:
        """Summarises a batch for `absorb`. It changes nothing, so any thread may call it."""
        seen = Observation([], [], {})
        if not self.tracks:
            return seen

        def operands_at(lane: int) -> list[int]:
            return [int(lanes[lane]) for lanes in judged.operands]

        for result, screening in enumerate(judged.results):
            errors = screening.errors
            for index, (target, column) in enumerate(zip(self.targets, screening.columns, strict=True)):
                lane, error = column.worst_lane, column.worst
                if column.failures:
                    failing = np.flatnonzero(column.classes)
                    worst = int(failing[errors[failing].argmin()])
                    error, lane = max((error, lane), (min(-float(errors[worst]), _FAR_OFF), worst))
                if error > self.worst.get(target, (0.0,))[0]:
                    # A quick screen's errors are approximate, so the lane is measured again.
                    alone = screen.screen(self.rule, result, *judged.one_lane(result, index, lane))
                    seen.worst.append((target, min(abs(float(alone.errors[0])), _FAR_OFF), operands_at(lane)))
            # The worst passing lane of each slice, so the search follows several peaks. Failing lanes are negative.
            if screening.step == 1 and (size := len(errors) // PARENTS):
                tops = errors[: size * PARENTS].reshape(PARENTS, size).argmax(axis=1) + size * np.arange(PARENTS)
                seen.parents.extend(map(operands_at, tops[np.argsort(-errors[tops])][: PARENTS // 2]))
            if plot and not result:
                seen.by_exponent.update(self._plot(judged.operands[0][:: screening.step][: len(errors)], errors))
        return seen

    def absorb(self, seen: Observation) -> None:
        for target, error, operands in seen.worst:
            self.worst[target] = max(self.worst.get(target, (0.0, [])), (error, operands))
        for exponent, error in seen.by_exponent.items():
            self.by_exponent[exponent] = max(self.by_exponent.get(exponent, 0.0), error)
        self._latest = seen.parents

    def parents(self) -> list[Lanes] | None:
        """The passing lanes with the largest errors, as an array for each operand."""
        rows = [*self._latest, *(operands for error, operands in self.worst.values() if error <= self.rule.ulps)]
        return [
            np.array(lanes, kind.unsigned.code)
            for kind, lanes in zip(self.kinds, zip(*rows, strict=True), strict=False)
        ] or None

    def promise(self) -> float:
        """From 0 to 1, how near the worst error is to the bound. Correct rounding alone gives half an ulp."""
        worst = max((error for error, _ in self.worst.values() if error <= self.rule.ulps), default=0.0)
        return min(1.0, max(0.0, (worst - 0.5) / self.rule.ulps)) ** 2 if self.tracks else 0.0

    def notes(self) -> dict[str, Notes]:
        notes = {}
        for target, (error, operands) in self.worst.items():
            text = ", ".join(kind.describe(bits) for kind, bits in zip(self.kinds, operands, strict=True))
            # The widths share one plot, which the first keeps.
            plot = self.by_exponent if target == self.targets[0] else {}
            notes[target] = Notes(
                Accuracy(error, self.rule.ulps, text, plot), memory={"worst": list(map(hex, operands))}
            )
        return notes

    def _plot(self, operand: Lanes, errors: np.ndarray) -> dict[int, float]:
        kind, stride = self.kinds[0], len(errors) // _PLOTTED_LANES | 1
        span = max(1, 2 * (kind.max_exponent + 1) // _BUCKETS)
        fields = ((operand[::stride] & kind.infinity) >> (kind.precision - 1)).astype(int) // span
        worst = np.zeros(_BUCKETS, np.float32)
        np.maximum.at(worst, fields, np.minimum(np.abs(errors[::stride]), _FAR_OFF))
        return {at * span - kind.max_exponent: round(error, 3) for at, error in enumerate(worst.tolist()) if error}
