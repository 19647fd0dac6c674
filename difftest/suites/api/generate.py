"""Draws Sequences. What is known to fail is left out, so that it hides nothing else."""

import random
from collections.abc import Iterator

from msgspec.structs import replace

from difftest.suites.api.emit import ACTIONS, emit
from difftest.suites.api.faults.inject import faults_of
from difftest.suites.api.recipe import Facts, Sequence, Step
from difftest.suites.api.targets import ERRORS, SHAPES

CHOICES = 40  # for a step, which is more than most take
MOST_FAULTS = 60  # in a Sequence


def sequences(target: str, facts: Facts, seed: int, without: frozenset[str]) -> Iterator[Sequence]:
    """There are none if every action is left out, or the one that all start with."""
    shape, draws = SHAPES[target], random.Random(seed)
    actions = [
        one for one in shape.actions.split() if one not in without and facts.capabilities.issuperset(ACTIONS[one][1])
    ]
    while actions and shape.first not in without:
        threads = draws.randint(2, shape.threads) if shape.threads else 0
        names = draws.choices(actions, k=draws.randint((shape.steps + 1) // 2, shape.steps))
        steps = [Step(shape.first, draws.randbytes(CHOICES))] if shape.first else []
        steps += [Step(name, draws.randbytes(CHOICES), threads and 1 + at % threads) for at, name in enumerate(names)]
        sequence = Sequence(facts, tuple(steps), without=without)
        if target.startswith(ERRORS):
            functions = dict.fromkeys(call.function for call in emit(sequence).case.calls)
            faults = [
                part
                for one in functions
                for part, fault in faults_of(one).items()
                if without.isdisjoint((part, fault.family))
            ]
            sequence = replace(sequence, faults=tuple(draws.sample(faults, min(len(faults), MOST_FAULTS))))
        yield sequence
