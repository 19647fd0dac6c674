"""Shortens a list for as long as a dependable failure remains. `intermittent` is for those that come and go."""

import time
from collections.abc import Callable
from typing import TypeVar

T = TypeVar("T")


def thinned(items: list[T], failing: Callable[[list[T]], list[T] | None], deadline: float) -> tuple[list[T], bool]:
    """Drops ever smaller runs, from all items down to one. Gives what is left, and whether it finished in time.

    `failing` gives a candidate back, as it ran, if it still fails, and otherwise None.
    """
    run = len(items)
    while run:
        start = 0
        while start < len(items):
            if time.monotonic() > deadline:
                return items, False
            kept = failing(items[:start] + items[start + run :])
            if kept is None:
                start += run
            else:
                items = kept
        run = min(run // 2, len(items))
    return items, True
