"""Escapes what drivers and users wrote, so that it stays plain text in a C string, a comment or XML."""

import re
import textwrap
from collections.abc import Iterable
from pathlib import Path

from difftest import templates
from difftest.export.exported_finding import ExportedFinding
from difftest.model.types import string_literal
from difftest.report.terminal import clean

_NOT_XML = re.compile("[\ud800-\udfff\ufffe\uffff]")
_WIDTH = 114
_PARAGRAPH_LIMIT = 600


def printable(text: str) -> str:
    """The text without control characters, or anything else that XML or UTF-8 cannot hold."""
    return text if text.isprintable() else _NOT_XML.sub("\ufffd", clean(text))


def one_line(text: str) -> str:
    return printable(" ".join(text.split()))


def source_lines(source: str) -> list[str]:
    """A program's lines, as a compiler counts them."""
    return re.sub(r"\r\n?", "\n", source.removeprefix("\ufeff")).removesuffix("\n").split("\n")


def c_string(text: str) -> str:
    return string_literal(text.encode())


def comment_lines(paragraph: str) -> list[str]:
    """Wraps a paragraph into lines that cannot end a C comment and hold no trigraph."""
    text = re.sub(r"(?<=\*)(?=/)|(?<=/)(?=\*)|(?<=\?)(?=\?)", " ", one_line(paragraph))
    if len(text) > _PARAGRAPH_LIMIT:
        text = text[:_PARAGRAPH_LIMIT] + " ..."
    return [text] if len(text) <= _WIDTH else textwrap.wrap(text, _WIDTH, break_on_hyphens=False)


def c_comment(paragraphs: Iterable[str]) -> str:
    lines = [line for paragraph in paragraphs for line in comment_lines(paragraph)]
    return "/* " + "\n * ".join(lines).replace(" * \n", " *\n") + " */"


def synopsis(exported: ExportedFinding) -> list[str]:
    """The paragraphs that head an exported test."""
    lines = [f"{exported.title} (difftest {exported.id}, {exported.target})"]
    lines += [*(f"{label}: {sentence}" for label, sentence in exported.facts), ""]
    outcome = [] if exported.failure.summary == exported.title else [exported.failure.summary.removesuffix(".")]
    if exported.hits < exported.trials:
        outcome.append(f"in {exported.hits} of {exported.trials} trials")
    if origin := exported.origin:
        settings = "".join(f", {name}={value}" for name, value in origin.environment)
        device = f"{origin.platform}, driver {origin.driver_version}, {origin.name}{settings}"
        lines.append(f"Seen on {device}{':' if outcome else '.'}")
    return [*lines, ", ".join(outcome) + "."] if outcome else lines


TEMPLATES = templates.environment(Path(__file__).with_name("templates"))
TEMPLATES.filters |= {"c_string": c_string, "c_comment": c_comment, "source_lines": source_lines, "synopsis": synopsis}
