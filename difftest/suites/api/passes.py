"""Smaller Sequences, in order of payoff."""

from collections.abc import Iterator

from msgspec.structs import replace

from difftest.engine.reduce import Pass, Sweep, in_shorter_runs, runs_of
from difftest.suites.api.emit import case_of, emit
from difftest.suites.api.recipe import Sequence, Step


def _with_step(sequence: Sequence, index: int, step: Step) -> Sequence:
    return replace(sequence, steps=(*sequence.steps[:index], step, *sequence.steps[index + 1 :]))


def _queries(sequence: Sequence) -> list[str]:
    """Its parts other than actions and invalid calls."""
    emitted, actions = emit(sequence), {step.action for step in sequence.steps}
    parts = {label.part for label in (*emitted.of_calls, *emitted.of_expectations)}
    return sorted(parts - actions - sequence.without - {"", *sequence.faults})


def focused(sequence: Sequence, part: str) -> list[Sequence]:
    """What a failure in this part most likely needs. Then all the steps, with no other query or invalid call."""
    if sequence.focus:
        return []
    alone = replace(sequence, faults=(part,) if part in sequence.faults else ())
    return [replace(alone, focus=part), replace(alone, without=sequence.without | set(_queries(sequence)) - {part})]


def fewer_faults(sequence: Sequence, length: int) -> Iterator[Sequence]:
    return (replace(sequence, faults=others) for _, others in runs_of(sequence.faults, length))


def fewer_steps(sequence: Sequence, length: int) -> Iterator[Sequence]:
    return (replace(sequence, steps=others) for _, others in runs_of(sequence.steps, length) if others)


def fewer_queries(sequence: Sequence, length: int) -> Iterator[Sequence]:
    return (replace(sequence, without=sequence.without.union(run)) for run, _ in runs_of(_queries(sequence), length))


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


def passes(start: Sequence, part: str) -> list[Pass[Sequence]]:
    """For a failure of `start` in this part."""
    return [
        lambda best: focused(best, part),
        one_thread,
        *in_shorter_runs(len(start.faults), fewer_faults),
        *in_shorter_runs(len(start.steps), fewer_steps),
        *in_shorter_runs(len(_queries(start)), fewer_queries),
        Sweep(plainer_choices),
    ]
