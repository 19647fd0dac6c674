"""What a worker has shown of its driver, so that later jobs need not learn it again."""

from dataclasses import dataclass, field
from weakref import WeakKeyDictionary

from difftest.device.device_worker import DeviceWorker
from difftest.model.finding import Suspect


@dataclass
class Experience:
    controls: dict[object, list[Suspect]] = field(default_factory=dict)  # how plain copies fail; nearly always, not
    # The most calls to fuse into one kernel, by group or family. Some compilers are quadratic in a kernel's length.
    kernel_sizes: dict[str, int] = field(default_factory=dict)


_by_bench: WeakKeyDictionary[DeviceWorker, Experience] = WeakKeyDictionary()


def experience_of(worker: DeviceWorker) -> Experience:
    return _by_bench.setdefault(worker, Experience())
