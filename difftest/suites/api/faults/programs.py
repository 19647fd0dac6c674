"""Faults in the calls for programs and kernels."""

from collections.abc import Callable
from functools import partial

from difftest.model.calls import Text
from difftest.model.commands import ValueArg
from difftest.spec.api.constants import UNKNOWN
from difftest.suites.api.actions.kernels import Parameter
from difftest.suites.api.actions.objects import GROUP, make_buffer, make_image
from difftest.suites.api.actions.programs import STEP, from_source, kernel_of, make_kernel, make_program, own_kernel
from difftest.suites.api.faults.site import Changes, Fault, Site
from difftest.suites.api.model import DEVICE, Model, Thing, source

_VALUE, _SIZE, _BUILDS = "INVALID_VALUE", "INVALID_ARG_SIZE", "(Build|Compile|Link)Program"
_GROUP_SIZE = "INVALID_WORK_GROUP_SIZE"
# The specification gave the second for these until it named the first.
_WRONG_OBJECT = "INVALID_MEM_OBJECT INVALID_ARG_VALUE"


def _argument(
    name: str, suits: Callable[[Parameter], object], change: Callable[[Site], Changes], codes: str, *needs: str
) -> Fault:
    def at_site(site: Site) -> Changes | None:
        parameters = site.thing("kernel").notes.get("parameters")
        return change(site) if parameters and suits(parameters[site.number("index")]) else None

    return Fault(name, "SetKernelArg", at_site, codes, needs)


def _of(kind: str, access: str = "") -> Callable[[Parameter], bool]:
    return lambda one: one.kind == kind and access in ("", *one.qualifiers)


def _is_struct(parameter: Parameter) -> bool:
    return parameter.type.startswith("words")


def _resized(site: Site, factor: float) -> Changes:
    size = int(site.number("size") * factor)
    return {"value": ValueArg("uchar", bytes(max(size, site.number("size")))), "size": size}


def _image(site: Site, kind: str, access: str) -> Changes:
    return {"value": (site.spare(partial(make_image, kind=kind, access=f"CL_MEM_{access}")),)}


def _unbuilt(site: Site) -> Changes:
    return {"program": site.spare(partial(from_source, text=source("step")))}


def _with_kernel(site: Site) -> Changes:
    program = site.spare(make_program)
    site.spare(lambda model: kernel_of(model, program, STEP))
    return {"program": program, "options": None}


def _other_group(site: Site) -> Changes | None:
    required = site.thing("kernel").notes.get("required") and site.args["locals"]
    return {"locals": (1, 1, 1)} if required else None


def _too_many_items(site: Site) -> Changes:
    items = site.past("CL_DEVICE_MAX_WORK_GROUP_SIZE")
    return {"dimensions": 1, "globals": (items,), "locals": (items,)}


def _idle(model: Model) -> Thing:
    """A kernel that touches no memory, in case the driver runs it."""
    if model.uses("opencl-2.0"):
        model.options["-cl-uniform-work-group-size"] = None
    return own_kernel(model, source("idle"), "idle")


def _launch(name: str, change: Callable[[Site], Changes], codes: str) -> Fault:
    def at_site(site: Site) -> Changes | None:
        if site.model.context.name != "ctx":
            return None
        return {"kernel": site.spare(_idle), "locals": None, **change(site)}

    return Fault(name, "NDRangeKernel", at_site, codes)


FAULTS = (
    Fault("a program of no sources", "CreateProgramWithSource", {"count": 0}, _VALUE),
    Fault("a NULL source", "CreateProgramWithSource", {"count": 1, "sources": (None,)}, _VALUE),
    Fault(
        "user data with no callback",
        f"{_BUILDS}|CreateContext.*",
        lambda site: {"callback": None, "data": site.model.log()},
        _VALUE,
    ),
    Fault(
        "a list of devices that is not valid: a count of devices with no list",
        f"{_BUILDS}|CreateContext",
        {"count": 1, "devices": None},
        _VALUE,
    ),
    Fault(
        "a list of devices that is not valid: a list of devices with no count",
        f"{_BUILDS}|CreateContext",
        {"count": 0, "devices": (DEVICE,)},
        _VALUE,
    ),
    Fault(
        "an unknown option: an unknown build option",
        "BuildProgram",
        {"options": Text("-cl-no-such-option")},
        "INVALID_BUILD_OPTIONS BUILD_PROGRAM_FAILURE",
    ),
    Fault(
        "an unknown option: an unknown compiler option",
        "CompileProgram",
        {"options": Text("-cl-no-such-option")},
        "INVALID_COMPILER_OPTIONS COMPILE_PROGRAM_FAILURE",
    ),
    Fault("a build of a program that has kernels", "(Build|Compile)Program", _with_kernel, "INVALID_OPERATION"),
    Fault("a count of headers with no list", "CompileProgram", {"units": 1, "headers": None, "names": None}, _VALUE),
    Fault("a link of nothing", "LinkProgram", {"units": 0}, _VALUE),
    Fault(
        "a kernel of a program that is not built", "CreateKernel(sInProgram)?", _unbuilt, "INVALID_PROGRAM_EXECUTABLE"
    ),
    Fault("a kernel that the program lacks", "CreateKernel", {"name": Text("absent")}, "INVALID_KERNEL_NAME"),
    Fault("a kernel with no name", "CreateKernel", {"name": None}, _VALUE),
    Fault("no room for the kernels", "CreateKernelsInProgram", {"count": 0}, _VALUE),
    Fault(
        "an argument past the last", "SetKernelArg(SVMPointer)?|GetKernelArgInfo", {"index": 1000}, "INVALID_ARG_INDEX"
    ),
    _argument(
        "an argument of a wrong size: too few bytes for a number",
        lambda one: one.kind == "value" and one.size > 1 and not _is_struct(one),
        partial(_resized, factor=0.5),
        _SIZE,
    ),
    _argument(
        "an argument of a wrong size: too many bytes for a number",
        lambda one: one.kind == "value" and not _is_struct(one),
        partial(_resized, factor=2),
        _SIZE,
    ),
    _argument(
        "an argument of a wrong size: a wrong size for a struct", _is_struct, partial(_resized, factor=0.4), _SIZE
    ),
    _argument(
        "an argument of a wrong size: a wrong size for a memory object", _of("buffer"), lambda site: {"size": 4}, _SIZE
    ),
    _argument(
        "an argument of a wrong size: a wrong size for a sampler", _of("sampler"), lambda site: {"size": 4}, _SIZE
    ),
    _argument(
        "NULL as an argument: a NULL image argument",
        _of("image"),
        lambda site: {"value": (None,)},
        _WRONG_OBJECT,
    ),
    _argument(
        "NULL as an argument: a NULL sampler argument",
        _of("sampler"),
        lambda site: {"value": (None,)},
        "INVALID_SAMPLER",
    ),
    _argument(
        "a wrong object as an argument: a buffer for an image argument",
        _of("image"),
        lambda site: {"value": (site.spare(make_buffer),)},
        _WRONG_OBJECT,
    ),
    _argument(
        "a wrong object as an argument: an image for a buffer argument",
        _of("buffer"),
        partial(_image, kind="IMAGE2D", access="READ_WRITE"),
        _WRONG_OBJECT,
        "images",
    ),
    _argument(
        "a wrong object as an argument: an image argument of another type",
        lambda one: one.type == "image2d_t",
        partial(_image, kind="IMAGE3D", access="READ_WRITE"),
        _WRONG_OBJECT,
    ),
    _argument(
        "an image argument with the wrong access: an image argument that the kernel may not read",
        lambda one: one.type == "image2d_t" and "read_only" in one.qualifiers,
        partial(_image, kind="IMAGE2D", access="WRITE_ONLY"),
        "INVALID_ARG_VALUE",
        "opencl-1.2",
    ),
    _argument(
        "an image argument with the wrong access: an image argument that the kernel may not write",
        _of("image", "write_only"),
        partial(_image, kind="IMAGE2D", access="READ_ONLY"),
        "INVALID_ARG_VALUE",
        "opencl-1.2",
    ),
    Fault("unknown information for a launch", "SetKernelExecInfo", {"name": UNKNOWN}, _VALUE),
    Fault(
        "no input for a sub-group query",
        "GetKernelSubGroupInfo",
        lambda site: {"input": None} if site.args["input"] else None,
        _VALUE,
    ),
    Fault(
        "a launch with arguments that are not set",
        "NDRangeKernel|Task",
        lambda site: None if "command_buffer" in site.args else {"kernel": site.spare(make_kernel)},
        "INVALID_KERNEL_ARGS",
    ),
    Fault(
        "a work-group that is not valid: a launch in another group than the kernel requires",
        "NDRangeKernel",
        _other_group,
        _GROUP_SIZE,
    ),
    _launch(
        "a launch in too many dimensions",
        lambda site: {
            "dimensions": (count := site.past("CL_DEVICE_MAX_WORK_ITEM_DIMENSIONS")),
            "globals": (1,) * count,
        },
        "INVALID_WORK_DIMENSION",
    ),
    _launch(
        "a work-group that is not valid: a group that does not divide its range",
        lambda site: {"dimensions": 1, "globals": (GROUP,), "locals": (3,)},
        _GROUP_SIZE,
    ),
    _launch(
        "a work-group that is not valid: a group larger than the device allows",
        _too_many_items,
        f"{_GROUP_SIZE} INVALID_WORK_ITEM_SIZE",
    ),
    _launch(
        "a range whose end wraps around in a launch",
        lambda site: {"dimensions": 1, "globals": (GROUP,), "offsets": (-2,)},
        "INVALID_GLOBAL_OFFSET",
    ),
)
