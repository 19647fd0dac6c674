"""The parts of a test that the `c` and `beignet` exports share."""

import itertools
import math

from difftest.export import text
from difftest.export.exported_finding import ExportedFinding
from difftest.export.host.calls import Calls
from difftest.export.host.checks import buffers_of, is_guard, write_check
from difftest.export.host.enqueue import Enqueuer
from difftest.export.host.memory import Buffers
from difftest.export.host.writer import Writer
from difftest.model.case import Case, Queue
from difftest.model.commands import Launch
from difftest.model.expectations import PRINTED_LIMIT, OfCall

Kernels = dict[tuple[int, str], str]  # the C variable of each `Launch.callee`

BUILD_SECONDS = 120
_SMALL_GROUP = 32  # work-items that any device is taken to run in one group, to keep the usual test short


def render(template: str, out: Writer, exported: ExportedFinding, kernels: Kernels, **parts: object) -> str:
    """Fills in a test's template. The statements that are still in `out` become the body of its trial."""
    return text.TEMPLATES.get_template(template).render(
        parts,
        finding=exported,
        case=exported.case,
        kind=exported.failure.kind,
        kernels=list(kernels.values()),
        body=out.take(),
        helpers=out.helpers,
        checks="wrong" in out.needed,
        build_seconds=BUILD_SECONDS,
        seconds=math.ceil(exported.case.timeout),
    )


def launches(case: Case) -> list[Launch]:
    return [command for command in case.commands if isinstance(command, Launch)]


def name_kernels(out: Writer, case: Case) -> Kernels:
    """The first is always `kernel`, as in Beignet's harness."""
    callees = dict.fromkeys(launch.callee for launch in launches(case))
    return {callee: out.name(f"kernel_{callee[1]}") if index else "kernel" for index, callee in enumerate(callees)}


def write_group_limits(out: Writer, exported: ExportedFinding, kernels: Kernels) -> None:
    """Skips the test on a device whose work-groups are too small, since that is no bug."""
    for callee, kernel in kernels.items():
        items = max(math.prod(launch.local_size or ()) for launch in launches(exported.case) if launch.callee == callee)
        if items > (1 if exported.failure.kind == "api-error" else _SMALL_GROUP):
            out.need("group_limit")
            out.skip_unless(f"runs_groups_of({kernel}, {items})", f"work-groups of {items}")


def write_trial(out: Writer, exported: ExportedFinding, kernels: Kernels, *, release: bool) -> None:
    """Makes the buffers, issues the commands and checks the expectations."""
    case = exported.case
    if case.calls:
        calls = Calls(out, case)
        calls.write_all()
        _write_checks(out, calls.memory, exported)
        out.gap()
        calls.release()
        return
    if not case.commands and not case.expectations:
        return
    read = {name for expectation in case.expectations for name in buffers_of(expectation)}
    if exported.failure.kind not in ("wrong-result", "difference") and exported.failure.phase != "build":
        read = {buffer.name for buffer in case.buffers}  # the driver may have failed in any read
    if case.buffers:
        out.heading("Setup buffers")
    memory = Buffers(out, case, read)
    out.heading("Run the kernel" if launches(case) else "Run the commands")
    enqueuer = Enqueuer(out, case, memory, kernels)
    if case.prints:
        out.need("capture")
        out.start_capture()
    enqueuer.issue_all()
    if not _ends_in_a_read(exported, read & memory.objects.keys()):
        enqueuer.finish()
    if case.prints:
        _end_capture(out, close=release)
    if case.expectations:
        out.heading("Check results")
    only_launches = len(launches(case)) == len(case.commands)
    memory.read_back(may_map=only_launches and all(buffer.memory == "device" for buffer in case.buffers))
    _write_checks(out, memory, exported)
    if release:
        out.heading("Clean up")
        enqueuer.release()
        memory.release()


def _ends_in_a_read(exported: ExportedFinding, read: set[str]) -> bool:
    """Whether a blocking read does all that clFinish would: it follows a lone launch, on an in-order queue."""
    case = exported.case
    is_lone = len(case.commands) == len(launches(case)) == 1 and case.queues == (Queue(),)
    return is_lone and bool(read) and not case.prints and exported.failure.kind != "api-error"


def _end_capture(out: Writer, *, close: bool) -> None:
    """Leaves the text in `printed`, as `model.expectations.as_printed` gives it."""
    out.add(text.TEMPLATES.get_template("helpers/read_printed.jinja").render(limit=PRINTED_LIMIT).strip())
    if close:
        out.add("fclose(captured);")


def _write_checks(out: Writer, memory: Buffers, exported: ExportedFinding) -> None:
    """Guard bytes are left out if the failure is known to be elsewhere."""
    wanted, mismatches = exported.case.expectations, exported.failure.mismatches
    is_elsewhere = mismatches and not any(is_guard(wanted[one.expectation]) for one in mismatches)
    final = (one for one in wanted if not (isinstance(one, OfCall) or (is_elsewhere and is_guard(one))))
    for rule, expectations in itertools.groupby(final, key=lambda expectation: expectation.rule):
        out.comment(rule)
        for expectation in expectations:
            write_check(out, memory, expectation)
