"""Replays a kernel's recorded launches, tries other data in them, and minimizes a launch that fails."""

import dataclasses
import hashlib
import time
from collections.abc import Iterator
from pathlib import Path

import msgspec
from msgspec.structs import replace

from difftest.capture import cases
from difftest.capture.folder import Folder
from difftest.device.device_worker import DeviceWorker
from difftest.engine.context import Context, MinimizeContext
from difftest.engine.reduce import Reducer, one_at_a_time
from difftest.model.case import POISON, Case
from difftest.model.commands import BufferArg
from difftest.model.finding import PRIVATE_DATA, Failure, Signature, Suspect
from difftest.model.work import Job
from difftest.reference.emulator import source
from difftest.suites.kernels.captured import passes, vary
from difftest.suites.kernels.case_example import launch_of, subject_of
from difftest.suites.kernels.oracle.host_oracle import declaration_for
from difftest.suites.kernels.read.typemap import UnknownTypeError
from difftest.suites.kernels.recipe import CAPTURED, CapturedRecipe
from difftest.suites.kernels.standalone import DisagreementError, Judgement, Options, judged
from difftest.suites.kernels.subject import Recorded, Subject

LAUNCH_SECONDS = 60.0  # on the device, since a real launch may be large
VARIATIONS = 32  # that a job draws
LARGE_BYTES = 1 << 20  # in all the buffers of a launch
CUTTING_SECONDS = 15.0  # to look for a smaller launch that disagrees with the host too
_DISAGREEMENT = Failure("wrong-result", "")
_RECORDED = "This Case holds source code and bytes that were recorded from an application. Look before you share it."


def explore(target: str, subject: Subject, recorded: Recorded, job: Job, context: Context) -> None:
    """The first visit replays every launch. Each later one takes a launch in turn, and varies its data."""
    if any(one.target == target for one in context.known):
        return  # it is known to be wrong, and each further proof would be as costly as the first
    folder, files = Folder(Path(recorded.folder)), recorded.launches
    for file in [files[job.visit % len(files)]] if job.visit else files:
        case = _named(replace(cases.case_of(folder, file), timeout=LAUNCH_SECONDS), subject, context)
        for tried, found, is_recorded in _judgements(case, subject, job, context):
            context.dismiss_failures()
            if found.never_ran is not None and (is_recorded or not found.reason):
                context.report.note_lines(target, found.never_ran)
            if is_recorded and found.fault and not job.visit:
                context.problem(target, f"the kernel {found.fault}, in a launch of the application's")
            if not found.reason:
                context.report.count(target, found.results)
            elif is_recorded:
                context.report.skipped[target] = found.reason
            if found.failure:
                recipe = CapturedRecipe(subject.name, subject.file, target, tried, is_recorded)
                context.suspect(_suspect(recipe, found.case, found.failure))
                return


def _judgements(case: Case, subject: Subject, job: Job, context: Context) -> Iterator[tuple[Case, Judgement, bool]]:
    """Each launch that is tried, with whether it is the application's own."""
    sample = job.seed % (1 << 30) + 1
    tried, first = _judged(case, context.worker, Options(subject.file, sample, guarded=True, despite_races=True))
    yield tried, first, True
    if first.reason or first.fault or not (first.is_whole and first.example):
        return  # other data could fail in a way that the host would not see
    options, deadline = Options(subject.file, guarded=True), time.monotonic() + job.seconds
    if (blank := vary.poisoned(case, first.uses)) != case and not job.visit:
        yield *_judged(blank, context.worker, options), False
    for changes in vary.drawn(first.uses, job.seed, VARIATIONS) if job.visit else ():
        yield *_judged(vary.changed(blank, first.example, changes), context.worker, options), False
        if time.monotonic() > deadline:
            return


def _judged(case: Case, worker: DeviceWorker, options: Options) -> tuple[Case, Judgement]:
    """The launch, or a part of it that fails. A part comes first, as blaming the device takes the host 70 runs."""
    is_large = sum(buffer.size for buffer in case.buffers) > LARGE_BYTES
    try:
        return case, judged(case, worker, dataclasses.replace(options, quick=is_large))
    except DisagreementError as error:
        options = dataclasses.replace(options, results=error.results)  # a fault may not show a second time
    whole = Options(options.file, guarded=True)  # a sample could miss that a shorter buffer is overrun

    def disagreement(candidate: Case) -> Failure | None:
        try:
            judged(candidate, worker, dataclasses.replace(whole, quick=True))
        except DisagreementError:
            return _DISAGREEMENT
        return None

    deadline = time.monotonic() + CUTTING_SECONDS
    reducer = Reducer(case, _DISAGREEMENT, one_at_a_time(disagreement), deadline, _key, keeps_history=False)
    if (part := reducer.reduce(passes.SIZES)) is not case and (found := judged(part, worker, whole)).failure:
        return part, found
    return case, judged(case, worker, options)


def minimize(recipe: CapturedRecipe, context: MinimizeContext) -> Suspect:
    failing: dict[bytes, Case] = {}

    def run(candidate: Case) -> Failure | None:
        found = judged(candidate, context.worker, Options(recipe.file, guarded=True))
        if context.failure.same_way(found.failure):
            failing.clear()
            failing[_key(candidate)] = found.case
        return found.failure

    stored = context.original.case
    start = vary.with_data(
        recipe.case, {one.name: stored.buffer(one.name).data[: one.size] for one in recipe.case.buffers}
    )
    reducer = Reducer(start, context.failure, one_at_a_time(run), context.deadline, _key, keeps_history=False)
    best = reducer.reduce(passes.PASSES)
    if _key(best) not in failing:
        return context.original
    return _suspect(replace(recipe, case=best), failing[_key(best)], reducer.failure)


def _key(case: Case) -> bytes:
    return hashlib.sha256(msgspec.msgpack.encode(case)).digest()


def _suspect(recipe: CapturedRecipe, case: Case, failure: Failure) -> Suspect:
    is_wrong = failure.kind == "wrong-result"
    signature = Signature("kernels", recipe.name, failure.kind, "device" if is_wrong else failure.cause)
    title = f"{recipe.name} gives a wrong result" if is_wrong else f"{recipe.name}: {failure.summary}"
    facts = (
        ("Found in", "A launch of the application's" + ", with other data" * (not recipe.is_recorded)),
        ("Reference", "Its source, which runs on the host with no race and no undefined behaviour"),
        (PRIVATE_DATA, _RECORDED),
    )
    bare = replace(recipe, case=vary.with_data(recipe.case, {one.name: POISON for one in case.buffers}))
    return Suspect(signature, title, recipe.target, case, recipe=CAPTURED.encode(bare), facts=facts)


def _named(case: Case, subject: Subject, context: Context) -> Case:
    """Gives each buffer the name of its parameter."""
    try:
        declared = declaration_for(subject_of(case, subject.file), context.device.capabilities)
    except source.InvalidSourceError, UnknownTypeError:  # judging it will say so
        return case
    launch, names = launch_of(case), dict[str | None, str]()
    taken = {buffer.name for buffer in case.buffers}
    for argument, parameter in zip(launch.args, declared.parameters if declared else (), strict=False):
        is_usable = parameter.name.isascii() and parameter.name.isidentifier() and parameter.name not in taken
        if isinstance(argument, BufferArg) and is_usable:
            names.setdefault(argument.buffer, parameter.name)
    args = (BufferArg(names.get(one.buffer, one.buffer)) if isinstance(one, BufferArg) else one for one in launch.args)
    buffers = (replace(one, name=names.get(one.name, one.name)) for one in case.buffers)
    return replace(case, buffers=tuple(buffers), commands=(replace(launch, args=tuple(args)),))
