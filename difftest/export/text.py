"""Keeps what drivers and users wrote as text, in the places where exports put it."""

import functools
import re
import textwrap
from collections.abc import Iterable

import jinja2

from difftest.export.exported_finding import ExportedFinding
from difftest.report.terminal import clean

_NOT_XML = re.compile("[\ud800-\udfff\ufffe\uffff]")
_C_ESCAPES = {byte: f"\\{byte:03o}" for byte in range(256) if not 32 <= byte < 127}
_C_ESCAPES |= {ord("\n"): "\\n", ord("\t"): "\\t", ord('"'): '\\"', ord("\\"): "\\\\"}
_WIDTH = 100
_PARAGRAPH_LIMIT = 600


def printable(text: str) -> str:
    """Without control characters, or anything that XML or UTF-8 cannot hold."""
    return text if text.isprintable() else _NOT_XML.sub("\ufffd", clean(text))


def one_line(text: str) -> str:
    return printable(" ".join(text.split()))


def source_lines(source: str) -> list[str]:
    """A program's lines, as a compiler counts them."""
    return re.sub(r"\r\n?", "\n", source.removeprefix("\ufeff")).removesuffix("\n").split("\n")


def c_string(text: str) -> str:
    escaped = text.encode().decode("latin-1").translate(_C_ESCAPES)
    return '"' + escaped.replace("??", "?\\?").replace("??", "?\\?") + '"'  # ?? would start a trigraph


def comment_lines(paragraph: str) -> list[str]:
    """Lines that cannot end a C comment, and hold no trigraph."""
    text = re.sub(r"(?<=\*)(?=/)|(?<=/)(?=\*)|(?<=\?)(?=\?)", " ", one_line(paragraph))
    if len(text) > _PARAGRAPH_LIMIT:
        text = text[:_PARAGRAPH_LIMIT] + " ..."
    return [text] if len(text) <= _WIDTH else textwrap.wrap(text, _WIDTH, break_on_hyphens=False)


def c_comment(paragraphs: Iterable[str]) -> str:
    lines = [line for paragraph in paragraphs for line in comment_lines(paragraph)]
    return "/* " + "\n * ".join(lines).replace(" * \n", " *\n") + " */"


def synopsis(exported: ExportedFinding) -> list[str]:
    """The paragraphs that head an exported test."""
    lines = [exported.title, *(f"{label}: {sentence}" for label, sentence in exported.facts), ""]
    if origin := exported.origin:
        lines.append(f"Seen on {origin.platform}, driver {origin.driver_version}, {origin.name}:")
    rate = f" ({exported.hits} of {exported.trials} trials)" if exported.hits < exported.trials else ""
    summary = exported.failure.summary.removesuffix(".")
    return [*lines, f"{summary}{rate}.", "", f"Found by difftest: {exported.id}, {exported.target}."]


@functools.cache
def template(name: str) -> jinja2.Template:
    environment = jinja2.Environment(
        loader=jinja2.PackageLoader("difftest.export"),
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
        keep_trailing_newline=True,
    )
    environment.filters |= {"c_string": c_string, "c_comment": c_comment}
    return environment.get_template(name)
