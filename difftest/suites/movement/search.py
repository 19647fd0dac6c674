"""One job: runs fused kernels, and takes a failing one apart until one operation is to blame."""

import math
import time
from collections import defaultdict
from typing import TYPE_CHECKING

from msgspec.structs import replace

from difftest.device.device_worker import DeviceWorker
from difftest.errors import HarnessError, OvergrownError
from difftest.model.finding import Failure, Kind, Suspect
from difftest.model.work import Job, Problem, Report
from difftest.suites.builtins.experience import experience_of
from difftest.suites.movement import table
from difftest.suites.movement.emit.probe import write
from difftest.suites.movement.passes import QUICK, same_way, shrink, simplest
from difftest.suites.movement.recipe import Recipe
from difftest.suites.movement.signature import IN_COMPANY, suspect, traits
from difftest.suites.movement.worker import Outcome, attempt, case_of

if TYPE_CHECKING:
    from difftest.device.worker.session import Session

# Some compilers take time that grows with the square of a kernel's length, so kernels are sized by how long they take.
FIRST_SIZE, LEAST_SIZE, KERNEL_SECONDS = 40, 6, 0.7


class Search:
    def __init__(self, job: Job, worker: DeviceWorker) -> None:
        self.job, self.worker, self.device, self.report = job, worker, worker.device, Report()
        self._known: dict[str, list[tuple[Kind, set[str]]]] = defaultdict(list)
        self._in_company = {one.signature.kind for one in job.known if one.signature.failure_class == IN_COMPANY}
        for known in job.known:
            if known.signature.failure_class != IN_COMPANY:
                self._known[known.target].append((known.signature.kind, set(known.variant.split())))
        self._controls: dict[Recipe, Outcome] = {}
        self._family = table.OPERATIONS[job.targets[0].name.split("/")[1]].family
        self._sizes = experience_of(worker).kernel_sizes
        self._sizes.setdefault(self._family.name, FIRST_SIZE)

    def run(self) -> Report:
        """A visit takes the next forms in turn, and goes on to later ones while another round fits in its time."""
        job, start = self.job, time.monotonic()
        names = [target.name for target in job.targets]
        rounds, done = self._family.rounds, 0
        while done < rounds or (time.monotonic() - start) * (done + 1) / done < job.seconds:
            planned = self.worker.call(_batches, names, job.seed + done, job.visit * rounds + done)
            for batch in planned:
                try:
                    self._test(batch)
                except HarnessError as error:
                    self.report.problems.append(Problem(batch[0].target, str(error)))
            done += 1
        return self.report

    def _is_known(self, recipe: Recipe, kind: Kind | None = None) -> bool:
        """Whether a failure of this kind is explained already, or with no kind, one that would stop a kernel."""
        kinds = {known for known, needs in self._known[recipe.target] if needs <= traits(recipe)}
        return kind in kinds if kind else bool(kinds - {"wrong-result"})

    def _test(self, waiting: list[Recipe]) -> None:
        """Halves the kernel while the driver fails and grows it while it works, as culprits come in runs."""
        sizes, family = self._sizes, self._family.name
        size, stopped, culprit = sizes[family], [], False
        while waiting := [recipe for recipe in waiting if not self._is_known(recipe)]:
            if culprit and self._fails_at_its_simplest(waiting[0]):
                continue
            batch = waiting[:size]
            self.worker.recycle()
            try:
                outcomes = attempt(self.worker, batch)
            except OvergrownError as error:
                if len(batch) == 1:
                    self.report.problems.append(Problem(waiting.pop(0).target, str(error)))
                size = sizes[family] = max(1, len(batch) // 3)
                continue
            failure = outcomes[0].failure
            stops = failure is not None and failure.kind != "wrong-result"
            culprit = stops and len(batch) == 1
            if failure and stops and not culprit:
                stopped.append((batch, failure))
                size = len(batch) // 2
                continue
            self._examine(outcomes)
            if len(batch) >= min(LEAST_SIZE, sizes[family]):
                fitting = int(len(batch) * KERNEL_SECONDS / max(outcomes[0].seconds, 0.01))
                sizes[family] = max(min(LEAST_SIZE, len(batch)), fitting)
            waiting, size = waiting[size:], 1 if culprit else min(3 * size, sizes[family])
        for batch, failure in reversed(stopped):
            if not any(map(self._is_known, batch)):
                self._blame_company(batch, failure)
                break

    def _fails_at_its_simplest(self, recipe: Recipe) -> bool:
        """Spares a crash: the neighbour of a culprit would most likely be shrunk to this anyway."""
        outcome = attempt(self.worker, [simplest(recipe, self.device)])[0]
        if outcome.failure and not self._is_known(outcome.recipe, outcome.failure.kind):
            self._blame(outcome, [])
        return self._is_known(recipe)

    def _examine(self, outcomes: list[Outcome]) -> None:
        company, victims = [outcome.recipe for outcome in outcomes], []
        for outcome in outcomes:
            recipe, failure = outcome.recipe, outcome.failure
            self.report.count(recipe.target, outcome.checked)
            if failure and not self._is_known(recipe, failure.kind):
                alone = outcome if len(company) == 1 else attempt(self.worker, [recipe])[0]
                if alone.failure:
                    self._blame(alone, company)
                else:
                    victims.append(recipe)
        if victims and "wrong-result" not in self._in_company:
            # A faulty neighbour may have written over the victim's results.
            sound = [recipe for recipe in company if recipe == victims[0] or not self._is_known(recipe, "wrong-result")]
            again = attempt(self.worker, _judging(victims[0], sound))
            if failure := next((outcome.failure for outcome in again if outcome.failure), None):
                self._blame_company([outcome.recipe for outcome in again], failure)

    def _blame(self, alone: Outcome, company: list[Recipe]) -> None:
        small, _ = shrink(self.worker, alone, QUICK, math.inf)
        target, needs = small.recipe.target, traits(small.recipe)
        assert small.failure
        self._known[target].append((small.failure.kind, needs))
        controls = (self._control(recipe) for recipe in self._scaffolding(small.recipe))
        guilty = next((control for control in controls if same_way(control.failure, small.failure)), small)
        found = suspect(target, needs, [guilty.recipe], small.failure, self.device)
        contexts = [[alone.recipe]] if guilty is small and alone.recipe != small.recipe else []
        if guilty is small and len(company) > 1 and small.failure.kind == "wrong-result":
            contexts.append(_judging(alone.recipe, company))
        fallback: Suspect | None = None
        for recipes in reversed(contexts):
            fallback = replace(found, case=case_of(recipes, self.device), recipe=b"", fallback=fallback)
        self.report.suspects.append(replace(found, fallback=fallback))

    def _blame_company(self, recipes: list[Recipe], failure: Failure) -> None:
        target = next(recipe.target for recipe in recipes if not recipe.bystander)
        if failure.kind == "hang":
            message = f"{len(recipes)} operations that each finish alone took too long in one kernel"
            self.report.problems.append(Problem(target, message))
        elif failure.kind not in self._in_company:
            self._in_company.add(failure.kind)
            self.report.suspects.append(suspect(target, set(), recipes, failure, self.device))

    def _scaffolding(self, recipe: Recipe) -> list[Recipe]:
        """Probes of what the recipe's kernel relies on, which are to blame if they fail in the same way."""
        probe, family = write(recipe, self.device), table.OPERATIONS[recipe.operation].family
        assert probe
        like = Recipe("", "", form=recipe.form, language=probe.language, optimize=recipe.optimize)
        launched = replace(like, geometry=recipe.geometry)
        controls = []
        if family is table.SUB_GROUPS:
            controls.append(replace(launched, operation="get_sub_group_id", type="uint"))
        elif family.launches in ("grid", "groups") and recipe.operation != "get_global_id":
            controls.append(replace(launched, operation="get_global_id", type="size_t", shape="dimension-0"))
        types = dict.fromkeys((probe.type.name, probe.output.type.name)) if recipe.operation != "load_store" else {}
        controls += [replace(like, operation="load_store", type=name, plain=recipe.plain & {"*"}) for name in types]
        return [control for control in controls if write(control, self.device)]

    def _control(self, recipe: Recipe) -> Outcome:
        if recipe not in self._controls:
            outcome = attempt(self.worker, [recipe])[0]
            self._controls[recipe] = shrink(self.worker, outcome, QUICK, math.inf)[0] if outcome.failure else outcome
        return self._controls[recipe]


def _judging(victim: Recipe, company: list[Recipe]) -> list[Recipe]:
    own = (victim.target, victim.shape)
    return [replace(recipe, bystander=(recipe.target, recipe.shape) != own) for recipe in company]


def _batches(session: "Session", targets: list[str], seed: int, turn: int) -> list[list[Recipe]]:
    from difftest.suites.movement.generate import batches

    # Even an empty kernel may be held to smaller groups than the device advertises.
    limit = session.work_group_limit(session.kernel("kernel void test(global int *out) {}", "", "test"))
    return batches(replace(session.device, max_work_group_size=limit), targets, seed, turn)
