"""Asks the device for each capability, as `device.query` does."""

import re
from collections import defaultdict
from collections.abc import Iterable

from difftest.export import text
from difftest.export.host.writer import Writer
from difftest.model import capabilities

# The headers of OpenCL 2.0, which Beignet has, lack these names.
_OPENCL_3 = {
    "ATOMIC_MEMORY_CAPABILITIES": 0x1063,
    "ATOMIC_FENCE_CAPABILITIES": 0x1064,
    "OPENCL_C_ALL_VERSIONS": 0x1066,
    "OPENCL_C_FEATURES": 0x106F,
}
_FULL_PROFILE = 'device_says(CL_DEVICE_PROFILE, "FULL_PROFILE")'
_LANGUAGE = "device_version(CL_DEVICE_OPENCL_C_VERSION)"
_API = "device_version(CL_DEVICE_VERSION)"
_OTHERS = {
    "full-profile": _FULL_PROFILE,
    "int64": f'({_FULL_PROFILE} || device_says(CL_DEVICE_EXTENSIONS, "cles_khr_int64"))',
    "64-bit-addresses": "device_has(CL_DEVICE_ADDRESS_BITS, 64)",
    "non-uniform-work-groups": f"({_LANGUAGE} == 20 || device_has(0x1065 /* NON_UNIFORM_WORK_GROUP_SUPPORT */, 1))",
}


def write_requirements(out: Writer, names: Iterable[str]) -> None:
    """Skips the test unless the device has them all. Flags of one query are asked for together."""
    groups = defaultdict(list)
    for name in names:
        is_flag = name in capabilities.FLAGS and capabilities.FLAGS[name][0] not in _OPENCL_3
        groups[capabilities.FLAGS[name][0] if is_flag else "", "" if is_flag else name].append(name)
    for (query, name), group in groups.items():
        if query:
            flags = " | ".join(f"CL_{capabilities.FLAGS[member][1]}" for member in group)
            condition = f"device_has(CL_DEVICE_{query}, {flags})"
        else:
            condition = _condition(name)
        for helper in re.findall(r"\bdevice_[a-z]+(?=\()", condition):
            out.need(helper)
        out.skip_unless(condition, " or ".join(group))


def _condition(name: str) -> str:
    if name in capabilities.FLAGS:
        query, _, bit = capabilities.FLAGS[name]
        asked = f"device_has({_query(query)}, {bit:#x})"
        return asked if name == "atomic-scope-work-item" else f"({_API} < 30 ? {_LANGUAGE} >= 20 : {asked})"
    if version := re.fullmatch(r"opencl-(c-)?(\d)\.(\d)", name):
        number = version[2] + version[3]
        if not version[1]:
            return f"({_API} >= {number})"
        listed = f'device_lists({_query("OPENCL_C_ALL_VERSIONS")}, "OpenCL C", {number})'
        return listed if number >= "30" else f"(({_LANGUAGE} >= {number} && {_LANGUAGE} < 30) || {listed})"
    if name.startswith("__opencl_c_"):
        listed = f"device_lists({_query('OPENCL_C_FEATURES')}, {text.c_string(name)}, 0)"
        in_opencl_c_2 = name.removeprefix("__opencl_c_") in capabilities.OPENCL_C_2_FEATURES
        return f"({_LANGUAGE} == 20 || {listed})" if in_opencl_c_2 else listed
    return _OTHERS.get(name) or f"device_says(CL_DEVICE_EXTENSIONS, {text.c_string(name)})"


def _query(name: str) -> str:
    return f"{_OPENCL_3[name]:#x} /* {name} */"
