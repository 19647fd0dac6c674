"""Turns a Case of one launch into an example that the host can run."""

import dataclasses
import math

import numpy as np
from msgspec.structs import replace

from difftest.errors import DifftestError
from difftest.model.case import GUARD_BYTES, POISON, Case
from difftest.model.commands import Argument, BufferArg, Launch, LocalArg, SamplerArg, ValueArg
from difftest.model.device import Device
from difftest.model.expectations import Expectation
from difftest.model.types import DOUBLE, FLOAT, HALF, UCHAR, UINT, Vector
from difftest.reference.emulator.launch import MAX_ARGUMENTS, WAS_WRITTEN
from difftest.spec.images import NEEDS_OF_IMAGES, SAMPLERS
from difftest.suites.kernels import emit
from difftest.suites.kernels.example import Example
from difftest.suites.kernels.layout import Layout, Parameter
from difftest.suites.kernels.oracle.host_oracle import HostOracle
from difftest.suites.kernels.read import images
from difftest.suites.kernels.read.declared import BYTES
from difftest.suites.kernels.subject import Subject

CHOSEN_GROUP = 64  # the most work-items in a group whose size the launch leaves open
_SAMPLER_BITS = {sampler: bits for bits, sampler in SAMPLERS.items()}


class NotJudgedError(DifftestError):
    """The message says why."""


def launch_of(case: Case) -> Launch:
    launch = case.commands[0] if len(case.commands) == 1 else None
    if not isinstance(launch, Launch) or launch.repeat > 1 or case.programs or case.route.spirv:
        raise NotJudgedError("it is not a single launch of a program with a source")
    return launch


def subject_of(case: Case, file: str) -> Subject:
    kernel = launch_of(case).kernel
    return Subject(kernel, file, emit.KernelProgram(case.source, case.options, kernel), route=case.route)


def example_of(case: Case, oracle: HostOracle, device: Device) -> tuple[Case, Example]:
    """Each parameter is named after its buffer. The Case comes back with all that the host had to settle."""
    launch, declared = launch_of(case), oracle.declaration
    if not declared or not len(declared.parameters) == len(launch.args) <= MAX_ARGUMENTS:
        raise NotJudgedError(f"the source has no kernel {launch.kernel} with {len(launch.args)} parameters")
    if oracle.compiled().has_state:
        raise NotJudgedError("it uses global variables, which hold what earlier launches left in them")
    arguments = tuple(map(_fitted, launch.args, declared.parameters, strict=False))
    parameters: list[Parameter] = []
    arrays, owners = [], dict[str, int]()
    for index, (parameter, argument) in enumerate(zip(declared.parameters, arguments, strict=True)):
        if isinstance(argument, BufferArg) and argument.buffer:
            parameter, data = _of_buffer(case, argument.buffer, parameter)
            owner = owners.setdefault(case.buffer(argument.buffer).parent or argument.buffer, index)
            if owner != index:
                if parameters[owner].name != parameter.name:
                    raise NotJudgedError("two of its arguments are different views of the same memory")
                parameters[owner] = replace(
                    parameters[owner], is_output=parameters[owner].is_output or parameter.is_output
                )
                parameter, data = replace(parameter, name="", is_output=False, same_as=owner), b""
        else:
            parameter, data = (
                replace(parameter, name="" if parameter.is_buffer else f"({parameter.name})", is_output=False),
                _bytes(argument),
            )
        parameters.append(parameter)
        arrays.append(np.frombuffer(data, np.uint8))
    if sum(one.size for one in arguments if isinstance(one, LocalArg)) > device.local_mem_size:
        raise NotJudgedError("it needs more local memory than the device has")
    needs = (*case.requires, *NEEDS_OF_IMAGES * any(one.image for one in parameters))
    if lacking := device.lacks(needs):
        raise NotJudgedError(lacking)
    group = launch.local_size
    if not group and (oracle.compiled().uses_groups or declared.group_size):
        group = (declared.group_size or _chosen_group(launch.global_size))[: len(launch.global_size)]
    case = replace(
        case, commands=(replace(launch, args=arguments, local_size=group),), requires=tuple(dict.fromkeys(needs))
    )
    return case, Example(tuple(parameters), arrays, launch.global_size, group, launch.offset)


def as_stored(example: Example, uses: bytes) -> Example:
    """Corrects the declarations by what a run has stored. Many kernels take bytes, and cast them to floats."""
    parameters = list(example.parameters)
    for index, (parameter, use) in enumerate(zip(parameters, uses, strict=False)):
        if parameter.is_buffer and use & WAS_WRITTEN:
            declared = {field.scalar for field in parameter.layout.fields}
            stored = next((one for one in (FLOAT, DOUBLE, HALF) if use & one.size), None)
            is_cast = stored and stored not in declared and not parameter.image
            layout = Layout.of(Vector(stored)) if stored and is_cast else parameter.layout
            layout = BYTES if len(example.arrays[index]) < layout.size else layout
            parameters[index] = replace(parameter, is_output=True, layout=layout)
    return dataclasses.replace(example, parameters=tuple(parameters))


def with_guards(case: Case, example: Example) -> tuple[Case, list[Expectation]]:
    """The Case with guard bytes after its outputs, and the expectations that they stay untouched."""
    guarded = {one.name for one in example.parameters if one.is_guarded}
    buffers = (
        replace(one, size=one.size + GUARD_BYTES, data=one.contents() + POISON * GUARD_BYTES)
        if one.name in guarded
        else one
        for one in case.buffers
    )
    return replace(case, buffers=tuple(buffers)), emit.guards(example)


def _fitted(argument: Argument, parameter: Parameter) -> Argument:
    """A capture cannot tell a null buffer from local memory, or from a number that is zero."""
    match argument:
        case LocalArg() | ValueArg() if parameter.is_buffer and not parameter.image and not any(_bytes(argument)):
            return BufferArg(None)
        case BufferArg(name) if parameter.is_buffer and (name or not parameter.image):
            return argument
        case LocalArg() if parameter.space == "local":
            return argument
        case SamplerArg() if parameter.is_sampler and argument in _SAMPLER_BITS:
            return argument
        case ValueArg(_, data) if parameter.space == "value" and not parameter.is_sampler:
            if parameter.layout == BYTES or len(data) == parameter.layout.size:
                return ValueArg((emit.common_type(parameter) or UCHAR).name, data)
            raise NotJudgedError(f"{parameter.name} has {parameter.layout.size} bytes, and is given {len(data)}")
    raise NotJudgedError(f"what is given for {parameter.name} does not suit it, or was made through an extension")


def _bytes(argument: Argument) -> bytes:
    match argument:
        case ValueArg(_, data):
            return data
        case LocalArg(size):
            return bytes(min(size, 1 << 24))  # more than any device has
        case SamplerArg():
            return UINT.pack(_SAMPLER_BITS[argument])
    return b""


def _of_buffer(case: Case, name: str, parameter: Parameter) -> tuple[Parameter, bytes]:
    buffer = case.buffer(name)
    data = case.buffer(buffer.parent or name).contents()[buffer.origin :][: buffer.size]
    if (image := buffer.image) and parameter.image and image.type == parameter.image.type:
        if not images.is_emulated(image.format) or image.row_pitch or image.slice_pitch:
            raise NotJudgedError(f"the host cannot run it with an {image}")
        parameter = images.with_image(parameter, image)
    elif image or parameter.image:
        raise NotJudgedError(f"what is given for {parameter.name} is of another type")
    return replace(parameter, name=name), data


def _chosen_group(global_size: tuple[int, ...]) -> tuple[int, ...]:
    """One that any device could have chosen."""
    return math.gcd(global_size[0], CHOSEN_GROUP), 1, 1
