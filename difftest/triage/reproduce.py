"""A finding to try again, from the database or from a JSON case."""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from difftest.device.device_worker import DeviceWorker
from difftest.device.discovery import label_among
from difftest.errors import UsageError
from difftest.model.device import Device
from difftest.triage import replay
from difftest.triage.replay import Replay, Reproducer

REPEAT_SECONDS = 300.0  # for the passes that a rare failure needs

Origin = tuple[str, str]  # a platform's name and a device's


@dataclass(frozen=True)
class Bug:
    id: str
    title: str
    reproducers: Sequence[tuple[Origin | None, Reproducer]]  # smallest first

    def devices_among(self, present: Sequence[Device]) -> list[Device]:
        """Those that it was found on. A driver may rename its device, so a platform's only one will do."""
        origins = list(dict.fromkeys(origin for origin, _ in self.reproducers if origin))
        same = [device for device in present if (device.platform, device.name) in origins]
        alike = [device for device in present if not origins or device.platform in dict(origins)]
        if same or len(alike) == 1:
            return same or alike
        where = f"it was found on {' and '.join(map(': '.join, origins))}, which is not here; " if origins else ""
        listing = "".join(f"\n  {index}  {label_among(present, device)}" for index, device in enumerate(present))
        raise UsageError(f"{where}choose a device with -d:{listing}")

    def reproduce(self, device: Device) -> Replay:
        """Runs the device's own Cases, or all if it has none, in a new process with empty caches."""
        own = [one for origin, one in self.reproducers if origin == (device.platform, device.name)]
        with DeviceWorker(device) as worker:
            return replay.reproduce(own or [one for _, one in self.reproducers], worker, REPEAT_SECONDS)


def load(what: str, db: str | Path) -> Bug:
    if re.fullmatch("[0-9a-fA-F]*", what) and not Path(what).is_file():
        from difftest.store.reader import Store

        with Store(db) as store:
            finding = store.finding(what)
            cases = store.cases(finding.id)
        kept = [((one.device.platform, one.device.name), Reproducer.of(one)) for one in cases]
        return Bug(finding.id, finding.title, kept)
    if not Path(what).exists():
        raise UsageError(f"{what} is neither a finding's id nor a file")
    from difftest.export import json_case

    exported = json_case.load(Path(what))
    origin = (exported.origin.platform, exported.origin.name) if exported.origin else None
    return Bug(exported.id, exported.title, [(origin, Reproducer.of(exported))])
