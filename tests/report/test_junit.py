from xml.etree import ElementTree

import pytest

from tests.campaign import conftest as campaign

HOSTILE = '<a href="x">&amp; ]]> \x1b[2J'
# Of what junit-10.xsd allows. Jenkins's xUnit plugin refuses a file that breaks that schema.
ATTRIBUTES = {
    "testsuites": {"name", "time", "tests", "failures", "errors"},
    "testsuite": {"name", "time", "tests", "failures", "errors", "skipped", "timestamp"},
    "testcase": {"name", "time", "classname"},
    **{tag: {"type", "message"} for tag in ("failure", "error", "skipped")},
    **{tag: set() for tag in ("system-out", "system-err")},
}
toy = campaign.toy


def run(toy, *arguments):
    done = toy("run", "--time", "5m", "--junit", "out/junit.xml", *arguments)
    root = ElementTree.parse(toy.folder / "out/junit.xml").getroot()
    assert all(element.attrib.keys() <= ATTRIBUTES[element.tag] for element in root.iter())
    counts = [int(root.get(name)) for name in ("tests", "failures", "errors")]
    return done.returncode, [*counts, sum(int(suite.get("skipped")) for suite in root)], root


@pytest.mark.slow
def test_it_fails_exactly_when_the_run_does(toy, plant):
    assert run(toy)[:2] == (0, [3, 0, 0, 0])
    plant("compiler", prelude=campaign.TWIST, when="op1")
    code, counts, root = run(toy)
    assert (code, counts) == (1, [3, 1, 0, 0])
    assert "A copy is exact." in root.find(".//testcase[@name='toy/op1']/failure").text
    (toy.folder / "known.toml").write_text('[[known]]\ntarget = "toy/op1/*"\nlink = "https://bugs.example/7"')
    code, counts, root = run(toy, "--known", "known.toml")
    assert (code, counts) == (0, [3, 0, 0, 1])
    assert "bugs.example/7" in root.find(".//skipped").get("message")
    assert run(toy, "-d", "no such device")[:2] == (2, [1, 0, 1, 0])


def test_hostile_device_names_and_build_logs_stay_text(toy, plant):
    plant("unwell", name=HOSTILE)
    assert run(toy)[2][1].get("name").endswith(HOSTILE.replace("\x1b", "\\x1b"))
    plant("compiler", prelude=f"#error {HOSTILE}", when="op1")
    root = run(toy)[2]
    assert '<a href="x">&amp; ]]>' in root.find(".//failure").text
    assert root.find(".//a") is None


def test_a_file_that_is_not_xml_is_left_alone(cli, tmp_path):
    (tmp_path / "k.cl").write_text("kernel void k() {}")
    done = cli("run", "--junit", "k.cl")
    assert (done.returncode, "not XML" in done.stderr) == (2, True)
    assert (tmp_path / "k.cl").read_text() == "kernel void k() {}"


def test_a_finding_fails_each_operation_that_showed_it_in_this_run(toy, plant):
    def failing(*arguments):
        return [test.get("name") for test in run(toy, *arguments)[2].iterfind(".//testcase[failure]")]

    plant("compiler", when="op", action="crash")
    assert failing() == ["toy/op0", "toy/op1"]
    assert len(toy("list", "--json").json) == 1
    assert failing("--only", "toy/op1/*") == ["toy/op1"]
