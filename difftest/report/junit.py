"""A run as JUnit XML: a suite for each device, and a test for each operation. It fails exactly when the run does."""

from collections import defaultdict
from collections.abc import Iterable
from datetime import UTC, datetime
from pathlib import Path
from xml.etree import ElementTree
from xml.etree.ElementTree import Element

from difftest.campaign.result import DeviceCoverage, Reported, RunResult
from difftest.errors import UsageError
from difftest.export.text import printable
from difftest.model.work import operation_of
from difftest.report import terminal_finding
from difftest.report.terminal import counted, some
from difftest.store.reader import Store
from difftest.store.records import StoredCase

_COUNTS = {"tests": "testcase", "failures": "failure", "errors": "error", "skipped": "skipped"}


def begin(path: Path) -> None:
    """Finds a bad path before the run rather than after, and keeps an old file from passing for this run's."""
    suite = Element("testsuite", name="difftest")
    _add(_test(suite, "difftest/run"), "error", message="the run did not finish")
    try:
        if path.is_file():
            with path.open("rb") as file:
                if file.read(1) not in (b"", b"<"):
                    raise UsageError(f"--junit would overwrite {path}, which is not XML")
        path.parent.mkdir(parents=True, exist_ok=True)
        _save(path, [suite])
    except OSError as error:
        raise UsageError(f"cannot write {path}: {error.strerror}") from None


def write(path: Path, outcome: RunResult, store: Store) -> None:
    suites = [_run_suite(outcome), *(_device_suite(tested, outcome, store) for tested in outcome.tested)]
    for suite in suites:
        suite.set("timestamp", f"{datetime.fromtimestamp(outcome.run.started, UTC):%Y-%m-%dT%H:%M:%S}")
    _save(path, suites, outcome.run.seconds)


def _run_suite(outcome: RunResult) -> Element:
    suite = Element("testsuite", name="difftest", time=f"{outcome.run.seconds:.3f}")
    test = _test(suite, "difftest/run")
    notes = [f"Run {outcome.run.id} checked {counted(outcome.checked, 'result')} with seed {outcome.run.seed}."]
    notes += [f"Fixed: {one.finding.id} {one.finding.title}" for one in outcome.fixed]
    notes += [f"A known issue no longer matches: {issue}" for issue in outcome.stale]
    _add(test, "system-out", "\n".join(notes))
    if outcome.problems:
        _add(test, "system-err", "\n".join(f"{problem.target}: {problem.message}" for problem in outcome.problems))
    for number, one in enumerate(outcome.inconclusive, 1):
        problem, test = one.problem, _test(suite, f"difftest/inconclusive {number}")
        message = ": ".join(filter(None, (problem.reason, problem.target, problem.message.partition("\n")[0])))
        if one.known:
            _add(test, "skipped", message=f"known issue: {message}")
        else:
            details = "\n".join(filter(None, (problem.device, problem.message, one.advice)))
            _add(test, "error", details, message=message, type=str(problem.reason))
    for number, why in enumerate(outcome.left_out, 1):
        _add(_test(suite, f"difftest/left out {number}"), "skipped", message=why)
    return suite


def _device_suite(tested: DeviceCoverage, outcome: RunResult, store: Store) -> Element:
    checked: dict[str, int] = defaultdict(int)
    skipped: dict[str, dict[str, list[str]]] = defaultdict(lambda: defaultdict(list))
    found: dict[str, list[tuple[Reported, str]]] = defaultdict(list)
    for target, results in tested.checked.items():
        if results:
            checked[operation_of(target)] += results
    for target, why in tested.skipped.items():
        skipped[operation_of(target)][why].append(target)
    for one in outcome.findings:
        if any(device.key == tested.device.key for device in one.devices):
            for operation, stored in _failed(store, one.finding.id, tested.device.key, outcome.run.started).items():
                found[operation].append((one, terminal_finding.details(one.finding, stored)))
    suite = Element("testsuite", name=printable(tested.device.label))
    for operation in sorted({*checked, *skipped, *found}):
        test = _test(suite, operation, tested.device.label)
        _verdict(test, found[operation], "" if operation in checked else "; ".join(skipped[operation]))
        notes = [f"{counted(checked.get(operation, 0), 'result')} checked"]
        notes += [f"skipped {some(targets)}: {why}" for why, targets in skipped[operation].items()]
        _add(test, "system-out", "\n".join(notes))
    return suite


def _failed(store: Store, finding: str, device: str, since: float) -> dict[str, StoredCase]:
    """The best Case of each operation that has shown the finding in this run, or else the best of all."""
    cases = store.cases(finding, device=device)
    tried = {stub.id for stub in store.stubs(device, finding) if stub.replayed >= since}
    failed = [stored for stored in cases if stored.id in tried and not stored.passes] or cases[:1]
    return {operation_of(stored.target): stored for stored in reversed(failed)}


def _verdict(test: Element, found: list[tuple[Reported, str]], skip: str) -> None:
    if fresh := [(one, details) for one, details in found if one.fails_the_run]:
        message = "; ".join(
            f"{one.finding.id} ({one.finding.severity}, {one.state}): {one.finding.title}" for one, _ in fresh
        )
        _add(
            test,
            "failure",
            "\n\n".join(details for _, details in fresh),
            message=message,
            type=fresh[0][0].finding.kind,
        )
    elif found:
        reasons = (
            f"known issue: {one.finding.id} {one.known.link or one.known.note}"
            if one.known
            else f"minor: {one.finding.id}"
            for one, _ in found
        )
        _add(test, "skipped", message="; ".join(map(str.strip, reasons)))
    elif skip:
        _add(test, "skipped", message=skip)


def _test(suite: Element, operation: str, device: str = "") -> Element:
    # CI systems group by class name, and some merge tests that differ only in their suite.
    group = operation.partition("/")[0]
    return _add(suite, "testcase", classname=f"{device}.{group}" if device else group, name=operation, time="0")


def _add(parent: Element, tag: str, text: str = "", /, **attributes: str) -> Element:
    element = ElementTree.SubElement(parent, tag, {name: printable(value) for name, value in attributes.items()})
    element.text = printable(text)
    return element


def _save(path: Path, suites: Iterable[Element], seconds: float = 0) -> None:
    root = Element("testsuites", name="difftest", time=f"{seconds:.3f}")
    root.extend(suites)
    for element in (root, *root):
        for attribute, tag in _COUNTS.items():
            element.set(attribute, str(sum(1 for _ in element.iter(tag))))
    del root.attrib["skipped"]  # junit-10.xsd allows it only on a suite
    ElementTree.indent(root)
    path.write_bytes(ElementTree.tostring(root, "utf-8", xml_declaration=True) + b"\n")
