"""Sums up what was tested, from targets to the rows that the report shows."""

from collections import Counter, defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

from difftest.model.work import Accuracy, operation_of
from difftest.report.html.charts import has_bound
from difftest.store.records import Coverage, Finding


@dataclass
class Cell:
    """An operation on a device."""

    checked: int = 0
    targets: int = 0
    skipped: Counter[str] = field(default_factory=Counter)  # targets, by reason
    findings: list[Finding] = field(default_factory=list)  # that are open

    @property
    def status(self) -> str:
        return "bad" if self.findings else "good" if self.checked else "skip" if self.skipped else "none"


class Measured(NamedTuple):
    name: str
    device: str
    accuracy: Accuracy

    @property
    def share(self) -> float:
        """The worst error as a fraction of the bound."""
        return self.accuracy.worst_ulp / self.accuracy.bound_ulp if has_bound(self.accuracy) else 0


def matrix(coverage: Sequence[Coverage], findings: Sequence[Finding]) -> dict[str, dict[str, dict[str, Cell]]]:
    """Cells by suite, operation and device."""
    rows: dict[str, dict[str, Cell]] = defaultdict(lambda: defaultdict(Cell))
    for one in coverage:
        cell = rows[operation_of(one.target)][one.device]
        cell.checked += one.checked
        if one.skip:
            cell.skipped[one.skip] += 1
        elif one.checked:
            cell.targets += 1
    for finding in findings:
        for standing in finding.standings:
            for operation in set(map(operation_of, standing.targets)) if standing.is_open else ():
                rows[operation][standing.build.device.key].findings.append(finding)
    suites: dict[str, dict[str, dict[str, Cell]]] = defaultdict(dict)
    for operation, cells in sorted(rows.items()):
        suite, _, name = operation.partition("/")
        suites[suite][name] = cells
    return suites


def accuracies(coverage: Sequence[Coverage]) -> list[Measured]:
    """A row for each function, scalar type and device, over all widths. The largest `share` comes first."""
    groups = defaultdict(list)
    for one in coverage:
        if accuracy := one.notes.accuracy:
            name = one.target.removeprefix("builtins/")
            groups[name.rstrip("0123456789"), one.device, accuracy.bound_ulp].append(accuracy)
    rows = []
    for (name, device, bound), group in groups.items():
        by_exponent: dict[int, float] = {}
        for accuracy in group:
            for exponent, error in accuracy.by_exponent.items():
                by_exponent[exponent] = max(error, by_exponent.get(exponent, 0))
        worst = max(group, key=lambda accuracy: accuracy.worst_ulp)
        error = max([worst.worst_ulp, *by_exponent.values()], key=lambda error: round(error, 3))
        where = worst.worst_input if error == worst.worst_ulp else ""
        rows.append(Measured(name, device, Accuracy(error, bound, where, by_exponent)))
    return sorted(rows, key=lambda row: (-row.share, row.name))
