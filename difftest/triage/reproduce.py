"""A finding to try again, from the database or from a JSON case."""

import re
import shlex
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple

from msgspec.structs import replace

from difftest.device.device_worker import DeviceWorker
from difftest.device.discovery import discover
from difftest.errors import UsageError
from difftest.model.device import Device
from difftest.triage import replay
from difftest.triage.replay import Replay, Reproducer
lazy from difftest.export import json_case
lazy from difftest.store.reader import Store

REPEAT_SECONDS = 300.0  # for the passes that a rare failure needs


class Origin(NamedTuple):
    platform: str
    name: str
    environment: tuple[tuple[str, str], ...]
    configuration: str | None = None  # None for a file's, whose variables are a stranger's and are not set unasked

    @classmethod
    def of(cls, device: Device) -> Origin:
        return cls(device.platform, device.name, device.environment, device.configuration)


@dataclass(frozen=True)
class Bug:
    id: str
    title: str
    reproducers: Sequence[tuple[Origin | None, Reproducer]]  # smallest first

    def devices_among(self, present: Sequence[Device]) -> list[Device]:
        """Those that it was found on, as they were configured."""
        origins = list(dict.fromkeys(origin for origin, _ in self.reproducers if origin))
        if not origins and len(present) == 1:
            return list(present)
        if found := [device for origin in origins for device in _as_it_was(origin, present)]:
            return list(dict.fromkeys(found))
        names = " and ".join(dict.fromkeys(f"{origin.platform}: {origin.name}" for origin in origins))
        listing = "".join(f"\n  {index}  {device.label}" for index, device in enumerate(present))
        raise UsageError(
            f"it was found on {names}, which is not here; " * bool(origins) + f"choose a device with -d:{listing}"
        )

    def reproduce(self, device: Device) -> Replay:
        """Runs the device's own Cases, or all if it has none, in a new process with empty caches."""
        own = [one for origin, one in self.reproducers if origin and origin[:2] == (device.platform, device.name)]
        with DeviceWorker(device) as worker:
            return replay.reproduce(own or [one for _, one in self.reproducers], worker, REPEAT_SECONDS)


def _as_it_was(origin: Origin, present: Sequence[Device]) -> list[Device]:
    """A driver may rename its device, so a platform's only one will do. What the user sets now comes first."""
    if origin.environment and origin.configuration and not any(device.environment for device in present):
        present = [
            replace(one, configuration=origin.configuration) for one in discover(dict(origin.environment)).devices
        ]
    alike = [device for device in present if device.platform == origin.platform]
    same = [device for device in alike if device.name == origin.name] or (alike if len(alike) == 1 else [])
    same = [device for device in same if device.configuration == origin.configuration] or same
    for device in same:
        unset = {name: value for name, value in origin.environment if name not in dict(device.environment)}
        if unset and origin.configuration is None:
            options = " ".join(f"--env {shlex.quote(f'{name}={value}')}" for name, value in unset.items())
            raise UsageError(
                f"it was found with variables of the driver set; add {options}, or choose a device with -d"
            )
    return same


def load(what: str, db: str | Path) -> Bug:
    if re.fullmatch("[0-9a-fA-F]*", what) and not Path(what).is_file():
        with Store(db) as store:
            finding = store.finding(what)
            cases = store.cases(finding.id)
        return Bug(finding.id, finding.title, [(Origin.of(one.device), Reproducer.of(one)) for one in cases])
    if not Path(what).exists():
        raise UsageError(f"{what} is neither a finding's id nor a file")

    exported = json_case.load(Path(what))
    origin = Origin(seen.platform, seen.name, seen.environment) if (seen := exported.origin) else None
    return Bug(exported.id, exported.title, [(origin, Reproducer.of(exported))])
