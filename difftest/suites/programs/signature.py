"""Turns a failing sample into what the campaign stores."""

import msgspec

from difftest.device.device_worker import DeviceWorker
from difftest.model.case import Case
from difftest.model.finding import Failure, Signature, Suspect
from difftest.suites.programs import shapes
from difftest.suites.programs.emit import opencl
from difftest.suites.programs.passes.names import tidied
from difftest.suites.programs.recipe import RECIPE, Recipe, Sample
from difftest.suites.programs.worker import standalone

SUITE = "programs"
UNOPTIMISED = "-cl-opt-disable"


def signature_of(sample: Sample, failure: Failure) -> Signature:
    cause = shapes.describe(shapes.shape_of(sample.program)) if failure.kind == "wrong-result" else failure.cause
    return Signature(SUITE, "program", failure.kind, cause)


def suspect_of(recipe: Recipe, failure: Failure, target: str, worker: DeviceWorker) -> Suspect:
    sample = tidied(recipe.sample)
    what = {"wrong-result": "wrong code", "hang": "a hang"}.get(failure.kind)
    title = f"{what} for a program with {shapes.describe(shapes.shape_of(sample.program))}" if what else failure.summary
    facts = (("Reduction", f"From {recipe.first_lines} lines in {recipe.seconds:.0f} seconds."),)
    case = worker.call(standalone, sample)
    return Suspect(signature_of(sample, failure), title, target, case, recipe=RECIPE.encode(recipe), facts=facts)


def together_suspect(samples: list[Sample], failure: Failure, target: str) -> Suspect:
    """Of programs that each build alone, but not in one source."""
    case = Case(opencl.source(samples), (), (), options=samples[0].options)
    return Suspect(Signature(SUITE, "several programs", failure.kind, failure.cause), failure.summary, target, case)


def with_effect_of_optimising(suspect: Suspect, failure: Failure, worker: DeviceWorker) -> Suspect:
    case = suspect.case
    other = worker.run(msgspec.structs.replace(case, options="" if case.options else UNOPTIMISED)).failure
    fact = (UNOPTIMISED, _effect(bool(case.options), failure, other))
    return msgspec.structs.replace(suspect, facts=(*suspect.facts, fact))


def _effect(unoptimised: bool, failure: Failure, other: Failure | None) -> str:
    if other is None:
        return "It fails only with this option." if unoptimised else "This option cures it."
    if other.same_way(failure):
        return "This option does not cure it."
    return f"{'Without' if unoptimised else 'With'} this option it fails another way: {other.summary}."
