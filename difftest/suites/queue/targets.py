"""The targets of the queue suite. Each mixes a few features, so that one bug does not hide all the others."""

from typing import NamedTuple

from difftest.model.device import Device
from difftest.model.work import Request, Target
from difftest.spec.images import NEEDS_OF_IMAGES
from difftest.suites.queue.recipe import FORMS, FormName


class Shape(NamedTuple):
    commands: tuple[str, ...]  # a name that is listed twice is drawn twice as often
    queues: tuple[int, ...] = (1,)  # how many
    out_of_order: bool = False  # where the device has such queues
    sub_buffers: bool = False
    user_events: bool = False
    chain: bool = False
    images: bool = False
    requires: tuple[str, ...] = ()
    form: FormName = ""


_TRANSFERS = ("read", "write", "copy", "fill", "map_read", "map_write")
_RECTANGLES = ("read_rect", "write_rect", "copy_rect")
IMAGE_COMMANDS = ("read_image", "write_image", "map_image", "fill_image", "copy_image", "to_image", "from_image")
_DATA = ("launch",) * 6 + _TRANSFERS
_RECORDABLE = ("launch", "copy", "fill", "copy_rect", "barrier")
_ALL = ("launch",) * 3 + _DATA + _RECTANGLES + ("marker", "barrier", "flush", "finish")

ACCUMULATE = "accumulate"
# In the order of their first visits.
SHAPES = {
    "mixed": Shape(_ALL, (1, 2, 3), out_of_order=True, sub_buffers=True, user_events=True),
    ACCUMULATE: Shape(()),
    "several_queues": Shape((*_DATA, "marker", "barrier", "flush"), (2, 3), user_events=True),
    "transfers": Shape((*_TRANSFERS, "launch")),
    "launches": Shape(("launch",)),
    "rectangles": Shape((*_RECTANGLES, *_RECTANGLES, "launch")),
    "sub_buffers": Shape(_DATA + _RECTANGLES, (1, 2), sub_buffers=True),
    "out_of_order": Shape(_ALL, (1, 2), out_of_order=True, user_events=True, requires=("out-of-order-queue",)),
    "user_events": Shape((*_DATA, "marker", "barrier"), (1, 2), user_events=True),
    "images": Shape(
        (*IMAGE_COMMANDS, *IMAGE_COMMANDS, *_DATA, "marker", "barrier"),
        (1, 2),
        out_of_order=True,
        user_events=True,
        images=True,
        requires=NEEDS_OF_IMAGES,
    ),
    "command_buffers": Shape((*_DATA, *_RECORDABLE, *_RECORDABLE), sub_buffers=True, form="recorded"),
    "command_buffers/images": Shape(
        (*IMAGE_COMMANDS[3:], *IMAGE_COMMANDS[3:], *_RECORDABLE), images=True, requires=NEEDS_OF_IMAGES, form="recorded"
    ),
    # Coarse-grained memory is shared an allocation at a time, so its parts cannot be used at once.
    "svm/coarse": Shape((*_DATA, "marker"), sub_buffers=True, user_events=True, form="coarse"),
    "svm/fine": Shape((*_DATA, "marker"), (1, 2), out_of_order=True, sub_buffers=True, user_events=True, form="fine"),
    "sub_devices": Shape((*_DATA, "copy_rect", "marker", "barrier"), (2, 3), sub_buffers=True, form="sub_devices"),
    "chains": Shape(("launch",) * 5 + ("copy", "read"), (1, 1, 1, 2), out_of_order=True, chain=True),
}


def targets(device: Device, request: Request) -> list[Target]:
    return [
        Target(
            f"queue/{name}",
            f"queue/{name}",
            1 + rank / 10,
            device.lacks(("opencl-1.1", *shape.requires, *FORMS[shape.form].requires)),
        )
        for rank, (name, shape) in enumerate(SHAPES.items())
    ]
