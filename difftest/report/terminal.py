"""Plain text for the terminal. Everything goes through `say`, so what a driver wrote cannot act as an escape."""

import contextlib
import re
import sys
import textwrap
from collections.abc import Iterable, Sequence

# Control characters, line separators, and the marks that reorder text.
_UNSAFE = re.compile("[\0-\x08\x0b-\x1f\x7f-\x9f\u2028-\u202e\u2066-\u2069]")
_PREFIXES = ((1e12, "trillion"), (1e9, "billion"), (1e6, "million"))


def clean(text: str) -> str:
    return _UNSAFE.sub(lambda match: ascii(match[0])[1:-1], text.replace("\r\n", "\n"))


def one_line(text: str) -> str:
    return " ".join(clean(text).split())


def say(text: str = "", *, error: bool = False) -> None:
    # A log that cannot be written, as on a full disk, must not end a run.
    with contextlib.suppress(OSError) if error else contextlib.nullcontext():
        print(clean(text), file=sys.stderr if error else sys.stdout, flush=True)


def table(rows: Iterable[Sequence[object]], header: Sequence[str] = ()) -> str:
    cells = [[one_line(str(cell)) for cell in row] for row in (header, *rows) if row]
    widths = [max(map(len, column)) for column in zip(*cells, strict=True)]
    return "\n".join("  ".join(map(str.ljust, row, widths)).rstrip() for row in cells)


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
