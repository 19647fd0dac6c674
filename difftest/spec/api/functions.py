"""Reads `functions.txt`, from which calls are generated, validated, made and printed.

A parameter is written `name:kind[extent]`. With no kind it is a handle if its name is a kind of object, and otherwise a
number. The extent is how many bytes or items the function may use: a number, a parameter with a factor or without,
`texels` or `rectangle`. A function with a result other than `svm`, `address` or `void` also takes `errcode_ret`.
"""

import re
from pathlib import Path
from typing import Literal, NamedTuple

COMMAND_BUFFER = "cl_khr_command_buffer"
PROPERTIES_SINCE = (0, 9, 5)  # the version of that extension before which `new_properties` is no parameter


class Object(NamedTuple):
    type: str  # in C
    noun: str = ""  # in the names of the functions that retain and release it
    invalid: str = ""  # the error for a handle that is not valid


OBJECTS = {
    "platform": Object("cl_platform_id"),
    "device": Object("cl_device_id", "Device", "CL_INVALID_DEVICE"),
    "context": Object("cl_context", "Context", "CL_INVALID_CONTEXT"),
    "queue": Object("cl_command_queue", "CommandQueue", "CL_INVALID_COMMAND_QUEUE"),
    "mem": Object("cl_mem", "MemObject", "CL_INVALID_MEM_OBJECT"),
    "sampler": Object("cl_sampler", "Sampler", "CL_INVALID_SAMPLER"),
    "program": Object("cl_program", "Program", "CL_INVALID_PROGRAM"),
    "kernel": Object("cl_kernel", "Kernel", "CL_INVALID_KERNEL"),
    "event": Object("cl_event", "Event", "CL_INVALID_EVENT"),
    "command_buffer": Object("void *", "CommandBufferKHR", "CL_INVALID_COMMAND_BUFFER_KHR"),
    "command": Object("void *"),
    "sync_point": Object("cl_uint"),
    "svm": Object("void *"),
    "mapping": Object("void *"),
}


class Kind(NamedTuple):
    takes: Literal["number", "object", "objects", "new", "words", "memory", "bytes", "text", "callback", "null"]
    type: str = ""  # in C: that of each item of a list or of memory, or else its own
    of: tuple[str, ...] = ()  # the kinds of object or memory that it may name
    extent: str = ""  # unless the parameter has its own
    item_size: int = 8  # bytes


MEMORY = ("array", "svm", "mapping")
KINDS = {
    "number": Kind("number", "size_t"),
    "zero": Kind("number", "size_t"),
    "query": Kind("number", "cl_uint"),
    "null": Kind("null"),
    "new_properties": Kind("null"),
    "sizes": Kind("words", "size_t"),
    "window": Kind("words", "cl_buffer_region", extent="2"),
    "format": Kind("words", "cl_image_format", extent="2", item_size=4),
    "description": Kind("words", "cl_image_desc", extent="5"),  # type, width, height, depth and array size
    "properties": Kind("words", "cl_ulong"),
    "context_properties": Kind("words", "cl_context_properties", ("platform",)),
    "partition": Kind("words", "cl_device_partition_property"),
    "pointers": Kind("objects", "const void *", ("svm",)),
    "logs": Kind("bytes", of=("array",)),
    "in": Kind("bytes", of=(*OBJECTS, "array")),
    "out": Kind("memory", of=MEMORY),
    "array": Kind("memory", of=("array",)),
    "shared": Kind("memory", of=("svm",)),
    "log": Kind("memory", of=("array",), extent="12"),
    "uint_out": Kind("memory", "cl_uint", ("array",), "4"),
    "ulong_out": Kind("memory", "cl_ulong", ("array",), "8"),
    "size_out": Kind("memory", "size_t", ("array",), "8"),
    "devices_out": Kind("memory", "cl_device_id", ("array",)),
    "formats_out": Kind("memory", "cl_image_format", ("array",)),
    "text": Kind("text"),
    "options": Kind("text"),
    "texts": Kind("text"),
    **{f"on_{noun}": Kind("callback") for noun in ("error", "context", "mem", "program", "event", "native")},
}

# Runs of parameters that several functions share. One may use those that follow it.
_RUNS = {
    "QUERY": "name:query, ANSWER",
    "ANSWER": "size, value:out[size], size_out:size_out",
    "EVENTS": "waits, wait_list:event[waits], event:new_event",
    "DEVICES": "count, devices:device[count]",
    "CALLBACK": "callback:on_program, data:log",
    "IMAGE": "flags, format:format, description:description, host:null",
    "RANGE": "kernel, dimensions, offsets:sizes[dimensions], globals:sizes[dimensions], locals:sizes[dimensions]",
    "COPY": "source:mem, target:mem, source_offset, target_offset, size",
    "COPY_RECT": "source:mem, target:mem, PLACES, row_pitch, slice_pitch, target_row_pitch, target_slice_pitch",
    "HOST_RECT": "origin:sizes[3], host_origin:sizes[3], region:sizes[3], row_pitch, slice_pitch, HOST_SIDE",
    "HOST_SIDE": "host_row_pitch, host_slice_pitch, host:out[rectangle]",
    "FILL": "buffer:mem, pattern:in[pattern_size], pattern_size, offset, size",
    "COPY_IMAGE": "image:mem, target_image:mem, PLACES",
    "FROM_IMAGE": "image:mem, buffer:mem, PLACE, offset",
    "TO_IMAGE": "buffer:mem, image:mem, offset, PLACE",
    "FILL_IMAGE": "image:mem, color:in[16], PLACE",
    "PLACE": "origin:sizes[3], region:sizes[3]",
    "PLACES": "origin:sizes[3], target_origin:sizes[3], region:sizes[3]",
    "SVM_COPY": "target:out[size], source:out[size], size",
    "SVM_FILL": "pointer:shared[size], pattern:in[pattern_size], pattern_size, size",
    "RECORD": "command_buffer, queue, properties:new_properties",
    "POINTS": "waits, sync_list:sync_point[waits], sync_point:new_sync_point, command:new_command",
}


class Parameter(NamedTuple):
    name: str
    tag: str  # its kind, as written
    kind: Kind
    extent: str


class Function(NamedTuple):
    name: str
    parameters: dict[str, Parameter]
    result: str  # a kind of object, "address", "void", or "" for a status
    needs: str  # a capability, or "host"
    least_version: tuple[int, ...]  # of that extension

    @property
    def has_errcode(self) -> bool:
        return self.result in OBJECTS and self.result != "svm"

    @property
    def is_extension(self) -> bool:
        return self.needs.startswith("cl_")


def _parameter(text: str) -> Parameter:
    head, _, extent = text.removesuffix("]").partition("[")
    name, _, tag = head.partition(":")
    tag = tag or (name if name in OBJECTS else "number")
    if (noun := tag.removeprefix("new_")) not in OBJECTS:
        return Parameter(name, tag, KINDS[tag], extent or KINDS[tag].extent)
    kind = Kind("object", OBJECTS[noun].type, (noun,), item_size=4 if noun == "sync_point" else 8)
    if noun != tag:
        return Parameter(name, tag, kind._replace(takes="new"), extent or "1")
    return Parameter(name, tag, kind._replace(takes="objects") if extent else kind, extent)


def _read() -> dict[str, Function]:
    text, functions = Path(__file__).with_name("functions.txt").read_text(), {}
    for run, parameters in _RUNS.items():
        text = re.sub(rf"\b{run}\b", parameters, text)
    for needs, version, rows in re.findall(r"(?m)^\[(\S+) ?(\S*)\]\n((?:\w.*\n)+)", text):
        least = tuple(map(int, re.findall(r"\d+", version)))
        for name, listed, result in re.findall(r"(\w+)\((.*)\)(?: -> (\w+))?", rows):
            parsed = {one.name: one for one in map(_parameter, filter(None, listed.split(", ")))}
            functions[name] = Function(name, parsed, result, needs, least)
    return functions


FUNCTIONS = _read()
