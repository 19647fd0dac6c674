"""Writes the C that asks a device for each capability, as `device.worker.query` does."""

import re
from collections import defaultdict
from collections.abc import Iterable

from difftest.export import text
from difftest.export.host.writer import Writer, listed
from difftest.model import capabilities

# The headers of OpenCL 2.0, which Beignet has, lack these queries, so they are written as numbers.
_LATER_QUERIES = {
    "IL_VERSION": 0x105B,
    "ATOMIC_MEMORY_CAPABILITIES": 0x1063,
    "ATOMIC_FENCE_CAPABILITIES": 0x1064,
    "NON_UNIFORM_WORK_GROUP_SUPPORT": 0x1065,
    "OPENCL_C_ALL_VERSIONS": 0x1066,
    "OPENCL_C_FEATURES": 0x106F,
}


def write_requirements(out: Writer, names: Iterable[str]) -> None:
    """Skips the test unless the device has them all. Flags of one query are asked for together."""
    groups = defaultdict(list)
    for name in names:
        groups[_flags_query(name) or name].append(name)
    for group in groups.values():
        out.skip_unless(_condition(out, group), " or ".join(group))


def _flags_query(name: str) -> str:
    """The query of which the capability is a flag that the headers have a name for, or ""."""
    query = capabilities.FLAGS[name][0] if name in capabilities.FLAGS else ""
    return "" if query in _LATER_QUERIES else query


def _condition(out: Writer, group: list[str]) -> str:
    def ask(helper: str, query: str, *arguments: object) -> str:
        out.need(f"device_{helper}")
        constant = f"{_LATER_QUERIES[query]:#x} /* {query} */" if query in _LATER_QUERIES else f"CL_DEVICE_{query}"
        return f"device_{helper}({listed(constant, *arguments)})"

    def language() -> str:
        return ask("version", "OPENCL_C_VERSION")

    name = group[0]
    if query := _flags_query(name):
        return ask("has", query, " | ".join(f"CL_{capabilities.FLAGS[member][1]}" for member in group))
    if name in capabilities.FLAGS:
        query, _, bit = capabilities.FLAGS[name]
        if name == "atomic-scope-work-item":
            return ask("has", query, hex(bit))
        return f"({ask('version', 'VERSION')} < 30 ? {language()} >= 20 : {ask('has', query, hex(bit))})"
    if version := re.fullmatch(r"opencl-(c-)?(\d)\.(\d)", name):
        number = version[2] + version[3]
        if not version[1]:
            return f"({ask('version', 'VERSION')} >= {number})"
        if number < "20":  # every later version of OpenCL must compile these too
            return f"({language()} >= {number})"
        before_3 = f"({language()} >= {number} && {language()} < 30)" if number < "30" else ""
        since_3 = ask("lists", "OPENCL_C_ALL_VERSIONS", text.c_string("OpenCL C"), number)
        return f"({before_3} || {since_3})" if before_3 else since_3
    if name.startswith("__opencl_c_"):
        if name.removeprefix("__opencl_c_") in capabilities.OPENCL_C_2_FEATURES:
            return f"({language()} == 20 || {ask('lists', 'OPENCL_C_FEATURES', text.c_string(name), 0)})"
        return ask("lists", "OPENCL_C_FEATURES", text.c_string(name), 0)
    match name:
        case "full-profile":
            return ask("says", "PROFILE", '"FULL_PROFILE"')
        case "int64":
            return f"({_condition(out, ['full-profile'])} || {_condition(out, ['cles_khr_int64'])})"
        case "sub-devices":
            return ask("splits", "PARTITION_PROPERTIES")
        case "64-bit-addresses":
            return ask("has", "ADDRESS_BITS", 64)
        case "non-uniform-work-groups":
            return f"({language()} == 20 || {ask('has', 'NON_UNIFORM_WORK_GROUP_SUPPORT', 1)})"
    return ask("says", "IL_VERSION" if name.startswith("SPIR-V_") else "EXTENSIONS", text.c_string(name))
