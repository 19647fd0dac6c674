"""The built-in tests: each shape of corpus/litmus, in each ordering and placement."""

from dataclasses import replace
from typing import NamedTuple

from difftest import paths
from difftest.model.device import Device
from difftest.suites.litmus import features
from difftest.suites.litmus.program import GLOBAL, LOCAL, Access, Barrier, Fence, Statement, Test, Thread, walk
lazy from difftest.suites.litmus.read import formats  # listing the targets must not wait for the grammar


class Ordering(NamedTuple):
    load: str = "relaxed"
    store: str = "relaxed"
    update: str = "relaxed"
    form: str = "explicit"
    between: str = ""  # the order of the fence after each thread's first access, or "barrier"


ORDERINGS = {
    "seq_cst": Ordering("seq_cst", "seq_cst", "seq_cst"),
    "plain": Ordering("seq_cst", "seq_cst", "seq_cst", "plain"),
    "rel_acq": Ordering("acquire", "release", "acq_rel"),
    "fence_seq_cst": Ordering(between="seq_cst"),
    "fence_acq_rel": Ordering(between="acq_rel"),
    "barrier": Ordering(between="barrier"),
    "relaxed": Ordering(),
}
# The scope, which also says whether the threads share a work-group, and the address space.
PLACEMENTS = {"device": ("device", GLOBAL), "group": ("work_group", GLOBAL), "local": ("work_group", LOCAL)}
# Those that most hardware can reorder come first.
SHAPES = (
    *("SB", "MP", "R", "SB-exchange", "MP-data", "RMW-add", "CoRR", "LB", "S", "2+2W", "MP-add", "RMW-cas"),
    *("CoWR", "CoRW", "CoWW", "CoRR-exchange", "WRC", "ISA2", "IRIW"),
)


class BuiltInTest(NamedTuple):
    shape: str
    ordering: str
    placement: str

    @property
    def name(self) -> str:
        return "+".join(self)

    def requires(self, device: Device) -> tuple[str, ...]:
        ordering = ORDERINGS[self.ordering]
        accesses = [Access("load", "", order=order) for order in (ordering.load, ordering.store)]
        return features.required(self._ordered([*accesses, *accesses]), device)

    def test(self) -> Test:
        test = formats.parse(formats.text_of(paths.shipped("corpus") / "litmus" / f"{self.shape}.litmus"))
        scope, space = PLACEMENTS[self.placement]
        threads = tuple(
            Thread(self._ordered(list(thread.body)), index, index if scope == "device" else 0)
            for index, thread in enumerate(test.threads)
        )
        locations = {name: replace(location, space=space) for name, location in test.locations.items()}
        return replace(test, name=self.name, threads=threads, locations=locations)

    def _ordered(self, body: list[Statement]) -> tuple[Statement, ...]:
        ordering, (scope, space) = ORDERINGS[self.ordering], PLACEMENTS[self.placement]
        first = next(at for at, step in enumerate(body) if isinstance(step, Access))
        if ordering.between == "barrier":
            body.insert(first + 1, Barrier(space))
        elif ordering.between and sum(isinstance(step, Access) for step in walk(body)) > 1:
            body.insert(first + 1, Fence(space, ordering.between, scope))
        for at, step in enumerate(body):
            if isinstance(step, Access) and step.order:
                order = ordering.update if step.is_update else getattr(ordering, step.operation)
                reach = "device" if ordering.form == "plain" else scope
                body[at] = replace(step, order=order, failure_order=ordering.load, scope=reach, form=ordering.form)
        return tuple(body)


def built_in_tests() -> dict[str, BuiltInTest]:
    every = (BuiltInTest(shape, order, place) for place in PLACEMENTS for shape in SHAPES for order in ORDERINGS)
    return {
        each.name: each
        for each in every
        if (each.ordering, each.placement) != ("barrier", "device")
        if (each.shape, each.ordering) != ("MP-data", "relaxed")  # it would race
        if not (each.shape.startswith("RMW") and each.ordering.startswith("fence"))  # one access leaves no room
    }
