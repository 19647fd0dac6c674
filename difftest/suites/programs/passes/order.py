"""The order in which passes are tried, and which of their candidates count as simpler."""

import functools
import zlib
from collections.abc import Callable, Iterator

import msgspec
from msgspec.structs import replace

from difftest.engine.reduce import Pass, Sweep, in_shorter_runs, runs_of
from difftest.model.data import repeated
from difftest.model.types import Scalar
from difftest.suites.programs import layout, requirements, shapes
from difftest.suites.programs.passes import edits, rewrites
from difftest.suites.programs.passes.cleanup import simplified, swept, well_formed
from difftest.suites.programs.recipe import Sample
from difftest.suites.programs.tree import GENERIC, JUMPS, LOOPS, Node, Resource, Type, resources

type Edits = Callable[[Node], Iterator[edits.Edit]]

_WEIGHTS = {"literal": 1, "block": 0, "resource": 4, "function": 20, "switch": 20, "atomic": 18, "if": 12, "case": 8}
_WEIGHTS |= dict.fromkeys(("declare", "assign", "barrier", "fence", "labelled", *JUMPS), 10)
_WEIGHTS |= dict.fromkeys(LOOPS, 20) | {"async": 45, "collective": 14, "texel": 8, "vload": 8}
_ROLE_WEIGHTS = {"preset": 3, "table": 2, "constant": 1, "static": 1, "changed": 1, GENERIC: 1}


def rough(start: Sample) -> list[Pass[Sample]]:
    """Enough to show what kind of program fails."""
    return [
        rewrites.one_output,
        without_dead_code,
        rewrites.without_hints,
        rewrites.plain_launch,
        *in_bulk(edits.remove_statements, start),
        singly(edits.unwrap),
        rewrites.inline_helpers,
        *in_bulk(edits.store_constants, start),
        singly(edits.weaken),
        *in_bulk(edits.steady_conditions, start),
        singly(edits.drop_hints),
        rewrites.plainer_memory,
        rewrites.shorter_arrays,
    ]


def thorough(start: Sample) -> list[Pass[Sample]]:
    return [
        without_dead_code,
        *in_bulk(edits.remove_statements, start),
        rewrites.plain_launch,
        rewrites.inline_helpers,
        rewrites.without_hints,
        rewrites.plainer_memory,
        rewrites.observe_sooner,
        rewrites.split_aggregates,
        rewrites.fewer_members,
        rewrites.shorter_arrays,
        rewrites.plainer_types,
        rewrites.inline_variables,
        rewrites.remove_parameters,
        *map(singly, (edits.remove_statements, edits.unwrap, edits.weaken, edits.hoist_operands)),
        *map(singly, (edits.drop_hints, edits.plainer_records, edits.plainer_pointers)),
        rewrites.fix_arguments,
        *map(singly, (edits.substitute_leaves, edits.reuse_arguments, edits.remove_declarations)),
    ]


LAST = (rewrites.smaller_launch, rewrites.plain_inputs)  # these would hide a failure from some of the others


def without_dead_code(sample: Sample) -> Iterator[Sample]:
    yield replace(sample, program=swept(simplified(sample.program)))


def singly(offer: Edits) -> Pass[Sample]:
    return Sweep(functools.partial(_edited, offer, length=1))


def in_bulk(offer: Edits, start: Sample) -> list[Pass[Sample]]:
    return in_shorter_runs(max(len(list(offer(start.program))) // 2, 1), functools.partial(_edited, offer))


def admit(candidate: Sample, best: Sample, *, keep_shape: bool) -> Sample | None:
    """The candidate tidied, if it is valid and simpler. Dead code stays only where the failure has needed some."""
    program = simplified(candidate.program)
    sample = replace(candidate, program=swept(program) if _has_no_dead_code(best.program) else program)
    if size(sample) >= size(best) or not well_formed(sample.program) or not requirements.has_its_version(sample):
        return None
    return sample if not keep_shape or shapes.stays_plain(best, sample) else None


def key(sample: Sample) -> int:
    return zlib.crc32(msgspec.msgpack.encode(sample))


def size(sample: Sample) -> tuple[int, ...]:
    """The order of simplicity. Every accepted step lowers it."""
    geometry, (syntax, used) = sample.geometry, _syntax(sample.program)
    data = sum(
        _bits(layout.scalar_of(given.type), sample.data[given.name], geometry.bytes_of(given))
        for given in used
        if given.name in sample.data
    )
    launch = len(geometry.local) + bool(geometry.offset) + bool(geometry.short) + len(sample.options.split())
    return syntax, launch + sample.program.args[-1].value, geometry.total, data


@functools.lru_cache(256)
def _bits(scalar: Scalar, pattern: bytes, size: int) -> int:
    """A single value, however large, is simpler than two. Then it counts how many bits they all have."""
    values = scalar.unpack(repeated(pattern, size))
    return sum(bits.bit_length() for bits in values) + 8 * size * (len(set(values)) > 1)


def _edited(offer: Edits, sample: Sample, length: int) -> Iterator[Sample]:
    for run, _ in runs_of(list(offer(sample.program)), length):
        yield replace(sample, program=sample.program.edited(dict(run)))


@functools.lru_cache(4)
def _has_no_dead_code(program: Node) -> bool:
    return swept(program) == program


@functools.lru_cache(4)
def _syntax(program: Node) -> tuple[int, list[Resource]]:
    used = resources(program)
    return sum(map(_weight, program.walk())) + 3 * len(used), used


def _weight(node: Node) -> int:
    type_ = node.type
    unusual = type_.count.bit_length() - (type_.kind == "uint") if type_.is_value else _type_weight(type_)
    match node.op:
        case "literal":
            detail = node.value > 2
        case "query":
            detail = node.text != "lid"
        case _:
            detail = " " in node.text  # such as a barrier with both fences
    return _WEIGHTS.get(node.op, 3) + unusual + detail + len(node.hints) + _ROLE_WEIGHTS.get(node.role, 0)


@functools.lru_cache(1024)
def _type_weight(type_: Type) -> int:
    if not type_.parts:
        return 0
    own = len(type_.parts) * type_.count.bit_length() + bool(type_.alignment or type_.scope)
    return own + _ROLE_WEIGHTS.get(type_.role, 0) + sum(map(_type_weight, type_.parts))
