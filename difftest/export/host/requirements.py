"""Writes the C that asks a device for each capability, as `device.worker.query` does."""

import re
from collections import defaultdict
from collections.abc import Container

from difftest.export import text
from difftest.export.host.writer import Writer, listed
from difftest.model import capabilities
from difftest.model.case import Case

# The headers of OpenCL 2.0, which Beignet has, lack these queries, so they are written as numbers.
_LATER_QUERIES = {
    "IL_VERSION": 0x105B,
    "ATOMIC_MEMORY_CAPABILITIES": 0x1063,
    "ATOMIC_FENCE_CAPABILITIES": 0x1064,
    "NON_UNIFORM_WORK_GROUP_SUPPORT": 0x1065,
    "OPENCL_C_ALL_VERSIONS": 0x1066,
    "OPENCL_C_FEATURES": 0x106F,
}


def write_requirements(out: Writer, case: Case, checked: Container[str] = ()) -> None:
    """Skips the test unless the device has what the Case requires, apart from what is `checked` in another way."""
    # Each image's format is looked for later, and a device without images lists none.
    implied = {"images"} if any(buffer.image for buffer in case.buffers) else set()
    groups, device = defaultdict(list), _Device(out)  # the flags of one query are tested together
    for name in case.requires:
        if name not in checked and name not in implied:
            groups[_flags_query(name) or name].append(name)
    for group in groups.values():
        out.skip_unless(device.has(group), " or ".join(group))


def _flags_query(name: str) -> str:
    """The query of which the capability is a flag that the headers have a name for, or ""."""
    query = capabilities.FLAGS[name][0] if name in capabilities.FLAGS else ""
    return "" if query in _LATER_QUERIES else query


def _constant(query: str) -> str:
    return f"{_LATER_QUERIES[query]:#x} /* {query} */" if query in _LATER_QUERIES else f"CL_DEVICE_{query}"


class _Device:
    """Gives conditions in C. It first writes the queries that they need, each once; one that fails leaves zeros."""

    def __init__(self, out: Writer) -> None:
        self.out = out
        self._answers: dict[str, str] = {}  # the variable of each query

    def has(self, group: list[str]) -> str:
        name = group[0]
        if query := _flags_query(name):
            return self._flags(query, *(f"CL_{capabilities.FLAGS[member][1]}" for member in group))
        if name in capabilities.FLAGS:
            query, _, bit = capabilities.FLAGS[name]
            flag = self._flags(query, hex(bit))
            if name == "atomic-scope-work-item":
                return flag
            return f"({self._since('3.0')} ? {flag} : {self._language_since('2.0')})"
        if version := re.fullmatch(r"opencl-(c-)?(\d\.\d)", name):
            return self._compiles(version[2]) if version[1] else self._since(version[2])
        if name.startswith("__opencl_c_"):
            is_listed = self._lists("OPENCL_C_FEATURES", name, 0)
            is_of_2 = name.removeprefix("__opencl_c_") in capabilities.OPENCL_C_2_FEATURES
            return self._language_2_or(is_listed) if is_of_2 else is_listed
        match name:
            case "full-profile":
                return f'strstr({self._text("PROFILE")}, "FULL_PROFILE")'
            case "int64":
                return f"({self.has(['full-profile'])} || {self.has(['cles_khr_int64'])})"
            case "sub-devices":
                self.out.need("device_splits")
                return "device_splits(CL_DEVICE_PARTITION_PROPERTIES)"
            case "64-bit-addresses":
                return self._flags("ADDRESS_BITS", "64")
            case "non-uniform-work-groups":
                return self._language_2_or(self._flags("NON_UNIFORM_WORK_GROUP_SUPPORT", "CL_TRUE"))
        words = self._words("IL_VERSION" if name.startswith("SPIR-V_") else "EXTENSIONS")
        return f"strstr({words}, {text.c_string(f' {name} ')})"

    def _compiles(self, version: str) -> str:
        if version < "2.0":  # every later version of OpenCL must compile these too
            return self._language_since(version)
        since_3 = self._lists("OPENCL_C_ALL_VERSIONS", "OpenCL C", int(version.replace(".", "")))
        if version >= "3.0":
            return since_3
        return f"(({self._language_since(version)} && !{self._language_since('3.0')}) || {since_3})"

    def _since(self, version: str) -> str:
        """The specification fixes how a version's text starts, so texts order as versions do."""
        return f'(strcmp({self._text("VERSION")}, "OpenCL {version}") >= 0)'

    def _language_since(self, version: str) -> str:
        return f'(strcmp({self._text("OPENCL_C_VERSION")}, "OpenCL C {version}") >= 0)'

    def _language_2_or(self, condition: str) -> str:
        return f'(strstr({self._text("OPENCL_C_VERSION")}, "OpenCL C 2.0") || {condition})'

    def _lists(self, query: str, name: str, version: int) -> str:
        self.out.need("device_lists")
        return f"device_lists({listed(_constant(query), text.c_string(name), version)})"

    def _flags(self, query: str, *flags: str) -> str:
        answer = self._ask(query, "cl_bitfield {0} = 0;\nclGetDeviceInfo(device, {1}, sizeof({0}), &{0}, NULL);")
        return "(" + " && ".join(f"{answer} & {flag}" for flag in flags) + ")"

    def _text(self, query: str) -> str:
        return self._ask(query, 'char {0}[1024] = "";\nclGetDeviceInfo(device, {1}, sizeof({0}), {0}, NULL);')

    def _words(self, query: str) -> str:
        """With a space at each end, so that a search can ask for a whole word."""
        asking = "clGetDeviceInfo(device, {1}, sizeof({0}) - 2, {0} + 1, NULL);"
        return self._ask(query, f'char {{0}}[1 << 16] = " ";\n{asking}\nstrcat({{0}}, " ");')

    def _ask(self, query: str, statements: str) -> str:
        """The variable that holds the answer. In `statements`, {0} stands for it, and {1} for the query."""
        if query not in self._answers:
            self._answers[query] = self.out.name(query)
            self.out.add(statements.format(self._answers[query], _constant(query)))
        return self._answers[query]
