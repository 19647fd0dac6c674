"""Smaller Sequences, in order of payoff."""

from collections.abc import Iterator

from msgspec.structs import replace

from difftest.engine.reduce import Pass, Sweep, runs_of
from difftest.suites.api.emit import case_of, emit
from difftest.suites.api.recipe import Sequence, Step


def _with_step(sequence: Sequence, index: int, step: Step) -> Sequence:
    return replace(sequence, steps=(*sequence.steps[:index], step, *sequence.steps[index + 1 :]))


def _lengths(count: int) -> list[int]:
    return [count >> halvings for halvings in range(count.bit_length())]


def _only(sequence: Sequence, part: str) -> Sequence:
    """Without the invalid calls and the queries, other than this part."""
    emitted, actions = emit(sequence), {step.action for step in sequence.steps}
    parts = {label.part for label in (*emitted.of_calls, *emitted.of_expectations)} - actions - {part, *sequence.faults}
    return replace(sequence, faults=(part,) * (part in sequence.faults), without=sequence.without | parts)


def focused(sequence: Sequence, part: str) -> list[Sequence]:
    """What a failure in this part most likely needs, and then a little more."""
    alone = _only(sequence, part)
    return [] if sequence.focus else [replace(sequence, faults=alone.faults, focus=part), alone]


def fewer_faults(sequence: Sequence) -> Iterator[Sequence]:
    for length in _lengths(len(sequence.faults)):
        yield from (replace(sequence, faults=others) for _, others in runs_of(sequence.faults, length))


def fewer_steps(sequence: Sequence) -> Iterator[Sequence]:
    for length in _lengths(len(sequence.steps))[1:]:
        yield from (replace(sequence, steps=others) for _, others in runs_of(sequence.steps, length))


def fewer_queries(sequence: Sequence) -> Iterator[Sequence]:
    parts = sorted(_only(sequence, "").without - sequence.without)
    for length in _lengths(len(parts)):
        yield from (replace(sequence, without=sequence.without.union(run)) for run, _ in runs_of(parts, length))


def one_thread(sequence: Sequence) -> Iterator[Sequence]:
    yield replace(sequence, steps=tuple(replace(step, thread=0) for step in sequence.steps))


def plainer_choices(sequence: Sequence) -> Iterator[Sequence]:
    case = case_of(sequence)
    for index, step in enumerate(sequence.steps):
        lesser = (
            step.choices[:at] + bytes([less]) + step.choices[at + 1 :]
            for at, choice in enumerate(step.choices)
            for less in range(min(choice, 2))
        )
        candidates = (_with_step(sequence, index, replace(step, choices=choices)) for choices in (b"", *lesser))
        yield from (one for one in candidates if case_of(one) != case)


ALL: tuple[Pass[Sequence], ...] = (
    one_thread,
    Sweep(fewer_faults),
    Sweep(fewer_steps),
    Sweep(fewer_queries),
    Sweep(plainer_choices),
)
