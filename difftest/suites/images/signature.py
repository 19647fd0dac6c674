"""Names the bug behind a failing test. No name holds a format or a type of image, as one cause spans many."""

import math

from difftest.model.case import Case
from difftest.model.commands import CopyImage, MapImage
from difftest.model.finding import Evidence, Failure, Signature, Suspect
from difftest.model.image import Format
from difftest.spec import images
from difftest.suites.images.recipe import IMAGE, OTHER, RECIPE, Color, Fill, ImageTest, Move, Query, Read, Write

TEXEL, LAYER, BORDER, FILTER, MISSING, TOGETHER = "texel", "layer", "border", "filter", "missing channel", "together"
_TITLES = {
    "": "gives a wrong result",
    TEXEL: "uses the wrong texel",
    LAYER: "uses the wrong layer of an array",
    BORDER: "does not give the border colour",
    FILTER: "is far from the linear filter's result",
    MISSING: "is wrong for a channel that the format lacks",
    TOGETHER: "is wrong only when several work-items call it",
}


def function_of(test: ImageTest) -> str:
    match action := test.action:
        case Read():
            return "write_image and then read_image" if action.written else "read_image"
        case Write():
            return "write_image"
        case Fill():
            return "clEnqueueFillImage"
        case Query():
            return "an image query"
        case Move(MapImage()):
            return "clEnqueueMapImage"
        case Move(CopyImage(source, target)) if not action.other and OTHER in (source, target):
            if action.to_host:
                return "clEnqueueReadImage" if source == IMAGE else "clEnqueueWriteImage"
            return "clEnqueueCopyImageToBuffer" if source == IMAGE else "clEnqueueCopyBufferToImage"
    return "clEnqueueCopyImage" if action.command else "clCreateImage and then clEnqueueReadImage"


def conversion_of(image_format: Format) -> str:
    kinds = {"unorm": "normalized", "snorm": "normalized", "int": "integer", "uint": "integer"}
    name = "sRGB" if image_format.is_srgb else "packed" if image_format.is_packed else kinds.get(image_format.kind)
    return f"{name or image_format.scalar.name} channels"


def written_as(test: ImageTest, color: Color, element: int) -> str:
    """The class of a wrong value in this element of a written texel."""
    image_format = test.image.format
    offset = element * image_format.scalar.bits % (8 * image_format.size)
    lanes = enumerate(images.lanes(image_format))
    values = [
        test.color_type.value(color[at])
        for at, field in lanes
        if field and (field.offset == offset or image_format.is_packed)
    ]
    if image_format.kind in ("unorm", "snorm") and not all(
        -(image_format.kind == "snorm") <= one <= 1 for one in values
    ):
        return f"normalized channels from {'a NaN' if any(map(math.isnan, values)) else 'beyond their range'}"
    return conversion_of(image_format)


def form_of(test: ImageTest) -> str:
    action = test.action
    if isinstance(action, Move) and action.command and action.command.source == action.command.target:
        return "within one image"
    if isinstance(action, Move) and action.command and not action.other:
        return "from the image" if action.command.source == IMAGE else "to the image"
    return action.sampler.addressing if isinstance(action, Read) and action.sampler else ""


def signature_of(test: ImageTest, failure: Failure, symptom: str) -> Signature:
    operation = "" if failure.kind == "api-error" else function_of(test)  # whose cause names the function
    return Signature("images", operation, failure.kind, symptom if failure.kind == "wrong-result" else failure.cause)


def _likeness(test: ImageTest, signature: Signature) -> str:
    if signature.failure_class.startswith("normalized channels from"):
        return f"{signature.operation} does not saturate"
    command = test.action.command if isinstance(test.action, Move) else None
    # Minimizing keeps a pitch only if the failure needs it.
    if test.image.type == "1d_array" and isinstance(command, CopyImage) and command.slice_pitch:
        return f"{signature.kind} of a transfer with the slice pitch of a 1D array"
    return ""


def suspect_of(test: ImageTest, case: Case, failure: Failure, symptom: str = "") -> Suspect:
    signature = signature_of(test, failure, symptom)
    if failure.kind == "wrong-result":
        title = f"{signature.operation} {_TITLES.get(symptom) or f'converts {symptom} wrongly'}"
    else:
        title = f"{signature.operation or 'images'}: {failure.summary}"
    facts = [("Image", str(test.image))]
    if isinstance(test.action, Read) and len(test.action.coordinates) == 1:
        facts.append(
            ("Read at", f"({', '.join(f'{one:.9g}' for one in test.action.coordinates[0][: test.image.axes])})")
        )
    evidence = Evidence(_likeness(test, signature))
    return Suspect(
        signature, title, test.target, case, form_of(test), RECIPE.encode(test), tuple(facts), evidence=evidence
    )
