"""The launches that a kernel may be given: what its TOML file says, and a guess at whatever that leaves out."""

import copy
import math
from collections.abc import Callable, Sequence
from typing import NamedTuple

import msgspec

from difftest.model.device import Device
from difftest.reference import clang
from difftest.spec.images import LARGEST_IMAGES
from difftest.suites.kernels.layout import Field, Parameter
from difftest.suites.kernels.read import expression, images
from difftest.suites.kernels.read.config import Argument, Choice, Config, ConfigError, Number, Size, Sizes
from difftest.suites.kernels.read.kernel import Kernel

MAX_BYTES = 16 << 20  # of one launch's buffers, since the race detector keeps a history of each byte
MAX_WORK_ITEMS = 1 << 22
MAX_GROUP = 8192
CONSTANT_BYTES = 1 << 16  # the least that a device offers
GUESSED_LENGTH = 4096
GUESSED_SCALAR = 64
GUESSED_EXTENT = 4
# Variables of difftest's own. No argument can have these names.
LANES, GROUP, GROUPS = "__lanes", "__group", "__groups"
_GUESSED_GROUPS = {1: (1, 2, 4, 8, 16, 32, 64, 128, 256), 2: (1, 2, 4, 8, 16), 3: (1, 2, 4)}

Choose = Callable[[str, Sequence[int]], int]


class ValueLimits(NamedTuple):
    """The numbers that an argument may hold. By default, all."""

    values: tuple[int | float, ...] = ()
    range: tuple[int | float, int | float] | None = None
    step: float | None = None
    members: tuple[tuple[Field, "ValueLimits"], ...] = ()  # of a struct, where they differ

    def of(self, field: Field) -> "ValueLimits":
        return dict(self.members).get(field, self)


class LaunchShape(NamedTuple):
    global_size: tuple[int, ...]
    local_size: tuple[int, ...] | None
    lengths: tuple[int, ...]  # in elements, for each parameter
    limits: tuple[ValueLimits, ...]
    sizes: dict[str, int]
    options: dict[str, Sequence[int]]  # what each of the sizes could have been
    parameters: tuple[Parameter, ...]  # with the shapes of their images

    def misfit(self, parameters: Sequence[Parameter], device: Device) -> str:
        """Why the device cannot take this launch, or ""."""
        group = self.local_size or ()
        too_wide = any(size > most for size, most in zip(group, device.max_work_item_sizes, strict=False))
        if too_wide or math.prod(group) > min(device.max_work_group_size, MAX_GROUP):
            return f"the device cannot run work-groups of {' x '.join(map(str, group))}"
        for image in (parameter.image for parameter in self.parameters if parameter.image):
            if any(map(int.__gt__, image.shape, LARGEST_IMAGES[image.type])):
                return f"not every device has an image as large as {' x '.join(map(str, image.shape[: image.axes]))}"
        for space, most in (("local", device.local_mem_size), ("constant", CONSTANT_BYTES)):
            sizes = (n * p.layout.size for p, n in zip(parameters, self.lengths, strict=True) if p.space == space)
            if sum(sizes) > most:
                return f"its {space} buffers need more than {most} bytes"
        return ""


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
        self.local_size = _per_dimension(config.local_size) or kernel.group_size
        self.global_size = _per_dimension(config.global_size) or self._guess_geometry()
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
        texts += [size for argument in self.arguments.values() for size in _per_dimension(argument.shape) or ()]
        texts += [text for choice in choices for text in choice.listed or choice.range or ()]
        mentioned = {name for text in texts for name in expression.names_in(text)}
        for parameter in kernel.parameters:
            self._complete(parameter, parameter.name in mentioned)

    def shape(self, choose: Choose) -> LaunchShape:
        return _ShapeBuilder(self, choose).shape()

    def smallest(self) -> LaunchShape:
        """Guessed lengths are at their largest, as they are in every launch that is drawn."""
        return self.shape(lambda name, options: options[-1] if name in self.guessed_lengths else options[0])

    def with_variable(self, name: str, choice: Choice) -> "Space":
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
        for name in (
            name for name, is_misplaced in misplaced.items() if is_misplaced and getattr(argument, name) is not None
        ):
            raise ConfigError(self.file, f"{key}.{name}", f"{parameter.name} is not of a type that has one")
        if image and len(_per_dimension(argument.shape) or (1,) * image.axes) != image.axes:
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
            most = min(CONSTANT_BYTES // max(constant, 1) if constant else MAX_WORK_ITEMS, MAX_BYTES // max(each, 1))
            self.variables[LANES] = Choice(range=(1, max(most, 1)))
            return (LANES,)
        if not self.local_size:
            self.variables[GROUP] = Choice(values=_GUESSED_GROUPS[self.kernel.dimensions])
            self.local_size = (GROUP,) * self.kernel.dimensions
        elif self.local_size is self.kernel.group_size:  # which always has three sizes
            used = [axis for axis, size in enumerate(self.local_size, 1) if str(size) != "1"]
            self.local_size = self.local_size[: max([self.kernel.dimensions, *used])]
        self.variables[GROUPS] = Choice(values=(1, 2, 3, 4))
        return self.local_size  # which `_ShapeBuilder.extent` multiplies by the number of groups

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
        most = GUESSED_LENGTH if parameter.space == "global" else max(8192 // parameter.layout.size, 1)
        self.variables[name] = Choice(range=(1, most))
        self.guessed_lengths.add(name)
        return name


class _ShapeBuilder:
    """Draws one launch. A variable is chosen when it is first needed, since its range may depend on others."""

    def __init__(self, space: Space, choose: Choose) -> None:
        self.space, self.choose = space, choose
        self.sizes: dict[str, int] = {}
        self.options: dict[str, Sequence[int]] = {}
        self.pending: list[str] = []

    def shape(self) -> LaunchShape:
        space = self.space
        parameters = tuple(map(self.shaped, space.kernel.parameters))
        lengths = list(map(self.length, parameters))
        totals = {p.name: n * p.layout.size for p, n in zip(space.kernel.parameters, lengths, strict=True)}
        if sum(totals.values()) > 2 * MAX_BYTES:
            key = f"args.{max(totals, key=totals.__getitem__)}.length"
            raise ConfigError(space.file, key, f"the buffers of one launch may hold at most {2 * MAX_BYTES >> 20} MiB")
        limits = tuple(map(self.limits, space.kernel.parameters))
        for name in space.variables:
            self.lookup(name)
        return LaunchShape(
            self.global_size(), self.local_size(), tuple(lengths), limits, self.sizes, self.options, parameters
        )

    def shaped(self, parameter: Parameter) -> Parameter:
        """By default an image has a texel for each work-item, and a few along each axis that the launch lacks."""
        if not (image := parameter.image):
            return parameter
        given, key = _per_dimension(self.space.arguments[parameter.name].shape), f"args.{parameter.name}.shape"
        sizes = [self.positive(size, key) for size in given] if given else [*self.global_size(), *[GUESSED_EXTENT] * 2]
        width, height, depth = (*sizes[: image.axes], 1, 1)[:3]
        return images.with_image(parameter, msgspec.structs.replace(image, shape=(width, height, depth)))

    def length(self, parameter: Parameter) -> int:
        if parameter.image or parameter.space == "value":
            return math.prod(parameter.image.shape) if parameter.image else 1
        return self.positive(self.space.arguments[parameter.name].length or 0, f"args.{parameter.name}.length")

    def local_size(self) -> tuple[int, ...] | None:
        sizes = self.space.local_size
        return tuple(self.positive(size, "local_size") for size in sizes) if sizes else None

    def extent(self, given: Size) -> int:
        """One dimension of the global size, before it is rounded. A guessed one is some number of work-groups."""
        if self.space.is_guessed:
            return int(self.number(given, "local_size")) * self.lookup(GROUPS)
        return int(self.number(given, "global_size"))

    def global_size(self) -> tuple[int, ...]:
        """An expression is rounded up to whole work-groups, as host programs do."""
        sizes, group = [], self.local_size() or (1, 1, 1)
        for given, local in zip(self.space.global_size, group, strict=False):
            size = max(self.extent(given), 1) if self.space.is_guessed else self.positive(given, "global_size")
            if size % local and isinstance(given, int):
                raise ConfigError(self.space.file, "global_size", f"{size} is not a multiple of local_size {local}")
            sizes.append(-(-size // local) * local)
        if math.prod(sizes) > MAX_WORK_ITEMS:
            raise ConfigError(self.space.file, "global_size", f"at most {MAX_WORK_ITEMS} work-items are supported")
        return tuple(sizes)

    def lookup(self, name: str) -> int:
        if name in self.pending:
            raise ValueError(f"{name} depends on itself")
        self.pending.append(name)
        try:
            return self.sizes[name] if name in self.sizes else self.settle(name)
        finally:
            self.pending.pop()

    def settle(self, name: str) -> int:
        if name in self.space.variables:
            choice, table = self.space.variables[name], "args" if name in self.space.arguments else "variables"
            limits = self.evaluated(choice, f"{table}.{name}", whole=True)
            low, high = map(int, limits.range or (0, 0))
            if name == self.space.guessed_bound and self.space.paired:
                low = high = min(high, self.lookup("global_size"))
            elif name == self.space.guessed_bound:
                high = min(high, max(self.extent(self.space.global_size[0]), 0))
            self.options[name] = sorted(map(int, limits.values)) or range(low, high + 1, int(choice.step or 1))
            self.sizes[name] = self.choose(name, self.options[name])
            return self.sizes[name]
        if name == "global_size":
            return math.prod(self.global_size())
        if name in self.space.macros:
            return expression.evaluate(self.space.macros[name] or "1", self.lookup)
        if name not in ("local_size", "groups"):
            raise ValueError(f"{name} is neither a variable nor an integer argument, nor a macro that -D defines")
        if not (group := self.local_size()):
            raise ValueError("it needs local_size to be given")
        return math.prod(group) if name == "local_size" else self.lookup("global_size") // math.prod(group)

    def number(self, given: Number, key: str) -> int | float:
        try:
            return expression.evaluate(given, self.lookup) if isinstance(given, str) else given
        except ValueError as error:
            raise ConfigError(self.space.file, key, str(error)) from None

    def positive(self, given: Size, key: str) -> int:
        size = int(self.number(given, key))
        if size < 1 and not expression.names_in(given):
            raise ConfigError(self.space.file, key, f"must be at least 1, not {size}")
        return max(size, 1)

    def evaluated(self, choice: Choice, key: str, *, whole: bool) -> ValueLimits:
        place = f"{key}.{next((field for field in ('range', 'values') if getattr(choice, field)), 'value')}"
        numbers = tuple(self.number(given, place) for given in choice.listed or choice.range or ())
        if whole and (odd := [number for number in (*numbers, choice.step or 1) if not float(number).is_integer()]):
            raise ConfigError(self.space.file, place, f"{odd[0]} is not an integer")
        if not choice.range:
            return ValueLimits(numbers)
        if not numbers[0] <= numbers[1] and not any(map(expression.names_in, choice.range)):
            raise ConfigError(self.space.file, place, f"{numbers[0]} is not below {numbers[1]}")
        return ValueLimits((), (numbers[0], max(numbers)), choice.step)

    def limits(self, parameter: Parameter) -> ValueLimits:
        name, layout, argument = parameter.name, parameter.layout, self.space.arguments[parameter.name]
        members = tuple(
            (field, self.limits_of(f"{name}.{member}", f"args.{name}.members.{member}", choice, [field]))
            for member, choice in sorted(argument.members.items())  # so `a.b` overrides `a`
            for field in layout.within(member)
        )
        return self.limits_of(name, f"args.{name}", argument, layout.fields)._replace(members=members)

    def limits_of(self, name: str, key: str, choice: Choice, fields: Sequence[Field]) -> ValueLimits:
        scalars = [field.scalar for field in fields]
        whole = not any(scalar.is_float for scalar in scalars)
        limits = self.evaluated(choice, key, whole=whole)
        low, high = min(scalar.low for scalar in scalars), max(scalar.high for scalar in scalars)
        if whole and (odd := [number for number in limits.range or limits.values if not low <= number <= high]):
            raise ConfigError(self.space.file, key, f"{odd[0]} does not fit its type, {scalars[0].name}")
        return ValueLimits((self.lookup(name),)) if name in self.space.variables else limits


def _per_dimension(sizes: Sizes | None) -> tuple[Size, ...] | None:
    return sizes if sizes is None or isinstance(sizes, tuple) else (sizes,)
