"""Tests for Beignet's utest harness, and a patch that adds them to its tree."""

import email.utils
import re
from collections.abc import Callable, Mapping, Sequence

from difftest.export import text
from difftest.export.exported_finding import ExportedFinding
from difftest.export.host import trial
from difftest.export.host.programs import Builds
from difftest.export.host.requirements import write_requirements
from difftest.export.host.writer import Writer, listed
from difftest.model.program import FROM_SOURCE

_BUFFERS = 16  # the harness's MAX_BUFFER_N
_HARNESS_CHECKS = {"cl_khr_fp64": "cl_check_double()", "cl_khr_fp16": "cl_check_half()"}
_KERNEL = re.compile(r"kernel\b[^;{}]{0,400}?\bvoid\s+(\w+)\s*\(", re.ASCII)


class _HarnessWriter(Writer):
    timed_kinds = ("hang",)

    def __init__(self) -> None:
        super().__init__()
        self._slots: dict[str, int] = {}  # for the memory objects that are in the harness's `buf` array

    def call(self, function: str, *arguments: object) -> None:
        match function, arguments:
            case "clSetKernelArg", ("kernel", *rest):
                self.add(f"OCL_SET_ARG({listed(*rest)});")
            case "clEnqueueNDRangeKernel", ("queue", "kernel", rank, "NULL", "globals", "locals", 0, "NULL", "NULL"):
                self.add(f"OCL_NDRANGE({rank});")
            case "clFlush", ("queue",):
                self.add("OCL_FLUSH();")
            case "clFinish", ("queue",):
                self.add("OCL_FINISH();")
            case "clSetUserEventStatus", _:
                self.add(f"OCL_SET_USER_EVENT_STATUS({listed(*arguments)});")
            case _:
                self.add(f"OCL_CALL({listed(function, *arguments)});")

    def create(self, kind: str, variable: str, function: str, *arguments: object) -> None:
        if kind:
            self.add(f"{kind}{variable};")
        if function == "clCreateBuffer":
            self.add(f"OCL_CREATE_BUFFER({listed(variable, *arguments[1:])});")
        elif function == "clCreateUserEvent":
            self.add(f"OCL_CREATE_USER_EVENT({variable});")
        else:
            self.add(f"OCL_CALL2({listed(function, variable, *arguments)});")

    def build(self, program: str, function: str, *arguments: object) -> None:
        if function == "clLinkProgram":
            self.create("cl_program ", program, function, *arguments)
        else:
            self.call(function, program, *arguments)

    def expect(self, condition: str, message: Callable[[], str]) -> None:
        self.add(f"OCL_ASSERT({condition});")

    def comment(self, paragraph: str) -> None:
        for line in text.comment_lines(paragraph) if paragraph.strip() else ():
            self.add("// " + line.rstrip("\\ "))  # a backslash there would join the next line to it

    def heading(self, title: str) -> None:
        self.gap()
        self.comment(title)

    def struct(self, kind: str, name: str, members: Mapping[str, object]) -> None:
        self.add(f"{kind} {name};\nmemset(&{name}, 0, sizeof({name}));")
        for member, value in members.items():
            self.add(f"{name}.{member} = {value};")

    def allocated(self, pointer: str) -> None:
        self.add(f"OCL_ASSERT({pointer} != NULL);")

    def array(self, kind: str, hint: str, items: Sequence[object]) -> str:
        if hint in ("globals", "locals"):
            for axis, item in enumerate(items):
                self.add(f"{hint}[{axis}] = {item};")
            return hint
        name = self.name(hint)
        self.table(f"const {kind} {name}[]", list(map(str, items)))
        return name

    def memory_object(self, hint: str) -> tuple[str, str]:
        slot = len(self._slots)
        if slot == _BUFFERS:
            return super().memory_object(hint)
        self._slots[f"buf[{slot}]"] = slot
        return "", f"buf[{slot}]"

    def read_back(self, memory: str, array: str, *, may_map: bool) -> None:
        slot = self._slots.get(memory)
        if slot is None or not may_map:
            super().read_back(memory, array, may_map=False)
        else:
            self.add(f"OCL_MAP_BUFFER({slot});\nmemcpy({array}, buf_data[{slot}], sizeof({array}));")
            self.add(f"OCL_UNMAP_BUFFER({slot});")

    def release_memory(self, memory: str) -> None:
        if memory not in self._slots:
            super().release_memory(memory)

    def start_capture(self) -> None:
        self.add("static const int real_stdout = dup(STDOUT_FILENO);")
        self.add("struct Capture { ~Capture() { print_to(real_stdout); } } capture; // a failed call throws")
        self.add("FILE *captured = tmpfile();\nOCL_ASSERT(captured && print_to(fileno(captured)));")

    def skip_unless(self, condition: str, lacking: str) -> None:
        with self.block(f"if (!{condition})"):
            self.add(f"printf({text.c_string(f'No {lacking}, Skip!'.replace('%', '%%'))});\nreturn;")


def files(exported: ExportedFinding, *, with_issue: bool = False) -> dict[str, str]:
    """The test's files, by their path in the tree. `with_issue` keeps the test out of default runs."""
    case, name, out = exported.case, exported.name, _HarnessWriter()
    kernels, builds = trial.name_kernels(out, case), Builds(out, exported)
    # The harness builds one file, from source, once.
    by_harness = list(case.all_programs) == [0] and case.route == FROM_SOURCE and not case.calls
    for capability in case.requires:
        if capability in _HARNESS_CHECKS:
            out.add(f"if (!{_HARNESS_CHECKS[capability]})\n  return;")
    write_requirements(out, case, checked=_HARNESS_CHECKS)
    out.heading("Setup kernel")
    builds.write_repeats()
    if by_harness:
        _write_build(out, exported, kernels)
    else:
        builds.write_all(kernels, two_processes=False)
    trial.write_group_limits(out, exported, kernels)
    setup = out.take()
    trial.write_trial(out, exported, kernels, release=True)
    test = trial.render("utest.cpp", out, exported, kernels, setup=setup, builds=builds, with_issue=with_issue)
    kernel = {f"kernels/{name}.cl": "\n".join(text.source_lines(case.source)) + "\n"} if by_harness else {}
    return kernel | {f"utests/{name}.cpp": test}


def patch(findings: Sequence[ExportedFinding], added: dict[str, str]) -> str:
    """One commit for `git am`, with the `files` of these findings and their lines in CMakeLists.txt."""
    return text.TEMPLATES.get_template("utests.patch").render(
        date=email.utils.formatdate(),
        tests={exported.name: text.comment_lines(exported.title) for exported in findings},
        files={path: content.removesuffix("\n").split("\n") for path, content in sorted(added.items())},
    )


def _write_build(out: Writer, exported: ExportedFinding, kernels: trial.Kernels) -> None:
    case, file = exported.case, f'"{exported.name}.cl"'
    options = text.c_string(case.options) if case.options else "NULL"
    first, *others = [name for _, name in kernels] or [""]
    if not first:
        # The harness builds only on its way to a kernel. A failed build throws, and a wrong name does no harm.
        guess = _KERNEL.search(case.source)
        out.add(f'cl_kernel_init({file}, "{guess[1] if guess else "k"}", SOURCE, {options});')
    elif case.options:
        out.call("cl_kernel_init", file, f'"{first}"', "SOURCE", options)
    else:
        out.add(f'OCL_CREATE_KERNEL_FROM_FILE("{exported.name}", "{first}");')
    for name in others:
        out.create("", kernels[0, name], "clCreateKernel", "program", f'"{name}"')
