"""The litmus suite. It imports its readers and runner late, so that listing the built-in targets is quick."""

from pathlib import Path

from difftest.device.device_worker import DeviceWorker
from difftest.model.device import Device
from difftest.model.finding import Suspect
from difftest.model.work import Job, Notes, Report, Request, Target
from difftest.suites import SUITES
from difftest.suites.litmus import features, generate


def targets(device: Device, request: Request) -> list[Target]:
    if request.files:
        return _file_targets([path for path in request.files if path.suffix.lower() in SUITES["litmus"].suffixes])
    if request.exhaustive:
        return []
    variants = generate.variants().values()
    kinds = {(each.ordering, each.placement): each for each in variants}
    lacking = {kind: device.lacks(each.requires(device)) for kind, each in kinds.items()}
    return [
        Target(
            f"litmus/{each.name}",
            group=f"litmus/{each.shape}+{each.placement}",
            cost=1 + generate.SHAPES.index(each.shape) + 4.5 * list(generate.PLACEMENTS).index(each.placement),
            skip=lacking[each.ordering, each.placement],
        )
        for each in variants
    ]


def _file_targets(paths: list[Path]) -> list[Target]:
    from difftest.suites.litmus.run import load_files

    return [
        Target(
            each.origin.target, each.origin.target, skip=features.obstacle(each.test), spec=each.origin.text.encode()
        )
        for each in (load_files(paths) if paths else [])
    ]


def explore(job: Job, worker: DeviceWorker) -> Report:
    from difftest.suites.litmus.run import Origin, Subject, conduct, remembered

    report, best = Report(), None
    known = {(each.signature, each.target) for each in job.known}
    for target in job.targets:
        notes = job.notes.get(target.name, Notes())
        subject = Subject.load(Origin(target.name, target.spec.decode()))
        study = conduct(subject, worker, job.seconds / len(job.targets), job.seed, remembered(notes) or best)
        report.suspects += [each for each in study.suspects if (each.signature, each.target) not in known]
        if study.instances:
            report.count(target.name, study.instances)
            report.notes[target.name] = study.notes(notes)
            best = study.seen.best
            # A device that reorders the twin is one slip away from failing the test.
            report.promise = max(report.promise, 0.5 * bool(study.seen.twin_hits and not study.forbidden))
        elif not study.suspects:
            report.skipped[target.name] = study.skipped
    return report


def minimize(suspect: Suspect, worker: DeviceWorker, deadline: float) -> Suspect:
    from difftest.suites.litmus import passes

    return passes.minimize(suspect, worker, deadline)
