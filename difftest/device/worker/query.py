"""Asks the loaded driver about its devices."""

import os
import re
from pathlib import Path
from typing import Any, NamedTuple

from difftest.device.worker import cl, info, signals
from difftest.device.worker.driver_hash import loaded_since
from difftest.device.worker.watchdog import scratch, watched
from difftest.errors import SetupError
from difftest.model import capabilities
from difftest.model.device import Device
from difftest.spec import versions

QUERY_SECONDS = 60


class Driver(NamedTuple):
    file: Path  # with every link followed, so it is the same under each of the library's names
    devices: list[Device]


def handles() -> list[tuple[int, Any]]:
    """Each device with its ordinal in its platform."""
    signals.prepare_for_driver()
    info.allow_any_encoding()
    # pyopencl has set this on import, and on its first call the loader in its wheel adds the drivers in `.libs` there.
    # Some versions crash if it is unset.
    os.environ["PYOPENCL_HOME"] = str(scratch())
    with watched("discovery", QUERY_SECONDS):
        return [pair for platform in _or_nothing(cl.get_platforms) for pair in enumerate(platform.get_devices())]


def describe_all(library: str) -> Driver:
    found = handles()
    try:
        file = loaded_since(library)[0].resolve()
    except OSError as error:  # the loader skips a broken driver without saying why
        raise SetupError(f"it does not load: {error}") from None
    with watched("discovery", QUERY_SECONDS):
        return Driver(file, [_describe(handle, library, ordinal) for ordinal, handle in found])


def _describe(handle: Any, library: str, ordinal: int) -> Device:
    return Device(
        platform=handle.platform.name.strip(),
        platform_version=handle.platform.version.strip(),
        name=handle.name.strip(),
        vendor=handle.vendor.strip(),
        version=handle.version.strip(),
        driver_version=handle.driver_version.strip(),
        type="cpu" if handle.type & cl.device_type.CPU else "gpu" if handle.type & cl.device_type.GPU else "other",
        library=library,
        ordinal=ordinal,
        capabilities=frozenset(_capabilities(handle)),
        compute_units=handle.max_compute_units,
        max_clock_frequency=handle.max_clock_frequency,
        max_work_group_size=handle.max_work_group_size,
        max_work_item_sizes=tuple(handle.max_work_item_sizes),
        global_mem_size=handle.global_mem_size,
        local_mem_size=handle.local_mem_size,
        max_alloc_size=handle.max_mem_alloc_size,
        base_address_alignment=handle.mem_base_addr_align // 8,
        address_bits=handle.address_bits,
    )


def _capabilities(handle: Any) -> set[str]:
    api = _version(handle.version)
    names = {*handle.extensions.split(), *(f"opencl-{version}" for version in versions.API if version <= api)}
    for name, (query, _, bit) in capabilities.FLAGS.items():
        if query.startswith("ATOMIC") and api < "3.0":
            # OpenCL 2.x mandates every order and scope, 1.x has none, and neither has the query.
            present = _version(handle.opencl_c_version) >= "2.0" and name != "atomic-scope-work-item"
        else:
            present = bool((_or_nothing(handle.get_info, getattr(cl.device_info, query)) or 0) & bit)
        if present:
            names.add(name)
    if api >= "3.0":
        names |= {feature.name for feature in _or_nothing(handle.get_info, cl.device_info.OPENCL_C_FEATURES)}
        listed = _or_nothing(handle.get_info, cl.device_info.OPENCL_C_ALL_VERSIONS)
        names |= {f"opencl-c-{entry.version >> 22}.{entry.version >> 12 & 0x3FF}" for entry in listed}
    language = _version(handle.opencl_c_version) if api > "1.0" else api
    names |= {f"opencl-c-{version}" for version in versions.LANGUAGES if version <= language < "3.0"}
    if language == "2.0":
        names |= {f"__opencl_c_{feature}" for feature in capabilities.OPENCL_C_2_FEATURES}
    if language == "2.0" or (api >= "3.0" and _or_nothing(getattr, handle, "non_uniform_work_group_support")):
        names.add("non-uniform-work-groups")
    if api >= "2.1":
        names |= set(re.findall(r"SPIR-V_\d\.\d", _or_nothing(getattr, handle, "il_version") or ""))
    by_counts = cl.device_partition_property.BY_COUNTS in _or_nothing(getattr, handle, "partition_properties")
    if api >= "1.2" and by_counts and handle.partition_max_sub_devices > 1:
        names.add("sub-devices")
    if handle.address_bits == 64:
        names.add("64-bit-addresses")
    if handle.profile == "FULL_PROFILE":
        names |= {"full-profile", "int64"}
    if "cles_khr_int64" in names:
        names.add("int64")
    return names


def _version(text: str) -> str:
    match = re.search(r"\d\.\d", text)
    return match[0] if match else "1.0"


def _or_nothing(query: Any, *args: object) -> Any:
    """Drivers answer a query for something they lack with an error."""
    try:
        return query(*args)
    except cl.Error:
        return ()
