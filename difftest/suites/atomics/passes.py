"""Smaller Plans, in order of payoff. Each keeps contention within the call's scope."""

from collections.abc import Iterator

from msgspec.structs import replace

from difftest.model.types import SCALARS
from difftest.suites.atomics.emit import Plan
from difftest.suites.intermittent import Pass

MAX_GROUPS, MAX_LAPS = 1 << 14, 1000


def one_cell(plan: Plan, cell: int) -> Plan:
    """The one work-item that works on this cell, in a kernel of its own."""
    operands, compares = (
        plan.lanes(data, plan.count)[cell :: plan.cell_count] for data in (plan.operands, plan.compares)
    )
    initial = plan.lanes(plan.initial, plan.cell_count)[cell]
    return Plan(plan.call, 1, 1, 0, initial.tobytes(), operands.tobytes(), compares.tobytes(), plan.memory)


def less_company(plan: Plan) -> Iterator[Plan]:
    yield replace(plan, company=())
    others = [call for call in plan.company if call != plan.call]
    for half in (others[: len(others) // 2], others[len(others) // 2 :]):
        yield replace(plan, company=(plan.call, *half) if half else ())


def plainer_call(plan: Plan) -> Iterator[Plan]:
    yield replace(plan, memory="device")
    call = plan.call
    forms = [replace(call, repeats=1), replace(call, discard=False, looped=False)]
    forms += [replace(call, order="relaxed", failure_order="relaxed")] if call.language else []
    if not plan.company:
        yield from (replace(plan, call=form) for form in forms)
        if call.constant is not None:
            yield replace(plan, call=replace(call, constant=None), operands=SCALARS[call.type].pack(call.constant))


def fewer_work_items(plan: Plan) -> Iterator[Plan]:
    """A race is left its size unless a few work-items will do: the size costs no line, and keeps the hit rate up."""
    if plan.shared_cells:
        for groups, size in ((1, 1), (1, 2), (1, plan.group_size)):
            if groups * size < plan.work_items:
                yield replace(plan, groups=groups, group_size=size, shared_cells=1, laps=1)
        yield replace(plan, shared_cells=1)
        return
    smaller = (
        replace(plan, groups=plan.groups // 2) if plan.groups > 1 else replace(plan, group_size=plan.group_size // 2)
    )
    for first in (0, plan.work_items - smaller.work_items) if smaller.work_items else ():
        initial, operands, compares = (
            plan.lanes(data, plan.count).reshape(-1, plan.work_items)[:, first:][:, : smaller.work_items]
            for data in (plan.initial, plan.operands, plan.compares)
        )
        yield replace(smaller, initial=initial[0].tobytes(), operands=operands.tobytes(), compares=compares.tobytes())


def simpler_values(plan: Plan) -> Iterator[Plan]:
    scalar = SCALARS[plan.call.type]
    plain: list[tuple[int, ...]] = [(0,), (1,), (scalar.sign_bit,), (scalar.all_ones,), (1, 2, 3)]
    for field in ("initial", "operands", "compares"):
        values = scalar.unpack(getattr(plan, field))
        if values in plain:
            options = plain[: plain.index(values)]
        elif len(values) > 1:
            options = [*plain, *(values[:length] for length in (1, 7, 67) if length < len(values))]
        else:
            options = [*plain[:-1], *((values[0] & ~(1 << bit),) for bit in range(scalar.bits))]
        yield from (replace(plan, **{field: scalar.pack(*option)}) for option in options)


def more_work_items(plan: Plan) -> Iterator[Plan]:
    if plan.call.looped and plan.laps < MAX_LAPS:
        yield replace(plan, laps=4 * plan.laps + 1)
    elif plan.contended and 4 * plan.groups <= MAX_GROUPS:
        yield replace(plan, groups=4 * plan.groups)


SOURCE: tuple[Pass[Plan], ...] = (less_company, plainer_call)
ALL = (*SOURCE, fewer_work_items, simpler_values)
