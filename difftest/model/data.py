"""What the model's records share."""

from typing import Annotated

import msgspec

Count = Annotated[int, msgspec.Meta(ge=1)]
Index = Annotated[int, msgspec.Meta(ge=0)]
Identifier = Annotated[str, msgspec.Meta(pattern=r"\A[A-Za-z_][A-Za-z0-9_]*\Z")]
Pattern = Annotated[bytes, msgspec.Meta(min_length=1)]


class Record(msgspec.Struct, frozen=True, forbid_unknown_fields=True, omit_defaults=True):
    """Records are stored as JSON, so a field's name, default and meaning are part of the stored format."""


class Variant(Record, frozen=True, tag=True, tag_field="is"):
    """A member of a union, told apart in JSON by its class name."""


def repeated(pattern: bytes, size: int) -> bytes:
    return (pattern * -(-size // len(pattern)))[:size]
