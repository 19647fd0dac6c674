"""What a campaign is asked to do, from the command line, a campaign file or Python."""

import re
from pathlib import Path
from typing import Annotated, Any, Self

import msgspec

from difftest import paths
from difftest.device import variables
from difftest.errors import UsageError
from difftest.model.data import Record
from difftest.triage import known
from difftest.triage.known import KnownIssue
from difftest.triage.severity import Severity

DEFAULT_SECONDS = 60.0
MAX_JOBS = 1024
_UNITS = {"s": 1, "m": 60, "h": 3600, "d": 86_400}
_SPAN = r"(\d+\.?\d*|\.\d+) *([smhd]) *"
# These say where a run happens, not what it is, and an address may hold a password.
_NOT_STORED = ("db", "resume", "scheduler", "tls_ca_file", "tls_cert", "tls_key")


class Settings(msgspec.Struct, frozen=True, kw_only=True, omit_defaults=True):
    """The options of `difftest run` and `difftest check`."""

    files: tuple[Path, ...] = ()
    reference: Path | None = None
    options: str = ""  # build options for the files
    against: str | None = None
    devices: tuple[str, ...] = ()  # none means all
    only: tuple[str, ...] = ()
    seconds: float | None = None
    seed: int | None = None
    exhaustive: bool = False
    jobs: int | None = None  # at once, on each device
    label: str = ""
    env: dict[str, str] = {}  # for every device
    environments: dict[str, dict[str, str]] = {}  # by name; each device is tested in each
    known: tuple[KnownIssue, ...] = ()
    fail_on: Severity = "minor"
    shard: tuple[int, int] | None = None  # with one, the run is a check, and does that part of a fixed amount of work
    ignore_self_test: bool = False
    db: str | Path = "difftest.db"
    resume: bool = False
    scheduler: str | None = None
    tls_ca_file: Path | None = None
    tls_cert: Path | None = None
    tls_key: Path | None = None

    @property
    def budget(self) -> float:
        return self.seconds or (float("inf") if self.exhaustive or self.shard else DEFAULT_SECONDS)

    @property
    def configurations(self) -> dict[str, dict[str, str]]:
        """The variables to set in each, by its name, which is empty if it has none."""
        if self.env and self.environments:
            return {f"{name} {variables.spelt(self.env)}": own | self.env for name, own in self.environments.items()}
        return self.environments or {"": self.env}

    def stored(self) -> dict[str, Any]:
        """All that differs from the defaults, as JSON that means the same in another folder."""
        plain = msgspec.to_builtins(self, enc_hook=lambda path: str(path.absolute()))
        return {name: value for name, value in plain.items() if name not in _NOT_STORED}

    def over(self, stored: dict[str, Any]) -> Self:
        """The stored settings, but for what is set here."""
        plain = {name: value for name, value in stored.items() if name in self.__struct_fields__} | self.stored()
        paths = {
            "files": tuple(map(Path, plain.pop("files", ()))),
            "reference": Path(plain.pop("reference")) if "reference" in plain else None,
        }
        shapes = {field.name: field.type for field in msgspec.structs.fields(self)}
        values = {name: msgspec.convert(value, shapes[name]) for name, value in plain.items()}
        return msgspec.structs.replace(self, **values, **paths)


class _File(Record, frozen=True):
    devices: tuple[str | int, ...] = ()
    only: tuple[str, ...] = ()
    files: tuple[str, ...] = ()
    ref: str | None = None
    against: str | None = None
    time: str | float | None = None
    seed: int | None = None
    exhaustive: bool = False
    jobs: Annotated[int, msgspec.Meta(ge=1, le=MAX_JOBS)] | None = None
    label: str = ""
    environments: dict[str, dict[str, str | int]] = msgspec.field(default_factory=dict)
    known: str | tuple[KnownIssue, ...] = ()
    fail_on: Severity = "minor"
    ignore_self_test: bool = False
    db: str | None = None
    scheduler: str | None = None
    tls_ca_file: str | None = None
    tls_cert: str | None = None
    tls_key: str | None = None


def load(path: Path) -> Settings:
    """Reads a campaign file, whose paths are relative to its folder."""
    file = known.read_toml(path, _File)

    def beside(name: str) -> Path:
        return path.parent / paths.expanded(name)

    values = msgspec.structs.asdict(file)
    values |= {name: beside(values[name]) for name in ("ref", "tls_ca_file", "tls_cert", "tls_key") if values[name]}
    values["reference"], time = values.pop("ref"), values.pop("time")
    values["seconds"] = None if time is None else duration(str(time))
    values["devices"], values["files"] = tuple(map(str, file.devices)), tuple(map(beside, file.files))
    values["known"] = known.load(beside(file.known)) if isinstance(file.known, str) else file.known
    values["environments"] = {
        name: variables.parsed(f"{key}={value}" for key, value in table.items())
        for name, table in file.environments.items()
    }
    values["db"] = file.db and (file.db if "://" in file.db else beside(file.db))
    return Settings(**{name: value for name, value in values.items() if value is not None})


def duration(text: str) -> float:
    """The seconds in `90s`, `10m`, `8h`, `1h30m` or `45`."""
    spans = text.strip().lower()
    spans += "s" * spans.replace(".", "", 1).isdecimal()
    seconds = sum(float(count) * _UNITS[unit] for count, unit in re.findall(_SPAN, spans))
    if re.sub(_SPAN, "", spans) or not 0 < seconds < float("inf"):
        raise UsageError(f"{text!r} is not a length of time; write it like 90s, 10m or 8h")
    return seconds
