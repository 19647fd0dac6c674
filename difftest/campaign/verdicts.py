"""What a run says of each of a user's kernels."""

from collections.abc import Iterator, Sequence

from difftest.campaign.result import KernelVerdict, Log, Reported
from difftest.campaign.scheduler import DeviceScheduler


def verdicts(scheduler: DeviceScheduler, findings: Sequence[Reported], log: Log) -> Iterator[KernelVerdict]:
    """A kernel is right only if some results were checked and nothing about it is in doubt."""
    device = scheduler.build.device
    found = [one.finding for one in findings if device.key in {each.key for each in one.devices}]
    suspected = {one.target for one in scheduler.triage.met}
    for target in scheduler.listed:
        own = [finding for finding in found if target in finding.targets]
        wrong = [f"{finding.kind} {finding.id}" for finding in own if finding.kind != "difference"]
        problems = [one for one, _ in log.entries if (one.target, one.device) == (target, device.label)]
        doubts = [scheduler.skipped[target]] if target in scheduler.skipped else []
        doubts += [f"{finding.kind} {finding.id}" for finding in own]
        doubts += [problem.message for problem in problems if problem.reason]
        doubts += ["a failure was not confirmed"] * (target in suspected)
        doubts += ["nothing was checked"] * (not scheduler.checked[target])
        note = ", ".join(wrong) or next(iter(doubts), "the kernel has a problem of its own" * bool(problems))
        lines = tuple(sorted(scheduler.lines.never_ran.get(target, ())))
        yield KernelVerdict(target, "wrong" if wrong else "not judged" if doubts else "right", note, lines)
