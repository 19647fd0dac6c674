"""Runs Hypothesis as a generator, so that a seed always gives the same examples."""

import hypothesis
from hypothesis import HealthCheck, Phase, Verbosity
from hypothesis.configuration import set_hypothesis_home_dir
from hypothesis.internal.conjecture import providers
from hypothesis.strategies import SearchStrategy

from difftest import paths

set_hypothesis_home_dir(paths.cache("hypothesis"))
# Hypothesis mixes in constants from whichever local modules happen to be imported, and has no setting against it.
providers._get_local_constants = lambda: providers._local_constants


def examples[T](strategy: SearchStrategy[T], seed: int, count: int) -> list[T]:
    """Up to `count` examples. Hypothesis starts every seed with the simplest one, which is left out."""
    drawn: list[T] = []

    @hypothesis.seed(seed)
    @hypothesis.settings(
        max_examples=count + 1,
        phases=[Phase.generate],
        database=None,
        deadline=None,
        derandomize=False,
        suppress_health_check=list(HealthCheck),
        verbosity=Verbosity.quiet,
    )
    @hypothesis.given(strategy)
    def keep(example: T) -> None:
        drawn.append(example)

    keep()
    return drawn[1:] or drawn
