"""The limit that a device sets: uploads, launches and downloads, with nothing generated or judged meanwhile."""

import time

from difftest.device.worker.session import Session
from difftest.model.types import WIDTHS
from difftest.suites.builtins.emit import printer
from difftest.suites.builtins.generate.operands import Counted, Drawn
from difftest.suites.builtins.recipe import Probe
from difftest.suites.builtins.worker import fuzz
from difftest.suites.builtins.worker.batch_runner import BatchRunner

BATCHES = 64


def results_a_second(session: Session, key: str, exhaustive: bool) -> float:
    probe, count = Probe(key, WIDTHS), fuzz.BULK_LANES[session.device.type]
    runner = BatchRunner(session, printer.fused([probe], apart=True), probe)
    slot, seconds = runner.slot(0, count), 0.0
    for number in range(BATCHES + 1):
        start = (number % BATCHES << 32) // BATCHES
        batch = Counted(start, start + count, count) if exhaustive else Drawn(1, count, (number,))
        runner.load(slot, batch)
        began = time.perf_counter()
        runner.launch(slot, batch)
        seconds += (time.perf_counter() - began) * bool(number)  # the first launch compiles
    return BATCHES * count * len(WIDTHS) / seconds
