"""Runs a piglit `[test]` as it is written."""

import numpy as np
from msgspec.structs import replace

from difftest.device.device_worker import DeviceWorker
from difftest.engine.context import Context
from difftest.model.case import POISON
from difftest.model.data import repeated
from difftest.model.work import Problem, Report
from difftest.suites.kernels.emit import launch_case
from difftest.suites.kernels.example import Example
from difftest.suites.kernels.layout import Bytes, Layout, Parameter
from difftest.suites.kernels.oracle.bounds import Bounds
from difftest.suites.kernels.oracle.checker import Checker, CheckResult
from difftest.suites.kernels.oracle.diagnosis import diagnose
from difftest.suites.kernels.read import images, kernel
from difftest.suites.kernels.read.piglit import ArgumentData, Section
from difftest.suites.kernels.setup import SkipError
from difftest.suites.kernels.signature import suspect_of
from difftest.suites.kernels.subject import Subject


def run(target: str, subject: Subject, section: Section, context: Context) -> None:
    worker, report = context.worker, context.report
    example, result = _example(subject, section, worker), CheckResult()
    if section.should_fail and not section.kernel:
        _expect_failure(target, bool(failure := worker.run(launch_case(subject.program, example)).failure), report)
        if failure and failure.kind == "build-error":
            context.dismiss_failures()
        return
    checker = Checker(subject, None, worker)
    results = checker.on_device(example, result)
    if result.misfit:
        raise SkipError(result.misfit)
    if results is not None:
        wanted = [_array(values) if values else array for values, array in zip(section.outputs, results, strict=True)]
        tolerances = (values.tolerance for values in section.outputs if values)
        # Piglit takes one zero for the other.
        columns = zip(Bounds.exactly(example, wanted).columns, tolerances, strict=True)
        expected = Bounds([column.tolerating(tolerance).with_both_zeros() for column, tolerance in columns])
        actual = Bounds.exactly(example, results)
        if section.should_fail:
            _expect_failure(target, not expected.meets(actual), report)
            return
        report.count(target, max(sum(column.low.size for column in expected.columns), 1))
        if not expected.meets(actual) and (found := diagnose(checker.oracle, example, expected, actual, own=False)):
            proven = found.cause == "device" and not found.on_trust
            if proven or not _as_piglit_compares(expected).meets(actual):
                result.diagnoses.append(found)
            else:
                result.problems[""] = "its file expects a NaN or an infinity where the device is not shown to be wrong"
    context.dismiss_failures()
    if result.unexplained:
        context.problem(target, result.unexplained, "not-tested")
    report.problems += [Problem(target, message) for message in result.problems.values()]
    for diagnosis in result.diagnoses:
        context.suspect(suspect_of(subject, target, diagnosis, b""))


def _as_piglit_compares(expected: Bounds) -> Bounds:
    """Its tester accepts any number for a NaN or an infinity, so some of its files expect one by mistake."""
    return Bounds(
        [
            one.opened(one.nan | (one.low == one.scalar.infinity) | (one.high == ~one.scalar.infinity))
            if one.scalar.is_float
            else one
            for one in expected.columns
        ]
    )


def _expect_failure(target: str, failed: bool, report: Report) -> None:
    """A Case cannot demand a failure, so its absence is a problem and no finding."""
    report.count(target, 1)
    if not failed:
        report.problems.append(Problem(target, "its file expects it to fail, but it does not"))


def _array(values: ArgumentData | None, size: int = 0) -> Bytes:
    return np.frombuffer(repeated((values and values.data) or POISON, values.size if values else size), np.uint8)


def _example(subject: Subject, section: Section, worker: DeviceWorker) -> Example:
    program = subject.program
    if not section.kernel:
        return Example((), (), (1,))
    unit = kernel.read_unit(program.source, subject.file, program.options, worker.device.capabilities)
    function = kernel.kernel_functions(unit).get(section.kernel)
    if function is None or len(function.parameters) != len(section.inputs):
        raise SkipError(f"{subject.file} has no kernel {section.kernel} with {len(section.inputs)} parameters")
    parameters, arrays = [], []
    for declared, given, wanted in zip(function.parameters, section.inputs, section.outputs, strict=True):
        values, opaque = wanted or given, images.parameter_of(declared.name, declared.text, "")
        space = opaque.space if opaque else kernel.space_of(declared)
        kinds = [(bool(one and one.image), bool(one and one.is_sampler)) for one in (values, opaque)]
        if kinds[0] != kinds[1]:
            raise SkipError(f"the [test] and the kernel disagree on whether {declared.name} is an image or a sampler")
        if values is None or (space == "value") != (not values.length and values.data is not None):
            raise SkipError(f"the [test] and the kernel disagree on whether {declared.name} is a buffer")
        is_null = given is not None and given.data is None
        parameter = Parameter(declared.name, space, Layout.of(values.vector), bool(given) and not is_null, bool(wanted))
        if opaque:
            parameter = images.with_image(opaque, values.image) if values.image else opaque
        parameters.append(replace(parameter, is_output=bool(wanted)))
        arrays.append(np.empty(0, np.uint8) if is_null and space != "local" else _array(given, values.size))
    return Example(tuple(parameters), arrays, section.global_size, section.local_size, section.offset)
