"""Subtle faults in images. Each has a layer, a target, and a title that PoCL's own bugs do not have there."""

from typing import NamedTuple


class Fault(NamedTuple):
    target: str
    title: str
    change: tuple[str, str] | None = None  # in the source; without one, the fault is in tests/faults/images.c

    def plant(self, plant, name):
        if self.change:
            plant("compiler", **dict(zip(("from", "to"), self.change, strict=True)))
        else:
            plant("images", images=name)


FAULTS = {
    "one format": Fault("images/read/2d", "read_image converts normalized channels wrongly"),
    "one flag": Fault("images/create/3d", "clCreateImage and then clEnqueueReadImage gives a wrong result"),
    "one addressing mode": Fault("images/sample/1d", "read_image uses the wrong texel"),
    "one filter": Fault("images/filter/1d", "read_image is far from the linear filter's result"),
    "one slice": Fault("images/copy/3d", "clEnqueueCopyImage gives a wrong result"),
    "an odd offset": Fault("images/buffer_copy/2d", "clEnqueueCopyImageToBuffer gives a wrong result"),
    "one map flag": Fault("images/map/2d", "clEnqueueMapImage gives a wrong result"),
    "one column": Fault("images/fill/2d", "clEnqueueFillImage uses the wrong texel"),
    "a literal sampler": Fault(
        "images/sample/1d", "read_image uses the wrong texel", ("CLK_ADDRESS_REPEAT", "CLK_ADDRESS_CLAMP_TO_EDGE")
    ),
    "one query": Fault(
        "images/query/2d_array", "an image query gives a wrong result", ("get_image_array_size", "get_image_height")
    ),
    "lost saturation": Fault(
        "images/write/2d",
        "write_image converts integer channels wrongly",
        ("write_imageui(image, at[i], color[i])", "write_imageui(image, at[i], color[i] == 1 << 31 ? 0 : color[i])"),
    ),
    "a rounded colour": Fault(
        "images/write/1d",
        "write_image converts normalized channels wrongly",
        (
            "write_imagef(image, at[i], color[i])",
            "write_imagef(image, at[i], color[i] > 0.5f && color[i] < 1 ? color[i] - 4e-6f : color[i])",
        ),
    ),
}
