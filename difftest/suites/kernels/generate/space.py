"""The launches that a kernel may be given: what its TOML file says, and a guess at whatever that leaves out."""

import copy

import msgspec

from difftest.reference import clang
from difftest.suites.kernels.generate.shape import (
    CONSTANT_BYTES,
    GROUP,
    GROUPS,
    LANES,
    MAX_BYTES,
    MAX_WORK_ITEMS,
    Choose,
    LaunchShape,
    ShapeBuilder,
    per_dimension,
)
from difftest.suites.kernels.layout import Field, Parameter
from difftest.suites.kernels.read import expression, images
from difftest.suites.kernels.read.config import Argument, Choice, Config, ConfigError, Size
from difftest.suites.kernels.read.kernel import Kernel

BATCH_BYTES = MAX_BYTES // 2  # of the buffers of independent lanes
GUESSED_LENGTH = 4096  # elements of a global buffer
GUESSED_BYTES = 8192  # of a local or constant one
GUESSED_SCALAR = 64
_GUESSED_GROUPS = {1: (1, 2, 4, 8, 16, 32, 64, 128, 256), 2: (1, 2, 4, 8, 16), 3: (1, 2, 4)}


class Space:
    def __init__(
        self, kernel: Kernel, config: Config, file: str, options: str, *, independent: bool, paired: bool
    ) -> None:
        self.file, self.independent = file, independent
        self.macros = dict(flag[2:].partition("=")[::2] for flag in clang.definitions(options, ("-D",)))
        self.arguments = {p.name: config.args.get(p.name, Argument()) for p in kernel.parameters}
        self.kernel = kernel = kernel._replace(parameters=tuple(map(self._described, kernel.parameters)))
        self.is_guessed = config.global_size is None and not independent
        self.paired = paired  # each buffer has an element for each work-item
        self.variables = dict(config.variables)
        self.guessed_lengths: set[str] = set()  # the variables that stand for buffer lengths
        self.guessed_bound = ""  # the argument that the global id is checked against, if no range is given for it
        self.local_size = per_dimension(config.local_size) or kernel.group_size
        self.global_size = per_dimension(config.global_size) or self._guess_geometry()
        if not self.local_size and (kernel.cooperates or any(p.space == "local" for p in kernel.parameters)):
            raise ConfigError(file, "local_size", f"must be given with global_size, as {kernel.name} uses work-groups")
        if config.local_size is None and self.local_size:
            self.local_size = self.local_size[: len(self.global_size)]
        if self.local_size and len(self.local_size) != len(self.global_size):
            raise ConfigError(file, "local_size", "must have as many dimensions as global_size")
        choices = [*self.variables.values(), *self.arguments.values()]
        choices += [member for argument in self.arguments.values() for member in argument.members.values()]
        texts: list[object] = [*self.global_size, *(self.local_size or ())]
        texts += [argument.length for argument in self.arguments.values()]
        texts += [size for argument in self.arguments.values() for size in per_dimension(argument.shape) or ()]
        texts += [text for choice in choices for text in choice.listed or choice.range or ()]
        mentioned = {name for text in texts for name in expression.names_in(text)}
        for parameter in kernel.parameters:
            self._complete(parameter, parameter.name in mentioned)

    def shape(self, choose: Choose) -> LaunchShape:
        return ShapeBuilder(self, choose).shape()

    def smallest(self) -> LaunchShape:
        """Guessed lengths are at their largest, as they are in every launch that is drawn."""
        return self.shape(lambda name, options: options[-1] if name in self.guessed_lengths else options[0])

    def with_variable(self, name: str, choice: Choice) -> Space:
        narrower = copy.copy(self)
        narrower.variables = self.variables | {name: choice}
        return narrower

    def _described(self, parameter: Parameter) -> Parameter:
        """Applies what the file says of an image or a sampler."""
        argument, image, key = self.arguments[parameter.name], parameter.image, f"args.{parameter.name}"
        misplaced = {
            "shape": not image,
            "format": not image,
            "sampler": not parameter.is_sampler,
            "length": bool(image),
        }
        misplaced |= dict.fromkeys(("value", "values", "range"), parameter.is_sampler)
        for name, is_misplaced in misplaced.items():
            if is_misplaced and getattr(argument, name) is not None:
                raise ConfigError(self.file, f"{key}.{name}", f"{parameter.name} is not of a type that has one")
        if image and len(per_dimension(argument.shape) or (1,) * image.axes) != image.axes:
            raise ConfigError(self.file, f"{key}.shape", f"an image{image.type}_t has {image.axes} sizes")
        try:
            if parameter.is_sampler:
                named = (argument.sampler,) if isinstance(argument.sampler, str) else argument.sampler or ()
                self.arguments[parameter.name] = Argument(
                    values=tuple(map(images.sampler_named, named)) or images.USUAL_SAMPLERS
                )
            elif image and argument.format is not None:
                return images.with_image(
                    parameter, msgspec.structs.replace(image, format=images.format_named(argument.format))
                )
        except ValueError as error:
            raise ConfigError(self.file, f"{key}.{'format' if image else 'sampler'}", str(error)) from None
        return parameter

    def _guess_geometry(self) -> tuple[Size, ...]:
        if self.independent:
            constant = sum(p.layout.size for p in self.kernel.parameters if p.space == "constant")
            each = sum(p.layout.size for p in self.kernel.parameters if p.is_buffer)
            most = min(CONSTANT_BYTES // max(constant, 1) if constant else MAX_WORK_ITEMS, BATCH_BYTES // max(each, 1))
            self.variables[LANES] = Choice(range=(1, max(most, 1)))
            return (LANES,)
        if not self.local_size:
            self.variables[GROUP] = Choice(values=_GUESSED_GROUPS[self.kernel.dimensions])
            self.local_size = (GROUP,) * self.kernel.dimensions
        elif self.local_size is self.kernel.group_size:  # which always has three sizes
            used = [axis for axis, size in enumerate(self.local_size, 1) if str(size) != "1"]
            self.local_size = self.local_size[: max([self.kernel.dimensions, *used])]
        self.variables[GROUPS] = Choice(values=(1, 2, 3, 4))
        return self.local_size  # which `ShapeBuilder.extent` multiplies by the number of groups

    def _complete(self, parameter: Parameter, mentioned: bool) -> None:
        name, scalar, argument = parameter.name, parameter.layout.scalar, self.arguments[parameter.name]
        if name in self.variables:
            raise ConfigError(self.file, f"variables.{name}", "the kernel has an argument of that name")
        for member, choice in argument.members.items():
            if not (fields := parameter.layout.within(member)):
                known = ", ".join(field.name[1:] for field in parameter.layout.fields if field.name)
                raise ConfigError(
                    self.file, f"args.{name}.members.{member}", f"no such member; {name} has {known or 'none'}"
                )
            if parameter.space == "value" and fields == [Field(f".{member}", fields[0].type, fields[0].offset)]:
                self.variables |= {} if fields[0].scalar.is_float else {f"{name}.{member}": choice}
        if parameter.space != "value":
            if argument.length is None and not parameter.image:
                self.arguments[name] = msgspec.structs.replace(argument, length=self._guess_length(parameter))
        elif argument.length is not None:
            raise ConfigError(self.file, f"args.{name}.length", f"{name} is passed by value, and has no length")
        elif scalar and not scalar.is_float:
            if argument.is_given:
                self.variables[name] = argument
            elif name == self.kernel.bound and not mentioned:
                self.variables[name], self.guessed_bound = Choice(range=(0, scalar.high)), name
            elif mentioned or self.is_guessed:
                self.variables[name] = Choice(range=(1 if mentioned else 0, GUESSED_SCALAR))

    def _guess_length(self, parameter: Parameter) -> str:
        """The name of the variable that gives a buffer's length."""
        if not self.is_guessed or (self.paired and parameter.is_buffer):
            return "local_size" if parameter.space == "local" else "global_size"
        name = f"__length_{parameter.name}"
        most = GUESSED_LENGTH if parameter.space == "global" else max(GUESSED_BYTES // parameter.layout.size, 1)
        self.variables[name] = Choice(range=(1, most))
        self.guessed_lengths.add(name)
        return name
