"""What is kept of a failing example, so that it can be minimized."""

import msgspec

from difftest.engine.recipes import RecipeFormat
from difftest.model.data import Record


class Recipe(Record, frozen=True):
    spec: bytes  # the `Subject`
    target: str
    sizes: dict[str, int]
    arrays: tuple[bytes, ...]
    cover: str  # the tolerance that would cover the whole batch that it came from


RECIPE = RecipeFormat(Recipe, codec=msgspec.msgpack)
