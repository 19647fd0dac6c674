"""A target for each kernel of a capture."""

from collections.abc import Iterator
from pathlib import Path

from difftest.capture import cases
from difftest.capture.folder import Folder
from difftest.errors import SetupError, UsageError
from difftest.model.work import Request, Target
from difftest.reference.emulator import source
from difftest.suites.kernels.emit import KernelProgram
from difftest.suites.kernels.subject import Recorded, Subject

MOST_VISITS = 1_000_000


def targets(path: Path, name: str, request: Request) -> Iterator[Target]:
    if request.reference or request.against or request.options:
        raise UsageError("a capture is checked as it was recorded, and takes no --ref, --against, -D or -I")
    folder = Folder(path)
    if not (kernels := cases.kernels(folder)):
        raise UsageError(f"{path} holds no launch; `difftest capture` said why")
    if missing := source.missing():
        raise SetupError(f"checking a capture {missing}")
    for kernel in kernels:
        title, recorded = f"{name}/{kernel.name}", Recorded(str(path.resolve()), kernel.launches, kernel.program_hash)
        subject = Subject(title, kernel.file, KernelProgram("", "", kernel.name), recorded=recorded)
        skip = "" if kernel.launches else f"no launch was recorded: {kernel.left_out}"
        visits = 1 if request.exhaustive else MOST_VISITS
        yield Target(
            f"kernels/{title}",
            f"capture {title}",
            skip=skip,
            unsupported=bool(skip),
            visits=visits,
            spec=subject.encode(),
            listed=True,
        )
