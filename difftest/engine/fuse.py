"""Runs many tests in one program, since compiling is slow, and finds the one to blame when the driver fails on it."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass
from typing import NamedTuple

from difftest.device.failures import DriverError
from difftest.errors import MemoryLimitError
from difftest.model.finding import Failure

FUSED_BUILD_SECONDS = 8  # after which it is quicker to split the program
GROWTH = 3  # of a program after one that passed, and the inverse after one that was too big


@dataclass
class DriverLimits:
    """What has been learnt of a compiler. Some take time or memory that grows with the square of a kernel's length."""

    members: int = 1000  # in one program


class Passed[M, T](NamedTuple):
    """The driver got through this member. Its result may still be wrong."""

    member: M
    result: T


class Culprit[M](NamedTuple):
    """The driver fails on this member alone, or in this member's own launch."""

    member: M
    error: DriverError


class Interaction[M](NamedTuple):
    """The driver fails on these members together, and no one of them was found to be the cause."""

    members: list[M]
    error: DriverError


class TooBig[M](NamedTuple):
    """The driver takes too much memory even for this member alone."""

    member: M
    reason: str


def run_fused[M, T](
    members: Sequence[M],
    run: Callable[[list[M]], Iterable[T]],
    limits: DriverLimits,
    *,
    one_launch: bool = False,
    parts: Callable[[M], list[M]] = lambda member: [member],
    untested: Callable[[M], list[M]] = lambda member: [member],
) -> Iterator[Passed[M, T] | Culprit[M] | Interaction[M] | TooBig[M]]:
    """Says what became of each member, as soon as that is known.

    `run` builds one program and gives a result for each member in turn. If it stops early, so does this. Unless all
    run in `one_launch`, a failure outside the build belongs to the member whose turn it was. A member counts as, and
    can be split into, its `parts`. `untested` is asked before each build, and leaves out what is known to fail by then.
    """

    def size_of(some: list[M]) -> int:
        return sum(len(parts(member)) for member in some)

    waiting, size, first_limit = list(members), limits.members, limits.members
    failed: Interaction[M] | None = None  # the program that is being bisected
    suspects = 0  # its parts that have not passed since, which are first in `waiting`
    while wanted := [rest for member in waiting for rest in untested(member)]:
        if size_of(wanted) < size_of(waiting):
            failed = None  # what has become known may well explain it
        waiting, size = wanted, max(min(suspects // 2 if failed else size, limits.members), 1)
        if len(parts(waiting[0])) > size:
            waiting[:1] = parts(waiting[0])
        batch, done = _first(waiting, size, parts), 0
        try:
            for result in run(batch):
                done += 1
                yield Passed(waiting.pop(0), result)
        except (DriverError, MemoryLimitError) as error:
            bisected, failed, is_alone = failed, None, size_of(batch) == 1
            if isinstance(error, MemoryLimitError) and is_alone:
                limits.members = first_limit  # it was this member, and not the program's size
                yield TooBig(waiting.pop(0), str(error))
            elif isinstance(error, MemoryLimitError) or (_is_slow_build(error.failure) and not is_alone):
                limits.members, failed = max(size_of(batch) // GROWTH, 1), bisected  # this explains nothing
            elif is_alone or not (one_launch or error.failure.phase == "build"):
                limits.members = first_limit if _is_slow_build(error.failure) else limits.members
                yield Culprit(waiting.pop(0), error)  # if it took bisecting, `size` stays 1, as culprits come in runs
            else:
                failed, suspects = Interaction(batch, error), size_of(batch[done:])
            continue
        if done < len(batch):
            yield from [failed] if failed else []  # the bisection is cut short, and its failure must not be lost
            return
        size, suspects = GROWTH * size, suspects - size_of(batch)
        if failed and suspects <= 0:
            yield failed
            failed = None


def _first[M](members: list[M], size: int, parts: Callable[[M], list[M]]) -> list[M]:
    """As many as have no more than `size` parts together."""
    taken = []
    for member in members:
        if (size := size - len(parts(member))) < 0:
            break
        taken.append(member)
    return taken


def _is_slow_build(failure: Failure) -> bool:
    return (failure.kind, failure.phase) == ("hang", "build")
