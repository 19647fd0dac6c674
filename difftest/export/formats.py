"""The files of each format, for one finding or several."""

from collections.abc import Callable, Sequence
from pathlib import Path
from typing import NamedTuple

from difftest.errors import UsageError
from difftest.export import beignet, c, json_case, markdown, piglit
from difftest.export.exported_finding import ExportedFinding

# Each format as one file: its suffix, and its text.
FORMATS: dict[str, tuple[str, Callable[[ExportedFinding], str]]] = {
    "c": (".c", c.render),
    "beignet": (".patch", lambda exported: beignet.patch([exported], beignet.files(exported))),
    "piglit": (".cl", piglit.render),
    "markdown": (".md", markdown.render),
    "json": (".json", json_case.render),
}


class Export(NamedTuple):
    files: dict[str, str]  # by relative path
    refused: dict[str, str]  # by finding id: why the format cannot hold it


def one_file_each(findings: Sequence[ExportedFinding], format_name: str) -> Export:
    (suffix, render), result = FORMATS[format_name], Export({}, {})
    for exported in findings:
        try:
            result.files[exported.name + suffix] = render(exported)
        except piglit.InexpressibleError as error:
            result.refused[exported.id] = str(error)
    return result


def export(findings: Sequence[ExportedFinding], format_name: str, folder: Path, *, with_issue: bool = False) -> Export:
    """The files to write to `folder`. They are named after their findings, so no export overwrites another's."""
    first, alone = findings[0], len(findings) == 1
    if format_name == "beignet":
        files = {path: text for one in findings for path, text in beignet.files(one, with_issue=with_issue).items()}
        name = first.name if alone else f"utests_{first.id}_and_{len(findings) - 1}_more"
        return Export(files | {f"{name}.patch": beignet.patch(findings, files)}, {})
    short = folder / "repro.c"
    if format_name == "c" and alone and (not short.exists() or first.id.encode() in short.read_bytes()):
        return Export({short.name: c.render(first)}, {})
    return one_file_each(findings, format_name)


def write(folder: Path, files: dict[str, str]) -> list[Path]:
    for name, content in files.items():
        try:
            (folder / name).parent.mkdir(parents=True, exist_ok=True)
        except OSError as error:
            raise UsageError(f"cannot make the folder {error.filename}: {error.strerror}") from None
        (folder / name).write_bytes(content.encode())
    return [folder / name for name in files]
