"""Runs a test, and finds out what is wrong by running simpler ones. A fault in making an image would fail them all."""

import itertools
from collections.abc import Iterator
from typing import NamedTuple

import numpy as np
from msgspec.structs import replace

from difftest.device.worker.executor import execute
from difftest.device.worker.session import Session
from difftest.device.worker.watchdog import leave_checkpoint
from difftest.model.case import Case
from difftest.model.commands import SamplerArg
from difftest.model.finding import Failure
from difftest.model.image import TYPES
from difftest.reference.judge import judge
from difftest.spec import images
from difftest.suites.images import emit, expect, signature, targets
from difftest.suites.images.recipe import Action, Fill, Filled, ImageTest, Move, Read, Write
from difftest.suites.images.reference import exact

ITEMS = 2  # wrong work-items of one test that are looked into


class Wrong(NamedTuple):
    test: ImageTest
    case: Case
    failure: Failure
    item: int | None = None
    symptom: str = ""


def run(session: Session, test: ImageTest) -> Iterator[Wrong]:
    """Each way in which the exact judge finds one trial wrong. The test is the checkpoint."""
    leave_checkpoint(test)
    case = emit.case_of(test, session.device)
    results = execute(session, case)
    for doubt in expect.doubts(test, case, results, session.device.capabilities):
        judged = replace(case, expectations=doubt.expectations)
        if failure := judge(judged, results)[0]:
            yield Wrong(test, judged, failure, doubt.item)


def diagnosed(session: Session, test: ImageTest) -> Iterator[Wrong]:
    """The simplest tests that fail for the reasons that this one does, each with its symptom."""
    for wrong in itertools.islice(run(session, test), ITEMS):
        if cause := _in_making(session, test):
            yield cause
            return
        yield _explained(session, wrong)


def _control(operation: str, filled: Filled, action: Action) -> ImageTest:
    """It has the target that is for such tests, so that one bug does not seem to be at all the others."""
    name = targets.ON_BUFFER if filled.on_buffer and filled.image.type == "2d" else filled.image.type
    return ImageTest(f"images/{operation}/{name}", filled, action)


def _first(session: Session, test: ImageTest) -> Wrong | None:
    return next(run(session, test), None)


def _in_making(session: Session, test: ImageTest) -> Wrong | None:
    action = test.action
    sides = [test.filled, action.other] if isinstance(action, Move) else [test.filled]
    controls = (_control("create", side, Move()) for side in sides if side and action != Move())
    # Only kernels are given texels that a transfer need not keep, and those cannot be read back to compare.
    return next(filter(None, (_first(session, _with_plain_texels(one)) for one in controls)), None)


def _with_plain_texels(test: ImageTest) -> ImageTest:
    """Each byte is 0x20 to 0x3f, so a texel is an ordinary number in any format."""
    data = np.frombuffer(test.filled.data, np.uint8) & 0x1F | 0x20
    return replace(test, filled=replace(test.filled, data=data.tobytes()))


def _explained(session: Session, wrong: Wrong) -> Wrong:
    test, action = wrong.test, wrong.test.action
    if isinstance(action, Read | Write) and wrong.item is not None:
        alone = _first(session, replace(test, action=action.keeping([wrong.item])))
        if alone is None:
            return wrong._replace(symptom=signature.TOGETHER)
        wrong, action = alone, alone.test.action
    if isinstance(action, Read):
        return _of_a_read(session, wrong, action)
    if isinstance(action, Write | Fill):
        return wrong._replace(symptom=_of_a_write(session, wrong, action))
    return wrong


def _of_a_read(session: Session, wrong: Wrong, read: Read) -> Wrong:
    test, image_format = wrong.test, wrong.test.image.format
    position = exact.nearest(test, read, 0)[0]
    x, y, z = position or (0, 0, 0)
    plain = Read(((float(x), float(y), float(z)),), half=read.half)
    if (read.sampler or read.written) and (cause := _first(session, _control("read", test.filled, plain))):
        return _of_a_read(session, cause, plain)
    if read.written:
        write = Write(((x, y, z),), (exact.color_of(test, (x, y, z)),))
        cause = _first(session, _control("write", replace(test.filled, data=bytes(image_format.size)), write))
        return _explained(session, cause) if cause else wrong
    if TYPES[test.image.type].layered and not _first(session, replace(test, filled=_one_layer(test.filled, read))):
        return wrong._replace(symptom=signature.LAYER)
    if read.sampler and read.sampler.filter == "linear":
        outside = Read(((-1.0, 0.0, 0.0),), SamplerArg(addressing="clamp"), half=read.half)
        if read.sampler.addressing == "clamp" and (cause := _first(session, _control("sample", test.filled, outside))):
            return cause._replace(symptom=signature.BORDER)
        return wrong._replace(symptom=signature.FILTER)
    if position is None:
        return wrong._replace(symptom=signature.BORDER)
    uniform = replace(test.filled, data=test.filled.texels()[z, y, x].tobytes())
    if read.sampler or not _first(session, replace(test, filled=uniform)):
        return wrong._replace(symptom=signature.TEXEL)
    lanes = images.lanes(image_format)
    is_held = lanes[wrong.failure.mismatches[0].element % len(lanes)]
    return wrong._replace(symptom=signature.conversion_of(image_format) if is_held else signature.MISSING)


def _one_layer(filled: Filled, read: Read) -> Filled:
    """Every layer is as the one that is read."""
    axis, block = TYPES[filled.image.type].axes, filled.texels()
    layer = min(max(round(read.coordinates[0][axis]), 0), filled.image.shape[axis] - 1)
    return replace(filled, data=(block[layer] if axis == 2 else block[0, layer]).tobytes())


def _of_a_write(session: Session, wrong: Wrong, action: Write | Fill) -> str:
    test, mismatches = wrong.test, wrong.failure.mismatches
    if wrong.item is None or mismatches[0].expectation:  # which is that of the other texels
        return signature.TEXEL
    if _is_unwritten(wrong):  # perhaps by chance, so it gets other texels
        data = bytes((byte + 1) % 256 for byte in test.filled.data)
        again = _first(session, _with_plain_texels(replace(test, filled=replace(test.filled, data=data))))
        if again is None or _is_unwritten(again):
            return signature.TEXEL
    color = action.color if isinstance(action, Fill) else action.colors[wrong.item]
    return signature.written_as(test, color, mismatches[0].element)


def _is_unwritten(wrong: Wrong) -> bool:
    before = wrong.test.filled.texels().reshape(-1).view(wrong.test.image.format.scalar.unsigned.code)
    return all(one.bits == before[one.element] for one in wrong.failure.mismatches)
