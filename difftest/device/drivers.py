"""Finds the installed drivers, and starts workers that each load only one, so that none can break another."""

import importlib.metadata
import importlib.util
import os
import sys
from collections.abc import Iterable, Mapping
from pathlib import Path

from difftest.device.process import WorkerProcess

_SYSTEM_VENDORS = Path("/etc/OpenCL/vendors")
_MODULES = ("pyopencl", "difftest.device.device_worker")  # importing them loads no driver

# A stale cache would hide a fix, and a night of fuzzing would fill the home folder.
_PRIVATE_CACHES = {
    "PYOPENCL_NO_CACHE": "1",
    "POCL_CACHE_DIR": "{scratch}/pocl",
    "MESA_SHADER_CACHE_DIR": "{scratch}/mesa",
    "CUDA_CACHE_PATH": "{scratch}/cuda",
    "AMD_COMGR_CACHE_DIR": "{scratch}/comgr",
    "NEO_CACHE_DIR": "{scratch}",
    "TMPDIR": "{scratch}",
}


def libraries(environment: Mapping[str, str] = os.environ) -> list[str]:
    """The drivers that the loader's variables name; without `OCL_ICD_VENDORS`, all that are installed."""
    named = environment.get("OCL_ICD_VENDORS")
    system = Path(environment.get("OPENCL_VENDOR_PATH") or _SYSTEM_VENDORS)
    found = [name for name in environment.get("OCL_ICD_FILENAMES", "").split(":") if name]
    if not named:
        embedded = _embedded_files()
        folders = (system, Path(sys.prefix, "etc/OpenCL/vendors"), *_pyopencl_folders())
        files = [file for folder in folders for file in sorted(folder.glob("*.icd"))]
        # Intel's wheel puts .icd files with wrong paths into the environment.
        found += [_read_icd(file) for file in files if Path(os.path.realpath(file)) not in embedded]
        found += [str(file) for file in embedded if file.name == "libintelocl.so"]
    elif Path(named).is_dir():
        found += [_read_icd(file) for file in sorted(Path(named).glob("*.icd"))]
    elif named.endswith(".icd"):
        found += [_read_icd(system / named) or _read_icd(Path(named))]
    else:
        found.append(named)
    return list(dict.fromkeys(filter(None, found)))


def new_worker(
    caches: Path | None = None, settings: Iterable[tuple[str, str]] = (), modules: Iterable[str] = ()
) -> WorkerProcess:
    """It sees no driver until it is `bound`. With another worker's folder as `caches`, it shares that one's."""
    private = {name: folder.format(scratch=caches or "{scratch}") for name, folder in _PRIVATE_CACHES.items()}
    loader = {"OCL_ICD_VENDORS": "{scratch}", "OCL_ICD_FILENAMES": None}
    return WorkerProcess({**dict(settings), **private, **loader}, (*_MODULES, *modules))


def bound(worker: WorkerProcess, library: str) -> WorkerProcess:
    (worker.scratch / "driver.icd").write_text(library + "\n")
    return worker


def _read_icd(file: Path) -> str:
    """As in a loader, only the first line counts, and a file that cannot be read names nothing."""
    try:
        return file.read_text(errors="replace").partition("\n")[0].partition("\0")[0].strip()
    except OSError:
        return ""


def _pyopencl_folders() -> list[Path]:
    """Where wheels such as `pyopencl[pocl]` put their drivers."""
    package = importlib.util.find_spec("pyopencl")
    return [Path(folder, ".libs") for folder in (package and package.submodule_search_locations) or ()]


def _embedded_files() -> list[Path]:
    wheels = importlib.metadata.distributions(name="intel-opencl-rt")
    return [Path(str(file.locate())).resolve() for wheel in wheels for file in wheel.files or ()]
