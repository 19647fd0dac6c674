"""Turns a failing sample into what the campaign stores."""

from collections import defaultdict

from msgspec.structs import replace

from difftest.device.device_worker import DeviceWorker
from difftest.engine import routes
from difftest.engine.recipes import StaleRecipeError
from difftest.model.case import Case
from difftest.model.device import Device
from difftest.model.finding import Failure, Signature, Suspect
from difftest.model.program import UNOPTIMISED
from difftest.suites.programs import shapes
from difftest.suites.programs.built_in import signature_of_call
from difftest.suites.programs.emit import opencl
from difftest.suites.programs.passes.names import tidied
from difftest.suites.programs.recipe import RECIPE, Recipe, Sample
from difftest.suites.programs.traits import LARGE_PRIVATE, has_large_array
from difftest.suites.programs.worker import standalone

SUITE = "programs"
COMPARED_ROUTES = ("", "linked", "binary", "spirv", "optimised-spirv")
_WHAT = {"wrong-result": "wrong code", "hang": "a hang"}


def operation_of(route: str) -> str:
    return f"program, {route}" if route else "program"


def signature_of(sample: Sample, failure: Failure) -> Signature:
    cause = shapes.describe(shapes.shape_of(sample)) if failure.kind == "wrong-result" else failure.cause
    if failure.kind == "crash" and failure.phase != "build" and not failure.named and has_large_array(sample.program):
        cause += f", with {LARGE_PRIVATE}"  # a stack that overflows is another bug than a stray store
    return Signature(SUITE, operation_of(sample.route), failure.kind, cause)


def suspect_of(recipe: Recipe, failure: Failure, target: str, worker: DeviceWorker) -> Suspect:
    """Its title names no cause, since a program that is not minimized has many traits that do not matter."""
    sample = tidied(recipe.sample)
    facts = (("Reduction", f"From {recipe.first_lines} lines in {recipe.seconds:.0f} seconds."),)
    with worker.fresh() as fresh:  # a miscompiled kernel may have corrupted the process that ran it
        case = fresh.call(standalone, sample)
    title = _title(sample, failure, "a random program")
    return Suspect(signature_of(sample, failure), title, target, case, recipe=RECIPE.encode(recipe), facts=facts)


def final(suspect: Suspect, sample: Sample, failure: Failure, worker: DeviceWorker) -> Suspect:
    """The suspect of a minimized sample, with its cause named, and with what cures it."""
    sample = tidied(sample)
    facts = (*suspect.facts, _effect_of_optimising(sample, failure, worker), _routes(sample, failure, worker))
    title = _title(sample, failure, f"a program with {shapes.describe(shapes.shape_of(sample))}")
    signature = signature_of_call(sample, failure) or suspect.signature
    return replace(suspect, signature=signature, title=title, recipe=b"", facts=facts)


def together_suspect(samples: list[Sample], failure: Failure, target: str, device: Device) -> Suspect:
    """Of programs that each build alone, but not in one source."""
    source = routes.Source(opencl.definitions(samples), samples[0].options, device.capabilities)
    case = routes.routed(Case("", (), ()), samples[0].route, source)
    return Suspect(Signature(SUITE, "several programs", failure.kind, failure.cause), failure.summary, target, case)


def _title(sample: Sample, failure: Failure, program: str) -> str:
    title = f"{_WHAT[failure.kind]} for {program}" if failure.kind in _WHAT else failure.summary
    return f"{title}, when {routes.ROUTES[sample.route].words}" if sample.route else title


def _effect_of_optimising(sample: Sample, failure: Failure, worker: DeviceWorker) -> tuple[str, str]:
    words = sample.options.split()
    unoptimised = UNOPTIMISED in words
    options = [word for word in words if word != UNOPTIMISED] + [UNOPTIMISED] * (not unoptimised)
    other = worker.run(worker.call(standalone, replace(sample, options=" ".join(options)))).failure
    if other is None:
        return UNOPTIMISED, "It fails only with this option." if unoptimised else "This option cures it."
    if other.same_way(failure):
        return UNOPTIMISED, "This option does not cure it."
    return UNOPTIMISED, f"{'Without' if unoptimised else 'With'} this option it fails another way: {other.summary}."


def _routes(sample: Sample, failure: Failure, worker: DeviceWorker) -> tuple[str, str]:
    outcomes = defaultdict(list, {"Fails": [sample.route]})
    for route in COMPARED_ROUTES:
        if route == sample.route or (route and routes.why_not(route, worker.device)):
            continue
        try:
            other = worker.run(worker.call(standalone, replace(sample, route=route))).failure
        except StaleRecipeError:  # it has no valid SPIR-V
            continue
        how = "Passes" if other is None else "Fails" if other.same_way(failure) else "Fails another way"
        outcomes[how].append(route)
    return "Routes", " ".join(f"{how}: {', '.join(one or 'source' for one in some)}." for how, some in outcomes.items())
