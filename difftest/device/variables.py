"""What is known of each driver's environment variables, and the devices that a setting of them makes."""

import functools
import re
import tomllib
from collections.abc import Iterable, Mapping
from fnmatch import fnmatchcase
from pathlib import Path

import msgspec

from difftest.errors import UsageError
from difftest.model.data import Record
from difftest.model.device import Device


class Variables(Record, frozen=True):
    """A table of variables.toml, which explains the fields."""

    platform: str = ""
    own: tuple[str, ...] = ()
    inert: tuple[str, ...] = ()
    switches: tuple[str, ...] = ()
    bisect: str = ""
    dump: tuple[str, ...] = ()
    dumped: str = ""

    def among(self, environment: Mapping[str, str]) -> dict[str, str]:
        """Those that may change what the driver does."""

        def matches(name: str, globs: tuple[str, ...]) -> bool:
            return any(fnmatchcase(name, glob) for glob in globs)

        names = (name for name in sorted(environment) if matches(name, self.own) and not matches(name, self.inert))
        return {name: environment[name] for name in names}


@functools.cache
def of_platform(platform: str) -> Variables:
    tables = tomllib.loads(Path(__file__).with_suffix(".toml").read_text())["driver"]
    named = (one for one in msgspec.convert(tables, list[Variables]) if one.platform in platform)
    return max(named, key=lambda one: len(one.platform), default=Variables())


def parsed(settings: Iterable[str]) -> dict[str, str]:
    """Of texts such as `NAME=VALUE`."""
    pairs = [setting.partition("=") for setting in settings]
    for name, equals, value in pairs:
        if not (equals and re.fullmatch(r"[A-Za-z_]\w*", name, re.ASCII)) or "\0" in value:
            raise UsageError(f"{name + equals + value!r} sets no environment variable; write it like NAME=VALUE")
    return {name: value for name, _, value in pairs}


def spelt(environment: Mapping[str, str]) -> str:
    return " ".join(f"{name}={value}" for name, value in sorted(environment.items()))


def with_settings(device: Device, settings: Mapping[str, str]) -> Device:
    """The device as its workers will have it with these set too."""
    return msgspec.structs.replace(
        device, environment=tuple(sorted((dict(device.environment) | dict(settings)).items()))
    )
