"""Finds out what cures a miscompilation, which tells the findings that have one cause."""

import contextlib
import re
from pathlib import Path

from msgspec.structs import replace

from difftest.device import variables
from difftest.device.device_worker import DeviceWorker
from difftest.device.failures import DriverError
from difftest.device.worker.executor import execute
from difftest.device.worker.session import Session
from difftest.device.worker.watchdog import scratch
from difftest.errors import HarnessError
from difftest.model.case import Case
from difftest.model.device import Device
from difftest.model.finding import WITH_OPTIMISER, Evidence, Failure
from difftest.model.program import UNOPTIMISED

SUITES = ("programs", "kernels")  # whose findings are worth a process for each switch
MAX_PASSES = 1 << 12
MAX_BYTES = 4 << 20  # of a file of IR, or of the list of passes


def investigate(case: Case, failure: Failure, worker: DeviceWorker) -> Evidence:
    known = variables.of_platform(worker.device.platform)

    def passes(setting: str = "", variant: Case = case) -> bool:
        with _configured(worker, setting) as other, contextlib.suppress(HarnessError):
            return other.run(variant).failure is None
        return False

    if case.trials > 1 or passes():  # a pass would show nothing
        return Evidence(cures=())
    cures = [switch for switch in known.switches if passes(switch)]
    is_optimised = UNOPTIMISED not in case.options
    other = f"{case.options} {UNOPTIMISED}" if is_optimised else case.options.replace(UNOPTIMISED, "")
    if passes("", replace(case, options=" ".join(other.split()))):
        cures.append(UNOPTIMISED if is_optimised else WITH_OPTIMISER)
    guilty = _guilty_pass(case, worker, known.bisect) if known.bisect else ""
    # Turning off the optimizer cures too much to tell one bug from another.
    is_telling = guilty or set(cures) - {UNOPTIMISED}
    return Evidence(f"{failure.kind} {guilty} {cures}" if is_telling else "", tuple(cures), guilty)


def _guilty_pass(case: Case, worker: DeviceWorker, setting: str) -> str:
    """The first pass with which the Case fails, or "" if it fails even with none."""

    def next_pass(limit: int) -> str | None:
        """The one that this limit just keeps from running, or None if the Case fails."""
        with _configured(worker, setting.format(limit)) as other:
            if other.run(case).failure:
                return None
            found = re.search(rf"BISECT: NOT running pass \({limit + 1}\) (.*?) on ", other.output(MAX_BYTES))
        return found[1] if found else ""

    passing, failing, name = 0, MAX_PASSES, next_pass(0)
    while name is not None and failing - passing > 1:
        limit = (passing + failing) // 2
        if (following := next_pass(limit)) is None:
            failing = limit
        else:
            passing, name = limit, following
    return name or ""


def _configured(worker: DeviceWorker, setting: str) -> DeviceWorker:
    return worker.fresh(variables.with_settings(worker.device, variables.parsed([setting] if setting else [])))


def dumped_ir(case: Case, device: Device) -> dict[str, bytes]:
    """The files of IR that the driver writes for the Case, by name. Raises `HarnessError` if it has no such setting."""
    known = variables.of_platform(device.platform)
    if not known.dump:
        raise HarnessError(f"difftest knows no way to make {device.platform} write its IR")
    dumping = variables.with_settings(device, variables.parsed(known.dump))
    with DeviceWorker(dumping) as worker, contextlib.suppress(DriverError):
        return worker.call(_run_and_collect, case, known.dumped)
    return {}


def _run_and_collect(session: Session, case: Case, pattern: str) -> dict[str, bytes]:
    with contextlib.suppress(DriverError):
        execute(session, case)
    files: list[Path] = [one for one in sorted(scratch().rglob(pattern)) if one.stat().st_size <= MAX_BYTES]
    return {f"{number}{file.suffix}": file.read_bytes() for number, file in enumerate(files, 1)}
