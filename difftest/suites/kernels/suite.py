"""The `kernels` suite. Its heavier parts load only when a job needs them."""

import msgspec

from difftest.device.device_worker import DeviceWorker
from difftest.model.device import Device
from difftest.model.finding import Suspect
from difftest.model.work import Job, Report, Request, Target
from difftest.suites import SUITES
from difftest.suites.kernels import targets as offers
from difftest.suites.kernels.subject import Subject


def targets(device: Device, request: Request) -> list[Target]:
    if not request.files:
        return offers.corpus(device, request)
    ours = [file for file in request.files if file.suffix.lower() in SUITES["kernels"].suffixes]
    return offers.from_files(ours, device, request)


def explore(job: Job, worker: DeviceWorker) -> Report:
    from difftest.suites.kernels import fuzzer, piglit_tests
    from difftest.suites.kernels.setup import SkipError

    report = Report()
    for target in job.targets:
        subject = Subject.decode(target.spec)
        try:
            if subject.section:
                piglit_tests.run(target.name, subject, subject.section, worker, report)
            else:
                fuzzer.explore(target, job, worker, report)
        except SkipError as reason:
            report.skipped[target.name] = str(reason)
        if report.suspects and report.suspects[-1].signature.kind == "build-error":
            break  # the sections of a file share its program
    return report


def minimize(suspect: Suspect, worker: DeviceWorker, deadline: float) -> Suspect:
    from difftest.suites.kernels import fuzzer
    from difftest.suites.kernels.setup import SkipError

    try:
        return fuzzer.minimize(suspect, worker, deadline)
    except (SkipError, msgspec.DecodeError):  # a recipe outlives the machine and the version that wrote it
        return msgspec.structs.replace(suspect, recipe=b"")
