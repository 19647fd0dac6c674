"""Has a suite minimize a confirmed failure, and trusts the result no more than any other suspect."""

import time

import msgspec

from difftest.device.device_worker import DeviceWorker
from difftest.engine import suite
from difftest.model.work import Problem
from difftest.store.records import Confirmed
from difftest.triage import reduce
from difftest.triage.confirm import confirm


def minimize(known: Confirmed, worker: DeviceWorker, seconds: float) -> tuple[Confirmed, Problem | None]:
    """What to keep in the place of `known`. It still has a recipe if the time was too short."""
    suspect = known.suspect
    deadline = time.monotonic() + seconds
    if progress := reduce.RECIPE.decode(suspect.recipe):
        start = reduce.Reduced(suspect.case, known.failure, progress, is_finished=False)
        reducer = reduce.SourceReducer(start, [worker], deadline)
        if reducer.doubt():
            return msgspec.structs.replace(known, suspect=msgspec.structs.replace(suspect, recipe=b"")), None
        reducer.reduce()
        reduced = reducer.result()
        return Confirmed(reduce.as_suspect(suspect, reduced), reduced.failure), None
    smaller = suite.minimize(suspect, known.failure, worker, deadline)
    if smaller.case == suspect.case and smaller.signature.kind == suspect.signature.kind:
        return msgspec.structs.replace(known, suspect=msgspec.structs.replace(smaller, fallback=None)), None
    result = confirm(smaller, worker)
    if isinstance(result, Confirmed):
        if known.failure.same_way(result.failure):
            return result, None
        result = Problem(smaller.target, f"fails another way: {result.failure.summary}")
    as_it_was = msgspec.structs.replace(known, suspect=msgspec.structs.replace(suspect, recipe=b""))
    return as_it_was, Problem(result.target, f"the larger Case is kept, as the minimized one {result.message}")
