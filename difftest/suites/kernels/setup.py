"""Works out, once for each subject and device, how a kernel is fuzzed. Whatever is wrong with its files shows here."""

import functools
from typing import NamedTuple

from difftest.errors import DifftestError
from difftest.model.device import Device
from difftest.reference.emulator import source
from difftest.reference.emulator.launch import MAX_ARGUMENTS
from difftest.reference.emulator.runtime import Compiled
from difftest.spec.images import NEEDS_OF_IMAGES
from difftest.suites.kernels.generate.space import Space
from difftest.suites.kernels.oracle.host_oracle import declaration_for
from difftest.suites.kernels.read import kernel as kernels
from difftest.suites.kernels.read.config import Config
from difftest.suites.kernels.read.typemap import UnknownTypeError
from difftest.suites.kernels.subject import Subject
from difftest.suites.kernels.twin import build, match


class SkipError(DifftestError):
    """Nothing is wrong with the kernel, but it cannot be tested here."""


class DeviceLimitError(SkipError):
    """Even its smallest launch is too much for the device."""


class Setup(NamedTuple):
    subject: Subject
    space: Space
    twin: Compiled | None


@functools.lru_cache(128)
def setup_for(spec: bytes, device: Device) -> Setup:
    subject = Subject.decode(spec)
    program, config = subject.program, subject.config
    unit = kernels.read_unit(program.source, subject.file, program.options, device.capabilities)
    try:
        # The corpus runs on every device, and its plain text needs no compiler.
        exact = None if subject.trusted or source.missing() else declaration_for(subject, device.capabilities)
        kernel = kernels.describe(unit, kernels.kernel_functions(unit)[program.kernel], exact)
    except UnknownTypeError as error:
        raise SkipError(str(error)) from None
    if not any(parameter.is_output for parameter in kernel.parameters):
        raise SkipError("it writes to no buffer, so there is nothing to compare")
    if len(kernel.parameters) > MAX_ARGUMENTS:
        raise SkipError(f"it has more than {MAX_ARGUMENTS} parameters")
    if any(parameter.image or parameter.is_sampler for parameter in kernel.parameters):
        if lacking := device.lacks(NEEDS_OF_IMAGES):
            raise DeviceLimitError(lacking)
        if subject.twin:
            raise SkipError("a C twin cannot take images or samplers; give the kernel's own file as --ref")
    found = subject.twin and match.find(subject.twin.text, subject.twin.name, kernel, program.options, config.function)
    if not (found or subject.against) and (missing := source.missing()):
        raise SkipError(f"with no C reference its own source runs on the host, which {missing}")
    independent = _is_independent(kernel, config, found.form if found else "")
    paired = kernel.elementwise or bool(found and found.form == "plain")
    space = Space(kernel, config, subject.config_file, program.options, independent=independent, paired=paired)
    space.shape(lambda _, options: options[-1])  # the largest launch must be within difftest's limits
    if misfit := space.smallest().misfit(kernel.parameters, device):
        raise DeviceLimitError(misfit)
    return Setup(subject, space, build.compiled(found, kernel, independent=independent) if found else None)


def _is_independent(kernel: kernels.Kernel, config: Config, twin_form: str) -> bool:
    sized = [argument for name, argument in config.args.items() if argument.length or name == kernel.bound]
    if sized or config.global_size or config.local_size or kernel.group_size:
        return False
    if any(parameter.space == "local" or parameter.image for parameter in kernel.parameters):
        return False
    if twin_form == "plain":
        return not kernel.cooperates
    return kernel.elementwise and not (twin_form == "launch" and kernel.uses_index)
