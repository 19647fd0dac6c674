"""Turns a file into a `Test`."""

import re
from pathlib import Path

from difftest.errors import UsageError
from difftest.suites.litmus.program import Test
from difftest.suites.litmus.read import c_like, columns

MAX_CHARACTERS = 100_000


def parse(text: str) -> Test:
    in_columns = re.search(r"(?im)^[ \t]*(?:(RACE_OPENCL|GPU_PTX)|OPENCL)\b", text)
    return columns.read(text) if in_columns and in_columns[1] else c_like.read(text)


def text_of(path: Path) -> str:
    try:
        with path.open(encoding="utf-8-sig", errors="replace") as file:
            text = file.read(MAX_CHARACTERS + 1)
    except OSError as error:
        raise UsageError(f"{path}: {error.strerror}") from None
    if len(text) > MAX_CHARACTERS:
        raise UsageError(f"{path}: a litmus test may have at most {MAX_CHARACTERS:,} characters")
    return text
