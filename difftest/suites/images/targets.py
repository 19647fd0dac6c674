"""Each operation on each type of image. A visit tries every format that the device lists for it."""

from difftest.model.device import Device
from difftest.model.image import TYPES, ImageType
from difftest.model.work import Request, Target
from difftest.spec import versions
from difftest.spec.images import NEEDS_OF_IMAGES

ON_BUFFER = "2d_buffer"  # a 2D image that is made from a buffer
READS = ("read", "sample", "filter")
IN_KERNELS = (*READS, "write", "read_write", "query")
ON_THE_HOST = ("create", "fill", "copy", "transfer", "map", "buffer_copy")


def targets(device: Device, request: Request) -> list[Target]:
    found = []
    for rank, name in enumerate(("2d", ON_BUFFER, "3d", "2d_array", "1d", "1d_array", "1d_buffer")):
        for operation in (*IN_KERNELS, *ON_THE_HOST):
            if name != "1d_buffer" or operation not in ("sample", "filter"):
                part = "host" if operation in ON_THE_HOST else "reads" if operation in READS else "kernels"
                cost = 1 + rank / 4 + (part != "host")  # those on the host need no compiler, and come first
                skip = device.lacks(NEEDS_OF_IMAGES) or device.lacks(_needs(operation, name, device))
                found.append(Target(f"images/{operation}/{name}", f"images/{type_of(name)}/{part}", cost, skip))
    return found


def type_of(name: str) -> ImageType:
    return next((one for one in TYPES if one == name), "2d")


def parts_of(target: str) -> tuple[str, str]:
    """Its operation, and the name of its type."""
    _, operation, name = target.split("/")
    return operation, name


def on_buffer_needs(device: Device) -> tuple[str, ...]:
    """OpenCL 2.x has such images without saying so."""
    is_opencl_2 = "opencl-2.0" in device.capabilities and "opencl-3.0" not in device.capabilities
    return ("opencl-2.0" if is_opencl_2 else "cl_khr_image2d_from_buffer",)


def newer_language(device: Device) -> str:
    """The first version of OpenCL C since 2.0 that the device has, or ""."""
    return next(iter(versions.selectable(device.capabilities, "2.0")), "")


def read_write_needs(device: Device) -> tuple[str, ...]:
    language = newer_language(device) or "2.0"
    features = ("__opencl_c_read_write_images", "fence-scope-work-item") * (language != "2.0")
    return (f"opencl-c-{language}", *features)


def _needs(operation: str, name: str, device: Device) -> list[str]:
    needs = [*on_buffer_needs(device)] if name == ON_BUFFER else []
    if operation in ("write", "read_write") and name == "3d":
        needs.append("cl_khr_3d_image_writes")
    return [*needs, *read_write_needs(device)] if operation == "read_write" else needs
