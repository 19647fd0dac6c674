"""What is kept of a failing example, so that it can be minimized."""

import msgspec

from difftest.engine.recipes import RecipeFormat
from difftest.model.case import Case
from difftest.model.data import Record


class Recipe(Record, frozen=True):
    spec: bytes  # the `Subject`
    target: str
    sizes: dict[str, int]
    arrays: tuple[bytes, ...]
    cover: str  # the tolerance that would cover the whole batch that it came from


class CapturedRecipe(Record, frozen=True):
    name: str
    file: str
    target: str
    case: Case  # without guard bytes or expectations; its buffers' data is that of the suspect's Case
    is_recorded: bool  # its data began as the application's own


RECIPE = RecipeFormat(Recipe, codec=msgspec.msgpack)
CAPTURED = RecipeFormat(CapturedRecipe, b"captured:", msgspec.msgpack)
