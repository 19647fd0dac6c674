import pytest
from markdown_it import MarkdownIt
from msgspec.structs import replace

from difftest.export import json_case, markdown
from difftest.model.finding import Failure, Mismatch, Signature, Suspect
from difftest.store.finding_writer import FindingWriter
from difftest.store.reader import Store
from difftest.store.records import Build, Confirmed
from tests.export.samples import ATOMIC, EVERYTHING, HOSTILE, SQRT, exported

WRONG = Failure("wrong-result", "out[0] is 1.5", mismatches=(Mismatch(0, "out[0]", "1.4", "1.5 (0x3fc00000)", 9.5),))


@pytest.fixture
def ids(tmp_path, device):
    """A wrong result with a large and a small Case, and a crash."""
    kept = [
        ("sqrt", "float16", ATOMIC, WRONG),
        ("sqrt", "float", SQRT, WRONG),
        ("copy", "int", EVERYTHING, Failure("crash", "it dies")),
    ]
    with Store(tmp_path / "difftest.db", create=True) as store:
        writer, found = FindingWriter.begin(store), {}
        for operation, form, case, failure in kept:
            signature = Signature("builtins", operation, failure.kind, "")
            suspect = Suspect(signature, f"{operation} fails", f"builtins/{operation}/{form}", case)
            found[operation] = writer.keep(Confirmed(suspect, failure, 3, 4), Build(device, "abcd")).finding
    return found


def test_it_takes_the_smallest_case_unless_told_a_target(cli, ids, tmp_path):
    for arguments, case in (((), SQRT), (("--target", "*16"), ATOMIC)):
        (file,) = cli("export", ids["sqrt"][:5], "--format", "json", "-o", "a b", *arguments, "--json").json["files"]
        assert json_case.load(tmp_path / file).case == case
    assert cli("export", file, "--format", "c", "--db", "none.db").stdout == "repro.c\n"


def test_one_finding_never_replaces_the_file_of_another(cli, ids):
    names = [cli("export", ids[key], "-f", "c").stdout.strip() for key in ("sqrt", "copy", "sqrt")]
    assert names == ["repro.c", f"builtin_copy_{ids['copy']}.c", "repro.c"]


def test_what_the_driver_names_is_exported_under_one_name_whatever_the_case(cli, device, tmp_path):
    failure = Failure("crash", "it asserts", "x > 0", named=True)
    with Store(tmp_path / "difftest.db", create=True) as store:
        for suite in ("builtins", "queue"):
            suspect = Suspect(Signature(suite, "op", "crash", ""), "op crashes", f"{suite}/op", SQRT)
            key = FindingWriter.begin(store).keep(Confirmed(suspect, failure), Build(device, "abcd")).finding
    names = {cli("export", key, "-f", "json", "--target", glob).stdout for glob in ("builtins/*", "queue/*")}
    assert names == {f"driver_{key}.json\n"}
    assert json_case.load(tmp_path / f"driver_{key}.json").signature.id == key


def test_all_become_one_patch(cli, ids, tmp_path):
    assert cli("export", "all", "--format", "beignet", "--with-issue", "-o", "out").returncode == 0
    (patch,) = (tmp_path / "out").glob("*.patch")
    assert patch.read_text().count("+MAKE_UTEST_FROM_FUNCTION_WITH_ISSUE(") == 2


def test_piglit_says_why_not(cli, ids):
    alone, both = (cli("export", what, "-f", "piglit", "--json") for what in (ids["copy"], "--all"))
    assert (alone.returncode, both.returncode, len(both.json["files"])) == (2, 0, 1)
    assert "single kernel launch" in alone.stderr


def test_bad_usage_is_explained(cli, ids):
    mistakes = {"no finding to export": ("--all", "--kind", "hang"), "the folder": (ids["sqrt"], "-o", "difftest.db")}
    for message, arguments in (mistakes | {"name the findings": ()}).items():
        done = cli("export", "-f", "c", *arguments)
        assert (done.returncode, message in done.stderr) == (2, True)
    assert cli("export", "--no-such-option", "--json").json == {"error": "bad usage"}


def test_the_markdown_has_what_a_maintainer_asks_for():
    found = exported(SQRT, WRONG, trials=4, hits=3, facts=(("Cured by", "Building with -cl-opt-disable."),))
    report = markdown.render(found)
    wanted = ["pthread", "0123abcd", SQRT.source, "2.0 (0x40000000)", "1.5 (0x3fc00000)", "9.5 ULP", "3 of 4"]
    wanted += ["It is exact enough.", "-cl-opt-disable", f"difftest reproduce {found.id}", "int main("]
    assert [text for text in wanted if text not in report] == []


def test_hostile_text_stays_text_in_markdown():
    hostile = HOSTILE + " [link](http://x) ![i](y) <img src=x> **b** _e_ @user"
    found = exported(replace(SQRT, source=hostile, options=hostile), Failure("crash", hostile, output=hostile))
    found = replace(found, title=hostile, facts=((hostile, hostile),), origin=replace(found.origin, name=hostile))
    page = MarkdownIt().enable("table").render(markdown.render(found))
    assert [tag for tag in ("<script", "<a ", "<img", "<strong", "<em", "<hr", "\x1b") if tag in page] == []
    assert page.count("<td>") == page.count("</tr>") * 2 - 2 * page.count("<thead>") + len(SQRT.buffers)
