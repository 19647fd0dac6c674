"""Runs Hypothesis as a generator and a shrinker, so that a seed always gives the same examples."""

from collections.abc import Callable
from typing import TypeVar

import hypothesis
from hypothesis import HealthCheck, Phase, Verbosity
from hypothesis.configuration import set_hypothesis_home_dir
from hypothesis.internal.conjecture import providers
from hypothesis.strategies import SearchStrategy

from difftest import paths

T = TypeVar("T")

set_hypothesis_home_dir(paths.cache("hypothesis"))
# Hypothesis mixes in constants from whichever local modules happen to be imported, and has no setting against it.
providers._get_local_constants = lambda: providers._local_constants


def search(strategy: SearchStrategy[T], seed: int, count: int, test: Callable[[T], None], *, shrink: bool) -> None:
    """Calls `test` on up to `count` examples. Whatever it raises comes out, after shrinking if that is asked for."""
    settings = hypothesis.settings(
        max_examples=count,
        phases=[Phase.generate, Phase.shrink] if shrink else [Phase.generate],
        database=None,
        deadline=None,
        derandomize=False,
        report_multiple_bugs=False,
        suppress_health_check=list(HealthCheck),
        verbosity=Verbosity.quiet,
    )

    def run(example: T) -> None:
        test(example)

    hypothesis.seed(seed)(settings(hypothesis.given(strategy)(run)))()


def examples(strategy: SearchStrategy[T], seed: int, count: int) -> list[T]:
    """Up to `count` examples. Hypothesis starts every seed with the simplest one, which is left out."""
    drawn: list[T] = []
    search(strategy, seed, count + 1, drawn.append, shrink=False)
    return drawn[1:] or drawn
