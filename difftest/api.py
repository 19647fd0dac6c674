"""`difftest run FILE` and `difftest run DIR`, for a project's own tests."""

import os
import tempfile
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path

from difftest.campaign.run import run_campaign
from difftest.campaign.settings import Settings, duration
from difftest.reference.includes import as_options
from difftest.report import terminal_finding
from difftest.store.reader import Store
from difftest.store.records import Finding

PathLike = str | os.PathLike[str]
_BEST_FIRST = ("right", "not judged", "wrong")


@dataclass(frozen=True)
class Result:
    checked: int  # device results that were compared with the reference
    findings: tuple[Finding, ...]
    problems: tuple[str, ...]  # faults of the reference, each with its input
    inconclusive: tuple[str, ...]  # why the run does not show that the device is sound
    skipped: tuple[str, ...]  # each target or device that was left out, with the reason
    kernels: Mapping[str, str]  # "right", "wrong" or "not judged" for each target, on the device where it fared worst
    seed: int
    report: str = field(repr=False)  # all of that as text, with each finding's smallest input

    def check(self, *, allow_problems: bool = False) -> None:
        """Raises `AssertionError` with the report if anything was found, or if the run is inconclusive."""
        __tracebackhide__ = True
        if self.findings or self.inconclusive or (self.problems and not allow_problems):
            raise AssertionError(self.report)


def fuzz(
    kernel: PathLike,
    *,
    ref: PathLike | None = None,
    against: str | None = None,
    defines: Mapping[str, object] | None = None,
    include: Sequence[PathLike] = (),
    device: str | None = None,
    time: float | str = 5,
    seed: int | None = None,
    db: PathLike | None = None,
) -> Result:
    """Fuzzes the kernels of a file or a capture, as `difftest run` does, on every device unless one is named.

    Nothing is kept unless `db` is given. Invalid files raise `difftest.errors.UsageError`.
    """
    with tempfile.TemporaryDirectory() as scratch:
        settings = Settings(
            files=(Path(kernel),),
            reference=None if ref is None else Path(ref),
            options=as_options([f"{name}={value}" for name, value in (defines or {}).items()], [*map(Path, include)]),
            against=against,
            devices=() if device is None else (device,),
            seconds=duration(str(time)),
            seed=seed,
            db=Path(scratch, "difftest.db") if db is None else os.fspath(db),
        )
        outcome = run_campaign(settings)
        findings = tuple(reported.finding for reported in outcome.findings)
        with Store(settings.db) as store:
            details = [terminal_finding.details(one, store.cases(one.id, limit=1)[0]) for one in findings]
    problems = tuple(f"{problem.target}: {problem.message}" for problem in outcome.problems)
    doubts = tuple(f"{one.reason}: {one.target or one.device}: {one.message}" for one, _ in outcome.inconclusive)
    skipped = (*outcome.left_out, *(f"{name}: {why}" for one in outcome.tested for name, why in one.skipped.items()))
    lines = [f"{outcome.checked:,} results were checked, with seed {outcome.run.seed}.", *details]
    lines += [f"Inconclusive: {text}" for text in doubts]
    lines += [*(f"Problem: {text}" for text in problems), *(f"Skipped: {text}" for text in skipped)]
    verdicts = (kernel for one in outcome.tested for kernel in one.kernels)
    kernels = {one.target: one.verdict for one in sorted(verdicts, key=lambda one: _BEST_FIRST.index(one.verdict))}
    return Result(outcome.checked, findings, problems, doubts, skipped, kernels, outcome.run.seed, "\n".join(lines))
