"""Fusing and blaming, on numbers in the place of tests."""

from hypothesis import given
from hypothesis import strategies as st

from difftest.device.failures import DriverError
from difftest.engine.fuse import Culprit, DriverLimits, Interaction, Passed, TooBig, run_fused
from difftest.errors import MemoryLimitError
from difftest.model.finding import Failure

MEMBERS = list(range(40))
CRASH = DriverError(Failure("crash", "", phase="build"))


def events(fails, members=MEMBERS, error=CRASH, limits=None, **options):
    """What became of the members, by the class of the event, and each program that was built."""
    programs, by_class = [], {Passed: [], Culprit: [], Interaction: [], TooBig: []}

    def run(batch):
        programs.append(batch)
        if fails(batch):
            raise error
        return batch

    for event in run_fused(members, run, limits or DriverLimits(), **options):
        by_class[type(event)].append(event[0])
    return by_class, programs


@given(st.sets(st.sampled_from(MEMBERS)))
def test_each_member_passes_or_is_blamed_exactly_once(culprits):
    seen, programs = events(culprits.intersection)
    assert (seen[Culprit], seen[Interaction]) == (sorted(culprits), [])
    assert seen[Passed] == [member for member in MEMBERS if member not in culprits]
    assert len(programs) <= 1 + 11 * len(culprits)


def test_members_that_fail_only_together_are_an_interaction():
    seen, _ = events(lambda batch: {3, 8} <= set(batch))
    (together,) = seen[Interaction]
    assert {3, 8} <= set(together) and len(together) <= 10
    assert (seen[Passed], seen[Culprit]) == (MEMBERS, [])


def test_a_program_that_takes_too_much_memory_is_split_and_the_limit_is_kept():
    limits = DriverLimits()
    seen, _ = events(lambda batch: len(batch) > 5, error=MemoryLimitError("too much"), limits=limits)
    assert (seen[Passed], seen[Interaction], limits.members) == (MEMBERS, [], 4)
    seen, _ = events(lambda batch: 2 in batch, error=MemoryLimitError("too much"))
    assert (seen[TooBig], len(seen[Passed])) == ([2], len(MEMBERS) - 1)


def test_a_member_is_split_into_its_parts():
    seen, _ = events(lambda batch: "e" in "".join(batch), ["abc", "def"], parts=list)
    assert (seen[Culprit], "".join(seen[Passed])) == (["e"], "abcdf")


def test_what_becomes_known_is_left_out_and_explains_the_failure():
    known = set()
    seen, programs = events(
        lambda batch: 30 in batch and not known.add(30), untested=lambda member: [] if member in known else [member]
    )
    assert (len(programs), seen[Interaction], len(seen[Passed])) == (2, [], len(MEMBERS) - 1)


def test_a_failure_in_a_members_own_launch_needs_no_bisection():
    def run(batch):
        for member in batch:
            if member == 7:
                raise DriverError(Failure("crash", "", phase="run"))
            yield member

    seen = list(run_fused(MEMBERS, run, DriverLimits()))
    assert [type(event) for event in seen] == [*[Passed] * 7, Culprit, *[Passed] * 32]


def test_a_bisection_that_is_cut_short_still_reports_its_failure():
    def run(batch):
        if len(batch) == len(MEMBERS):
            raise CRASH
        return []

    assert list(run_fused(MEMBERS, run, DriverLimits())) == [Interaction(MEMBERS, CRASH)]


def test_a_part_that_is_too_big_does_not_lose_the_failure_that_is_being_bisected():
    def run(batch):
        if len(batch) > 10:
            raise CRASH if batch == MEMBERS else MemoryLimitError("too much")
        return batch

    assert Interaction(MEMBERS, CRASH) in list(run_fused(MEMBERS, run, DriverLimits()))
