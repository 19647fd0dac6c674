"""Reads source files, and pastes their headers in."""

import hashlib
import re
from collections.abc import Sequence
from pathlib import Path

from difftest.errors import UsageError
from difftest.model.data import Record
from difftest.reference.ctext import marked

MAX_BYTES = 16 << 20
MAX_INCLUDE_DEPTH = 64
_INCLUDE = re.compile(r'(?m)^[ \t]*#[ \t]*include[ \t]*(?:"([^"\n]+)"|<([^>\n]+)>)[ \t]*(?://.*|/\*.*\*/[ \t]*)?$')
_ONCE = re.compile(r"(?m)^[ \t]*#[ \t]*pragma[ \t]+once\b.*")


class File(Record, frozen=True):
    name: str  # for messages
    text: str


def read(path: Path) -> File:
    try:
        if path.stat().st_size > MAX_BYTES:
            raise UsageError(f"{path} is larger than the {MAX_BYTES >> 20} MiB that it may have")
        text = path.read_text("utf-8-sig", errors="replace")
    except OSError as error:
        raise UsageError(f"cannot read {path}: {error.strerror}") from None
    if "\0" in text:
        raise UsageError(f"{path} is not UTF-8 text; if it is UTF-16, save it as UTF-8")
    return File(str(path), text)


def pasted(text: str, path: Path, folders: Sequence[Path], within: Sequence[Path] = ()) -> str:
    """Pastes in the headers that are found, since a Case stands alone and a job may run on another machine."""
    size = len(text)

    def replaced(found: re.Match[str]) -> str:
        nonlocal size
        places = [path.parent, *folders] if found[1] else folders
        header = next((file.resolve() for place in places if (file := place / (found[1] or found[2])).is_file()), None)
        before = re.sub(r"(?s)/\*.*?\*/|//[^\n]*", "", text[: found.start()])
        if header is None or "/*" in before:
            return found[0]
        if header in within:
            return ""
        inner = pasted(read(header).text, header, folders, [*within, header])
        size += len(inner)
        if size > MAX_BYTES:
            raise UsageError(f"{path} is larger than {MAX_BYTES >> 20} MiB with its headers")
        if _ONCE.search(inner):
            guard = f"INCLUDED_{hashlib.sha256(inner.encode()).hexdigest()[:8]}"
            inner = f"#ifndef {guard}\n#define {guard}\n{marked(_ONCE.sub('', inner), header.name)}#endif"
        return marked(inner, header.name) + marked("", path.name, text.count("\n", 0, found.end()) + 2).rstrip()

    if len(within) > MAX_INCLUDE_DEPTH:
        raise UsageError(f"{path} is included more than {MAX_INCLUDE_DEPTH} levels deep")
    return _INCLUDE.sub(replaced, text)


def without_folders(options: str) -> str:
    """The build options but for -I, which pasted headers do not need."""
    return re.sub(r"(?<!\S)-I\s*(?:\"[^\"]*\"|\S+)", "", options).strip()


def as_options(macros: Sequence[str], folders: Sequence[Path]) -> str:
    """The build options for -D and -I as a compiler's command line has them."""
    for macro in macros:
        if not re.fullmatch(r"[A-Za-z_]\w*(\([\w, ]*\))?(=[^\"'\\\n]*)?", macro):
            raise UsageError(f"-D {macro!r} is not NAME or NAME=VALUE, with no quotes or backslashes")
    for folder in folders:
        if not folder.is_dir() or '"' in str(folder):
            raise UsageError(f"-I {folder} is not a folder")
    defined = (f'-D "{macro}"' if re.search(r"\s", macro) else f"-D{macro}" for macro in macros)
    return " ".join([*defined, *(f'-I "{folder.absolute()}"' for folder in folders)])
