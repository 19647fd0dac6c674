"""Times difftest beside the Khronos CTS and beside the device alone, on one device.

python benchmarks/versus_cts.py --cts BUILD_FOLDER -d DEVICE [ROW...]
"""

import argparse
import json
import os
import subprocess
import sys
import tempfile
import time
from pathlib import Path
from typing import NamedTuple

from device_alone import results_a_second

from difftest.device.device_worker import DeviceWorker
from difftest.device.discovery import discover, select
from difftest.model.device import Device
from difftest.model.types import WIDTHS

BRUTE_FORCE = "test_conformance/math_brute_force/test_bruteforce"
CONVERSIONS = "test_conformance/conversions/test_conversions"
RATE_SECONDS = {"gpu": 20, "cpu": 300, "other": 300}


class Row(NamedTuple):
    key: str  # of the overload
    cts: tuple[str, ...]
    cts_inputs: int
    exhaustive: bool


def float_row(name: str) -> Row:
    return Row(f"{name}(float)/float1", (BRUTE_FORCE, "-r", "-d", name), 1 << 32, exhaustive=True)


def sampled_row(key: str, other_type: str, reduction: int) -> Row:
    """The CTS's short mode tests 2^32 / (2 * size of the type * reduction) inputs."""
    size = 8 if "double" in key else 4
    cts = (BRUTE_FORCE, "-r", other_type, "-w", f"-[{reduction}]", key.split("(")[0])
    return Row(key, cts, (1 << 32) // (2 * size * reduction), exhaustive=False)


def rows(device: Device) -> dict[str, Row]:
    reduction = 1 if device.type == "gpu" else 8
    return {
        **{name: float_row(name) for name in ("sin", "exp", "log", "log2", "cbrt", "erf", "sqrt")},
        "convert": Row("convert_int_sat_rte(float)/float1", (CONVERSIONS, "-a", "int_sat_rte_float"), 1 << 32, True),
        "sin-rate": sampled_row("sin(float)/float1", "-d", reduction),
        "pow-rate": sampled_row("pow(float,float)/float1", "-d", reduction),
        "double-sin-rate": sampled_row("sin(double)/double1", "-f", reduction),
    }


def timed(command: list[str], folder: str, device: Device) -> tuple[float, str]:
    """The whole command, with only the device's driver visible and every cache of the driver empty."""
    Path(folder, "driver.icd").write_text(device.library + "\n")
    variables = os.environ | {"OCL_ICD_FILENAMES": device.library}  # loaders differ in which of the two they read
    variables |= {"OCL_ICD_VENDORS": f"{folder}/", "POCL_CACHE_DIR": folder, "CUDA_CACHE_PATH": folder}
    variables |= {"CL_DEVICE_INDEX": str(device.ordinal), "CL_DEVICE_TYPE": device.type}
    began = time.perf_counter()
    done = subprocess.run(command, env=variables, capture_output=True, text=True, check=False)
    return time.perf_counter() - began, done.stdout or done.stderr


def has_passed(output: str) -> bool:
    return "PASSED" in output and "FAILED" not in output


def cts_rate(row: Row, build: Path, device: Device) -> tuple[float, str]:
    with tempfile.TemporaryDirectory() as folder:
        seconds, output = timed([str(build / row.cts[0]), *row.cts[1:]], folder, device)
    if not has_passed(output):
        return float("nan"), f"did not pass, after {seconds:.1f} s: {output.strip()[-200:]}"
    return row.cts_inputs * len(WIDTHS) / seconds, f"{seconds:.1f} s"


def difftest_rate(row: Row, device: Device) -> tuple[float, str]:
    only = f"builtins/{row.key.split('(')[0]}/{row.key.split('/')[1][:-1]}*"
    mode = ["--exhaustive"] if row.exhaustive else ["--time", f"{RATE_SECONDS[device.type]}s"]
    with tempfile.TemporaryDirectory() as folder:
        arguments = ["run", "--only", only, *mode, "-d", device.label, "--db", f"{folder}/db", "--json"]
        seconds, output = timed([sys.executable, "-m", "difftest", *arguments], folder, device)
    return json.loads(output)["checked"] / seconds, f"{seconds:.1f} s"


def parse_arguments(description: str) -> tuple[Device, Path | None, list[str]]:
    parser = argparse.ArgumentParser(description=description)
    parser.add_argument("--cts", type=Path, help="the CTS's build folder; without it, the CTS is left out")
    parser.add_argument("-d", "--device")
    parser.add_argument("rows", nargs="*")
    arguments = parser.parse_args()
    return select(discover().devices, arguments.device), arguments.cts, arguments.rows


def main() -> None:
    device, cts, names = parse_arguments(__doc__)
    os.environ["PYTHONPATH"] = os.pathsep.join(filter(None, (str(Path(__file__).parent), os.environ.get("PYTHONPATH"))))
    print(f"{device.label}: million results a second")
    for name in names or rows(device):
        row = rows(device)[name]
        with DeviceWorker(device) as worker:  # also builds the references, as any earlier run would have
            alone = worker.call(results_a_second, row.key, row.exhaustive)
        ours, our_time = difftest_rate(row, device)
        line = f"{name:16} difftest {ours / 1e6:7,.0f} ({our_time})  device alone {alone / 1e6:7,.0f}"
        if cts:
            theirs, their_time = cts_rate(row, cts, device)
            line += f"  CTS {theirs / 1e6:6,.0f} ({their_time})  {ours / theirs:.1f}x the CTS"
        print(line, flush=True)


if __name__ == "__main__":
    main()
