"""What is known of a device, without holding its driver."""

import hashlib
from collections.abc import Iterable, Sequence
from typing import Literal

from difftest.model.data import Record


class Device(Record, frozen=True):
    platform: str
    platform_version: str
    name: str
    vendor: str
    version: str
    driver_version: str
    type: Literal["cpu", "gpu", "other"]
    library: str  # the installable client driver that offers it
    ordinal: int  # among the platform's devices
    capabilities: frozenset[str]
    compute_units: int
    max_clock_frequency: int
    max_work_group_size: int
    max_work_item_sizes: tuple[int, ...]
    global_mem_size: int
    local_mem_size: int
    max_alloc_size: int
    base_address_alignment: int  # bytes
    address_bits: int
    environment: tuple[tuple[str, str], ...] = ()  # what was set for it, and its driver's own variables
    configuration: str = ""  # names that environment, or a second build of the driver

    @property
    def key(self) -> str:
        """The same on another machine and after a driver upgrade, so that a finding's state carries over."""
        parts = [self.platform, self.name, *filter(None, [self.configuration])]
        return hashlib.sha256("\0".join(parts).encode()).hexdigest()[:12]

    @property
    def label(self) -> str:
        return f"{self.platform}: {self.name}" + (f" ({self.configuration})" if self.configuration else "")

    def is_named(self, text: str) -> bool:
        """Whether the text is part of its name, its platform's, or its platform's version, in any case."""
        return any(text.casefold() in name.casefold() for name in (self.label, self.platform_version))

    def lacks(self, requires: Iterable[str]) -> str:
        """Why the device cannot run something that requires these capabilities, or "" if it can."""
        missing = [name for name in requires if name not in self.capabilities]
        return f"the device lacks {', '.join(missing)}" if missing else ""


def matching(devices: Sequence[Device], text: str) -> list[Device]:
    """The devices that `-d TEXT` means: the one with this index, or those that it names."""
    if text.isdecimal() and (int(text) < len(devices) or len(text) == 1):  # a lone digit is never part of a name
        return list(devices[int(text) :][:1])
    named = [device for device in devices if device.is_named(text)]
    whole = [device for device in named if text.casefold() == device.label.casefold()]
    return whole or [device for device in named if text.casefold() in device.label.casefold()] or named
