"""Known issues: findings that someone has filed already, and that should neither fail a run nor slow it."""

import tomllib
from collections.abc import Iterable
from fnmatch import fnmatchcase
from pathlib import Path
from typing import Annotated, TypeVar

import msgspec

from difftest.errors import UsageError
from difftest.model.data import Record
from difftest.model.device import Device
from difftest.model.finding import Kind
from difftest.store.records import Finding

T = TypeVar("T")
MAX_TOML_BYTES = 1 << 20


class KnownIssue(Record, frozen=True):
    """It matches if everything that it names does."""

    id: Annotated[str, msgspec.Meta(pattern=r"^([0-9a-fA-F]{4,})?$")] = ""
    target: str = ""
    kind: Kind | None = None
    device: str = ""
    link: str = ""
    note: str = ""

    def __post_init__(self) -> None:
        if not (self.id or self.target or self.kind):
            raise ValueError("a known issue needs an `id`, a `target` or a `kind`")

    def __str__(self) -> str:
        named = {name: getattr(self, name) for name in ("id", "target", "kind", "device", "link")}
        return ", ".join(f"{name} {value}" for name, value in named.items() if value)

    def covers(self, targets: Iterable[str]) -> bool:
        return any(fnmatchcase(target, self.target or "*") for target in targets)

    def names(self, finding: Finding) -> bool:
        return any(key.startswith(self.id.lower()) for key in (finding.id, *finding.aliases))

    def matches(self, finding: Finding, device: Device) -> bool:
        alike = self.kind in (None, finding.kind) and device.is_named(self.device)
        return alike and self.names(finding) and self.covers(finding.targets)


class _File(Record, frozen=True):
    known: tuple[KnownIssue, ...] = ()


def match(issues: Iterable[KnownIssue], finding: Finding, device: Device) -> KnownIssue | None:
    return next((issue for issue in issues if issue.matches(finding, device)), None)


def load(path: Path) -> tuple[KnownIssue, ...]:
    return read_toml(path, _File).known


def read_toml(path: Path, shape: type[T]) -> T:
    try:
        with path.open("rb") as file:
            data = file.read(MAX_TOML_BYTES + 1)
        if len(data) > MAX_TOML_BYTES:
            raise UsageError(f"{path} is larger than the {MAX_TOML_BYTES >> 20} MiB that it may have")
        return msgspec.convert(tomllib.loads(data.decode("utf-8-sig")), shape)
    except OSError as error:
        raise UsageError(f"cannot read {path}: {error.strerror}") from None
    except UnicodeDecodeError:
        raise UsageError(f"{path} is not UTF-8, as TOML must be; save it as UTF-8") from None
    except RecursionError:
        raise UsageError(f"{path} is nested too deeply") from None
    except (tomllib.TOMLDecodeError, msgspec.ValidationError) as error:
        raise UsageError(f"{path}: {error}") from None
