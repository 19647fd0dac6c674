"""Self-tests devices outside a campaign."""

from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from typing import NamedTuple

from difftest.device.device_worker import DeviceWorker
from difftest.device.selftest import SelfTest, self_test
from difftest.device.worker.driver_hash import driver_hash
from difftest.model.device import Device


class Health(NamedTuple):
    self_test: SelfTest
    driver: str


def examine(worker: DeviceWorker) -> Health:
    return Health(self_test(worker), driver_hash(worker))


def survey(devices: Sequence[Device]) -> list[Health]:
    workers = [DeviceWorker(device) for device in devices]
    with ThreadPoolExecutor() as pool:
        try:
            return list(pool.map(examine, workers))
        finally:
            for worker in workers:
                worker.close()
