"""Keeps the failures that a run has already met from using up its time."""

import random
from collections.abc import Iterable, Iterator

import msgspec

from difftest.engine.reduce import Reducer
from difftest.model.finding import Signature
from difftest.suites.programs import shapes
from difftest.suites.programs.recipe import Sample
from difftest.suites.programs.tree import Node, block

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

    def meet(self, signature: Signature, program: Node) -> None:
        self.met[signature.id] = signature
        self.records.setdefault(signature.id, ShapeCounts(shapes.shape_of(program)))

    def matching(self, program: Node, kind: str = "") -> list[str]:
        found = shapes.traits(program) if self.met else {}
        return [
            key
            for key, signature in self.met.items()
            if key in self.records and kind in ("", signature.kind) and shapes.has_shape(found, self.records[key].shape)
        ]

    def admits(self, program: Node, rng: random.Random) -> bool:
        records = [self.records[key] for key in self.matching(program)]
        rate = max((record.failed / (record.tried + 10) for record in records), default=0)
        return rng.random() * rate <= max(TOLERATED, LEAST_KEPT * rate)

    def count_tried(self, program: Node) -> None:
        for key in self.matching(program):
            self.records[key].tried += 1

    def count_failed(self, key: str) -> None:
        if key in self.records:
            self.records[key].failed += HANG_COST if self.met[key].kind == "hang" else 1

    def without(self, sample: Sample, shape: shapes.Shape) -> Iterator[Sample]:
        """The sample, less the statements that give it a shape."""
        found = shapes.traits(sample.program)
        for trait in filter(found.__contains__, shape):
            yield msgspec.structs.replace(sample, program=sample.program.edited(dict.fromkeys(found[trait], block())))

    def explanation(self, reducer: Reducer[Sample]) -> str | None:
        """The known finding that accounts for a wrong result, judged in a few runs, or None if it may be new.

        It accounts for it if the failure needs its shape, and needs no more telling trait.
        """
        while known := self.matching(reducer.best.program, "wrong-result"):
            key = min(known, key=lambda key: shapes.rank(self.records[key].shape[0]))
            shape = self.records[key].shape
            if reducer.take_first(self.without(reducer.best, shape)) is not None:
                continue
            while (own := shapes.shape_of(reducer.best.program)) != shape:
                if reducer.take_first(self.without(reducer.best, own[-1:])) is None:
                    return None
            return key
        return None
