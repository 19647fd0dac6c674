"""A bug report that is ready to paste into a tracker."""

import re

from difftest.export import c, describe, text
from difftest.export.exported_finding import ExportedFinding

_MAX_INLINE_C = 30_000  # GitHub takes 65,536 characters in an issue
_MAX_OUTPUT = 8_000
# Only what would act as markup is escaped, so that the file also reads well as plain text.
_MARKUP = re.compile(
    r"[\\`*<>|~&$]|\](?=[(\[:])|(?<![A-Za-z0-9])_|_(?![A-Za-z0-9])"  # anywhere
    r"|^[-+](?![\w.])|^#(?!\w)"  # at the start of a line
)
_REFERENCE = re.compile(r"(?<!\S)[@#]\w[\w-]*")  # would notify a user, or link an issue


def render(exported: ExportedFinding) -> str:
    program = c.render(exported)
    return text.TEMPLATES.get_template("report.md").render(
        finding=exported,
        listings=describe.listings(exported.case),
        inputs=describe.inputs(exported.case),
        steps="\n".join(describe.steps(exported.case)),
        output=exported.failure.output[-_MAX_OUTPUT:],
        program=program if len(program) <= _MAX_INLINE_C else "",
        prose=_prose,
        code=_code,
        fenced=_fenced,
    )


def _prose(words: str) -> str:
    return _REFERENCE.sub(r"`\g<0>`", _MARKUP.sub(r"\\\g<0>", text.one_line(words)))


def _code(words: str) -> str:
    """A code span for a table cell. Bars are escaped, because they end a cell even inside a span."""
    words = text.one_line(words).replace("|", "\\|")
    ticks = _ticks(words, 1)
    return f"{ticks} {words} {ticks}" if "`" in words else f"`{words}`"


def _fenced(words: str, language: str = "") -> str:
    ticks = _ticks(words, 3)
    return f"{ticks}{language}\n{text.printable(words).strip(chr(10))}\n{ticks}"


def _ticks(words: str, least: int) -> str:
    return "`" * max([least, *(len(run) + 1 for run in re.findall("`+", words))])
