"""Makes queues, memory objects and samplers, and notes what each must answer."""

import random

import numpy as np
from numpy.typing import NDArray

from difftest.model.calls import Item, Ref, Value
from difftest.spec.api.constants import CONSTANTS
from difftest.suites.api.model import Answer, Model, Thing

OUT_OF_ORDER, PROFILING = "CL_QUEUE_OUT_OF_ORDER_EXEC_MODE_ENABLE", "CL_QUEUE_PROFILING_ENABLE"
GROUP = 16  # words that every buffer has, and that a launch works on
# Type: the width, height, depth and array size of a small image. Each texel is one word.
IMAGES = {
    "IMAGE2D": (4, 4, 0, 0),
    "IMAGE3D": (4, 2, 2, 0),
    "IMAGE1D": (16, 0, 0, 0),
    "IMAGE2D_ARRAY": (4, 2, 0, 2),
    "IMAGE1D_ARRAY": (8, 0, 0, 2),
}
TEXEL = ("CL_RGBA", "CL_UNSIGNED_INT8")
_PERIOD = 5  # words after which drawn data repeats


def noise(model: Model, count: int, stem: str = "data") -> tuple[Ref, NDArray[np.uint32]]:
    """A new host array, and a copy of its words."""
    pattern = random.Random(len(model.arrays)).randbytes(4 * _PERIOD)
    return model.array(stem, "uint", count, pattern), np.resize(np.frombuffer(pattern, np.uint32), count)


def flags(*names: str) -> int | str:
    return " | ".join(filter(None, names)) or 0


def _as_given(properties: tuple[int | str, ...]) -> Answer:
    """A list with only its end specifies no values, so it may come back as it is or empty."""
    return None if properties == (0,) else properties


def make_queue(model: Model, wanted: tuple[str, ...] | None = None) -> Thing:
    function = model.pick_function("clCreateCommandQueue", "clCreateCommandQueueWithProperties")
    device = model.pick(*model.context.notes["devices"])
    names = model.pick((), (PROFILING,), (), (OUT_OF_ORDER,), (OUT_OF_ORDER, PROFILING)) if wanted is None else wanted
    names = tuple(name for name in names if name != OUT_OF_ORDER or model.uses("out-of-order-queue"))
    listed: tuple[int | str, ...] = ()
    given: dict[str, Value] = {"flags": flags(*names)}
    if function != "clCreateCommandQueue":
        listed = ("CL_QUEUE_PROPERTIES", flags(*names), 0) if names else model.pick((), (0,))
        given = {"properties": listed or None}
    answers: dict[str, Answer] = {"CL_QUEUE_CONTEXT": model.context.ref, "CL_QUEUE_DEVICE": device}
    answers |= {"CL_QUEUE_PROPERTIES": flags(*names), "CL_QUEUE_PROPERTIES_ARRAY": _as_given(listed)}
    queue = model.make("queue", function, answers, context=model.context.ref, device=device, **given)
    queue.notes["flags"] = names
    return queue


def _memory_answers(model: Model, kind: str, mask: int | str, listed: tuple[int, ...] = ()) -> dict[str, Answer]:
    return {
        "CL_MEM_TYPE": f"CL_MEM_OBJECT_{kind}",
        "CL_MEM_FLAGS": mask,
        "CL_MEM_CONTEXT": model.context.ref,
        **dict.fromkeys(("CL_MEM_HOST_PTR", "CL_MEM_ASSOCIATED_MEMOBJECT", "CL_MEM_OFFSET"), 0),
        "CL_MEM_USES_SVM_POINTER": "CL_FALSE",
        "CL_MEM_MAP_COUNT": None,
        "CL_MEM_PROPERTIES": _as_given(listed),
    }


def alignment(model: Model) -> int:
    """Of a sub-buffer, in words."""
    return max(model.numbers["CL_DEVICE_MEM_BASE_ADDR_ALIGN"] // 32, 2)


def make_buffer(model: Model, count: int = 0, access: str = "CL_MEM_READ_WRITE") -> Thing:
    function = model.pick_function("clCreateBuffer", "clCreateBufferWithProperties")
    count = count or model.pick(GROUP, 4 * GROUP, 2 * alignment(model) + GROUP)
    copy, use = "CL_MEM_COPY_HOST_PTR", "CL_MEM_USE_HOST_PTR"
    mask = flags(access, model.pick(copy, use, f"CL_MEM_ALLOC_HOST_PTR | {copy}"))
    listed = model.pick((), (0,)) if function != "clCreateBuffer" else ()
    host, words = noise(model, count)
    answers = _memory_answers(model, "BUFFER", mask, listed) | {"CL_MEM_SIZE": 4 * count}
    answers["CL_MEM_HOST_PTR"] = host if use in str(mask) else 0
    given: dict[str, Value] = {"properties": listed} if listed else {}
    buffer = model.make(
        "buffer", function, answers, context=model.context.ref, flags=mask, size=4 * count, host=host, **given
    )
    buffer.words = words
    return buffer


def make_sub_buffer(model: Model) -> Thing:
    step = alignment(model)
    parent = model.get(
        "buffer",
        lambda model: make_buffer(model, 2 * step + GROUP),
        lambda one: not one.parent and len(one.words) >= step + GROUP,
    )
    start = step * model.number(0, (len(parent.words) - GROUP) // step)
    count, mask = model.pick(GROUP, len(parent.words) - start), flags(model.pick("", "CL_MEM_READ_WRITE"))
    if start:
        model.assume("CL_DEVICE_MEM_BASE_ADDR_ALIGN", 0, 32 * step)
    # Whether the flags that say where the memory is are inherited into the answer is not clear.
    answers = _memory_answers(model, "BUFFER", 0) | {"CL_MEM_FLAGS": None, "CL_MEM_SIZE": 4 * count}
    answers |= {"CL_MEM_ASSOCIATED_MEMOBJECT": parent.ref, "CL_MEM_OFFSET": 4 * start}
    if isinstance(host := parent.answers["CL_MEM_HOST_PTR"], Ref):
        answers["CL_MEM_HOST_PTR"] = Ref(host.name, 4 * start)
    window = (4 * start, 4 * count)
    given: dict[str, Value] = {"buffer": parent.ref, "flags": mask, "type": "CL_BUFFER_CREATE_TYPE_REGION"}
    buffer = model.make("buffer", "clCreateSubBuffer", answers, window=window, **given)
    buffer.words, buffer.parent = parent.words[start:][:count], parent
    return buffer


def make_image(model: Model, kind: str = "", access: str = "CL_MEM_READ_WRITE", shape: tuple[int, ...] = ()) -> Thing:
    """Its texels start undefined."""
    model.uses("images")
    kind = kind or model.pick(*list(IMAGES)[: None if model.has("opencl-1.2") else 2])
    width, height, depth, layers = shape or IMAGES[kind]
    old = [f"clCreateImage{kind[-2:]}"] if kind in ("IMAGE2D", "IMAGE3D") else []
    function = model.pick_function("clCreateImage", "clCreateImageWithProperties", *old)
    description: tuple[Item, ...] = (f"CL_MEM_OBJECT_{kind}", width, height, depth, layers)
    given: dict[str, Value] = {"description": description}
    if function in old:
        given = {name: size for name, size in (("width", width), ("height", height), ("depth", depth)) if size}
    answers = _memory_answers(model, kind, access) | {
        "CL_IMAGE_FORMAT": CONSTANTS[TEXEL[0]] | CONSTANTS[TEXEL[1]] << 32
    }
    answers |= {"CL_IMAGE_WIDTH": width, "CL_IMAGE_HEIGHT": height, "CL_IMAGE_DEPTH": depth}
    answers |= {"CL_IMAGE_ELEMENT_SIZE": 4, "CL_IMAGE_ARRAY_SIZE": layers, "CL_IMAGE_BUFFER": 0}
    answers |= {"CL_IMAGE_NUM_MIP_LEVELS": 0, "CL_IMAGE_NUM_SAMPLES": 0, "CL_IMAGE_ROW_PITCH": None}
    answers["CL_IMAGE_SLICE_PITCH"] = None if depth or layers else 0
    image = model.make("image", function, answers, context=model.context.ref, flags=access, format=TEXEL, **given)
    image.notes["region"] = (*filter(None, (width, height, depth, layers)), 1, 1)[:3]
    return image


def make_sampler(model: Model) -> Thing:
    model.uses("images")
    function = model.pick_function("clCreateSampler", "clCreateSamplerWithProperties")
    normalized = model.pick("CL_FALSE", "CL_TRUE")
    modes = ("CLAMP_TO_EDGE", "NONE", "CLAMP", "REPEAT", "MIRRORED_REPEAT")[: 5 if normalized == "CL_TRUE" else 3]
    values = (normalized, f"CL_ADDRESS_{model.pick(*modes)}", model.pick("CL_FILTER_NEAREST", "CL_FILTER_LINEAR"))
    names = ("CL_SAMPLER_NORMALIZED_COORDS", "CL_SAMPLER_ADDRESSING_MODE", "CL_SAMPLER_FILTER_MODE")
    answers: dict[str, Answer] = dict(zip(names, values, strict=True))
    listed: tuple[int | str, ...] = ()
    given: dict[str, Value] = dict(zip(("normalized", "addressing", "filter"), values, strict=True))
    if function != "clCreateSampler":
        listed = (*(word for pair in zip(names, values, strict=True) for word in pair), 0)
        given = {"properties": listed}
    answers |= {"CL_SAMPLER_CONTEXT": model.context.ref, "CL_SAMPLER_PROPERTIES": listed}
    return model.make("sampler", function, answers, context=model.context.ref, **given)
