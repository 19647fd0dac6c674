"""Runs a Sequence on the model, which gives its Case."""

from collections.abc import Callable
from typing import NamedTuple

from difftest.engine.recipes import StaleRecipeError
from difftest.model.calls import requirements
from difftest.model.case import Case
from difftest.suites.api.actions import (
    absent,
    command_buffers,
    commands,
    contexts,
    device,
    events,
    kernels,
    lifetimes,
    objects,
    programs,
    queries,
    svm,
)
from difftest.suites.api.faults.inject import inject
from difftest.suites.api.focus import focus
from difftest.suites.api.model import Label, Model
from difftest.suites.api.recipe import Sequence

TIMEOUT = 15.0  # a trial may build a few small programs

# By the capabilities that they need, which the Case then requires. A Sequence names an action as its function is named.
_ACTIONS: dict[tuple[str, ...], tuple[Callable[[Model], object], ...]] = {
    (): (
        *(objects.make_queue, objects.make_buffer, objects.make_sub_buffer, queries.query_object),
        *(commands.read_buffer, commands.write_buffer, commands.copy_buffer, commands.map_buffer),
        *(commands.move_rectangle, commands.synchronize),
        *(programs.make_program, programs.make_kernel, programs.make_all_kernels, programs.launch),
        *(programs.launch_task, programs.rebuild, programs.build_with_callback, programs.fail_to_build),
        *(lifetimes.retain, lifetimes.release, lifetimes.release_all, lifetimes.on_destruction),
        *(contexts.enter_context, contexts.context_from_type, contexts.default_context, contexts.list_devices),
        *(events.on_status, events.poll, events.profile, events.hold_back, events.fail_user_event),
        *(kernels.pass_arguments, kernels.pass_every_kind, kernels.describe_attributes, kernels.describe_resources),
        *(device.describe_device, device.check_minima, device.find_macros, device.use_largest_group),
        *(device.use_all_local_memory, device.use_largest_constant_buffer, device.use_most_arguments),
        device.use_largest_buffer,
    ),
    ("opencl-1.2",): (
        *(commands.fill_buffer, commands.migrate, programs.unload_compiler),
        *(kernels.describe_arguments, device.find_entry_points),
    ),
    ("opencl-1.2", "linker"): (programs.link, programs.fail_to_link),
    ("opencl-2.1",): (programs.clone, programs.launch_nothing, events.read_timers),
    ("opencl-3.0",): (kernels.leave_required_group, absent.call_absent_features),
    ("images",): (
        *(objects.make_image, objects.make_sampler, commands.through_image),
        *(device.list_formats, device.use_longest_image),
    ),
    ("native-kernels",): (events.native_kernel,),
    ("sub-devices",): (contexts.enter_sub_devices,),
    ("svm-coarse-grain-buffer",): (
        *(svm.make_svm, svm.copy_svm, svm.fill_svm, svm.touch_svm),
        *(svm.launch_on_svm, svm.follow_pointer, svm.free_svm),
    ),
    ("svm-coarse-grain-buffer", "opencl-2.1"): (svm.migrate_svm,),
    ("__opencl_c_subgroups", "opencl-2.1"): (kernels.describe_sub_groups,),
    ("cl_khr_command_buffer",): (
        command_buffers.record_transfer,
        command_buffers.record_launch,
        command_buffers.change_recorded_argument,
    ),
}
ACTIONS = {action.__name__: (action, needs) for needs, listed in _ACTIONS.items() for action in listed}


class Emitted(NamedTuple):
    case: Case
    of_calls: list[Label]
    of_expectations: list[Label]


def emit(sequence: Sequence) -> Emitted:
    """The main thread's steps come first. Then the other threads run theirs, all at once."""
    if not ACTIONS.keys() >= {step.action for step in sequence.steps}:
        raise StaleRecipeError("it has an action that this version lacks")
    model = Model(sequence, inject)
    for model.thread in sorted({step.thread for step in sequence.steps}):
        for step in sequence.steps:
            if step.thread == model.thread:
                action, needs = ACTIONS[step.action]
                model.begin(Label(step.action.replace("_", " "), step.action), step.choices)
                model.requires.update(needs)
                action(model)
        model.begin(model.label, b"")
        lifetimes.settle(model)
    if sequence.focus:
        focus(model, sequence.focus)
    calls = tuple(call for call, _ in model.calls)
    case = Case(
        source="\n".join(model.sources),
        buffers=tuple(model.arrays),
        commands=(),
        expectations=tuple(expectation for expectation, _ in model.expectations),
        options=" ".join(model.options),
        requires=requirements(calls, model.requires),
        timeout=TIMEOUT,
        calls=calls,
    )
    return Emitted(case, [label for _, label in model.calls], [label for _, label in model.expectations])


def case_of(sequence: Sequence) -> Case:
    return emit(sequence).case
