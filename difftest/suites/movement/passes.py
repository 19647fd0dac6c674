"""Simpler recipes. Each pass is given the attempt that failed, since that knows the failing row."""

from collections.abc import Callable, Iterator

from msgspec.structs import replace

from difftest.engine.reduce import Pass, Sweep
from difftest.model.device import Device
from difftest.suites.movement.emit.probe import write
from difftest.suites.movement.recipe import EVERYTHING, Geometry, Recipe
from difftest.suites.movement.table import OPERATIONS
from difftest.suites.movement.worker import Attempt


def passes(device: Device, *, thorough: bool) -> list[Pass[Attempt]]:
    """The first two settle a failure's signature and variant."""

    def on_device(simpler: Callable[[Attempt, Device], Iterator[Recipe]]) -> Pass[Attempt]:
        return lambda best: map(Attempt, simpler(best, device))

    quick: list[Pass[Attempt]] = [Sweep(on_device(_at_once)), Sweep(on_device(_context))]
    return [*quick, on_device(_launch), on_device(_choices)] if thorough else quick


def _simplest(recipe: Recipe, device: Device) -> Recipe:
    """The least that uses the operation on this type."""
    bare = Recipe(recipe.operation, recipe.type, plain=frozenset({EVERYTHING}))
    shaped = (replace(bare, shape=shape) for shape in OPERATIONS[recipe.operation].shapes)
    return next((candidate for candidate in shaped if write(candidate, device)), recipe)


def _at_once(best: Attempt, device: Device) -> Iterator[Recipe]:
    least = _simplest(best.recipe, device)
    yield least
    yield replace(least, shape=best.recipe.shape)


def _context(best: Attempt, _: Device) -> Iterator[Recipe]:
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


def _launch(best: Attempt, _: Device) -> Iterator[Recipe]:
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


def _choices(best: Attempt, device: Device) -> Iterator[Recipe]:
    recipe, probe = best.recipe, write(best.recipe, device)
    for choice in probe.choices if probe and EVERYTHING not in recipe.plain else ():
        yield replace(recipe, plain=recipe.plain | {choice})


def _with(numbers: tuple[int, ...], axis: int, number: int) -> tuple[int, ...]:
    return (*numbers[:axis], number, *numbers[axis + 1 :])
