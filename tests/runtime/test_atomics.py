import pytest
from msgspec.structs import replace

from difftest.model.expectations import SerialOrder
from difftest.model.types import UINT
from difftest.model.validate import validate
from difftest.model.work import Job, Request
from difftest.spec.atomics import FUNCTIONS, TYPES
from difftest.suites.atomics.emit import case_of
from difftest.suites.atomics.generate import Generator
from difftest.suites.atomics.recipe import Call, plainest
from tests.suites import Suite

suite = Suite("atomics")
# The pause makes the race certain on a busy machine too, where threads seldom run at the same time.
RACY_EXCHANGE = """
static uint racy(volatile global uint *cell, uint operand) {
  uint old = *cell;
  for (volatile int pause = get_global_id(0) % 16384 == 1 ? 3000000 : 0; pause; pause--) {}
  *cell = operand;
  return old;
}
#undef atomic_xchg
#define atomic_xchg(cell, operand) racy(cell, operand)
"""
NEW_VALUE = "#undef atomic_sub\n#define atomic_sub(cell, operand) (_cl_atomic_sub(cell, operand) - (operand))"
SIGNED_MIN = "#undef atomic_min\n#define atomic_min(cell, v) _cl_atomic_min((volatile global int *)(cell), (int)(v))"


def job(device, *prefixes):
    found = suite.targets(device, Request())
    return Job(tuple(target for target in found if target.group.startswith(prefixes)), seed=1, visit=1, seconds=0.1)


def test_a_racy_exchange_is_found_under_contention(hunt, plant, monkeypatch):
    monkeypatch.setenv("POCL_MAX_PTHREAD_COUNT", "4")
    plant("compiler", prelude=RACY_EXCHANGE, when="atomic_xchg(&cells")
    found = hunt("atomics/atomic_xchg/uint")
    assert found.signature.failure_class == "contended"
    assert isinstance(found.case.expectations[0], SerialOrder)
    assert found.case.source.count("atomic_xchg") == 1
    assert found.case.trials >= 16
    assert "OpenCL C 3.0 promises only" in dict(found.facts)["Scope"]


def test_a_looping_call_misses_no_lap(worker, plant):
    skipping = "#undef atomic_inc\n#define atomic_inc(cell) if (lap != 7 || i != 9) _cl_atomic_inc(cell)"
    plant("compiler", prelude=skipping)
    test = Generator(worker.device, 0).looping(Call("atomic_inc", "int", discard=True, looped=True), 32, 1 << 18)
    assert worker.run(case_of(test)).failure.kind == "wrong-result"
    assert worker.run(case_of(replace(test, laps=7))).failure is None


def test_a_wrong_old_value_shrinks_to_one_work_item(hunt, plant):
    plant("compiler", prelude=NEW_VALUE)
    found = hunt("atomics/atomic_sub/int")
    assert found.signature.failure_class == "uncontended"
    assert found.case.commands[0].global_size == (1,)
    assert [found.case.buffer(name).data for name in ("cells", "operands")] == [UINT.pack(0), UINT.pack(1)]


def test_a_signed_min_shrinks_to_the_sign_bit(hunt, plant):
    plant("compiler", prelude=SIGNED_MIN, when="atomic_min(&cells")
    found = hunt("atomics/atomic_min/uint")
    values = {found.case.buffer(name).data for name in ("cells", "operands")}
    assert values == {UINT.pack(0), UINT.pack(UINT.sign_bit)}


def test_a_compiler_crash_is_blamed_on_one_function_and_the_rest_are_tested(worker, plant):
    plant("compiler", when="atomic_xor(&shared", action="crash")
    whole = job(worker.device, "atomics/atomic/int")
    report = suite.explore(Job(whole.targets[3:6], seed=1, seconds=0.1), worker)
    (suspect,) = report.suspects
    assert (suspect.target, suspect.variant, suspect.signature.kind) == ("atomics/atomic_xor/int", "local", "crash")
    assert len(report.checked) == 3


@pytest.mark.parametrize("group", ["atomics/atom/long", "atomics/c11/uint"])
@pytest.mark.slow
def test_a_sound_driver_passes(worker, group):
    whole = job(worker.device, group)
    report = suite.explore(whole, worker)
    assert not report.suspects
    assert all(report.checked[target.name] > 1000 for target in whole.targets)


@pytest.mark.parametrize("local", [False, True])
def test_every_case_is_valid_and_no_cell_is_shared_beyond_its_scope(device, local):
    generator = Generator(device, 0)
    for name, function in FUNCTIONS.items():
        for call in generator.forms(plainest(name, TYPES[function.family][0], device, local=local), 3):
            validate(case_of(generator.uncontended(call, 32, 500)))
            test = generator.contended(call, 32, 2048)
            validate(case_of(test))
            assert test.contended
            # Operation i belongs to group i % groups, and has a slot in that group's local memory.
            assert not call.confined or (test.cell_count % test.groups == 0 and test.shared_cells <= test.group_size)
