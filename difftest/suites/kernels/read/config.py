"""The TOML file beside a kernel."""

import re
import shlex
import tomllib
from typing import Annotated, Any

import msgspec

from difftest.errors import UsageError
from difftest.model.data import Record

Size = int | str  # a text is an expression
Number = int | float | str
Sizes = Size | Annotated[tuple[Size, ...], msgspec.Meta(min_length=1, max_length=3)]
Margin = Annotated[float, msgspec.Meta(ge=0)]


_OF_A_KERNEL = ("function", "global_size", "local_size", "tolerance", "variables", "args")


class Choice(Record, frozen=True):
    value: Number | None = None
    values: Annotated[tuple[Number, ...], msgspec.Meta(min_length=1)] | None = None
    range: tuple[Number, Number] | None = None
    step: Annotated[float, msgspec.Meta(gt=0)] | None = None

    @property
    def listed(self) -> tuple[Number, ...] | None:
        return self.values if self.value is None else (self.value,)

    @property
    def is_given(self) -> bool:
        return bool(self.listed or self.range)


class Argument(Choice, frozen=True):
    length: Size | None = None
    shape: Sizes | None = None  # of an image
    format: str | None = None
    sampler: str | Annotated[tuple[str, ...], msgspec.Meta(min_length=1)] | None = None
    members: dict[str, Choice] = msgspec.field(default_factory=dict)  # of a struct, as C designates them


class Tolerance(Record, frozen=True):
    ulp: Margin = 0
    absolute: Margin = 0
    relative: Margin = 0


class Config(Record, frozen=True):
    kernel: str | None = None
    function: str | None = None
    options: str = ""
    requires: tuple[str, ...] = ()
    global_size: Sizes | None = None
    local_size: Sizes | None = None
    tolerance: Tolerance = Tolerance()
    variables: dict[str, Choice] = msgspec.field(default_factory=dict)
    args: dict[str, Argument] = msgspec.field(default_factory=dict)
    option_sets: dict[str, str] = msgspec.field(default_factory=dict)
    kernels: dict[str, Config] = msgspec.field(default_factory=dict)

    def of_kernel(self, name: str) -> Config:
        """With the kernel's own table laid over the file's, and without those of the others."""
        own, plain = self.kernels.get(name, Config()), Config()
        given = {key: getattr(own, key) for key in _OF_A_KERNEL if getattr(own, key) != getattr(plain, key)}
        given |= {"args": self.args | own.args, "variables": self.variables | own.variables}
        return msgspec.structs.replace(self, **given, kernels={}, option_sets={})


class ConfigError(UsageError):
    def __init__(self, file: str, key: str, cause: str) -> None:
        super().__init__(file, key, cause)

    def __str__(self) -> str:
        return ": ".join(filter(None, self.args))


def parse(text: str, file: str) -> Config:
    try:
        table = tomllib.loads(text)
    except (tomllib.TOMLDecodeError, RecursionError) as error:
        raise ConfigError(file, "", f"not valid TOML: {error}") from None
    _check_entries(table, file, "")
    kernels = table.get("kernels")
    for name, own in kernels.items() if isinstance(kernels, dict) else ():
        if isinstance(own, dict):
            for key in own.keys() - _OF_A_KERNEL:
                raise ConfigError(file, f"kernels.{name}.{key}", f"unknown key; the keys are {', '.join(_OF_A_KERNEL)}")
            _check_entries(own, file, f"kernels.{name}.")
        _convert(own, Config, file, f"kernels.{name}")
    config = _convert(table, Config, file, "")
    check_options(config.options, file, "options")
    for name, options in config.option_sets.items():
        check_options(options, file, f"option_sets.{name}")
    return config


def _check_entries(table: dict[str, Any], file: str, prefix: str) -> None:
    """msgspec leaves a dictionary's keys out of its messages, so each entry is converted by itself first."""
    for section, kind in (("variables", Choice), ("args", Argument), ("members", Choice)):
        entries = table.get(section)
        for name, entry in entries.items() if isinstance(entries, dict) else ():
            key = f"{prefix}{section}.{name}"
            if kind is Argument and isinstance(entry, dict):
                _check_entries(entry, file, f"{key}.")
            _check(_convert(entry, kind, file, key), file, key, needed=kind is Choice)


def check_options(options: str, file: str, key: str) -> None:
    try:
        stray = [word for word in shlex.split(re.sub(r"(-[DUI])\s+", r"\1", options)) if not word.startswith("-")]
    except ValueError as error:
        raise ConfigError(file, key, str(error).lower()) from None
    if stray:
        raise ConfigError(file, key, f"{stray[0]!r} is not a build option")


def _convert[T](table: Any, kind: type[T], file: str, key: str) -> T:
    try:
        return msgspec.convert(table, kind)
    except msgspec.ValidationError as error:
        cause, _, path = str(error).partition(" - at `$")
        key += path.rstrip("`")
        if unknown := re.fullmatch(r"(?s)Object contains unknown field `(.*)`", cause):
            fields = msgspec.structs.fields(Tolerance if key.endswith(".tolerance") else kind)  # type: ignore[arg-type]
            key, cause = f"{key}.{unknown[1]}", f"unknown key; the keys are {', '.join(f.name for f in fields)}"
        cause = cause.replace("`object`", "a table").replace(" | null", "")
        raise ConfigError(file, key.lstrip("."), cause[0].lower() + cause[1:]) from None


def _check(choice: Choice, file: str, key: str, *, needed: bool) -> None:
    if sum(part is not None for part in (choice.value, choice.values, choice.range)) > 1:
        raise ConfigError(file, key, "give only one of value, values and range")
    if choice.step and not choice.range:
        raise ConfigError(file, f"{key}.step", "needs a range")
    if needed and not choice.is_given:
        raise ConfigError(file, key, "needs a value, values or a range")
