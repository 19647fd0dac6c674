"""How many cores this process may keep busy."""

import contextlib
import functools
import math
import os
from pathlib import Path

_ROOT = Path("/")
# By controller, which is "" in cgroup v2: the files that together hold a quota and its period.
_QUOTA_FILES = {"": ("cpu.max",), "cpu": ("cpu.cfs_quota_us", "cpu.cfs_period_us")}


def usable_cores(root: Path = _ROOT) -> int:
    """Those that it may run on, or fewer under a CPU limit such as a container's."""
    allowed = len(os.sched_getaffinity(0))
    return min(allowed, math.ceil(cpu_quota(root) or allowed))


@functools.cache
def cpu_quota(root: Path = _ROOT) -> float | None:
    """The tightest limit, in cores, of this process's control group and those above it."""
    try:
        memberships = [line.split(":", 2) for line in os.fsdecode((root / "proc/self/cgroup").read_bytes()).split("\n")]
    except OSError:
        return None
    quotas = []
    for _, controllers, name in memberships[:-1]:
        for controller in _QUOTA_FILES.keys() & controllers.split(","):
            group = Path(name.lstrip("/"))
            for level in (group, *group.parents):
                folder = root / "sys/fs/cgroup" / controller / level
                # A container may see only the top level, and no limit is written as "max" or -1.
                with contextlib.suppress(OSError, ValueError):
                    quota, period = " ".join((folder / file).read_text() for file in _QUOTA_FILES[controller]).split()
                    quotas.append(int(quota) / int(period))
    return min((quota for quota in quotas if quota > 0), default=None)
