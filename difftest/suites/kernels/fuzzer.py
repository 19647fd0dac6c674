"""Fuzzes one kernel for the length of a job."""

import itertools
import math
import time

import msgspec
import numpy as np

from difftest.device.device_worker import DeviceWorker
from difftest.model.data import Record
from difftest.model.finding import Suspect
from difftest.model.work import Job, Problem, Report, Target
from difftest.reference.emulator import source
from difftest.suites.kernels import runner
from difftest.suites.kernels.generate.inputs import Generator, Style, reshaped
from difftest.suites.kernels.generate.space import GROUP, GROUPS, LANES, Space
from difftest.suites.kernels.oracle.checker import Checker
from difftest.suites.kernels.oracle.diagnosis import Diagnosis, suspect
from difftest.suites.kernels.passes import Shrinker, scrub
from difftest.suites.kernels.read.config import Choice
from difftest.suites.kernels.setup import Plan, plan_for

# Each size makes some drivers compile the kernel again, so there are few. The odd one leaves a vectorizer a tail.
BATCH_LANES = (1024, 16384, 1 << 18)
ODD_LANES = 1001
BATCH_SECONDS = 0.1
# Where hangs are expected, they must not use up the time. Confirming a finding always waits in full.
SHORT_TIMEOUT = 2.0
_LAUNCH_STYLES: tuple[Style, ...] = ("moderate", "mixed", "small", "mixed")


class Recipe(Record, frozen=True):
    spec: bytes
    target: str
    sizes: dict[str, int]
    arrays: tuple[bytes, ...]
    cover: str


def explore(target: Target, job: Job, worker: DeviceWorker, report: Report) -> None:
    plan, memory = plan_for(target.spec, worker.device), runner.beside(worker).memories[target.spec]
    checker = _examiner(plan, worker)
    memory.space = memory.space or _calibrated(plan.space, checker)
    generator, deadline = Generator(memory.space, job.seed), math.inf
    known = {one.signature for one in job.known if one.target == target.name}
    if any(signature.kind == "hang" for signature in known):
        checker.program = checker.program._replace(timeout=SHORT_TIMEOUT)
    for number in itertools.count():
        style, fixed = _LAUNCH_STYLES[number % 4], {}
        if plan.space.independent:
            style = "mixed" if not number else "moderate" if number % 32 == 3 else "segments"
            fixed = {LANES: ODD_LANES if job.visit and not number else BATCH_LANES[memory.level]}
        example, shape = generator.example(style, fixed)
        started = time.monotonic()
        if not shape.misfit(example.parameters, worker.device):
            outcome = checker.examine(example)
            report.count(target.name, outcome.checked)
            if outcome.misfit and number > 8 and not report.checked[target.name]:
                report.skipped[target.name] = outcome.misfit
            fresh = {key: message for key, message in outcome.problems.items() if key not in memory.reported}
            report.problems += [Problem(target.name, message) for message in fresh.values()]
            memory.reported |= fresh.keys()
            for diagnosis in outcome.diagnoses:
                if diagnosis.signature(plan.subject) not in known:
                    known.add(diagnosis.signature(plan.subject))
                    cover = outcome.covers.get(diagnosis.cause, "")
                    report.suspects.append(_isolated(plan, target, checker, diagnosis, cover))
            if any(diagnosis.failure for diagnosis in outcome.diagnoses):
                return
            spent = time.monotonic() - started
            if outcome.slow or (number and spent > 20 * BATCH_SECONDS):
                memory.level = max(memory.level - 1, 0)
            elif spent < BATCH_SECONDS:
                memory.level = min(memory.level + 1, len(BATCH_LANES) - 1)
        deadline = min(deadline, time.monotonic() + job.seconds)  # the first launch is mostly compiling
        if report.suspects or (time.monotonic() > deadline and (report.checked.get(target.name) or number > 8)):
            return


def minimize(known: Suspect, worker: DeviceWorker, deadline: float) -> Suspect:
    recipe = msgspec.msgpack.decode(known.recipe, type=Recipe)
    plan = plan_for(recipe.spec, worker.device)
    checker = _examiner(plan, worker)
    example, _ = reshaped(plan.space, [np.frombuffer(data, np.uint8) for data in recipe.arrays], recipe.sizes)
    if known.signature.kind == "wrong-result" and not example.independent:
        scrub(plan.space, checker, example)
    found = [one for one in checker.examine(example).diagnoses if one.signature(plan.subject) == known.signature]
    if not found:
        return msgspec.structs.replace(known, recipe=b"")
    checker.program = checker.program._replace(timeout=SHORT_TIMEOUT)
    shrinker = Shrinker(plan.space, checker, found[0], deadline)
    finished = shrinker.run()
    rest = b"" if finished else _recipe(recipe.spec, known.target, shrinker.best, recipe.cover)
    return suspect(plan.subject, known.target, shrinker.best, rest, recipe.cover)


def _examiner(plan: Plan, worker: DeviceWorker) -> Checker:
    return Checker(plan.subject, plan.twin, worker, guessed=plan.space.is_guessed)


def _isolated(plan: Plan, target: Target, checker: Checker, diagnosis: Diagnosis, cover: str) -> Suspect:
    shrinker = Shrinker(plan.space, checker, diagnosis, math.inf)
    shrinker.isolate()
    return suspect(
        plan.subject, target.name, shrinker.best, _recipe(target.spec, target.name, shrinker.best, cover), cover
    )


def _recipe(spec: bytes, target: str, diagnosis: Diagnosis, cover: str) -> bytes:
    arrays = tuple(array.tobytes() for array in diagnosis.example.arrays)
    return msgspec.msgpack.encode(Recipe(spec, target, diagnosis.example.sizes, arrays, cover))


def _calibrated(space: Space, checker: Checker) -> Space:
    """Keeps those guesses at the work-group size that the kernel seems to be written for."""
    if GROUP not in space.variables or source.missing():
        return space
    generator, oracle, sound = Generator(space, 0), checker.oracle, []
    for size in space.variables[GROUP].values or ():
        examples = (generator.example("small", {GROUP: int(size), GROUPS: 1})[0] for _ in range(3))
        if any(not oracle.order_flaw(example, oracle.run(example), 0) for example in examples):
            sound.append(size)
    # A kernel that is sound only for a single work-item is racy, and that should show.
    return space.with_variable(GROUP, Choice(values=tuple(sound))) if sound not in ([], [1]) else space
