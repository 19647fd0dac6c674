import statistics

import msgspec
import pytest

from difftest.device.discovery import discover
from difftest.device.process import WorkerDiedError
from difftest.suites.programs import requirements, shapes
from difftest.suites.programs.emit import opencl
from difftest.suites.programs.passes.cleanup import well_formed
from difftest.suites.programs.recipe import Sample
from difftest.suites.programs.reference import References
from difftest.suites.programs.tree import query
from tests.programs import kernels, vetting

needs_oclgrind = pytest.mark.skipif(not vetting.OCLGRIND.exists(), reason="needs Oclgrind")


@pytest.fixture
def oclgrind(monkeypatch, tmp_path):
    for name, value in vetting.oclgrind_environment(tmp_path / "log").items():
        monkeypatch.setenv(name, value)
    return vetting.under_oclgrind


def test_programs_are_varied_and_reach_every_construct(samples):
    assert len({sample.program for sample in samples}) > 0.95 * len(samples)
    assert statistics.mean(opencl.source([sample]).count("\n") for sample in samples) >= 25
    assert {len(sample.geometry.local) for sample in samples} == {1, 2, 3}
    ops = {node.op for sample in samples for node in sample.program.walk()}
    assert ops >= {"for", "while", "do", "switch", "break", "continue", "return", "atomic", "call", "deref", "swizzle"}
    traits = {trait for sample in samples for trait in shapes.traits(sample)}
    assert traits >= {*shapes.CONTROL, "a union", "a struct", "double arithmetic", "a saturating conversion"}


def test_programs_are_well_formed_and_defined(samples, tmp_path):
    assert all(well_formed(sample.program) for sample in samples)
    samples = samples[:120]
    with References([sample.program for sample in samples], tmp_path) as references:
        assert sum(references.run(sample).steps for sample in samples) > len(samples)


def test_no_atomic_operation_reaches_outside_its_groups_slice(samples):
    places = [node.args[0] for sample in samples for node in sample.program.walk() if node.op == "atomic"]
    positions = [place.args[1] for place in places if place.args[0].type.space == "global"]
    assert positions
    assert all(position == query("gid") or position.args[:1] == (query("base"),) for position in positions)


def test_a_seed_gives_the_same_programs_and_they_survive_json(device, samples):
    assert vetting.drawn(device, 8)[0].program == samples[0].program
    assert msgspec.json.decode(msgspec.json.encode(samples), type=list[Sample]) == samples


def test_programs_keep_to_what_the_device_has(device):
    lacking = device.capabilities - {
        "cl_khr_fp64",
        "int64",
        "full-profile",
        "opencl-c-1.2",
        "opencl-c-2.0",
        "opencl-c-3.0",
    }
    small = msgspec.structs.replace(device, capabilities=lacking, max_work_group_size=6)
    for sample in vetting.drawn(small, 40):
        assert requirements.of_sample(sample) == {"opencl-c-1.1"}
        assert sample.geometry.size <= 6


@pytest.mark.slow
def test_the_sanitizers_report_nothing(samples):
    with vetting.sanitized_worker() as worker:
        assert len(worker.call(vetting.run_sanitized, samples[:24])) == 24


def test_the_sanitizers_see_what_the_reference_does_not_check():
    with vetting.sanitized_worker() as worker, pytest.raises(WorkerDiedError) as death:
        worker.call(vetting.run_sanitized, [kernels.OVERREAD])
    assert "Sanitizer" in death.value.output or "runtime error" in death.value.output


@needs_oclgrind
@pytest.mark.slow
def test_oclgrind_reports_nothing(oclgrind):
    log, failures = oclgrind(vetting.drawn(discover().devices[0], 36))
    assert log == ""
    assert failures.count(None) >= 30  # it has bugs of its own in a few built-ins


@needs_oclgrind
def test_oclgrind_would_report_a_missing_barrier(oclgrind, tmp_path):
    case = kernels.case_of(kernels.EXCHANGE, tmp_path)
    racy = msgspec.structs.replace(case, source="#define barrier(flags)\n" + case.source)
    assert "data race" in oclgrind(cases=[racy])[0]
