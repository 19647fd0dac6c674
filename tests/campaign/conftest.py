import json
import os
import subprocess
import sys
import time
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[2]
TWIST = "#define TWIST(x) x + 1"


class Toy:
    """Runs the real command in an empty folder, with only the suite of toy.py."""

    def __init__(self, folder):
        self.folder = folder
        self.started = []

    def start(self, *arguments):
        jobs = ["--jobs", "1"] * (arguments[0] == "run")
        return self.python(
            "-m", "tests.campaign.toy", *map(str, arguments), *jobs, stdout=subprocess.PIPE, stderr=subprocess.PIPE
        )

    def python(self, *arguments, **streams):
        environment = os.environ | {"PYTHONPATH": str(ROOT), "TOY_LOG": str(self.folder / "jobs")}
        self.started.append(
            subprocess.Popen([sys.executable, *arguments], cwd=self.folder, env=environment, text=True, **streams)
        )
        return self.started[-1]

    def finish(self, process):
        process.out, process.err = process.communicate(timeout=300)
        assert "Traceback" not in process.err, process.err
        process.json = json.loads(process.out) if "--json" in process.args and process.out else None
        return process

    def __call__(self, *arguments):
        return self.finish(self.start(*arguments))

    @property
    def jobs(self):
        log = self.folder / "jobs"
        return [json.loads(line) for line in log.read_text().splitlines()] if log.exists() else []


def wait_until(condition):
    deadline = time.monotonic() + 200
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.05)


@pytest.fixture
def toy(device, tmp_path):
    runner = Toy(tmp_path)
    yield runner
    for process in runner.started:
        process.kill()
        process.wait()
