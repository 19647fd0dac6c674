"""Names the bug behind a failing Script, and finds what cures it."""

from collections.abc import Iterable, Iterator

from msgspec.structs import replace

from difftest.model.commands import Finish, Launch
from difftest.model.finding import Failure, Signature, Suspect
from difftest.model.work import Known
from difftest.suites.queue.emit import case_of
from difftest.suites.queue.passes import on_one_queue
from difftest.suites.queue.recipe import FORMS, OPERATIONS, RECIPE, Script, Step, operation_of, reach, uses

LONG_CHAIN = 100  # commands
_ALONE = "alone"
FINISH = {noun: f"a finish after each {noun}" for noun in ("launch", "command")}


def finishing(script: Script) -> Script:
    steps = (
        (Step(replace(step.command, repeat=1)), Step(Finish(queue=step.command.queue))) * step.command.repeat
        for step in script.steps
    )
    return replace(script, steps=tuple(step for pairs in steps for step in pairs))


def cures(script: Script) -> Iterator[tuple[str, Script]]:
    """Changes that leave the right answer as it is."""
    if script.length > 1:
        noun = "launch" if len(script.launches) == len(script.steps) else "command"
        yield FINISH[noun], finishing(script)
    spread = tuple(_spread(step) for step in script.steps)
    if spread != script.steps:
        yield "one work-item per element", replace(script, steps=spread)
    if _is_concurrent(script) or script.steps[0].command.queue:
        yield "a single in-order queue", on_one_queue(script)


def suspect_of(target: str, script: Script, failure: Failure, trials: int, *, cured_by_finish: bool = True) -> Suspect:
    case = replace(case_of(script), trials=trials)
    return Suspect(*name(script, failure, cured_by_finish=cured_by_finish), target, case, recipe=RECIPE.encode(script))


def name(script: Script, failure: Failure, *, cured_by_finish: bool) -> tuple[Signature, str]:
    """The signature and the title. They depend only on the outline, which reducing reaches from any start."""
    steps = [step for step in script.steps if uses(step.command)] or script.steps
    function = operation_of(steps[-1].command, script)
    if failure.kind != "wrong-result":
        title = failure.summary if failure.summary.startswith(function) else f"{function}: {failure.summary}"
        return Signature("queue", function, failure.kind, failure.cause), title
    if _is_concurrent(script):
        outline = "wait list", "order", "a command does not wait for another queue, or for its wait list"
    elif script.steps[0].command.queue:  # the results are read through the first queue
        outline = "several queues", "finish", "the results of a finished queue are not visible to another queue"
    elif script.length >= LONG_CHAIN:
        outline = "in-order queue", "long chain", "a long chain of dependent commands gives a wrong result"
    elif script.length == 1:
        outline = function, _ALONE, f"{function} gives a wrong result"
    elif cured_by_finish:
        outline = "in-order queue", "order", "dependent commands on an in-order queue do not take effect in order"
    else:
        outline = function, "after others", f"{function} gives a wrong result after an earlier command"
    suffix = "" if outline[0] == function else FORMS[script.form].suffix
    return Signature("queue", outline[0] + suffix, failure.kind, outline[1]), outline[2] + suffix


def broken_operations(known: Iterable[Known]) -> frozenset[str]:
    """Those to leave out of further Scripts, where they would hide other bugs."""
    signatures = (one.signature for one in known if one.signature.operation in OPERATIONS)
    return frozenset(one.operation for one in signatures if one.kind != "wrong-result" or one.failure_class == _ALONE)


def _is_concurrent(script: Script) -> bool:
    queues = {step.command.queue for step in script.steps}
    return script.length > 1 and (len(queues) > 1 or script.queues[queues.pop()].out_of_order)


def _spread(step: Step) -> Step:
    launch = step.command
    if not (isinstance(launch, Launch) and launch.kernel == "add" and launch.global_size[0] < reach(launch)):
        return step
    group = (launch.local_size or (1,))[0]
    return replace(step, command=replace(launch, global_size=(-(-reach(launch) // group) * group,)))
