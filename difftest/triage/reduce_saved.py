"""What `difftest reduce` works on: a finding in the database, or a JSON case."""

import math
from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from pathlib import Path

from msgspec.structs import replace

from difftest.device.device_worker import DeviceWorker
from difftest.device.discovery import select
from difftest.device.failures import upgraded
from difftest.errors import DifftestError, UsageError
from difftest.export import json_case
from difftest.model.case import Case
from difftest.model.device import Device
from difftest.model.finding import Failure
from difftest.store.finding_writer import keep_beside
from difftest.store.reader import Store
from difftest.store.records import Confirmed
from difftest.triage import reduce, reproduce
from difftest.triage.reduce import RECIPE, Progress, Reduced, SourceReducer


@dataclass(frozen=True)
class Saved:
    id: str
    device: Device
    start: Reduced
    keep: Callable[[Reduced], str]  # gives what `reproduce` takes for it

    @contextmanager
    def reducer(self, jobs: int, watch: Callable[[Case, int], None]) -> Iterator[SourceReducer]:
        if why := reduce.why_not(self.start.case):
            raise UsageError(f"the source of {self.id} cannot be reduced: {why}")
        with ExitStack() as stack:
            workers = [stack.enter_context(DeviceWorker(self.device)) for _ in range(jobs)]
            reducer = SourceReducer(self.start, workers, math.inf, watch)
            if why := self.device.lacks(self.start.case.requires) or reducer.doubt():
                raise DifftestError(f"the source of {self.id} cannot be reduced on {self.device.label}: {why}")
            yield reducer


@contextmanager
def opened(what: str, db: str | Path, present: Sequence[Device], wanted: str | None) -> Iterator[Saved]:
    bug = reproduce.load(what, db)
    device = select(present, wanted) if wanted else bug.devices_among(present)[0]
    if Path(what).is_file():
        yield _of_file(Path(what), device)
    else:
        with Store(db) as store:
            yield _of_finding(store, bug.id, device)


def _start(case: Case, failure: Failure, progress: Progress | None = None) -> Reduced:
    return Reduced(case, upgraded(failure), progress or Progress(reduce.lines_of(case)), is_finished=False)


def _of_file(path: Path, device: Device) -> Saved:
    output = path.with_name(f"{path.stem.removesuffix('.reduced')}.reduced.json")
    first = json_case.load(path)
    latest = json_case.load(output) if output.exists() else first
    if latest.id != first.id:
        raise UsageError(f"{output} holds another finding; move it away")

    def keep(reduced: Reduced) -> str:
        facts = reduce.facts_of(reduced, first.facts) if reduced.case != first.case else first.facts
        exported = replace(first, case=reduced.case, failure=reduced.failure, trials=0, hits=0, facts=facts)
        partial = output.with_suffix(".partial")  # so that a full disk costs no earlier result
        partial.write_text(json_case.render(exported))
        return str(partial.replace(output))

    return Saved(first.id, device, _start(latest.case, latest.failure, Progress(reduce.lines_of(first.case))), keep)


def _of_finding(store: Store, key: str, device: Device) -> Saved:
    cases = store.cases(key, device=device.key) or store.cases(key)
    # One that an earlier reduction left comes first, and then the smallest that can be reduced.
    stored = min(cases, key=lambda one: (not reduce.is_copy(one.variant), bool(reduce.why_not(one.case))))

    def keep(reduced: Reduced) -> str:
        copy = stored.suspect if reduce.is_copy(stored.variant) else reduce.copy_to_reduce(stored.suspect)
        keep_beside(store, stored, Confirmed(reduce.as_suspect(copy, reduced), reduced.failure))
        return key

    return Saved(key, device, _start(stored.case, stored.failure, RECIPE.decode(stored.recipe)), keep)
