"""Keeps the failures that a run has already met from using up its time."""

import random
from collections.abc import Iterable, Iterator

import msgspec

from difftest.engine.reduce import Reducer
from difftest.model.finding import Signature
from difftest.suites.programs import shapes
from difftest.suites.programs.passes import edits, rewrites
from difftest.suites.programs.recipe import Sample

# Programs with a known shape are dropped until about this share of them fails. Some are always kept, as a
# rarer bug may need the same shape.
TOLERATED = 0.03
LEAST_KEPT = 0.1
HANG_COST = 5  # in duplicates of any other kind


class ShapeCounts(msgspec.Struct):
    """What is remembered of one finding."""

    shape: shapes.Shape
    tried: int = 0  # programs with that shape
    failed: int = 0


class Steering:
    """`records` is keyed by signature id, and is updated in place. Only those of `met` take effect."""

    def __init__(self, records: dict[str, ShapeCounts], met: Iterable[Signature]) -> None:
        self.records = records
        self.met = {signature.id: signature for signature in met}
        for key, signature in self.met.items():
            if signature.failure_class in shapes.BY_NAME:
                records.setdefault(key, ShapeCounts(shapes.BY_NAME[signature.failure_class]))

    def meet(self, signature: Signature, sample: Sample) -> None:
        self.met[signature.id] = signature
        self.records.setdefault(signature.id, ShapeCounts(shapes.shape_of(sample)))

    def matching(self, sample: Sample, kind: str = "") -> list[str]:
        found = shapes.traits(sample) if self.met else {}
        return [
            key
            for key, signature in self.met.items()
            if key in self.records and kind in ("", signature.kind) and shapes.has_shape(found, self.records[key].shape)
        ]

    def admits(self, sample: Sample, rng: random.Random) -> bool:
        records = [self.records[key] for key in self.matching(sample)]
        rate = max((record.failed / (record.tried + 10) for record in records), default=0)
        return rng.random() * rate <= max(TOLERATED, LEAST_KEPT * rate)

    def count_tried(self, sample: Sample) -> None:
        for key in self.matching(sample):
            self.records[key].tried += 1

    def count_failed(self, key: str) -> None:
        if key in self.records:
            self.records[key].failed += HANG_COST if self.met[key].kind == "hang" else 1

    def without(self, sample: Sample, shape: shapes.Shape) -> Iterator[Sample]:
        """The sample, less what gives it a shape. A collective first becomes the barrier that it implies."""
        found = shapes.traits(sample)
        for trait in filter(found.__contains__, shape):
            statements = {path: sample.program.at(path) for path in found[trait]}
            if not statements:
                yield from (
                    plain for hintless in rewrites.without_hints(sample) for plain in rewrites.plain_launch(hintless)
                )
            if trait in shapes.BARRIER_LIKE:
                barriers = {path: edits.as_barrier(node) or node for path, node in statements.items()}
                yield msgspec.structs.replace(sample, program=sample.program.edited(barriers))
            left = {path: edits.removed(node) for path, node in statements.items()}
            yield msgspec.structs.replace(sample, program=sample.program.edited(left))

    def explanation(self, reducer: Reducer[Sample]) -> str | None:
        """The known finding that accounts for a wrong result, judged in a few runs, or None if it may be new.

        It accounts for it if the failure needs its shape, and needs no more telling trait.
        """
        while known := self.matching(reducer.best, "wrong-result"):
            key = min(known, key=lambda key: shapes.rank(self.records[key].shape[0]))
            shape = self.records[key].shape
            if reducer.take_first(self.without(reducer.best, shape)) is not None:
                continue
            while (own := shapes.shape_of(reducer.best)) != shape:
                if reducer.take_first(self.without(reducer.best, own[-1:])) is None:
                    return None
            return key
        return None
