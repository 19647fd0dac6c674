"""Self-tests devices outside a campaign."""

from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from typing import NamedTuple

from difftest.campaign.driver_build import driver_hash
from difftest.device.bench import Bench
from difftest.device.selftest import SelfTest, self_test
from difftest.model.device import Device


class Health(NamedTuple):
    self_test: SelfTest
    driver: str


def examine(bench: Bench) -> Health:
    return Health(self_test(bench), driver_hash(bench))


def survey(devices: Sequence[Device]) -> list[Health]:
    benches = [Bench(device) for device in devices]
    with ThreadPoolExecutor() as pool:
        try:
            return list(pool.map(examine, benches))
        finally:
            for bench in benches:
                bench.close()
