"""Kernels with drawn parameters and attributes. What the host is told of one is held against what it sees itself."""

import math
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from difftest.model.calls import Ref, Text, Value
from difftest.model.commands import ValueArg
from difftest.model.expectations import Element
from difftest.model.types import SCALARS, UINT
from difftest.suites.api.actions.commands import enqueue, expect_words, wait
from difftest.suites.api.actions.objects import GROUP, IMAGES, flags, make_buffer, make_image, make_sampler
from difftest.suites.api.actions.programs import own_kernel, run
from difftest.suites.api.actions.queries import ask
from difftest.suites.api.model import ACTUAL, DEVICE, Label, Model, Thing, source

SUB_GROUP_SIZE = "a sub-group size that a kernel may require"  # among the facts
GROUPS = ((4, 1, 1), (2, 3, 1), (2, 2, 2), (20, 1, 1), (32, 1, 1), (5, 4, 1))
_INTEGERS = ("uint", "char", "ushort", "int", "uchar", "short")
_PRIVATE = "private"


class Parameter(NamedTuple):
    """`size` is of a value, or of local memory. A struct's type is `wordsN`, with N uints."""

    type: str
    space: str = _PRIVATE
    qualifiers: tuple[str, ...] = ()  # for an image, its access
    size: int = 0

    @property
    def kind(self) -> str:
        if self.type.startswith(("image", "sampler")):
            return "image" if self.type.startswith("image") else "sampler"
        return {_PRIVATE: "value", "local": "local"}.get(self.space, "buffer")

    def declared(self, name: str) -> str:
        before = [one for one in (self.space, *self.qualifiers) if one not in (_PRIVATE, "restrict")]
        return " ".join((*before, self.type, *["restrict"] * ("restrict" in self.qualifiers), name))


def struct(words: int) -> Parameter:
    return Parameter(f"words{words}", size=4 * words)


def image(kind: str, access: str = "read_only") -> Parameter:
    return Parameter(f"{kind.lower()}_t", qualifiers=(access,))


def _draw(model: Model) -> Parameter:
    kind = model.pick("value", "global", "constant", "local", "struct", *["image", "sampler"] * model.has("images"))
    if kind == "value":
        scalar, lanes = SCALARS[model.pick(*_INTEGERS)], model.pick(1, 2, 3, 4, 8, 16)
        return Parameter(f"{scalar.name}{lanes if lanes > 1 else ''}", size=scalar.size * (4 if lanes == 3 else lanes))
    if kind == "struct":
        return struct(model.pick(5, 1, 2, 9))
    if kind == "image":
        return image(model.pick(*list(IMAGES)[: None if model.has("opencl-1.2") else 1]))
    if kind == "sampler":
        return Parameter("sampler_t")
    mask = model.number(0, 7) & {"global": 7, "constant": 4, "local": 6}[kind]
    names = tuple(name for bit, name in enumerate(("const", "volatile", "restrict")) if mask >> bit & 1)
    return Parameter("uint*", kind, names, model.pick(64, 1000, 4096) if kind == "local" else 0)


def _use(parameter: Parameter, name: str) -> str:
    """The statements that add something of the argument to the sum."""
    if parameter.kind == "local":
        last = f"{name}[{parameter.size // 4 - 1}]"
        one = "get_local_id(0) + get_local_id(1) + get_local_id(2) == 0"
        return f"  if ({one}) {last} = 7;\n  barrier(CLK_LOCAL_MEM_FENCE);\n  sum += {last};\n"
    if parameter.type.startswith("words"):
        return f"  sum += {name}.words[{parameter.size // 4 - 1}];\n"
    terms = {"buffer": f"{name}[1]", "image": f"get_image_width({name})", "sampler": "0"}
    return f"  sum += {terms.get(parameter.kind, name + '.s1' * parameter.type[-1].isdigit())};\n"


def summing(model: Model, parameters: Sequence[Parameter], attributes: Sequence[str] = (), tile: int = 0) -> Thing:
    """A kernel that writes a sum of its arguments and the size of its group. It has `tile` local bytes of its own."""
    name, names = model.name("sum"), [f"p{index}" for index in range(1, len(parameters) + 1)]
    for words in (one.size // 4 for one in parameters if one.type.startswith("words")):
        model.sources[f"typedef struct {{ uint words[{words}]; }} words{words};\n"] = None
    if any(one.kind in ("image", "sampler") for one in parameters):
        model.uses("images")
    # The index is one that the compiler cannot know, so it has to keep the whole array.
    own = f"  volatile local uint tile[{tile // 4}];\n  tile[get_local_id(0) + get_group_id(0)] = 0;\n" * bool(tile)
    text = source(
        "sum",
        attributes="".join(f"__attribute__(({one}))\n" for one in attributes),
        name=name,
        parameters="".join(f", {one.declared(name)}" for one, name in zip(parameters, names, strict=True)),
        body=own + "".join(map(_use, parameters, names, strict=True)),
    )
    kernel = own_kernel(model, text, name)
    kernel.notes["parameters"] = (Parameter("uint*", "global"), *parameters)
    return kernel


def set_arguments(model: Model, kernel: Thing, *, share: bool = False) -> int:
    """All but the first. Gives their sum. With `share`, arguments of one type get the same object."""
    total, made = 0, dict[Parameter, Thing]()
    for index, one in list(enumerate(kernel.notes["parameters"]))[1:]:
        given: dict[str, Value] = {"size": one.size}
        with model.plainly():
            if one.kind == "value":
                given["value"] = ValueArg("uchar", bytes([index % 100]) * one.size)
                width = 4 if one.type.startswith("words") else SCALARS[one.type.rstrip("0123456789")].size
                total += int.from_bytes(bytes([index % 100]) * width)
            elif one.kind == "local":
                total += 7
            else:
                thing = made[one] = made[one] if share and one in made else _object_for(model, one)
                given = {"value": (thing.ref,)}
                total += int(thing.words[1]) if one.kind == "buffer" else thing.notes.get("region", (0,))[0]
        model.call("clSetKernelArg", kernel=kernel.ref, index=index, **given)
    return total


def _object_for(model: Model, parameter: Parameter) -> Thing:
    if parameter.kind == "image":
        return make_image(model, parameter.type[:-2].upper(), f"CL_MEM_{parameter.qualifiers[0].upper()}")
    return make_sampler(model) if parameter.kind == "sampler" else make_buffer(model, parameter.size // 4)


def output_of(model: Model, kernel: Thing, count: int = GROUP, **shape: Value) -> Ref:
    """Launches it with a buffer of zeros for its first argument, and gives the host's copy of that."""
    with model.plainly():
        zeros, host = model.array("zeros", "uint", count, b"\0"), model.array("seen", "uint", count)
        given: dict[str, Value] = {"flags": "CL_MEM_COPY_HOST_PTR", "size": 4 * count, "host": zeros}
        out = model.make("buffer", "clCreateBuffer", {}, context=model.context.ref, **given)
        model.call("clSetKernelArg", kernel=kernel.ref, value=(out.ref,))
        run(model, kernel, **{"globals": (1,)} | shape)
        enqueue(model, "clEnqueueReadBuffer", buffer=out.ref, size=4 * count, host=host)
        wait(model)
    return host


def check_sum(
    model: Model, kernel: Thing, total: int, group: tuple[int, ...] = (1, 1, 1), *, given: bool = True
) -> None:
    seen = output_of(model, kernel, globals=group, locals=group if given else None)
    expect_words(model, seen, np.array([total & UINT.all_ones, *group], np.uint32))


def describe_arguments(model: Model) -> None:
    model.options["-cl-kernel-arg-info"] = None
    kernel = summing(model, [_draw(model) for _ in range(model.number(1, 6))])
    ask(model, kernel.ref, "CL_KERNEL_NUM_ARGS", len(kernel.notes["parameters"]))
    for index, one in list(enumerate(kernel.notes["parameters"]))[1:]:
        names = (*one.qualifiers, *["const"] * (one.space == "constant")) if one.kind != "image" else ()
        access = one.qualifiers[0] if one.kind == "image" else "none"
        answers: dict[str, int | str | Text | None] = {
            "NAME": Text(f"p{index}"),
            "TYPE_NAME": Text(one.type),
            # An image is in global memory, and its declaration has no qualifier.
            "ADDRESS_QUALIFIER": None if one.kind == "image" else f"CL_KERNEL_ARG_ADDRESS_{one.space.upper()}",
            "ACCESS_QUALIFIER": f"CL_KERNEL_ARG_ACCESS_{access.upper()}",
            "TYPE_QUALIFIER": flags(*(f"CL_KERNEL_ARG_TYPE_{name.upper()}" for name in names)),
        }
        for name, answer in answers.items():
            ask(model, kernel.ref, f"CL_KERNEL_ARG_{name}", answer, index=index)


def pass_arguments(model: Model) -> None:
    kernel = summing(model, [_draw(model) for _ in range(model.number(1, 6))])
    check_sum(model, kernel, set_arguments(model, kernel))


def pass_every_kind(model: Model) -> None:
    """Always the same kernel, so that it is built once for many invalid calls."""
    pointers = [Parameter("uint*", space, size=64) for space in ("global", "constant", "local")]
    images = [image("IMAGE2D"), image("IMAGE2D", "write_only"), Parameter("sampler_t")] * model.has("images")
    kernel = summing(model, [Parameter("uint", size=4), Parameter("short4", size=8), struct(5), *pointers, *images])
    check_sum(model, kernel, set_arguments(model, kernel))


def describe_attributes(model: Model) -> None:
    group = model.pick(*GROUPS[:3])
    listed = ",".join(map(str, group))
    required, hints = f"reqd_work_group_size({listed})", (f"work_group_size_hint({listed})", "vec_type_hint(uint4)")
    attributes = model.pick((required,), hints[:1], hints[1:], (required, hints[1]))
    kernel = summing(model, (), attributes)
    kernel.notes["required"] = required in attributes
    rule, title = "Attributes are given as declared.", "CL_KERNEL_ATTRIBUTES does not give an attribute as declared"
    for one in attributes:
        ask(model, kernel.ref, "CL_KERNEL_ATTRIBUTES", Text(one), how="contains", rule=rule, title=title)
    ask(model, kernel.ref, "CL_KERNEL_COMPILE_WORK_GROUP_SIZE", group if required in attributes else (0, 0, 0))
    check_sum(model, kernel, 0, group)


def leave_required_group(model: Model) -> None:
    """Earlier versions than 3.0 make it an error to leave out the size of such a group."""
    group = model.pick(*GROUPS[:3])
    check_sum(model, summing(model, (), [f"reqd_work_group_size{group}"]), 0, group, given=False)


def describe_resources(model: Model) -> None:
    tile, sizes = model.pick(0, 512, 4096), [model.pick(64, 1000, 4096) for _ in range(model.number(1, 2))]
    kernel = summing(model, [Parameter("uint*", "local", size=size) for size in sizes], tile=tile)
    rule = "The local memory of a kernel includes its variables and its arguments."
    ask(model, kernel.ref, "CL_KERNEL_LOCAL_MEM_SIZE", tile, ">=", rule=rule)
    total = set_arguments(model, kernel)
    ask(model, kernel.ref, "CL_KERNEL_LOCAL_MEM_SIZE", tile + sum(sizes), ">=", rule=rule)
    most = ask(model, DEVICE, "CL_DEVICE_MAX_WORK_GROUP_SIZE")
    title = "CL_KERNEL_WORK_GROUP_SIZE is above CL_DEVICE_MAX_WORK_GROUP_SIZE"
    ask(model, kernel.ref, "CL_KERNEL_WORK_GROUP_SIZE", most, "<=", title=title)
    ask(model, kernel.ref, "CL_KERNEL_PREFERRED_WORK_GROUP_SIZE_MULTIPLE", 1, ">=")
    ask(model, kernel.ref, "CL_KERNEL_PRIVATE_MEM_SIZE")
    check_sum(model, kernel, total)


def newest_language(model: Model) -> None:
    if version := next((one for one in ("3.0", "2.0") if model.uses(f"opencl-c-{one}")), ""):
        model.options[f"-cl-std=CL{version}"] = None


def describe_sub_groups(model: Model) -> None:
    newest_language(model)
    group, size = model.pick(*GROUPS[3:]), model.numbers.get(SUB_GROUP_SIZE, 0) * model.flip()
    if size:
        model.uses("cl_intel_required_subgroup_size")
    name, attribute = model.name("sub_groups"), f"__attribute__((intel_reqd_sub_group_size({size})))\n" * bool(size)
    kernel = own_kernel(model, source("sub_groups", attributes=attribute, name=name), name)
    model.assume("CL_KERNEL_WORK_GROUP_SIZE", math.prod(group), kernel=kernel.ref)
    seen, rule = output_of(model, kernel, globals=group, locals=group).name, "The host is told what the kernel sees."
    if size and group[1] == 1 and (part := "required sub-group size") not in model.without:
        with model.about(Label(part, part)):
            required = "All sub-groups but the last have the size that the kernel requires."
            title = "a kernel's sub-groups are not of the size that it requires"
            model.compare(Element(seen), "==", size, required, title)
            model.compare(Element(seen, 1), "==", -(-group[0] // size), required, title)
    queries = ("CL_KERNEL_MAX_SUB_GROUP_SIZE_FOR_NDRANGE", "CL_KERNEL_SUB_GROUP_COUNT_FOR_NDRANGE")
    for index, query in enumerate(queries):
        title = f"{query} is {ACTUAL}, which is not what the kernel sees"
        ask(model, kernel.ref, query, Element(seen, index), rule=rule, title=title, input=group)
    ask(model, kernel.ref, "CL_KERNEL_MAX_NUM_SUB_GROUPS", 1, ">=")
    ask(model, kernel.ref, "CL_KERNEL_LOCAL_SIZE_FOR_SUB_GROUP_COUNT", input=(1,))
    ask(model, kernel.ref, "CL_KERNEL_COMPILE_NUM_SUB_GROUPS", 0)
