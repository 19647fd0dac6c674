"""Faults in the calls for buffers and SVM, and those that images share with them."""

from functools import partial

from difftest.model.calls import Ref
from difftest.model.commands import ValueArg
from difftest.spec.api.constants import UNKNOWN, UNUSED_BIT
from difftest.suites.api.actions.objects import make_buffer, make_image
from difftest.suites.api.faults.site import Changes, Fault, Site
from difftest.suites.api.model import Model, Thing

_VALUE, _V1_2 = "INVALID_VALUE", ("opencl-1.2",)
_BUFFER, _IMAGE = "CreateBuffer(WithProperties)?", "CreateImage.*"
_RANGES, _RECTS = "(Read|Write|Fill|Map)Buffer", "(Read|Write|Copy)BufferRect"
_FILLS = "FillBuffer|SVMMemFill"


def _restricted(site: Site, access: str) -> Ref:
    size = len(site.thing("buffer").words)
    return site.spare(lambda model: make_buffer(model, size, access))


def _host_access(site: Site) -> Changes:
    reads = "Read" in site.function or site.args.get("map_flags") == "CL_MAP_READ"
    return {"buffer": _restricted(site, f"CL_MEM_HOST_{'WRITE' if reads else 'READ'}_ONLY")}


def _beyond(site: Site, side: str, offset: str) -> Changes:
    """The range ends one word past the buffer."""
    return {offset: site.thing(side).size - site.number("size") + 4}


def _sub_buffer(site: Site) -> Changes:
    def make(model: Model) -> Thing:
        return model.make("buffer", "clCreateSubBuffer", {}, **site.args)

    return {"buffer": site.spare(make), "window": (0, 4)}


def _pattern(size: int) -> Changes:
    return {"pattern": ValueArg("uchar", bytes(max(size, 4))), "pattern_size": size, "size": size or 4}


FAULTS = (
    Fault("a buffer of no bytes", _BUFFER, {"size": 0}, "INVALID_BUFFER_SIZE"),
    Fault(
        "a buffer larger than the device allows",
        _BUFFER,
        lambda site: {"size": site.past("CL_DEVICE_MAX_MEM_ALLOC_SIZE"), "flags": 0, "host": None},
        "INVALID_BUFFER_SIZE",
    ),
    Fault(
        "a missing host pointer",
        f"{_BUFFER}|{_IMAGE}",
        {"flags": "CL_MEM_COPY_HOST_PTR", "host": None},
        "INVALID_HOST_PTR",
    ),
    Fault("a host pointer that no flag asks for", _BUFFER, {"flags": "CL_MEM_READ_WRITE"}, "INVALID_HOST_PTR"),
    Fault(
        "memory flags that are not valid: flags that exclude each other",
        _BUFFER,
        {"flags": "CL_MEM_USE_HOST_PTR | CL_MEM_COPY_HOST_PTR"},
        _VALUE,
    ),
    Fault(
        "memory flags that are not valid: two kinds of access",
        f"{_BUFFER}|{_IMAGE}|CreateSubBuffer",
        lambda site: (
            {"flags": "CL_MEM_READ_ONLY | CL_MEM_WRITE_ONLY"} | ({"host": None} if "host" in site.args else {})
        ),
        _VALUE,
    ),
    Fault(
        "memory flags that are not valid: an unknown memory flag",
        f"{_BUFFER}|{_IMAGE}",
        {"flags": UNUSED_BIT, "host": None},
        _VALUE,
    ),
    Fault(
        "an unknown memory property",
        "Create(Buffer|Image)WithProperties",
        {"properties": (UNKNOWN, 0, 0)},
        "INVALID_PROPERTY",
    ),
    Fault(
        "a sub-buffer that is not valid: a sub-buffer of a sub-buffer",
        "CreateSubBuffer",
        _sub_buffer,
        "INVALID_MEM_OBJECT",
    ),
    Fault(
        "a sub-buffer that is not valid: a sub-buffer past the end",
        "CreateSubBuffer",
        lambda site: {"window": (0, site.thing("buffer").size + 1)},
        _VALUE,
    ),
    Fault(
        "a sub-buffer that is not valid: a sub-buffer of no bytes",
        "CreateSubBuffer",
        {"window": (0, 0)},
        "INVALID_BUFFER_SIZE",
    ),
    Fault("a sub-buffer that is not valid: a sub-buffer with no region", "CreateSubBuffer", {"window": None}, _VALUE),
    Fault(
        "a sub-buffer that is not valid: a sub-buffer of an unknown type", "CreateSubBuffer", {"type": UNKNOWN}, _VALUE
    ),
    Fault(
        "a sub-buffer that is not valid: a sub-buffer that is not aligned",
        "CreateSubBuffer",
        {"window": (1, 4)},
        "MISALIGNED_SUB_BUFFER_OFFSET",
    ),
    Fault(
        "a sub-buffer that is not valid: a sub-buffer with a host flag",
        "CreateSubBuffer",
        {"flags": "CL_MEM_ALLOC_HOST_PTR"},
        _VALUE,
    ),
    Fault(
        "a sub-buffer that is not valid: a sub-buffer with more access than its parent",
        "CreateSubBuffer",
        lambda site: {"buffer": _restricted(site, "CL_MEM_READ_ONLY"), "flags": "CL_MEM_READ_WRITE"},
        _VALUE,
    ),
    Fault(
        "a range that is not in its buffer: a range past the end of a buffer",
        _RANGES,
        lambda site: _beyond(site, "buffer", "offset"),
        _VALUE,
    ),
    Fault(
        "a range that is not in its buffer: a copy from past the end",
        "CopyBuffer",
        lambda site: _beyond(site, "source", "source_offset"),
        _VALUE,
    ),
    Fault(
        "a range that is not in its buffer: a copy to past the end",
        "CopyBuffer",
        lambda site: _beyond(site, "target", "target_offset"),
        _VALUE,
    ),
    Fault(
        "a range that is not in its buffer: a range whose end wraps around",
        _RANGES,
        lambda site: {"offset": -site.number("size")},
        _VALUE,
    ),
    Fault(
        "a copy onto itself",
        "CopyBuffer",
        lambda site: {"target": site.args["source"], "source_offset": 0, "target_offset": 4, "size": 8},
        "MEM_COPY_OVERLAP",
    ),
    Fault("a transfer with no host memory", "(Read|Write)(Buffer|BufferRect|Image)", {"host": None}, _VALUE),
    Fault(
        "a transfer that the host may not make",
        "(Read|Write|Map)Buffer(Rect)?",
        _host_access,
        "INVALID_OPERATION",
        _V1_2,
    ),
    Fault(
        "an image for a buffer",
        "(Read|Write|Fill|Map)Buffer(Rect)?|CreateSubBuffer",
        lambda site: {"buffer": site.spare(make_image)},
        "INVALID_MEM_OBJECT INVALID_VALUE",  # the range may also be past its end
        ("images",),
    ),
    Fault(
        "a buffer of another context",
        f"{_RANGES}|CopyBuffer|{_RECTS}",
        lambda site: {
            (side := site.first("buffer", "source")): site.spare(
                partial(make_buffer, count=len(site.thing(side).words)), elsewhere=True
            )
        },
        "INVALID_CONTEXT",
    ),
    Fault("a rectangle that is not valid: an empty rectangle", _RECTS, {"region": (8, 0, 1)}, _VALUE, _V1_2),
    Fault("a rectangle that is not valid: a row pitch below the width", _RECTS, {"row_pitch": 4}, _VALUE, _V1_2),
    Fault(
        "a rectangle that is not valid: a slice pitch that is not whole rows",
        _RECTS,
        {"slice_pitch": 36},
        _VALUE,
        ("opencl-3.0",),
    ),
    Fault(
        "a rectangle that is not valid: a rectangle past the end of a buffer",
        _RECTS,
        lambda site: {"origin": (0, site.thing(site.first("buffer", "source")).size // 16 - 1, 0)},
        _VALUE,
    ),
    Fault("a fill that is not valid: a fill with no pattern", _FILLS, {"pattern": None}, _VALUE),
    Fault("a fill that is not valid: a pattern of no bytes", _FILLS, _pattern(0), _VALUE),
    Fault("a fill that is not valid: a pattern that is no power of two", _FILLS, _pattern(3), _VALUE),
    Fault("a fill that is not valid: a fill of part of a pattern", _FILLS, {"size": 2}, _VALUE),
    Fault("a fill that is not valid: a fill that is not aligned", "FillBuffer", {"offset": 2, "size": 4}, _VALUE),
    Fault("a map of no bytes", "MapBuffer|SVMMap", {"size": 0}, _VALUE, _V1_2),
    Fault("map flags that are not valid: an unknown map flag", "MapBuffer|SVMMap", {"map_flags": UNUSED_BIT}, _VALUE),
    Fault(
        "map flags that are not valid: map flags that exclude each other",
        "MapBuffer|SVMMap",
        {"map_flags": "CL_MAP_READ | CL_MAP_WRITE_INVALIDATE_REGION"},
        _VALUE,
        _V1_2,
    ),
    Fault("an unmap from another buffer", "UnmapMemObject", lambda site: {"mem": site.spare(make_buffer)}, _VALUE),
    Fault("a migration of nothing", "MigrateMemObjects|SVMMigrateMem", {"count": 0}, _VALUE),
    Fault("an unknown migration flag", "MigrateMemObjects|SVMMigrateMem", {"migration": UNUSED_BIT}, _VALUE),
    Fault("an SVM allocation that is not valid: SVM of no bytes", "SVMAlloc", {"size": 0}, "NULL"),
    Fault(
        "an SVM allocation that is not valid: SVM with an alignment that is no power of two",
        "SVMAlloc",
        {"alignment": 24},
        "NULL",
    ),
    Fault(
        "an SVM allocation that is not valid: SVM atomics without fine grain",
        "SVMAlloc",
        {"flags": "CL_MEM_SVM_ATOMICS"},
        "NULL",
    ),
    Fault(
        "an SVM allocation that is not valid: SVM with two kinds of access",
        "SVMAlloc",
        {"flags": "CL_MEM_READ_ONLY | CL_MEM_WRITE_ONLY"},
        "NULL",
    ),
    Fault("a NULL pointer to SVM", "SVMMemFill|SVMMap|SVMUnmap", {"pointer": None}, _VALUE),
    Fault("a copy of SVM from NULL", "SVMMemcpy", {"source": None}, _VALUE),
    Fault("a copy of SVM onto itself", "SVMMemcpy", lambda site: {"source": site.args["target"]}, "MEM_COPY_OVERLAP"),
    Fault(
        "a fill of SVM that is not aligned",
        "SVMMemFill",
        lambda site: {"pointer": Ref(site.thing("pointer").name, 2), "size": 4},
        _VALUE,
    ),
    Fault(
        "a migration past the end of SVM",
        "SVMMigrateMem",
        lambda site: {"sizes": (site.thing("pointers").size + 4,)},
        _VALUE,
    ),
    Fault(
        "a count of SVM with no list",
        "SVMFree",
        lambda site: {"allocations": None} if "count" in site.args else None,
        _VALUE,
    ),
)
