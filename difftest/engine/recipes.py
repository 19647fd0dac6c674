"""A recipe is what a suite needs to write a Case again, or a smaller one. It is stored with an unminimized Case."""

from dataclasses import dataclass
from types import ModuleType

import msgspec

from difftest.errors import DifftestError


class StaleRecipeError(DifftestError):
    """The recipe is from another version or machine, and cannot be used here. Its Case is kept as it is."""


@dataclass(frozen=True)
class RecipeFormat[R]:
    """Databases hold these bytes, so the prefix, the codec and the field names of `type` must not change."""

    type: type[R]
    prefix: bytes = b""
    codec: ModuleType = msgspec.json

    def encode(self, recipe: R) -> bytes:
        return self.prefix + bytes(self.codec.encode(recipe))

    def decode(self, data: bytes) -> R | None:
        """None unless the bytes are in this format. A recipe's `__post_init__` may refuse it with a `ValueError`."""
        try:
            return self.codec.decode(data[len(self.prefix) :], type=self.type) if data.startswith(self.prefix) else None
        except msgspec.DecodeError:
            return None
