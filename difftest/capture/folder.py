"""Reads the files of a capture, and refuses any that are damaged."""

import zlib
from pathlib import Path

import msgspec

from difftest.capture import records
from difftest.errors import UsageError


class DamagedError(UsageError):
    def __init__(self, path: Path, cause: object) -> None:
        super().__init__(path, str(cause))

    def __str__(self) -> str:
        return "the capture is damaged at {}: {}. Record it again".format(*self.args)


class _Version(msgspec.Struct):
    version: int


class Folder:
    def __init__(self, path: Path) -> None:
        self.path, index = path, path / records.INDEX
        if not index.exists():
            raise UsageError(f"{path} is not a file, nor a folder that `difftest capture` made")
        if (version := self._decoded(index, _Version).version) != records.VERSION:
            raise UsageError(f"{path} is a capture of version {version}, and this difftest reads {records.VERSION}")
        self.index = self._decoded(index, records.Index)

    def launches(self) -> dict[str, records.Launch]:
        """By file name."""
        return {file.name: self.launch(file.name) for file in sorted((self.path / "launches").glob("*"))}

    def launch(self, file: str) -> records.Launch:
        return self._decoded(self.path / "launches" / file, records.Launch)

    def step(self, name: str) -> records.Step:
        return self._decoded(self.path / "data" / name, records.Step) if name else records.Step()

    def builder_of(self, binary: str) -> str:
        """The name of the step that built this binary, or "" if that was not seen."""
        file = self.path / "binaries" / binary
        name = _read(file).decode(errors="replace") if file.exists() else ""
        try:
            msgspec.convert(name, records.Name)
        except msgspec.ValidationError as error:
            raise DamagedError(file, error) from None
        return name

    def data(self, name: str) -> bytes:
        data = _read(path := self.path / "data" / name) if name else b""
        checksum = self.index.checksums.get(name)
        if len(data) != size_of(name) or checksum not in (None, zlib.crc32(data)):
            raise DamagedError(path, "it has changed")
        return data

    def text(self, name: str) -> str:
        return self.data(name).decode("utf-8-sig", errors="replace").replace("\r\n", "\n")

    def _decoded[T](self, path: Path, kind: type[T]) -> T:
        try:
            return msgspec.json.decode(_read(path), type=kind)
        except (msgspec.DecodeError, UnicodeError, RecursionError) as error:
            raise DamagedError(path, error) from None


def size_of(name: str) -> int:
    return int(name.partition("-")[2] or 0)


def _read(path: Path) -> bytes:
    try:
        if not path.is_file() or path.stat().st_size > records.LAUNCH_BYTES:
            raise DamagedError(path, "it is too large, or no file" if path.exists() else "it is missing")
        return path.read_bytes()
    except OSError as error:
        raise UsageError(f"cannot read {path}: {error.strerror}") from None
