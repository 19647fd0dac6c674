"""Lists the devices, and picks those that the user named."""

import os
from collections.abc import Mapping, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from functools import partial
from pathlib import Path
from typing import NamedTuple

from msgspec.structs import replace

from difftest.device import drivers, standby, variables
from difftest.device.failures import from_death
from difftest.device.process import WorkerDiedError
from difftest.device.worker.query import Driver, describe_all
from difftest.errors import DifftestError, SetupError, UsageError
from difftest.model.device import Device, matching

NO_DEVICE = (
    "no OpenCL device was found. Install a driver (on Debian or Ubuntu: apt install pocl-opencl-icd), "
    "or add Intel's CPU runtime with difftest's `intel` extra: pip install '.[intel]'"
)


class Discovery(NamedTuple):
    devices: list[Device]
    broken: dict[str, str]  # driver library: why it offers nothing


def discover(settings: Mapping[str, str] | None = None, name: str = "") -> Discovery:
    """With `settings`, the devices that there are with these variables set. They go by `name`, if one is given."""
    settings = settings or {}
    environment = {**os.environ, **settings}
    libraries = drivers.libraries(environment)
    with ThreadPoolExecutor() as pool:
        answers = dict(zip(libraries, pool.map(partial(_ask, settings=settings), libraries), strict=True))
    devices: dict[tuple[Path, str, int], Device] = {}
    for driver in (answer for answer in answers.values() if isinstance(answer, Driver)):
        for device in driver.devices:  # two builds of a driver may agree in all but their files
            own = variables.of_platform(device.platform).among(environment)
            is_second = any(label == device.label and file != driver.file for file, label, _ in devices)
            unnamed = {key: value for key, value in (own | dict(settings)).items() if not (name and key in settings)}
            parts = (name if settings else "", variables.spelt(unnamed), device.library * is_second)
            configured = replace(
                variables.with_settings(device, own | dict(settings)), configuration=" ".join(filter(None, parts))
            )
            devices.setdefault((driver.file, device.label, device.ordinal), configured)
    return Discovery(list(devices.values()), {name: why for name, why in answers.items() if isinstance(why, str)})


def discover_each(environments: Mapping[str, Mapping[str, str]]) -> list[Discovery]:
    return [discover(settings, name) for name, settings in environments.items()]


def begin(environments: Mapping[str, Mapping[str, str]]) -> Future[list[Discovery]]:
    return ThreadPoolExecutor(1).submit(discover_each, environments)


def select(devices: Sequence[Device], text: str | None) -> Device:
    """The one device with this index, or with this text in its platform's name or its own. None means the only one."""
    if not devices:
        raise SetupError(NO_DEVICE)
    matches = matching(devices, text or "")
    if len(matches) == 1:
        return matches[0]
    problem = f"{'several devices match' if matches else 'no device matches'} {text!r}"
    listing = "".join(f"\n  {index}  {device.label}" for index, device in enumerate(devices))
    raise UsageError(f"{problem if text else 'there are several devices'}; choose one with -d:{listing}")


def _ask(library: str, settings: Mapping[str, str]) -> Driver | str:
    if library.endswith("libintelocl.so") and " " in library:  # it finds its own files by splitting /proc/self/maps
        return "Intel's runtime cannot start from a path with a space in it; install it under another"
    worker = standby.take(library, tuple(settings.items()))
    try:
        driver = worker.call(describe_all, library)
    except (WorkerDiedError, DifftestError) as error:
        worker.close()
        return from_death(error).summary if isinstance(error, WorkerDiedError) else str(error)
    if settings:
        worker.close()
    else:
        standby.keep(library, worker)
    return driver
