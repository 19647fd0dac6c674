"""Draws and runs tests inside a worker."""

from typing import NamedTuple

from difftest.device.worker import cl, info
from difftest.device.worker.images import KERNEL_READ_AND_WRITE
from difftest.device.worker.query import QUERY_SECONDS
from difftest.device.worker.session import Session
from difftest.model.finding import Suspect
from difftest.model.image import TYPES, Extent, Format, ImageType
from difftest.model.work import Known
from difftest.suites.images import diagnose, emit, expect, targets
from difftest.suites.images.generate import Generator, Limits
from difftest.suites.images.recipe import ImageTest
from difftest.suites.images.signature import form_of, signature_of, suspect_of


class Tried(NamedTuple):
    checked: int
    suspects: list[Suspect]


class Turn(NamedTuple):
    """One pass over the formats of a target."""

    target: str
    number: int
    known: frozenset[Known]
    avoided: frozenset[tuple[str, str]]  # targets and forms


class _Limits(dict[str, Limits]):
    """By operation."""


def formats_of(session: Session, target: str) -> list[Format]:
    operation, name = targets.parts_of(target)
    return _limits(session, operation).formats[targets.type_of(name)]


def run_format(session: Session, turn: Turn, image_format: Format, seed: int) -> Tried:
    device, target, known = session.device, turn.target, turn.known
    limits = _limits(session, targets.parts_of(target)[0])
    checked, suspects = 0, {}
    for test in Generator(target, image_format, limits, seed, turn.number).tests():
        if (target, form_of(test)) not in turn.avoided and not device.lacks(emit.needs_of(test, device)):
            checked += expect.results_in(test)
            for wrong in diagnose.diagnosed(session, test):
                met = Known(
                    signature_of(wrong.test, wrong.failure, wrong.symptom), wrong.test.target, form_of(wrong.test)
                )
                if met not in known and met not in suspects:
                    suspects[met] = suspect_of(wrong.test, wrong.case, wrong.failure, wrong.symptom)
    return Tried(checked, list(suspects.values()))


def suspects_of(session: Session, test: ImageTest) -> list[Suspect]:
    """For minimizing. A failure that is blamed on a simpler test is not this one's."""
    found = (wrong for wrong in diagnose.diagnosed(session, test) if wrong.test == test)
    return [suspect_of(test, wrong.case, wrong.failure, wrong.symptom) for wrong in found]


def _limits(session: Session, operation: str) -> Limits:
    known = session.state[_Limits]
    if operation not in known:
        with session.driver("setup", QUERY_SECONDS):
            largest, alignment = _largest(session), 1
            if not session.device.lacks(targets.on_buffer_needs(session.device)):
                alignment = max(info.device_number(session.handle, info.IMAGE_PITCH_ALIGNMENT), 1)
        formats = {one: _listed(session, one, operation) if all(largest[one]) else [] for one in TYPES}
        known[operation] = Limits(largest, formats, alignment, "cl_khr_fp16" in session.device.capabilities)
    return known[operation]


def _listed(session: Session, image_type: ImageType, operation: str) -> list[Format]:
    """Its controls make an image for reading, so a format must be listed for that too."""
    flags = cl.mem_flags
    uses = {"write": [flags.WRITE_ONLY], "read_write": [flags.WRITE_ONLY, flags.READ_WRITE, KERNEL_READ_AND_WRITE]}
    listed = session.formats(image_type, flags.READ_ONLY)
    return [one for one in listed if all(one in session.formats(image_type, use) for use in uses.get(operation, ()))]


def _largest(session: Session) -> dict[ImageType, Extent]:
    device = session.handle
    width, height, layers = device.image2d_max_width, device.image2d_max_height, device.image_max_array_size
    return {
        "1d": (width, 1, 1),
        "1d_buffer": (device.image_max_buffer_size, 1, 1),
        "1d_array": (width, layers, 1),
        "2d": (width, height, 1),
        "2d_array": (width, height, layers),
        "3d": (device.image3d_max_width, device.image3d_max_height, device.image3d_max_depth),
    }
