"""Draws the sizes and the limits of one launch from a `Space`."""

import math
from collections.abc import Callable, Sequence
from typing import NamedTuple

import msgspec

from difftest.model.device import Device
from difftest.reference.emulator.launch import MAX_GROUP
from difftest.spec.images import LARGEST_IMAGES
from difftest.suites.kernels.layout import Field, Parameter
from difftest.suites.kernels.read import expression, images
from difftest.suites.kernels.read.config import Choice, ConfigError, Number, Size, Sizes
lazy from difftest.suites.kernels.generate.space import Space

MAX_BYTES = 32 << 20  # of one launch's buffers, since the race detector keeps a history of each byte
MAX_WORK_ITEMS = 1 << 22
CONSTANT_BYTES = 1 << 16  # the least that a device offers
GUESSED_EXTENT = 4
# Variables of difftest's own. No argument can have these names.
LANES, GROUP, GROUPS = "__lanes", "__group", "__groups"

type Choose = Callable[[str, Sequence[int]], int]


class ValueLimits(NamedTuple):
    """The numbers that an argument may hold. By default, all."""

    values: tuple[int | float, ...] = ()
    range: tuple[int | float, int | float] | None = None
    step: float | None = None
    members: tuple[tuple[Field, ValueLimits], ...] = ()  # of a struct, where they differ

    def of(self, field: Field) -> ValueLimits:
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
            if any(map(int.__gt__, image.shape, LARGEST_IMAGES[image.type], strict=False)):
                return f"not every device has an image as large as {' x '.join(map(str, image.shape[: image.axes]))}"
        for space, most in (("local", device.local_mem_size), ("constant", CONSTANT_BYTES)):
            sizes = (n * p.layout.size for p, n in zip(parameters, self.lengths, strict=True) if p.space == space)
            if sum(sizes) > most:
                return f"its {space} buffers need more than {most} bytes"
        return ""


class ShapeBuilder:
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
        if sum(totals.values()) > MAX_BYTES:
            key = f"args.{max(totals, key=totals.__getitem__)}.length"
            raise ConfigError(space.file, key, f"the buffers of one launch may hold at most {MAX_BYTES >> 20} MiB")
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
        given, key = per_dimension(self.space.arguments[parameter.name].shape), f"args.{parameter.name}.shape"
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


def per_dimension(sizes: Sizes | None) -> tuple[Size, ...] | None:
    return sizes if sizes is None or isinstance(sizes, tuple) else (sizes,)
