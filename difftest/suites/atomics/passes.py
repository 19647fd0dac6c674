"""Smaller tests, in order of payoff. Each keeps contention within the call's scope."""

from collections.abc import Iterator

from msgspec.structs import replace

from difftest.engine.reduce import Pass, runs_of
from difftest.engine.values import simpler
from difftest.model.types import SCALARS
from difftest.suites.atomics.recipe import AtomicTest

MAX_GROUPS, MAX_LAPS = 1 << 14, 1000


def one_cell(test: AtomicTest, cell: int) -> AtomicTest:
    """The one work-item that works on this cell, in a kernel of its own."""
    operands, compares = (
        test.lanes(data, test.count)[cell :: test.cell_count] for data in (test.operands, test.compares)
    )
    initial = test.lanes(test.initial, test.cell_count)[cell]
    return AtomicTest(test.call, 1, 1, 0, initial.tobytes(), operands.tobytes(), compares.tobytes(), test.memory)


def fewer_calls(test: AtomicTest) -> Iterator[AtomicTest]:
    yield replace(test, fused=())
    others = [call for call in test.fused if call != test.call]
    for length in (len(others) // 2, 1) if len(others) > 1 else ():
        yield from (replace(test, fused=(test.call, *rest)) for _, rest in runs_of(others, length))


def plainer_call(test: AtomicTest) -> Iterator[AtomicTest]:
    yield replace(test, memory="device")
    call = test.call
    forms = [replace(call, repeats=1), replace(call, discard=False, looped=False)]
    forms += [replace(call, order="relaxed", failure_order="relaxed")] if call.language else []
    if not test.fused:
        yield from (replace(test, call=form) for form in forms)
        if call.constant is not None:
            yield replace(test, call=replace(call, constant=None), operands=SCALARS[call.type].pack(call.constant))


def fewer_work_items(test: AtomicTest) -> Iterator[AtomicTest]:
    """A race is left its size unless a few work-items will do: the size costs no line, and keeps the hit rate up."""
    if test.shared_cells:
        for groups, size in ((1, 1), (1, 2), (1, test.group_size)):
            if groups * size < test.work_items:
                yield replace(test, groups=groups, group_size=size, shared_cells=1, laps=1)
        yield replace(test, shared_cells=1)
        return
    smaller = (
        replace(test, groups=test.groups // 2) if test.groups > 1 else replace(test, group_size=test.group_size // 2)
    )
    for first in (0, test.work_items - smaller.work_items) if smaller.work_items else ():
        initial, operands, compares = (
            test.lanes(data, test.count).reshape(-1, test.work_items)[:, first:][:, : smaller.work_items]
            for data in (test.initial, test.operands, test.compares)
        )
        yield replace(smaller, initial=initial[0].tobytes(), operands=operands.tobytes(), compares=compares.tobytes())


def simpler_values(test: AtomicTest) -> Iterator[AtomicTest]:
    scalar = SCALARS[test.call.type]
    plain: list[tuple[int, ...]] = [(0,), (1,), (scalar.sign_bit,), (scalar.all_ones,), (1, 2, 3)]
    for field in ("initial", "operands", "compares"):
        values = scalar.unpack(getattr(test, field))
        if len(values) > 1:
            options = [*plain, *(values[:length] for length in (1, 7, 67) if length < len(values))]
        else:
            options = [(bits,) for bits in simpler(scalar, values[0])]
        yield from (replace(test, **{field: scalar.pack(*option)}) for option in options)


def more_work_items(test: AtomicTest) -> Iterator[AtomicTest]:
    if test.call.looped and test.laps < MAX_LAPS:
        yield replace(test, laps=4 * test.laps + 1)
    elif test.contended and 4 * test.groups <= MAX_GROUPS:
        yield replace(test, groups=4 * test.groups)


SOURCE: tuple[Pass[AtomicTest], ...] = (fewer_calls, plainer_call)
ALL = (*SOURCE, fewer_work_items, simpler_values)
