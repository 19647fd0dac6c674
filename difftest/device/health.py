"""Whether a device passes the self-test, and under which build of its driver."""

from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack
from typing import NamedTuple

from difftest.device.device_worker import DeviceWorker
from difftest.device.failures import DriverError
from difftest.device.selftest import SelfTest, self_test
from difftest.device.worker.driver_hash import hash_libraries
from difftest.errors import HarnessError
from difftest.model.device import Device


class Health(NamedTuple):
    self_test: SelfTest
    driver: str  # a hash of its libraries


def health_of(worker: DeviceWorker) -> Health:
    test = self_test(worker)
    try:
        return Health(test, worker.call(hash_libraries))
    except DriverError, HarnessError:
        return Health(test, "unknown")


def health_of_all(devices: Sequence[Device]) -> list[Health]:
    with ThreadPoolExecutor() as pool, ExitStack() as workers:
        return list(pool.map(health_of, [workers.enter_context(DeviceWorker(device)) for device in devices]))
