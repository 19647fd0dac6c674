"""Turns a failing sample into what the campaign stores."""

import msgspec

from difftest.device.device_worker import DeviceWorker
from difftest.model.finding import Failure, Signature, Suspect
from difftest.suites.programs import shapes
from difftest.suites.programs.passes.names import tidied
from difftest.suites.programs.recipe import RECIPE, Recipe, Sample
from difftest.suites.programs.worker import standalone

SUITE = "programs"
UNOPTIMISED = "-cl-opt-disable"


def signature_of(sample: Sample, failure: Failure) -> Signature:
    cause = shapes.describe(shapes.shape_of(sample.program)) if failure.kind == "wrong-result" else failure.cause
    return Signature(SUITE, "program", failure.kind, cause)


def suspect_of(
    recipe: Recipe, failure: Failure, target: str, worker: DeviceWorker, *, final: bool = False
) -> Suspect | None:
    """None unless the sample fails the same way alone, in a process that no earlier kernel can have corrupted."""
    sample = tidied(recipe.sample)
    with worker.fresh() as fresh:
        case = fresh.call(standalone, sample)
        again = fresh.run(case).failure
        if again is None or not failure.same_way(again):
            return None
        facts = [("Reduction", f"From {recipe.first_lines} lines in {recipe.seconds:.0f} seconds.")]
        if final:
            other = fresh.run(msgspec.structs.replace(case, options="" if case.options else UNOPTIMISED)).failure
            facts.append((UNOPTIMISED, _effect(bool(case.options), again, other)))
    signature = signature_of(sample, failure)
    what = {"wrong-result": "wrong code", "hang": "a hang"}.get(failure.kind)
    title = f"{what} for a program with {shapes.describe(shapes.shape_of(sample.program))}" if what else again.summary
    return Suspect(signature, title, target, case, recipe=b"" if final else RECIPE.encode(recipe), facts=tuple(facts))


def _effect(unoptimised: bool, failure: Failure, other: Failure | None) -> str:
    if other is None:
        return "It fails only with this option." if unoptimised else "This option cures it."
    if other.same_way(failure):
        return "This option does not cure it."
    return f"{'Without' if unoptimised else 'With'} this option it fails another way: {other.summary}."
