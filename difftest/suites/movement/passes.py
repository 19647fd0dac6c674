"""Simpler recipes that fail the same way."""

import time
from collections.abc import Callable, Iterator

from msgspec.structs import replace

from difftest.device.device_worker import DeviceWorker
from difftest.model.device import Device
from difftest.model.finding import Failure
from difftest.suites.movement.emit.probe import write
from difftest.suites.movement.recipe import EVERYTHING, Geometry, Recipe
from difftest.suites.movement.table import OPERATIONS
from difftest.suites.movement.worker import Outcome, attempt, case_of
from difftest.suites.thinning import thinned

Pass = Callable[[Outcome, Device], Iterator[Recipe]]


def simplest(recipe: Recipe, device: Device) -> Recipe:
    """The least that uses the operation on this type."""
    bare = Recipe(recipe.operation, recipe.type, plain=frozenset({EVERYTHING}))
    shaped = (replace(bare, shape=shape) for shape in OPERATIONS[recipe.operation].shapes)
    return next((candidate for candidate in shaped if write(candidate, device)), recipe)


def _at_once(best: Outcome, device: Device) -> Iterator[Recipe]:
    least = simplest(best.recipe, device)
    yield least
    yield replace(least, shape=best.recipe.shape)


def _context(best: Outcome, _: Device) -> Iterator[Recipe]:
    recipe, geometry = best.recipe, best.recipe.geometry
    yield replace(recipe, language="")
    yield replace(recipe, optimize=True)
    yield replace(recipe, form="loaded")
    yield replace(recipe, shape=OPERATIONS[recipe.operation].shapes[0])
    if geometry.items > 1:
        yield replace(recipe, geometry=Geometry(), first_row=recipe.first_row + best.row)
    yield replace(recipe, geometry=replace(geometry, offset=None))
    if geometry.offset:
        yield replace(recipe, geometry=Geometry(offset=(max(geometry.offset),)))
    if geometry.is_far:
        yield replace(recipe, geometry=replace(geometry, offset=(1,) * len(geometry.size)))
    if geometry.local and not geometry.is_uniform:
        size = tuple(whole - whole % side for whole, side in zip(geometry.size, geometry.local, strict=True))
        yield replace(recipe, geometry=replace(geometry, size=size))
    yield replace(recipe, plain=frozenset({EVERYTHING}))


def _launch(best: Outcome, _: Device) -> Iterator[Recipe]:
    """Fewer dimensions, groups and work-items. A uniform launch stays so."""
    recipe, geometry = best.recipe, best.recipe.geometry
    size, local, offset = geometry.size, geometry.local or (1,) * len(geometry.size), geometry.offset
    smaller = [Geometry(size[:-1], local[:-1], offset and offset[:-1])] if len(size) > 1 else []
    for axis, (whole, side) in enumerate(zip(size, local, strict=True)):
        groups, rest = divmod(whole, side)
        sides = [(side * count + rest, side) for count in (1, 2) if count < groups]
        sides += [
            (groups * less + min(rest, less - 1), less) for less in (1, 2, side // 2, side - 1) if 0 < less < side
        ]
        smaller += [Geometry(_with(size, axis, new), _with(local, axis, less), offset) for new, less in sides]
        if offset:
            smaller += [replace(geometry, offset=_with(offset, axis, less)) for less in (0, 1) if less < offset[axis]]
    for candidate in smaller:
        yield replace(recipe, geometry=candidate if geometry.local else replace(candidate, local=None))
    if best.row >= geometry.group_items < geometry.items and len(size) == 1:
        first_row = recipe.first_row + best.row - best.row % geometry.group_items
        yield replace(recipe, geometry=Geometry(local, local, offset), first_row=first_row)


def _choices(best: Outcome, device: Device) -> Iterator[Recipe]:
    recipe, probe = best.recipe, write(best.recipe, device)
    for choice in probe.choices if probe and EVERYTHING not in recipe.plain else ():
        yield replace(recipe, plain=recipe.plain | {choice})


QUICK: tuple[Pass, ...] = (_at_once, _context)  # these settle a failure's signature and variant
THOROUGH = (*QUICK, _launch, _choices)


def shrink(worker: DeviceWorker, best: Outcome, passes: tuple[Pass, ...], deadline: float) -> tuple[Outcome, bool]:
    """The simplest failing outcome, and whether the passes ended by themselves."""
    device, verdicts = worker.device, {case_of([best.recipe], worker.device): best}

    def improved(recipe: Recipe) -> Outcome | None:
        if replace(recipe, sub_group_size=1) == replace(best.recipe, sub_group_size=1) or not write(recipe, device):
            return None
        case = case_of([recipe], device)
        if case in verdicts:
            outcome = verdicts[case]
            outcome = outcome._replace(recipe=replace(recipe, sub_group_size=outcome.recipe.sub_group_size))
        else:
            outcome = verdicts[case] = attempt(worker, [recipe])[0]
        return outcome if same_way(outcome.failure, best.failure) else None

    for simplify in passes:
        # After a success the candidates are made anew, and those at the places that failed are not tried again.
        skip, going = 0, True
        while going:
            going = False
            for place, recipe in enumerate(simplify(best, device)):
                if time.monotonic() > deadline:
                    return best, False
                if place >= skip and (outcome := improved(recipe)):
                    best, skip, going = outcome, place if simplify in QUICK else 0, True
                    break
    return best, True


def shrink_company(
    worker: DeviceWorker, recipes: list[Recipe], failure: Failure, deadline: float
) -> tuple[list[Recipe], bool]:
    """The fewest recipes that still fail together, and whether the search ended by itself."""

    def failing(fewer: list[Recipe]) -> list[Recipe] | None:
        outcomes = attempt(worker, fewer) if fewer else []
        fails = any(same_way(outcome.failure, failure) for outcome in outcomes)
        return [outcome.recipe for outcome in outcomes] if fails else None

    return thinned(recipes, failing, deadline)


def same_way(one: Failure | None, other: Failure | None) -> bool:
    return bool(one and other and one.same_way(other))


def _with(numbers: tuple[int, ...], axis: int, number: int) -> tuple[int, ...]:
    return (*numbers[:axis], number, *numbers[axis + 1 :])
