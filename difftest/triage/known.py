"""Known issues: findings that someone has filed already, and that should neither fail a run nor slow it."""

import tomllib
from collections.abc import Iterable
from fnmatch import fnmatchcase
from pathlib import Path
from typing import Annotated

import msgspec

from difftest.errors import UsageError
from difftest.model.data import Record
from difftest.model.device import Device
from difftest.model.finding import Kind, Suspect
from difftest.model.reasons import Reason
from difftest.model.work import Problem
from difftest.store.records import Finding

MAX_TOML_BYTES = 1 << 20


class KnownIssue(Record, frozen=True):
    """It excuses a finding, or with `reason` an inconclusive result, if everything that it names matches."""

    id: Annotated[str, msgspec.Meta(pattern=r"^([0-9a-fA-F]{4,})?$")] = ""
    title: str = ""  # for people
    target: str = ""
    kind: Kind | None = None
    device: str = ""
    link: str = ""
    note: str = ""
    reason: Reason | None = None
    aliases: tuple[str, ...] = ()  # the ids that its failures have before they are confirmed and minimized
    in_check: bool = False  # `difftest check` meets it
    check_targets: tuple[str, ...] = ()  # if any, a check accepts its failure only at these

    def __post_init__(self) -> None:
        if not (self.id or self.target or self.kind or self.reason):
            raise ValueError("a known issue needs an `id`, a `target`, a `kind` or a `reason`")
        if self.reason and (self.id or self.kind):
            raise ValueError("a known issue with a `reason` is about no finding, so it takes no `id` or `kind`")

    def __str__(self) -> str:
        named = {name: getattr(self, name) for name in ("id", "target", "kind", "reason", "device", "link", "title")}
        return ", ".join(f"{name} {value}" for name, value in named.items() if value)

    def covers(self, target: str) -> bool:
        return fnmatchcase(target, self.target or "*")

    def names(self, finding: Finding) -> bool:
        return any(key.startswith(self.id.lower()) for key in (finding.id, *finding.aliases))

    def expects(self, suspect: Suspect, device: Device) -> bool:
        """Whether it would cover the suspect's finding, judged without running anything."""
        signature = suspect.signature
        is_named = signature.id.startswith(self.id.lower()) or signature.id in self.aliases
        alike = not self.reason and self.kind in (None, signature.kind) and device.is_named(self.device)
        return is_named and alike and self.covers(suspect.target)

    def accepts_in_check(self, target: str) -> bool:
        return not self.check_targets or target in self.check_targets

    def matches(self, finding: Finding, device: Device, target: str) -> bool:
        alike = not self.reason and self.kind in (None, finding.kind) and device.is_named(self.device)
        return alike and self.names(finding) and self.covers(target)

    def excuses(self, problem: Problem, device: Device | None) -> bool:
        is_here = device.is_named(self.device) if device else not self.device
        return bool(self.reason) and self.reason == problem.reason and is_here and self.covers(problem.target)


class _File(Record, frozen=True):
    known: tuple[KnownIssue, ...] = ()


def match(issues: Iterable[KnownIssue], finding: Finding, device: Device, target: str) -> KnownIssue | None:
    """An entry covers only the targets that it names, so a finding is known one target at a time."""
    return next((issue for issue in issues if issue.matches(finding, device, target)), None)


def load(path: Path) -> tuple[KnownIssue, ...]:
    return read_toml(path, _File).known


def read_toml[T](path: Path, shape: type[T]) -> T:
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
