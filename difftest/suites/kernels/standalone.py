"""Judges a Case of one launch by its own source on the host, whatever made it."""

import numpy as np
from msgspec.structs import replace

from difftest.device.device_worker import DeviceWorker
from difftest.device.failures import DriverError
from difftest.device.worker.executor import execute
from difftest.errors import GroupTooLargeError, UsageError
from difftest.model.case import Case
from difftest.model.commands import BufferArg, Launch, LocalArg, SamplerArg
from difftest.model.finding import Failure
from difftest.model.types import UINT
from difftest.reference.emulator import source
from difftest.reference.judge import judge
from difftest.spec.images import SAMPLERS
from difftest.suites.kernels import emit
from difftest.suites.kernels.example import Example
from difftest.suites.kernels.oracle.bounds import Bounds
from difftest.suites.kernels.oracle.diagnosis import diagnose
from difftest.suites.kernels.oracle.host_oracle import HostOracle
from difftest.suites.kernels.read import images, kernel
from difftest.suites.kernels.read.typemap import UnknownTypeError
from difftest.suites.kernels.runner import Runner
from difftest.suites.kernels.signature import RULE
from difftest.suites.kernels.subject import Subject


def checked(case: Case, worker: DeviceWorker) -> tuple[Case, Failure | None] | str:
    """The Case with fresh expectations and the device's failure on it, or else why it cannot be judged."""
    if missing := source.missing():
        return f"running it on the host {missing}"
    launch = case.commands[0] if len(case.commands) == 1 else None
    if not isinstance(launch, Launch) or launch.repeat > 1 or case.programs:
        return "it is not a single launch"
    subject = Subject(launch.kernel, "kernel.cl", emit.Program(case.source, case.options, launch.kernel))
    oracle = HostOracle(subject, worker.device.capabilities, worker.state[Runner])
    try:
        example = _example(case, launch, oracle)
        first = oracle.run(example)
    except (UsageError, UnknownTypeError, source.InvalidSourceError) as error:
        return str(error)
    if first.faults:
        return f"it {first.faults[0].what}{first.faults[0].place}"
    bounds, bare = Bounds.exactly(example, first.arrays), replace(case, expectations=())
    try:
        results = worker.call(execute, bare)
    except GroupTooLargeError as error:
        return str(error)
    except DriverError as error:
        flaw = oracle.flaw(example) if error.failure.phase != "build" else None
        return f"it {flaw.fault.what}{flaw.fault.place}" if flaw else (bare, error.failure)
    pairs = zip(example.parameters, example.arrays, strict=True)
    actual = Bounds.exactly(example, [results[one.name] if one.is_output else array for one, array in pairs])
    if not bounds.meets(actual):
        found = diagnose(oracle, example, bounds, actual, own=True)
        if not (found and found.bounds and found.cause == "device"):
            return f"it {found.detail}" if found and found.detail else "its result may depend on rounding"
        bounds = found.bounds
    expectations, types = emit.expectations(example, bounds, actual, RULE)
    types |= {one.name: emit.common_type(one) or UINT for one in example.parameters if one.name not in types}
    buffers = tuple(replace(one, type=types[one.name].name) if one.name in types else one for one in case.buffers)
    fresh = replace(case, buffers=buffers, expectations=tuple(expectations))
    return fresh, judge(fresh, results)[0]


def _example(case: Case, launch: Launch, oracle: HostOracle) -> Example:
    unit = kernel.read_unit(case.source, oracle.subject.file, case.options, oracle.capabilities)
    function = kernel.kernel_functions(unit).get(launch.kernel)
    if function is None or len(function.parameters) != len(launch.args):
        raise UsageError(f"it has no kernel {launch.kernel} with {len(launch.args)} parameters")
    parameters, arrays = [], []
    for parameter, argument in zip(kernel.describe(unit, function).parameters, launch.args, strict=True):
        if isinstance(argument, BufferArg):
            buffer = case.buffer(argument.buffer) if argument.buffer else None
            data = buffer.contents() if buffer else b""
            parameter = replace(parameter, name=argument.buffer or "", is_output=parameter.is_output and bool(data))
            parameter = images.with_image(parameter, buffer.image) if buffer and buffer.image else parameter
        elif isinstance(argument, SamplerArg):
            data = UINT.pack(next(bits for bits, one in SAMPLERS.items() if one == argument))
        else:
            data = bytes(argument.size) if isinstance(argument, LocalArg) else argument.data
        parameters.append(parameter)
        arrays.append(np.frombuffer(data, np.uint8))
    return Example(tuple(parameters), arrays, launch.global_size, launch.local_size, launch.offset)
