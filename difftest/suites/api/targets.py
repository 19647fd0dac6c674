"""The targets of the api suite. Each draws from a few actions, so that one bug does not hide all the others."""

from typing import NamedTuple

from difftest.model.device import Device
from difftest.model.work import Request, Target


class Shape(NamedTuple):
    """Actions are named as in `emit.ACTIONS`, and one that is listed twice is drawn twice as often."""

    actions: str
    steps: int = 12  # at most
    first: str = ""  # an action that starts every Sequence
    threads: int = 0  # at most, besides the main one
    requires: tuple[str, ...] = ()


_DATA = "launch launch read_buffer write_buffer copy_buffer fill_buffer map_buffer "
_MORE = "move_rectangle migrate launch_task synchronize make_sub_buffer make_buffer make_queue "
_LIFE = "retain release release release "
_SVM = "make_svm copy_svm fill_svm touch_svm launch_on_svm follow_pointer migrate_svm free_svm "
_EVENTS = "on_status on_status poll profile hold_back hold_back native_kernel read_timers "
_BUILDS = "make_program make_all_kernels rebuild link build_with_callback "
_RECORDING = "record_transfer record_launch "
_LARGEST = "use_largest_group use_all_local_memory use_largest_constant_buffer use_most_arguments "
_COARSE, _RECORDS = ("svm-coarse-grain-buffer",), ("cl_khr_command_buffer",)
ERRORS, LIMITS, ALLOCATION = "api/errors/", "api/limits", "api/limits/allocation"

# In the order of their first visits.
SHAPES = {
    "api/queries/attributes": Shape("describe_attributes describe_attributes leave_required_group", 2),
    "api/errors/arguments": Shape("launch clone describe_attributes", 1, "pass_every_kind"),
    "api/programs/failing": Shape("fail_to_link fail_to_build", 1),
    "api/queries/sub_groups": Shape("describe_sub_groups", 3, requires=("__opencl_c_subgroups", "opencl-2.1")),
    "api/lifetimes": Shape(
        _DATA + _MORE + 4 * _LIFE + 3 * "on_destruction " + "clone through_image make_sampler query_object", 20
    ),
    "api/events": Shape(2 * _EVENTS + _DATA + "synchronize make_queue release query_object"),
    "api/queries/objects": Shape(_DATA + _MORE + "make_image make_sampler make_kernel retain " + 12 * "query_object "),
    "api/queries/device": Shape(
        "describe_device check_minima list_devices list_formats find_entry_points context_from_type default_context", 3
    ),
    "api/errors/buffers": Shape(_DATA + _MORE),
    "api/svm": Shape(2 * _SVM + "make_queue query_object", requires=_COARSE),
    "api/threads": Shape(2 * _DATA + _MORE + _LIFE + "on_status query_object", 40, "make_queue", 4),
    "api/command_buffers": Shape(
        3 * _RECORDING + _LIFE + "change_recorded_argument launch write_buffer query_object", 6, requires=_RECORDS
    ),
    "api/queries/arguments": Shape("describe_arguments describe_arguments pass_arguments describe_resources", 3),
    "api/queries/macros": Shape("find_macros", 1),
    "api/programs/building": Shape(_BUILDS + _LIFE + "launch launch_nothing clone query_object unload_compiler", 4),
    "api/contexts": Shape(
        _DATA + 2 * _LIFE + "on_destruction on_destruction make_queue make_sub_buffer release_all", 8, "enter_context"
    ),
    "api/sub_devices": Shape(
        _DATA + 3 * "make_queue migrate " + _LIFE + "release_all", 12, "enter_sub_devices", requires=("sub-devices",)
    ),
    LIMITS: Shape(_LARGEST + "use_longest_image", 1),
    ALLOCATION: Shape("use_largest_buffer", 1),
    "api/events/failing": Shape("fail_user_event", 1),
    "api/threads/building": Shape("make_program make_program make_all_kernels rebuild launch", 4, threads=3),
    "api/errors/images": Shape(
        "through_image through_image make_image make_sampler list_formats query_object", 4, requires=("images",)
    ),
    "api/errors/events": Shape(_EVENTS + "synchronize on_destruction query_object", 6),
    "api/errors/programs": Shape(_BUILDS + "launch_task query_object describe_arguments describe_sub_groups", 2),
    "api/errors/contexts": Shape(
        "enter_context enter_sub_devices context_from_type list_devices make_queue describe_device", 3
    ),
    "api/errors/svm": Shape(_SVM, 6, requires=_COARSE),
    "api/errors/command_buffers": Shape(_RECORDING + "retain release", 3, requires=_RECORDS),
    "api/errors/features": Shape("call_absent_features", 1, requires=("opencl-3.0",)),
}


def targets(device: Device, request: Request) -> list[Target]:
    return [
        Target(
            name,
            name,
            1 + rank / 20,
            device.lacks(("opencl-1.1", *shape.requires)),
            visits=1 if name == ALLOCATION else None,
        )
        for rank, (name, shape) in enumerate(SHAPES.items())
    ]
