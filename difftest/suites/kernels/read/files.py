"""Finds the files that belong to a kernel."""

import re
from pathlib import Path

from difftest.reference.includes import read

_HOST_PROGRAM = re.compile(r"#\s*include\s*[<\"](?:CL|OpenCL)/|\bclBuildProgram\b")


def twin_of(kernel: Path) -> Path | None:
    """Looks beside the kernel, then in a `ref_c` folder that is beside it or up to two levels above."""
    folders = [kernel.parent, *(folder / "ref_c" for folder in list(kernel.absolute().parents)[:3])]
    candidates = (folder / f"{kernel.stem}.c" for folder in folders)
    # The program that launches a kernel often has its name too.
    return next((file for file in candidates if file.is_file() and not _HOST_PROGRAM.search(read(file).text)), None)
