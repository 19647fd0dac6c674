"""Collects C statements. Beignet's exporter overrides the methods for which its harness has macros."""

import functools
import re
import textwrap
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from pathlib import Path

from difftest.export import text
from difftest.model.types import Scalar

_RESERVED = frozenset(Path(__file__).with_name("reserved.txt").read_text().split())
_RESERVED_PREFIX = re.compile(r"_|cl_|expect_|s[aiv]_|sig")
_WIDTH = 110


class Writer:
    timed_kinds: tuple[str, ...] = ("crash", "hang")  # the failures whose test runs under an alarm

    def __init__(self, *, shows_build_log: bool = False) -> None:
        self.shows_build_log = shows_build_log
        self.lines: list[str] = []
        self.helpers: dict[str, None] = {}  # the text of each, in order of dependence
        self.needed: set[str] = set()  # the names of those that have a template
        self._names: set[str] = set(_RESERVED)
        self._indent = "  "

    def name(self, wanted: str) -> str:
        """A new identifier that is no keyword, macro or name of the harness."""
        stem = wanted.lower()
        stem = "my_" + stem.lstrip("_") if _RESERVED_PREFIX.match(stem) else stem
        name, number = stem, 1
        while name in self._names:
            number += 1
            name = f"{stem}_{number}"
        self._names.add(name)
        return name

    def add(self, statement: str) -> None:
        self.lines += [self._indent + line for line in statement.split("\n")]

    def gap(self) -> None:
        if self.lines and self.lines[-1]:
            self.lines.append("")

    def comment(self, paragraph: str) -> None:
        if paragraph.strip():
            self.add(text.c_comment([paragraph]))

    def heading(self, title: str) -> None:
        """Starts a part of the test. A C file is kept short, and has none."""

    def take(self) -> str:
        """Returns the statements so far, and starts again with none."""
        lines, self.lines = self.lines, []
        return "\n".join(lines).strip("\n")

    @contextmanager
    def block(self, head: str) -> Iterator[None]:
        """Indents what is added inside under `head`, with braces unless that is one simple statement."""
        start, outer = len(self.lines), self._indent
        self.add(head)
        self._indent += "  "
        yield
        self._indent = outer
        if sum(not line.endswith(",") for line in self.lines[start + 1 :]) > 1:
            self.lines[start] += " {"
            self.add("}")

    def table(self, declaration: str, items: Sequence[str]) -> None:
        joined = ", ".join(items)
        if len(declaration) + len(joined) < _WIDTH:
            self.add(f"{declaration} = {{{joined}}};")
            return
        rows = [items[0]]
        for item in items[1:]:
            if len(rows[-1]) + len(item) < _WIDTH:
                rows[-1] += f", {item}"
            else:
                rows.append(item)
        self.add(f"{declaration} = {{\n" + textwrap.indent(",\n".join(rows), "  ") + "};")

    def need(self, helper: str, scalar: Scalar | None = None) -> None:
        """Adds templates/helpers/HELPER.c to the file."""
        self.needed.add(helper)
        self.helpers[_helper(helper, scalar)] = None

    def expect(self, condition: str, message: Callable[[], str]) -> None:
        """`message` gives the arguments of a printf, and is called only if they are wanted."""
        self.verify(condition, message())

    def verify(self, condition: str, arguments: str) -> None:
        """An `expect` that prints its message in any harness."""
        self.need("wrong")
        self.need("expect")
        self.add(
            f"VERIFY({condition}," + (" " if len(condition + arguments) < _WIDTH else "\n       ") + f"{arguments});"
        )

    def declare(self, text: str, *, file_scope: bool) -> None:
        if file_scope:
            self.helpers[text] = None
        else:
            self.add(text)

    def call(self, function: str, *arguments: object) -> None:
        self.add(f"CHECK({function}({listed(*arguments)}));")

    def create(self, kind: str, variable: str, function: str, *arguments: object) -> None:
        """Stores the object that a function returns in `variable`, and declares it if `kind` gives its C type."""
        self.add(f"{kind}{variable} = {function}({listed(*arguments)}, &status); CHECK(status);")

    def build(self, program: str, function: str, *arguments: object) -> None:
        """For a call that fails if the driver rejects the program. That of clLinkProgram declares it."""
        outcome = f"{function}({listed(program, *arguments)})"
        if function == "clLinkProgram":
            self.add(f"cl_program {program} = {function}({listed(*arguments)}, &status);")
            outcome = "status"
        if self.shows_build_log:
            self.add(f'if ((status = {outcome})) rejected({program}, "{function}");')
        else:
            self.add(f"CHECK({outcome});")

    def allocated(self, pointer: str) -> None:
        self.skip_unless(pointer, "memory")

    def array(self, kind: str, hint: str, items: Sequence[object]) -> str:
        """A pointer to these items."""
        return f"({kind}[]){{{listed(*items)}}}"

    def struct(self, kind: str, name: str, members: Mapping[str, object]) -> None:
        """Declares one whose other members are zero."""
        self.table(f"{kind} {name}", [f".{member} = {value}" for member, value in members.items()])

    def memory_object(self, hint: str) -> tuple[str, str]:
        """The `kind` and `variable` to pass to `create` for a new buffer."""
        return "cl_mem ", self.name(f"{hint}_mem")

    def read_back(self, memory: str, array: str, *, may_map: bool) -> None:
        self.call("clEnqueueReadBuffer", "queue", memory, "CL_TRUE", 0, f"sizeof({array})", array, 0, "NULL", "NULL")

    def release_memory(self, memory: str) -> None:
        self.call("clReleaseMemObject", memory)

    def start_capture(self) -> None:
        """Sends standard output to the file `captured`, until `print_to(real_stdout)`."""
        self.add("FILE *captured = tmpfile();")
        self.skip_unless("(captured && print_to(fileno(captured)))", "a temporary file")

    def skip_unless(self, condition: str, lacking: str) -> None:
        skip = f"quit(125, {text.c_string(f'SKIP: the device lacks {lacking}')});"
        self.add(f"if (!{condition})" + (" " if len(condition + skip) < _WIDTH else "\n  ") + skip)


def listed(*items: object) -> str:
    return ", ".join(map(str, items))


@functools.cache
def _helper(name: str, scalar: Scalar | None) -> str:
    return text.TEMPLATES.get_template(f"helpers/{name}.c").render(t=scalar).strip()
