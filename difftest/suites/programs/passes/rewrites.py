"""Passes that offer whole samples: changes that touch many places at once, and smaller launches and inputs."""

import itertools
from collections.abc import Callable, Iterator
from functools import partial

from msgspec.structs import replace

from difftest.model.data import repeated
from difftest.suites.programs import layout, tree
from difftest.suites.programs.passes import storage
from difftest.suites.programs.passes.cleanup import swept
from difftest.suites.programs.passes.edits import statements, values
from difftest.suites.programs.passes.retype import retypings
from difftest.suites.programs.recipe import LARGE_GROUP, Geometry, Sample
from difftest.suites.programs.tree import READ_ONLY, UINT, Node, assign, block, declare, index, name, query, root

type Rewrite = Callable[[Sample], Iterator[Sample]]

_COUNTED = 2048  # the highest that an input of 1, 2, 3... goes, since a half holds every whole number up to it


def _of_programs(rewrite: Callable[[Node], Iterator[Node]]) -> Rewrite:
    return lambda sample: (replace(sample, program=program) for program in rewrite(sample.program))


def _substituted(within: Node, old: Node, new: Node) -> Node:
    return within.mapped(lambda node: new if node == old else node)


def _unused_name(program: Node) -> str:
    taken = {node.text for node in program.walk()}
    return next(text for number in itertools.count() if (text := f"t{number}") not in taken)


def keeping_output(program: Node, kept: str) -> Node:
    stores = ((path, root(node.args[0])) for path, node in statements(program) if node.op == "assign")
    return program.edited({path: block() for path, to in stores if to.role == "output" and to.text != kept})


@_of_programs
def one_output(program: Node) -> Iterator[Node]:
    """A long step, which matters where each one costs a worker that has crashed."""
    outputs = [used.name for used in tree.resources(program) if used.role == "output"]
    yield from (swept(keeping_output(program, kept)) for kept in ("", *outputs) if outputs[1:])


@_of_programs
def observe_sooner(program: Node) -> Iterator[Node]:
    """Writes a value out where it is computed, in place of all other output."""
    for path, node in statements(program):
        if node.op in ("assign", "declare") and (value := node.args[-1]).type.is_copyable:
            if value.op == "call" and any(not arg.type.is_value for arg in value.args):
                continue
            output = tree.resource(value.type, _unused_name(program), "output")
            place = index(output, query("gid"))
            if node.op == "assign" and value.type.is_value and not value.type.scalar.is_float:
                value = _substituted(value, node.args[0], place)
            yield keeping_output(program.edited({path: assign(place, value)}), output.text)


@_of_programs
def inline_variables(program: Node) -> Iterator[Node]:
    places = (node.args[0] for node in program.walk() if node.op in ("assign", "address"))
    written = {root(place).text for place in places if not place.holds("deref", "vload")}
    for path, node in statements(program):
        if node.op == "declare" and node.text not in written and node.args[0].op != "init":
            yield _substituted(program.edited({path: block()}), name(node.type, node.text), node.args[0])
        elif node.op == "assign" and node.args[0].op == "name" and node.args[1].op != "call":
            variable, value = node.args
            earlier = [at for at, other in statements(program) if other.op == "declare" and other.text == variable.text]
            if earlier and variable not in value.walk():
                yield program.edited({earlier[0]: block(), path: declare(variable, value)})


@_of_programs
def inline_helpers(program: Node) -> Iterator[Node]:
    for helper in program.args[:-1]:
        parameters, body = helper.args
        calls = [(path, node) for path, node in program.paths() if node.op == "call" and node.text == helper.text]
        if len(calls) != 1:
            continue
        path, call = calls[0]
        ends_in_return = body.args and body.args[-1].op == "return"
        inner, result = (body.args[:-1], body.args[-1].args) if ends_in_return else (body.args, ())
        work = block(*map(declare, parameters.args, call.args, strict=True), *inner)
        if work.holds("return") and not (call.type.kind == "void" and program.args[path[0]].type == call.type):
            continue
        around, statement = [(at, node) for at, node in statements(program) if path[: len(at)] == at][-1]
        rest = statement.edited({path[len(around) :]: result[0]}) if result and around != path else block()
        yield program.edited({around: block(work, rest)})


@_of_programs
def remove_parameters(program: Node) -> Iterator[Node]:
    for helper in program.args[:-1]:
        for at in range(len(helper.args[0].args)):
            yield program.mapped(partial(_without_parameter, helper.text, at))


def _without_parameter(helper: str, at: int, node: Node) -> Node:
    if (node.op, node.text) == ("function", helper):
        return node.edited({(0, at): block()})
    return node.having(*node.args[:at], *node.args[at + 1 :]) if (node.op, node.text) == ("call", helper) else node


@_of_programs
def split_aggregates(program: Node) -> Iterator[Node]:
    """Turns an array, struct or union into one of its parts."""
    for _, node in statements(program):
        if node.op == "declare" and node.args[0].op == "init":
            whole = name(node.type, node.text)
            for part in dict.fromkeys(node.args[0].args):
                if whole not in (after := program.mapped(partial(_narrowed, whole, part))).walk():
                    yield after


def _narrowed(whole: Node, part: Node, node: Node) -> Node:
    """Declares the variable `whole` with the value `part` instead, and uses it for every element of that type."""
    single = name(part.type, whole.text)
    if node.op in ("index", "member") and node.args[0] == whole and node.type == part.type:
        return single
    return declare(single, part) if (node.op, node.text) == ("declare", whole.text) else node


plainer_types = _of_programs(retypings)
plainer_memory = _of_programs(storage.plainer_memory)
shorter_arrays = _of_programs(storage.shorter_arrays)
fewer_members = _of_programs(storage.fewer_members)


@_of_programs
def without_hints(program: Node) -> Iterator[Node]:
    yield program.mapped(lambda node: replace(node, hints=()) if node.hints else node)


def fix_arguments(sample: Sample) -> Iterator[Sample]:
    """Writes the value of a kernel argument, or of an element of an input, into the program."""
    for node in dict.fromkeys(node for _, node in values(sample.program)):
        source = root(node)
        is_read_only = source.role in READ_ONLY or (source.role not in ("", "changed") and not source.type.role)
        if is_read_only and node.type.is_scalar and source.text in sample.data:
            scalar = node.type.scalar
            for bits in list(dict.fromkeys(scalar.unpack(repeated(sample.data[source.text], 64))))[:3]:
                if not scalar.is_nan(bits):
                    constant = Node("literal", node.type, value=bits)
                    yield replace(sample, program=_substituted(sample.program, node, constant))


def plain_launch(sample: Sample) -> Iterator[Sample]:
    geometry = sample.geometry
    kernel = replace(sample.program.args[-1], value=0)
    plain = replace(sample, program=sample.program.having(*sample.program.args[:-1], kernel))
    words = sample.options.split()
    fewer = ["", *(" ".join(word for word in words if word != dropped) for dropped in words), sample.options]
    bases = [*(replace(plain, options=options) for options in fewer), sample]
    shapes = [
        *(Geometry((size,), (1,)) for size in (8, LARGE_GROUP) if geometry.size > LARGE_GROUP),
        Geometry((geometry.size,), (1,)),
        Geometry((geometry.size,), (geometry.total // geometry.size,)),
        Geometry(geometry.local, (1,) * len(geometry.local), geometry.offset),
        geometry,
    ]
    for shape in dict.fromkeys(shapes):
        yield from (_launched(base, shape) for base in bases)


def smaller_launch(sample: Sample) -> Iterator[Sample]:
    geometry = sample.geometry
    for field, axis in itertools.product(("local", "groups"), range(len(geometry.local))):
        extents = getattr(geometry, field)
        one_less = extents[axis] - 1 if extents[axis] <= LARGE_GROUP else 0  # which would take too many steps
        for extent in sorted({1, 2, 3, 4, extents[axis] // 2, one_less} & set(range(1, extents[axis]))):
            smaller = replace(geometry, **{field: (*extents[:axis], extent, *extents[axis + 1 :])})
            yield _launched(sample, replace(smaller, short=min(smaller.short, smaller.size - 1)))


def _launched(sample: Sample, geometry: Geometry) -> Sample:
    """With its arguments' promises kept."""
    data = dict(sample.data)
    for used in tree.resources(sample.program):
        if used.role == "some" and used.type == UINT and used.name in data:
            data[used.name] = min(data[used.name], UINT.scalar.pack(geometry.size), key=UINT.scalar.unpack)
    return replace(sample, geometry=geometry, data=data)


def plain_inputs(sample: Sample) -> Iterator[Sample]:
    for used in tree.resources(sample.program):
        if used.name in sample.data:
            scalar, old = layout.scalar_of(used.type), repeated(sample.data[used.name], sample.geometry.bytes_of(used))
            count = min(len(old) // scalar.size, _COUNTED)
            options = [[0], [1], [2], [3], [sample.geometry.total], range(1, count + 1)]
            patterns = [scalar.pack(*map(scalar.encode, option)) for option in options]
            patterns += [scalar.pack(bits) for bits in list(dict.fromkeys(scalar.unpack(old)))[:8]]
            patterns += _with_a_part_zeroed(old, scalar.size)
            yield from (replace(sample, data=sample.data | {used.name: pattern}) for pattern in dict.fromkeys(patterns))


def _with_a_part_zeroed(data: bytes, unit: int) -> Iterator[bytes]:
    """Each half, and then each quarter and eighth, until few values are left to choose a pattern from."""
    for parts in (2, 4, 8):
        size = -(-len(data) // unit // parts) * unit
        for start in range(0, len(data), size):
            yield data[:start] + bytes(len(data[start : start + size])) + data[start + size :]
