"""Plain text for the terminal. Everything goes through `say`, so what a driver wrote cannot act as an escape."""

import io
import os
import re
import sys
import textwrap
from collections.abc import Iterable, Sequence
from typing import Any

# Control characters, line separators, and the marks that reorder text.
_UNSAFE = re.compile("[\0-\x08\x0b-\x1f\x7f-\x9f\u2028-\u202e\u2066-\u2069]")
_PREFIXES = ((1e12, "trillion"), (1e9, "billion"), (1e6, "million"))


class _Outlet(io.FileIO):
    """Drops all output from its first error on, and raises that error unless it is of the `harmless` kind."""

    def __init__(self, descriptor: int, harmless: type[OSError]) -> None:
        super().__init__(descriptor, "w", closefd=False)
        self._harmless, self._failed = harmless, False

    def write(self, data: Any) -> int:
        try:
            return len(data) if self._failed else super().write(data)
        except OSError as error:
            self._failed = True
            if isinstance(error, self._harmless):
                return len(data)
            raise


def guard_streams() -> None:
    """Lets a command go on to its own exit code when nobody reads its output, or its log cannot be written."""
    for stream in (sys.stdin, sys.stdout, sys.stderr):
        if stream is None:  # it was closed, and the next file that is opened must not take its number
            os.set_inheritable(os.open(os.devnull, os.O_RDWR), True)
    encoding = sys.stdout.encoding if sys.stdout else None
    sys.stdout, sys.stderr = (
        io.TextIOWrapper(io.BufferedWriter(outlet), encoding, "backslashreplace", line_buffering=True)
        for outlet in (_Outlet(1, ConnectionError), _Outlet(2, OSError))
    )


def clean(text: str) -> str:
    return _UNSAFE.sub(lambda match: ascii(match[0])[1:-1], text.replace("\r\n", "\n"))


def one_line(text: str) -> str:
    return " ".join(clean(text).split())


def say(text: str = "", *, error: bool = False) -> None:
    print(clean(text), file=sys.stderr if error else sys.stdout, flush=True)


def table(rows: Iterable[Sequence[object]], header: Sequence[str] = ()) -> str:
    cells = [[one_line(str(cell)) for cell in row] for row in (header, *rows) if row]
    widths = [max(map(len, column)) for column in zip(*cells, strict=True)]
    return "\n".join("  ".join(map(str.ljust, row, widths, strict=False)).rstrip() for row in cells)


def section(title: str, body: str) -> str:
    return f"\n{title}\n{textwrap.indent(body.rstrip(), '  ')}\n" if body.strip() else ""


def some(names: Sequence[str], shown: int = 1) -> str:
    return ", ".join(names[:shown]) + (f" and {len(names) - shown:,} more" if len(names) > shown else "")


def amount(number: float) -> str:
    rounded = float(f"{number:.3g}")  # first, so that 999.6 million is 1 billion
    return next((f"{rounded / size:g} {name}" for size, name in _PREFIXES if rounded >= size), f"{number:,.0f}")


def counted(number: int, noun: str) -> str:
    return f"{amount(number)} {noun}{'' if number == 1 else 's'}"


def span(seconds: float) -> str:
    minutes, rest = divmod(round(seconds), 60)
    if minutes >= 60:
        return f"{minutes // 60}h {minutes % 60:02}m"
    return f"{minutes}m {rest:02}s" if minutes else f"{rest}s"
