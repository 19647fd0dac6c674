import pytest

from difftest.device.process import WorkerProcess
from difftest.suites.programs.operations import apply
from difftest.suites.programs.reference import UndefinedError
from difftest.suites.programs.tree import INT, UINT, VOID, Node, Type, assign, index, literal, query, resource, when
from tests.programs.kernels import (
    BARRIER,
    COUNTER,
    EXCHANGE,
    FILL,
    LID,
    READ_NEXT,
    TILE,
    caught_signals,
    kernel,
    loop,
    number,
    run_of,
    store,
)
from tests.programs.vetting import ROOT

FLOAT = Type("float")
NAN = literal(FLOAT, float("nan"))
GLOBAL_BARRIER = Node("barrier", text="global")
TALLY = index(resource(UINT, "out", "tally"), query("base"))
READ_TALLY = assign(index(TILE, LID), TALLY)


def output(sample, folder):
    return next(final for used, final in run_of(sample, folder).final.items() if used.name == "out")


def atomic(operation, cell=TALLY):
    return Node("atomic", VOID, (cell, LID), operation)


def test_work_items_meet_at_a_barrier(tmp_path):
    assert UINT.scalar.unpack(output(EXCHANGE, tmp_path)) == (1, 2, 3, 0, 5, 6, 7, 4)


def test_an_atomic_operation_commutes_with_itself(tmp_path):
    assert UINT.scalar.unpack(output(kernel(atomic("add")), tmp_path))[::4] == (0xCDCDCDCD + 6,) * 2


def test_a_fence_separates_different_uses_of_a_cell_within_one_group_only(tmp_path):
    statements = (atomic("add"), GLOBAL_BARRIER, atomic("xor"), GLOBAL_BARRIER, READ_TALLY)
    assert UINT.scalar.unpack(output(kernel(*statements, groups=(1,)), tmp_path))[0] == 0xCDCDCDCD + 6
    first_group = apply("==", query("group"), number(0))
    shared = index(TALLY.args[0], number(0))
    for earlier in (atomic("add", shared), assign(index(TILE, LID), shared)):
        with pytest.raises(UndefinedError, match="data race"):
            run_of(kernel(when(first_group, earlier), GLOBAL_BARRIER, atomic("xor", shared)), tmp_path)


def test_the_reference_leaves_signals_to_the_driver(tmp_path):
    with WorkerProcess({"PYTHONPATH": ROOT}) as worker:
        before = worker.call(caught_signals)
        worker.call(run_of, EXCHANGE, tmp_path)
        assert worker.call(caught_signals) == before


@pytest.mark.parametrize(
    ("statements", "why"),
    [
        ((FILL, READ_NEXT), "uninitialised"),
        ((FILL, BARRIER, FILL, READ_NEXT), "data race"),
        ((FILL, BARRIER, FILL, GLOBAL_BARRIER, READ_NEXT), "data race"),
        ((store(LID, LID),), "data race"),
        ((store(number(1), number(0)),), "data race"),
        ((atomic("add"), atomic("xor")), "data race"),
        ((atomic("add"), READ_TALLY), "data race"),
        ((READ_TALLY, atomic("add")), "data race"),
        ((atomic("add", index(TALLY.args[0], number(0))),), "data race"),  # between work-groups
        ((Node("atomic", VOID, (index(TILE, number(0)), LID), "add"),), "uninitialised"),
        ((when(LID, BARRIER),), "barrier"),
        ((when(LID, Node("return")), BARRIER), "barrier"),
        ((loop(number(4), when(apply("==", COUNTER, LID), BARRIER)),), "barrier"),
        ((assign(index(TILE, number(4)), LID),), "out of bounds"),
        ((store(apply("/", LID, LID)),), "division by zero"),
        ((store(apply("/", literal(INT, -(2**31)), literal(INT, -1))),), "overflow"),
        ((store(apply("+", literal(INT, 2**31 - 1), literal(INT, 1))),), "overflow"),
        ((store(apply("mul24", number(1 << 24), LID)),), "24 bits"),
        ((store(apply("clamp", LID, number(2), number(1))),), "empty range"),
        ((store(Node("reinterpret", UINT, (NAN,))),), "NaN"),
        ((store(Node("convert", UINT, (literal(FLOAT, -1),), "cast")),), "out of range"),
        ((loop(number(1 << 30)),), "too many steps"),
    ],
)
def test_what_is_undefined_is_refused(tmp_path, statements, why):
    with pytest.raises(UndefinedError, match=why):
        run_of(kernel(*statements), tmp_path)


@pytest.mark.parametrize(
    ("factor", "requires"), [(1.0, set()), (1e-10, {"float-denormals"}), (1e-30, {"float-denormals"})]
)
def test_denormals_are_required_only_where_they_matter(tmp_path, factor, requires):
    product = apply("real *", literal(FLOAT, 1e-30), literal(FLOAT, factor))
    assert run_of(kernel(store(product)), tmp_path).requires == requires


@pytest.mark.parametrize(
    ("value", "type_", "suffix", "expected"),
    [
        (NAN, INT, "_sat", 0),
        (literal(FLOAT, 2.5), INT, "_sat_rte", 2),
        (literal(FLOAT, -0.5), INT, "_sat_rtn", -1),
        (literal(INT, -7), Type("uchar"), "_sat", 0),
        (number(2**24 + 1), FLOAT, "_rtp", 2**24 + 2),
        (number(2**24 + 3), FLOAT, "_rtz", 2**24 + 2),
    ],
)
def test_conversions_round_and_saturate(tmp_path, value, type_, suffix, expected):
    final = output(kernel(store(Node("convert", type_, (value,), suffix))), tmp_path)
    assert type_.scalar.unpack(final)[0] == type_.scalar.encode(expected)
