"""Runs fused kernels of operations that move data, and blames each failure on one operation."""

import math
import time

from msgspec.structs import replace

from difftest.device.failures import NO_DEFINITION
from difftest.engine.context import Context, MinimizeContext
from difftest.engine.fuse import Culprit, Interaction, Passed, TooBig, run_fused
from difftest.errors import GroupTooLargeError
from difftest.model.finding import Failure, Kind, Suspect
from difftest.model.work import Job
from difftest.suites.movement import table
from difftest.suites.movement.emit.cases import case_of
from difftest.suites.movement.emit.probe import write
from difftest.suites.movement.recipe import EVERYTHING, RECIPE, Recipe
from difftest.suites.movement.run import Recipes, attempt, first_failure, reduce_alone, reduce_fused
from difftest.suites.movement.signature import FUSED, explaining_variants, overload_traits, suspect_of, traits
from difftest.suites.movement.worker import Attempt, plan_round, run_kernel

RECIPES = (RECIPE,)
# Some compilers take time that grows with the square of a kernel's length, so kernels are sized by how long they take.
FIRST_SIZE, LEAST_SIZE, KERNEL_SECONDS = 40, 6, 0.7


def explore(job: Job, context: Context) -> None:
    """A visit takes the next forms in turn, and goes on to later ones while another round fits in its time."""
    names, start = [target.name for target in job.targets], time.monotonic()
    family = table.OPERATIONS[names[0].split("/")[1]].family
    tester, done = _Tester(context, family.name, set(names), is_timed=job.seconds > 0), 0
    while done < family.rounds or (time.monotonic() - start) * (done + 1) / done < job.seconds:
        for batch in context.worker.call(plan_round, names, job.seed + done, job.visit * family.rounds + done):
            try:
                tester.test(batch)
            except GroupTooLargeError as error:
                context.problem(batch[0].target, str(error), "error")
        done += 1


def minimize(recipes: Recipes, context: MinimizeContext) -> Suspect:
    worker, failure, attempts = context.worker, context.failure, attempt(context.worker, recipes)
    if not failure.same_way(first_failure(attempts)):
        return context.original
    if len(attempts) == 1:
        recipes = (reduce_alone(worker, attempts[0], context.deadline, thorough=True).recipe,)
    else:
        recipes = reduce_fused(worker, tuple(one.recipe for one in attempts), failure, context.deadline)
    return replace(context.original, case=case_of(recipes, context.device), recipe=RECIPE.encode(recipes))


class _Tester:
    def __init__(self, context: Context, family: str, targets: set[str], *, is_timed: bool) -> None:
        self._is_timed = is_timed  # or else its kernels are the same on any machine
        self.context, self.worker, self.limits = context, context.worker, context.limits(family, FIRST_SIZE)
        self._fused_kinds = {one.signature.kind for one in context.known if one.signature.failure_class == FUSED}
        context.known = {one for one in context.known if one.target in targets}  # the others would only slow it
        self._controls: dict[Recipe, Attempt] = {}

    def test(self, recipes: list[Recipe]) -> None:
        for event in run_fused(recipes, self._run, self.limits, one_launch=True, untested=self._untested):
            match event:
                case Passed(recipe, ran):
                    self.context.report.count(recipe.target, ran.checked)
                case Culprit(recipe, error):
                    self._blame(Attempt(recipe, error.failure), [])
                case Interaction(members, error):
                    self._blame_fused(members, error.failure)
                case TooBig(recipe, reason):
                    self.context.problem(recipe.target, reason, "out-of-memory")

    def _known_kinds(self, recipe: Recipe) -> set[Kind]:
        """Of the failures that this run has met, and that would explain one of this recipe."""
        alike = (
            one for one in self.context.known if one.target == recipe.target and one.signature.failure_class != FUSED
        )
        return {one.signature.kind for one in alike if one.variant in explaining_variants(recipe)}

    def _untested(self, recipe: Recipe) -> list[Recipe]:
        return [] if self._known_kinds(recipe) - {"wrong-result"} else [recipe]

    def _run(self, batch: list[Recipe]) -> list[Attempt]:
        self.context.stop_if_over()
        self.worker.recycle()
        attempts = self.worker.call(run_kernel, batch)
        if self._is_timed and len(batch) >= min(LEAST_SIZE, self.limits.members):
            fitting = int(len(batch) * KERNEL_SECONDS / max(attempts[0].seconds, 0.01))
            self.limits.members = max(min(LEAST_SIZE, len(batch)), fitting)
        self._blame_wrong_results(attempts)
        return attempts

    def _blame_wrong_results(self, attempts: list[Attempt]) -> None:
        members, right_alone = [one.recipe for one in attempts], []
        for one in attempts:
            if one.failure and "wrong-result" not in self._known_kinds(one.recipe):
                alone = one if len(members) == 1 else attempt(self.worker, [one.recipe])[0]
                if alone.failure:
                    self._blame(alone, members)
                else:
                    right_alone.append(one.recipe)
        if right_alone and "wrong-result" not in self._fused_kinds:
            # A faulty member may have written over its results, so those are left out.
            sound = [one for one in members if one == right_alone[0] or "wrong-result" not in self._known_kinds(one)]
            again = attempt(self.worker, _judging_only(right_alone[0], sound))
            if failure := first_failure(again):
                self._blame_fused([one.recipe for one in again], failure)

    def _blame(self, alone: Attempt, members: list[Recipe]) -> None:
        device, recipe = self.context.device, alone.recipe
        if alone.failure and NO_DEFINITION in alone.failure.summary:  # the driver has named the culprit
            variant = overload_traits(recipe)
            self.context.suspect(suspect_of(recipe.target, variant, [recipe], alone.failure, device))
            return
        small = reduce_alone(self.worker, alone, math.inf)
        assert small.failure
        controls = map(self._control, self._controls_of(small.recipe))
        guilty = next((control for control in controls if small.failure.same_way(control.failure)), small)
        found = suspect_of(small.recipe.target, traits(small.recipe), [guilty.recipe], small.failure, device)
        larger = [[alone.recipe]] if guilty is small and alone.recipe != small.recipe else []
        if guilty is small and len(members) > 1 and small.failure.kind == "wrong-result":
            larger.append(_judging_only(alone.recipe, members))
        fallback: Suspect | None = None
        for recipes in reversed(larger):
            fallback = replace(found, case=case_of(recipes, device), recipe=b"", fallback=fallback)
        self.context.suspect(replace(found, fallback=fallback))

    def _blame_fused(self, recipes: list[Recipe], failure: Failure) -> None:
        target = next(recipe.target for recipe in recipes if not recipe.unjudged)
        self.context.dismiss_failures()
        if failure.kind not in self._fused_kinds:
            self._fused_kinds.add(failure.kind)
            self.context.suspect(suspect_of(target, set(), recipes, failure, self.context.device))

    def _controls_of(self, recipe: Recipe) -> list[Recipe]:
        """Probes of what the recipe's kernel relies on, which are to blame if they fail in the same way."""
        probe, family = write(recipe, self.context.device), table.OPERATIONS[recipe.operation].family
        assert probe
        like = Recipe("load_store", "", form=recipe.form, language=probe.language, optimize=recipe.optimize)
        launched = replace(like, geometry=recipe.geometry)
        controls = []
        if family is table.SUB_GROUPS:
            controls.append(replace(launched, operation="get_sub_group_id", type="uint"))
        elif family.launches in ("grid", "groups") and recipe.operation != "get_global_id":
            controls.append(replace(launched, operation="get_global_id", type="size_t", shape="dimension-0"))
        types = dict.fromkeys((probe.type.name, probe.output.type.name)) if recipe.operation != "load_store" else {}
        controls += [replace(like, type=name, plain=recipe.plain & {EVERYTHING}) for name in types]
        return [control for control in controls if write(control, self.context.device)]

    def _control(self, recipe: Recipe) -> Attempt:
        if recipe not in self._controls:
            ran = attempt(self.worker, [recipe])[0]
            self._controls[recipe] = reduce_alone(self.worker, ran, math.inf) if ran.failure else ran
        return self._controls[recipe]


def _judging_only(judged: Recipe, members: list[Recipe]) -> list[Recipe]:
    return [replace(one, unjudged=(one.target, one.shape) != (judged.target, judged.shape)) for one in members]
