import re
import time

import pytest

from difftest.export import json_case
from difftest.model.case import Buffer, Case
from difftest.model.commands import FillImage
from difftest.model.image import Format, Image
from difftest.model.validate import validate
from difftest.model.work import Job, Request
from difftest.suites.images.recipe import RECIPE
from tests.export.samples import exported
from tests.images.planted import FAULTS
from tests.suites import Suite

SUITE = Suite("images")
# Between them, these have every command and argument of images.
EXPORTED = ("one addressing mode", "one flag", "one slice", "an odd offset", "one map flag", "one column")


def hunt(worker, name, title, seeds=range(8)):
    (target,) = (target for target in SUITE.targets(worker.device, Request()) if target.name == name)
    reports = (SUITE.explore(Job((target,), seed, 0, 0), worker) for seed in seeds)
    return next(suspect for report in reports for suspect in report.suspects if suspect.title == title)


@pytest.mark.parametrize("name", FAULTS)
@pytest.mark.sampled(6)
def test_a_subtle_fault_is_found_minimized_and_exported(name, worker, plant, monkeypatch, export_all):
    fault = FAULTS[name]
    fault.plant(plant, name)
    found = SUITE.minimize(hunt(worker, fault.target, fault.title), worker, time.monotonic() + 600)
    validate(found.case)
    assert (found.title, found.recipe) == (fault.title, b"")
    assert all(buffer.image.size <= 64 * buffer.image.format.size for buffer in found.case.buffers if buffer.image)
    failure = worker.run(found.case).failure
    if name in EXPORTED:
        run = export_all(found, failure)
        assert run().returncode == 1
    monkeypatch.delenv("OPENCL_LAYERS")
    worker.restart()
    assert failure
    assert worker.run(found.case).failure is None
    assert name not in EXPORTED or run().returncode == 0


@pytest.mark.parametrize("kind", ["sRGB", "packed", "half"])
def test_a_format_that_is_converted_as_another_is_found(worker, plant, kind):
    plant("images", images=kind)
    assert hunt(worker, "images/read/2d", f"read_image converts {kind} channels wrongly")


def test_a_read_that_misses_the_kernels_own_write_is_found(worker, plant):
    plant("compiler", **{"from": "write_image", "to": "if (0) write_image"}, when="read_write")
    assert hunt(worker, "images/read_write/1d", "write_image and then read_image gives a wrong result")


def test_a_crash_hides_no_wrong_result_in_its_format(worker, plant):
    plant("images", images="a crash")
    (target,) = (one for one in SUITE.targets(worker.device, Request()) if one.name == "images/sample/1d")
    titles = {suspect.title for suspect in SUITE.explore(Job((target,), 0, 0, 0), worker).suspects}
    assert any("SIGABRT" in title for title in titles)
    assert "read_image converts normalized channels wrongly" in titles


def test_a_fault_in_making_an_image_is_not_blamed_on_what_uses_it(worker, plant):
    FAULTS["one flag"].plant(plant, "one flag")
    found = hunt(worker, "images/map/3d", FAULTS["one flag"].title)
    assert found.target == "images/create/3d"
    assert RECIPE.decode(found.recipe).filled.memory == "use_host_ptr"


@pytest.mark.slow
def test_a_wrong_texel_is_shown_by_its_coordinates(cli, plant):
    FAULTS["one map flag"].plant(plant, "one map flag")
    (finding,) = cli("run", "--only", "images/map/2d", "--time", "3s", "--json").json["findings"]
    shown = cli("show", finding["id"]).stdout
    assert re.search(r"image\(\d+, \d+\)\.[rgba] +expected", shown)
    assert "image2d_t of " in shown
    assert cli("reproduce", finding["id"]).returncode == 1
    assert cli("report", "-o", "site").returncode == 0


def test_a_device_that_lacks_the_format_cannot_run_the_case(cli, tmp_path, build_c):
    image = Buffer("image", "uint", 4, image=Image("2d", Format("RGBx", "UNORM_INT_101010"), (1, 1, 1)))
    found = exported(Case("", (image,), (FillImage("image", bytes(16), (1, 1, 1)),)))
    (tmp_path / "case.json").write_text(json_case.render(found))
    assert (cli("reproduce", "case.json").returncode, build_c(found)().returncode) == (125, 125)
