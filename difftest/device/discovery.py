"""Lists the devices, and picks those that the user named."""

from collections.abc import Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from pathlib import Path
from typing import NamedTuple

from difftest.device import drivers, standby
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


def discover() -> Discovery:
    libraries = drivers.libraries()
    with ThreadPoolExecutor() as pool:
        answers = dict(zip(libraries, pool.map(_ask, libraries), strict=True))
    devices: dict[tuple[Path, str, int], Device] = {}
    for driver in (answer for answer in answers.values() if isinstance(answer, Driver)):
        for device in driver.devices:  # two builds of a driver may agree in all but their files
            devices.setdefault((driver.file, device.label, device.ordinal), device)
    return Discovery(list(devices.values()), {name: why for name, why in answers.items() if isinstance(why, str)})


def begin() -> Future[Discovery]:
    return ThreadPoolExecutor(1).submit(discover)


def select(devices: Sequence[Device], text: str | None) -> Device:
    """The one device with this index, or with this text in its platform's name or its own. None means the only one."""
    if not devices:
        raise SetupError(NO_DEVICE)
    matches = matching(devices, text or "")
    if len(matches) == 1:
        return matches[0]
    problem = f"{'several devices match' if matches else 'no device matches'} {text!r}"
    listing = "".join(f"\n  {index}  {label_among(devices, device)}" for index, device in enumerate(devices))
    raise UsageError(f"{problem if text else 'there are several devices'}; choose one with -d:{listing}")


def has_namesake(devices: Sequence[Device], device: Device) -> bool:
    """Whether another driver offers a device of the same name, as a second build of its own does."""
    return any(other.label == device.label and other.library != device.library for other in devices)


def label_among(devices: Sequence[Device], device: Device) -> str:
    return f"{device.label} ({device.library})" if has_namesake(devices, device) else device.label


def _ask(library: str) -> Driver | str:
    if library.endswith("libintelocl.so") and " " in library:  # it finds its own files by splitting /proc/self/maps
        return "Intel's runtime cannot start from a path with a space in it; install it under another"
    worker = standby.take(library, spare=False)
    try:
        driver = worker.call(describe_all, library)
    except (WorkerDiedError, DifftestError) as error:
        worker.close()
        return from_death(error).summary if isinstance(error, WorkerDiedError) else str(error)
    standby.keep(library, worker)
    return driver
