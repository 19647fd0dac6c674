"""Names the bug behind a failing recipe."""

import functools
import itertools
from collections.abc import Iterable, Sequence

from difftest.model.device import Device
from difftest.model.finding import Evidence, Failure, Signature, Suspect
from difftest.suites.movement.emit.cases import case_of
from difftest.suites.movement.recipe import RECIPE, Recipe
from difftest.suites.movement.table import OPERATIONS, blamed_name

FUSED = "beside other operations"
# A wrong result that needs one of these comes from other code in the driver than one that does not.
_CLASSES = {
    "literal": "with literal operands",
    "out-of-range": "for a dimension past the third",
    "divergent": "in divergent control flow",
    "non-uniform": "in non-uniform work-groups",
    "64-bit-ids": "when global ids pass 32 bits",
}
_VERBS = {
    "wrong-result": "gives a wrong result",
    "crash": "crashes the driver",
    "hang": "hangs the driver",
    "build-error": "does not compile",
}


def traits(recipe: Recipe) -> set[str]:
    """How a recipe differs from its target's simplest. A failure with some traits explains one with more."""
    present = {
        recipe.shape: recipe.shape != OPERATIONS[recipe.operation].shapes[0],
        "literal": recipe.form != "loaded",
        f"-cl-std=CL{recipe.language}": bool(recipe.language),
        "-cl-opt-disable": not recipe.optimize,
        "offset": bool(recipe.geometry.offset),
        "non-uniform": not recipe.geometry.is_uniform,
        "64-bit-ids": recipe.geometry.is_far,
    }
    return {trait for trait, has in present.items() if has}


def overload_traits(recipe: Recipe) -> set[str]:
    """Those of its traits that can decide which function of the driver's library it calls."""
    return traits(recipe) & ({recipe.shape, f"-cl-std=CL{recipe.language}"} - {"divergent"})


def suspect_of(target: str, variant: set[str], recipes: Sequence[Recipe], failure: Failure, device: Device) -> Suspect:
    """Of one operation, or of a family if it takes several recipes to fail."""
    operation = OPERATIONS[recipes[0].operation]
    name, needs = blamed_name(operation), traits(recipes[0])
    detail = " ".join(words for trait, words in _CLASSES.items() if trait in needs and failure.kind == "wrong-result")
    if "out-of-range" in needs:
        name = "a work-item function"  # they share their bounds check, or the lack of one
    if "divergent" in needs:
        name = "a sub-group function"  # they share the means of masking work-items
    if failure.kind == "build-error" and len(operation.requires) > 1:
        name = f"a function of {operation.requires[-1]}"  # which is advertised, but not all there
    if len(recipes) > 1:
        name, detail = f"the {operation.family.name} family", FUSED
    verb = _VERBS.get(failure.kind, "makes a call fail")
    # A crash's cause often names the type, and would make a finding of each.
    signature = Signature("builtins", name, failure.kind, detail or ("" if failure.mismatches else failure.phase))
    title, case = f"{name} {verb} {detail}".strip(), case_of(recipes, device)
    # Without the optimiser, the functions of a family fail together if the driver leaves their shared code uninlined.
    likeness = f"{operation.family.name} unoptimized" * ("-cl-opt-disable" in needs)
    recipe = RECIPE.encode(tuple(recipes))
    return Suspect(signature, title, target, case, variant_of(variant), recipe, evidence=Evidence(likeness))


def variant_of(some_traits: Iterable[str]) -> str:
    return " ".join(sorted(some_traits))


@functools.lru_cache(4096)
def explaining_variants(recipe: Recipe) -> set[str]:
    """The variants whose failure would explain one of this recipe."""
    own = traits(recipe)
    return {variant_of(some) for count in range(len(own) + 1) for some in itertools.combinations(own, count)}
