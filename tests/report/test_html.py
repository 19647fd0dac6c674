from html.parser import HTMLParser

import pytest
from msgspec.structs import replace

from difftest.model.finding import Failure, Signature, Suspect, Verdict
from difftest.model.work import Accuracy, Notes, Problem, Report
from difftest.report.html import charts
from difftest.report.html.site import write_site
from difftest.store.coverage_writer import CoverageWriter, Visits, record_time
from difftest.store.finding_writer import FindingWriter
from difftest.store.reader import Store
from difftest.store.records import Build, Confirmed, RunDevice
from tests.export.samples import HOSTILE, SQRT


class Page(HTMLParser):
    def __init__(self, path):
        super().__init__()
        self.tags, self.attributes, self.text = set(), [], ""
        self.feed(path.read_text())
        self.text = " ".join(self.text.split())

    def handle_starttag(self, tag, attributes):
        self.tags.add(tag)
        self.attributes += attributes

    def handle_data(self, data):
        self.text += f" {data}"


def night(store, build, *, fails=(), passes=(), words="plain"):
    writer = FindingWriter.begin(store, label=words)
    for operation in fails:
        failure = Failure("build-error", f"rejected: {words}", output=f"log: {words}", phase="build")
        signature = Signature("builtins", operation, failure.kind, "")
        case = replace(SQRT, source=f"{SQRT.source}// {words}")
        suspect = Suspect(
            signature, f"{operation} {words}", f"builtins/{operation}/float", case, facts=((words, words),)
        )
        writer.keep(Confirmed(suspect, failure, 20, 20), build)
    for finding in store.findings():
        if finding.signature.operation in passes:
            writer.replayed([(stored, Verdict(1000)) for stored in store.cases(finding.id)], build)
    report = Report({"builtins/exp/float": 700, "builtins/exp/float4": 300, f"litmus/{words}": 9})
    report.skipped["builtins/exp/half"] = f"lacks {words}"
    report.notes = {
        "builtins/exp/float": Notes(Accuracy(1.25, 3, "x", {-3: 0.5, 4: 1.25})),
        "builtins/exp/float4": Notes(Accuracy(7.5, 3, words, {4: 7.5})),
        f"litmus/{words}": Notes(histogram={"r0=1": 1234, words: 1}),
    }
    CoverageWriter(writer, build).record_job("group", report, 1, Visits(1), RunDevice(build, 1009, set_aside=words))
    record_time(writer, 60, (Problem(words, words),))
    writer.end("finished")


@pytest.fixture
def store(tmp_path):
    with Store(tmp_path / "difftest.db", create=True) as store:
        yield store


def test_it_opens_with_what_changed_and_every_link_is_local(store, device, tmp_path, cli):
    build, site = Build(device, "abcd"), tmp_path / "my report"
    night(store, build, fails=("sin", "cos", "tan", "log"))
    night(store, build, fails=("sin", "tan"), passes=("cos", "log"))
    night(store, build, fails=("sin", "cos", "pow"), passes=("tan", "log"))
    assert cli("report", "-o", site, "--json").json["findings"] == 5
    index = Page(site / "index.html").text
    order = ["Regressed", "cos plain", "New", "pow plain", "Fixed", "tan plain", "Trends", "Failing", "sin plain"]
    assert sorted(order, key=index.index) == order
    assert "log plain" not in index
    assert "exp 3,000 in 2 targets 1 skipped: lacks plain" in Page(site / "matrix.html").text
    assert "exp/float 7.5 of 3 ULP" in Page(site / "accuracy.html").text
    assert "r0=1 1,234" in Page(site / "litmus.html").text
    finding = Page(site / "findings" / f"{store.findings()[0].id}.html")
    assert "out[0] = sqrt(x[0]);" in finding.text
    assert "Exports c beignet piglit markdown json" in finding.text
    for path in site.rglob("*.html"):
        links = [value.partition("#")[0] for name, value in Page(path).attributes if name in ("href", "src")]
        assert all((path.parent / link).exists() for link in links)


def test_hostile_text_stays_text(store, device, tmp_path):
    words = HOSTILE + '"><img src=x onerror=alert(1)>'
    hostile = replace(device, name=words, platform=words, driver_version=words)
    night(store, Build(hostile, "abcd", words), fails=("../../sin",), words=words)
    write_site(store, tmp_path / "site")
    pages = list((tmp_path / "site").rglob("*.html"))
    assert len(pages) == 7
    for path in pages:
        page = Page(path)
        assert "<script>alert(1)</script>" in page.text
        assert not page.tags & {"script", "img"}
        assert not {name for name, _ in page.attributes} & {"onerror", "style"}
        assert not set(path.read_text()) & set("\x1b\0\u202e")


def test_every_page_tells_configurations_apart(store, device, tmp_path):
    night(store, Build(replace(device, configuration="tuned"), "abcd"), fails=("sin",))
    write_site(store, tmp_path)
    assert all(f"{device.platform} (tuned)" in Page(path).text for path in tmp_path.rglob("*.html"))


def test_an_empty_database_gets_a_report(store, tmp_path):
    assert write_site(store, tmp_path) == 0
    assert "No runs yet" in Page(tmp_path / "index.html").text


@pytest.mark.parametrize(("bound", "beyond", "bound_y"), [(2, True, 48), (1e300, False, None), (0, True, None)])
def test_a_plot_keeps_the_bound_in_view(bound, beyond, bound_y):
    plot = charts.error_plot(Accuracy(1e300, bound, "", dict.fromkeys(range(-1074, 1024), 0) | {5: 1e300}))
    assert (bool(plot.beyond), plot.bound_y) == (beyond, bound_y)
    assert (plot.within + plot.beyond).count("M") <= 128


def test_processes_write_the_same_pages(store, device, tmp_path, monkeypatch):
    night(store, Build(device, "abcd"), fails=("sin", "cos"))
    write_site(store, tmp_path / "alone")
    monkeypatch.setattr("difftest.report.html.site._MAX_SERIAL", 0)
    write_site(store, tmp_path / "shared")
    alone, shared = (
        {path.name: path.read_text() for path in (tmp_path / name).rglob("*.html")} for name in ("alone", "shared")
    )
    assert alone == shared
