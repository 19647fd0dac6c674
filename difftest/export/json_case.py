"""The JSON case: a finding's Case in a versioned file that `difftest reproduce` runs with no database."""

from pathlib import Path

import msgspec

from difftest.errors import InvalidCaseError, UsageError
from difftest.export.exported_finding import ExportedFinding
from difftest.model.data import Count, Record
from difftest.model.validate import validate

FORMAT = "difftest-case"
VERSION = 2  # raise it when a file may hold something that the last release does not know
MAX_FILE_BYTES = 128 << 20


class _Header(msgspec.Struct):
    format: object = None
    version: object = None


class _File(Record, frozen=True):
    format: str
    version: Count
    finding: ExportedFinding


def render(exported: ExportedFinding) -> str:
    return msgspec.json.format(msgspec.json.encode(_File(FORMAT, VERSION, exported)), indent=1).decode() + "\n"


def load(path: Path) -> ExportedFinding:
    """Reads a file from anyone. Raises `UsageError` unless its Case is safe to hand to the executor."""
    try:
        with path.open("rb") as file:
            data = file.read(MAX_FILE_BYTES + 1)
        if len(data) > MAX_FILE_BYTES:
            raise UsageError(f"{path} is larger than the {MAX_FILE_BYTES >> 20} MiB that a JSON case may have")
        text = data.decode("utf-8-sig")
        header = msgspec.json.decode(text, type=_Header)
        if header.format != FORMAT:
            raise UsageError(f'{path} is not a JSON case: it lacks "format": "{FORMAT}"')
        if isinstance(header.version, int) and header.version > VERSION:
            raise UsageError(
                f"{path} has format version {header.version}, and this difftest reads up to {VERSION}; upgrade difftest"
            )
        exported = msgspec.json.decode(text, type=_File).finding
        validate(exported.case)
        if any(item.expectation not in range(len(exported.case.expectations)) for item in exported.failure.mismatches):
            raise InvalidCaseError("its failure names an expectation that the Case lacks")
    except OSError as error:
        raise UsageError(f"cannot read {path}: {error.strerror}") from None
    except RecursionError:
        raise UsageError(f"{path} is not a valid JSON case: it is nested too deeply") from None
    except (UnicodeDecodeError, msgspec.DecodeError, InvalidCaseError) as error:
        raise UsageError(f"{path} is not a valid JSON case: {error}") from None
    return exported
