"""The files of each format, for one finding or several."""

from collections.abc import Callable, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, NamedTuple

from difftest.errors import UsageError
from difftest.export import beignet, c, json_case, markdown, piglit
from difftest.export.exported_finding import ExportedFinding, Origin

if TYPE_CHECKING:
    from difftest.store.records import StoredCase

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
    refused: dict[str, str]  # why, by id


def exhibit_of(stored: "StoredCase") -> ExportedFinding:
    origin = Origin.of(stored.device, stored.build.label or stored.build.driver)
    warning = (("self-test", "This device failed difftest's self-test."),) if stored.self_test_failed else ()
    identity = (stored.finding, stored.title, stored.target, stored.signature.given(stored.failure))
    return ExportedFinding(
        *identity, stored.failure, stored.case, origin, stored.trials, stored.hits, stored.facts + warning
    )


def one_file_each(exported_findings: Sequence[ExportedFinding], format_name: str) -> Export:
    (suffix, render), result = FORMATS[format_name], Export({}, {})
    for exported in exported_findings:
        try:
            result.files[exported.name + suffix] = render(exported)
        except piglit.InexpressibleError as error:
            result.refused[exported.id] = str(error)
    return result


def export(
    exported_findings: Sequence[ExportedFinding], format_name: str, folder: Path, *, with_issue: bool = False
) -> Export:
    """The files to write to `folder`. Their names say which findings they hold, so none replaces another's."""
    first, alone = exported_findings[0], len(exported_findings) == 1
    if format_name == "beignet":
        files = {
            path: text for one in exported_findings for path, text in beignet.files(one, with_issue=with_issue).items()
        }
        name = first.name if alone else f"utests_{first.id}_and_{len(exported_findings) - 1}_more"
        return Export(files | {f"{name}.patch": beignet.patch(exported_findings, files)}, {})
    short = folder / "repro.c"
    if format_name == "c" and alone and (not short.exists() or first.id.encode() in short.read_bytes()):
        return Export({short.name: c.render(first)}, {})
    return one_file_each(exported_findings, format_name)


def write(folder: Path, files: dict[str, str]) -> list[Path]:
    paths = [folder / name for name in files]
    try:
        for parent in {path.parent for path in paths}:
            parent.mkdir(parents=True, exist_ok=True)
    except OSError as error:
        raise UsageError(f"cannot make the folder {error.filename}: {error.strerror}") from None
    for path, content in zip(paths, files.values(), strict=True):
        path.write_bytes(content.encode())
    return paths
