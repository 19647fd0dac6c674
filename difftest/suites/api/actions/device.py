"""What the platform and the device say of themselves, and whether each extension, feature and limit is there."""

import numpy as np

from difftest.model.calls import Text, Value, call_of
from difftest.model.expectations import Element
from difftest.spec.api.devices import ENTRY_POINTS, LANGUAGE_EXTENSIONS, MINIMA
from difftest.spec.api.functions import FUNCTIONS
from difftest.spec.api.queries import QUERIES
from difftest.suites.api.actions import kernels
from difftest.suites.api.actions.commands import enqueue, expect_words, wait
from difftest.suites.api.actions.kernels import Parameter, check_sum, output_of, set_arguments, summing
from difftest.suites.api.actions.objects import IMAGES, make_image, noise
from difftest.suites.api.actions.programs import own_kernel
from difftest.suites.api.actions.queries import ask
from difftest.suites.api.model import DEVICE, PLATFORM, Answer, Label, Model, source

GROUP_LIMIT, ITEM_LIMIT = "work-group size of `place`", "work-items in dimension {}"  # among the facts
_SUBJECTS = {"clGetPlatformInfo": PLATFORM, "clGetDeviceInfo": DEVICE}
_KNOWN: dict[str, Answer] = {"CL_DEVICE_PLATFORM": PLATFORM, "CL_DEVICE_PARENT_DEVICE": 0}
_VERSIONS = {
    "CL_PLATFORM_VERSION": "OpenCL ",
    "CL_DEVICE_VERSION": "OpenCL ",
    "CL_DEVICE_OPENCL_C_VERSION": "OpenCL C ",
}
_SPARE_LOCAL_BYTES = 256  # a driver may need some itself
_MOST_WORDS = 1 << 18  # of a constant buffer, since a Case holds the bytes


def describe_device(model: Model) -> None:
    """Every query of the device's version has an answer, of the right size."""
    for name, query in QUERIES.items():
        if name in _VERSIONS:
            ask(model, _SUBJECTS[query.function], name, Text(_VERSIONS[name]), how="starts with")
        elif query.function in _SUBJECTS:
            ask(model, _SUBJECTS[query.function], name, _KNOWN.get(name))


def check_minima(model: Model) -> None:
    for query, values, needs, is_mask in MINIMA:
        versions, name = [f"opencl-{one}" for one in values if model.has(f"opencl-{one}")], f"CL_DEVICE_{query}"
        if versions and name not in model.without and all(map(model.uses, ("full-profile", versions[-1], *needs))):
            least, rule = list(values.values())[len(versions) - 1], f"{name} has a minimum, which a device must meet."
            ask(model, DEVICE, name, least, "has" if is_mask else ">=", rule=rule)


def list_formats(model: Model) -> None:
    found, room = model.array("found", "uint", 1), model.array("formats", "ulong", 8)
    given: dict[str, Value] = {"flags": "CL_MEM_READ_ONLY", "type": "CL_MEM_OBJECT_IMAGE2D", "count": 8}
    model.call("clGetSupportedImageFormats", context=model.context.ref, formats=room, found=found, **given)
    rule = "A device with images has formats that are required."
    model.compare(Element(found.name), ">=", 1, rule, "clGetSupportedImageFormats lists no format")


def find_entry_points(model: Model) -> None:
    rows = [(row.needs, row.name) for row in FUNCTIONS.values() if row.is_extension and not row.least_version]
    for extension, name in (*rows, *((key, name) for key, names in ENTRY_POINTS.items() for name in names)):
        if name not in model.without and model.uses(extension):
            with model.about(Label("entry points of extensions", name)):
                call = call_of("clGetExtensionFunctionAddressForPlatform", platform=PLATFORM, name=Text(name))
                rule = "Each function of an extension that a device lists has an address."
                model.add(call, ("CL_SUCCESS",), rule, f"the device lists {extension}, but {name} has no address")


def find_macros(model: Model) -> None:
    kernels.newest_language(model)
    features = sorted(
        one for one in model.facts.capabilities if one.startswith("__opencl_c_") and model.has("opencl-c-3.0")
    )
    macros = [one for one in (*LANGUAGE_EXTENSIONS, *features) if one not in model.without and model.uses(one)]
    body = "".join(source("macro", macro=macro, index=index) for index, macro in enumerate(macros))
    name = model.name("macros")
    seen = output_of(
        model, own_kernel(model, f"kernel void {name}(global uint *out) {{\n{body}}}\n", name), len(macros) + 1
    )
    for index, macro in enumerate(macros):
        with model.about(Label(f"macros of {'features' if macro in features else 'extensions'}", macro)):
            rule = f"The device lists {macro}, so that macro is defined."
            model.compare(Element(seen.name, index), "==", 1, rule, f"the device lists {macro}, but it has no macro")


def use_largest_group(model: Model) -> None:
    kernel, axis = own_kernel(model, source("place"), "place"), model.number(0, 2)
    items = min(model.numbers[GROUP_LIMIT], model.numbers[ITEM_LIMIT.format(axis)])
    model.assume("CL_KERNEL_WORK_GROUP_SIZE", items, kernel=kernel.ref)
    group = tuple(items if one == axis else 1 for one in range(3))
    expect_words(model, output_of(model, kernel, items, globals=group, locals=group), np.full(items, items, np.uint32))


def _pass(model: Model, parameters: list[Parameter]) -> None:
    kernel, model.may_fail = summing(model, parameters), True
    check_sum(model, kernel, set_arguments(model, kernel, share=True))


def use_all_local_memory(model: Model) -> None:
    _pass(model, [Parameter("uint*", "local", size=model.limit("CL_DEVICE_LOCAL_MEM_SIZE") - _SPARE_LOCAL_BYTES)])


def use_largest_constant_buffer(model: Model) -> None:
    _pass(
        model,
        [Parameter("uint*", "constant", size=min(model.limit("CL_DEVICE_MAX_CONSTANT_BUFFER_SIZE"), 4 * _MOST_WORDS))],
    )


def use_most_arguments(model: Model) -> None:
    """As many of one kind as the device takes. The specification counts 8 bytes for each."""
    room = model.limit("CL_DEVICE_MAX_PARAMETER_SIZE") // 8 - 1
    kinds = {"": Parameter("uint2", size=8), "CONSTANT_ARGS": Parameter("uint*", "constant")}
    if model.has("images"):
        kinds |= {"READ_IMAGE_ARGS": kernels.image("IMAGE2D"), "SAMPLERS": Parameter("sampler_t")}
    kind = model.pick(*kinds)
    _pass(model, [kinds[kind]] * min(room, model.limit(f"CL_DEVICE_MAX_{kind}") if kind else room))


def use_largest_buffer(model: Model) -> None:
    """Only its end is touched."""
    size, model.may_fail = model.limit("CL_DEVICE_MAX_MEM_ALLOC_SIZE"), True
    buffer = model.make("large", "clCreateBuffer", {}, context=model.context.ref, size=size)
    (host, words), seen = noise(model, 4), model.array("seen", "uint", 4)
    for function, array in (("clEnqueueWriteBuffer", host), ("clEnqueueReadBuffer", seen)):
        enqueue(model, function, buffer=buffer.ref, blocking="CL_TRUE", offset=size - 16, size=16, host=array)
    wait(model)
    expect_words(model, seen, words)


def use_longest_image(model: Model) -> None:
    """It is as long as it may be in one direction, and its last texel is written and read."""
    sides = {"IMAGE2D": ("WIDTH", "HEIGHT"), "IMAGE3D": ("WIDTH", "HEIGHT", "DEPTH")}
    limits = [(kind, axis, f"{kind}_MAX_{side}") for kind, names in sides.items() for axis, side in enumerate(names)]
    limits += [(kind, 3, "IMAGE_MAX_ARRAY_SIZE") for kind in IMAGES if "ARRAY" in kind and model.has("opencl-1.2")]
    kind, axis, query = model.pick(*limits)
    shape = tuple(model.limit(f"CL_DEVICE_{query}") if at == axis else one for at, one in enumerate(IMAGES[kind]))
    model.may_fail = True
    image = make_image(model, kind, shape=shape)
    place: dict[str, Value] = {"origin": tuple(one - 1 for one in image.notes["region"]), "region": (1, 1, 1)}
    (host, words), seen = noise(model, 4), model.array("seen", "uint", 4)
    for function, array in (("clEnqueueWriteImage", host), ("clEnqueueReadImage", seen)):
        enqueue(model, function, image=image.ref, blocking="CL_TRUE", host=array, **place)
    wait(model)
    expect_words(model, seen, words[:1])
