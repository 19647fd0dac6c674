import time

import pytest

from difftest.device.device_worker import DeviceWorker
from difftest.model.work import Job, Report, Request
from difftest.reference import clang
from difftest.reference.emulator import source
from tests.suites import Suite

suite = Suite("kernels")


@pytest.fixture
def write(tmp_path):
    """`write(k_cl="...")` makes k.cl, and gives the path of the first file."""

    def write(**texts):
        paths = [tmp_path / ".".join(name.rsplit("_", 1)) for name in texts]
        for path, text in zip(paths, texts.values(), strict=True):
            path.write_bytes(text.encode())
        return paths[0]

    return write


@pytest.fixture(scope="session")
def sound_worker(device):
    """Its worker starts before any test can plant a fault."""
    with DeviceWorker(device) as worker:
        worker.call(id)
        yield worker


@pytest.fixture
def with_clang():
    if source.missing():
        pytest.skip(source.missing())


@pytest.fixture
def without_clang(monkeypatch):
    monkeypatch.setattr(clang, "_NAMES", ())
    monkeypatch.setattr(clang, "_PACKAGE", "no_such_package")
    monkeypatch.delenv("CLANG", raising=False)
    yield clang.find.cache_clear(), clang.version.cache_clear()
    clang.find.cache_clear(), clang.version.cache_clear()


@pytest.fixture
def fuzz():
    """Runs jobs until `until` holds of their reports, and minimizes what they suspect. Every Case must fail."""

    def fuzz(worker, path, *, jobs=1, until=lambda report: report.suspects, target=None, **request):
        total = Report()
        targets = [target] if target else suite.targets(worker.device, Request((path,), **request))
        total.skipped |= {target.name: target.skip for target in targets if target.skip}
        for visit in range(jobs if len(total.skipped) < len(targets) else 0):
            report = suite.explore(Job(tuple(t for t in targets if not t.skip), visit + 1, visit, 0.02), worker)
            for name, count in report.checked.items():
                total.count(name, count)
            total.problems += report.problems
            total.skipped |= report.skipped
            deadline = time.monotonic() + 120
            total.suspects += [suite.minimize(one, worker, deadline) if one.recipe else one for one in report.suspects]
            if until(total):
                break
        for suspect in total.suspects:
            kind = suspect.signature.kind
            failure = worker.run(suspect.case).failure or worker.fresh().run(suspect.case).failure
            assert failure.kind == ("wrong-result" if kind == "difference" else kind)
        return total

    return fuzz
