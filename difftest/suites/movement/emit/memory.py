"""Probes that move vectors between address spaces."""

import numpy as np

from difftest.inputs.edges import Lanes
from difftest.model.types import INT, UINT, Vector
from difftest.suites.movement.emit.probe import Probe, literal, poisoned

_SKEWS = (0, 1, 1, 2, 3)  # elements by which the pointer is off the vector's alignment
_BARRIER = "barrier(CLK_LOCAL_MEM_FENCE);"
_WHERE = "size_t item = get_local_id(0), group = get_group_id(0);"


def vload(probe: Probe) -> None:
    vector, space = probe.type, probe.recipe.shape
    element = Vector(vector.scalar)
    arguments, reached, length = _access(probe)
    bits = probe.values("a", vector.scalar, length, shared=True)[0]
    if space == "private" and probe.is_literal("a"):
        bits = probe.supported(vector.scalar, bits, literal=True)
        setup = [f"{element.name} p[] = {{{', '.join(literal(vector.scalar, lane) for lane in bits.tolist())}}};"]
    else:
        probe.array("a", element, bits, "constant" if space == "constant" else "global")
        setup = _pointer(probe, "a", length, "const ")
    name, width = probe.recipe.operation, vector.width
    rule = f"{name}(n, p) reads the {width} elements from p + {width}n, however p is aligned."
    probe.expect([*setup, f"out[i] = {name}({arguments});"], vector, bits[reached], rule)


def vstore(probe: Probe) -> None:
    vector, space = probe.type, probe.recipe.shape
    a = probe.operand("a", vector)
    arguments, reached, length = _access(probe)
    expected = poisoned(vector.scalar, probe.items, length)
    np.put_along_axis(expected, reached, a.bits, axis=1)
    statements = [f"global {vector.scalar.name} *mine = out + i * {length};", *_pointer(probe, "mine", length)]
    statements.append(f"vstore{vector.width}({a.text}, {arguments});")
    if space != "global":
        statements.append(f"for (int k = 0; k < {length}; k++) mine[k] = p[k];")
    rule = f"vstore{vector.width}(v, n, p) writes the {vector.width} elements from p + {vector.width}n, and no other."
    probe.expect(statements, Vector(vector.scalar), expected, rule)


def prefetch(probe: Probe) -> None:
    a = probe.operand("a", probe.type, loaded=True)
    count = probe.uniform("count", UINT, 1 + probe.pick("count", range(8)) % probe.items)
    probe.expect([f"prefetch(a, {count});", f"out[i] = {a.text};"], probe.type, a.bits, "prefetch changes no result.")


def async_copy(probe: Probe) -> None:
    """A group's tile has two elements for each work-item, and the copy covers some part of it."""
    name, vector, local = probe.recipe.operation, probe.type, probe.recipe.geometry.group_items
    length, groups, to_local = 2 * local, probe.items // local, probe.recipe.shape == "to-local"
    start = probe.pick("start", (0, 1))
    count = max(0, length - start - probe.pick("shortfall", (0, 0, 1, 1, 2, 3, local - 1, local, local + 1, length)))
    strided = probe.operation.variant == "strided_copy"
    stride = probe.pick("stride", (2, 2, 3, 3, 4, 5, 7, 1)) if strided else 1
    amounts = probe.uniform("count", UINT, count)
    if strided:
        amounts += ", " + probe.uniform("stride", UINT, stride)
    span = length * stride  # of a group in global memory
    in_tile, in_global = start + np.arange(count), stride * np.arange(count)
    source = probe.values("a", vector.scalar, vector.width * 2 * (stride if to_local else 1))
    probe.array("a", vector, source)
    source = source.reshape(groups, -1, vector.width)
    expected = poisoned(vector.scalar, groups, length if to_local else span, vector.width)
    slots = [(f"tile[item{_plus(base)}]", f"[group * {length} + item{_plus(base)}]") for base in (0, local)]
    if to_local:
        expected[:, in_tile] = source[:, in_global]
        ends = f"tile{_plus(start)}, a + group * {span}"
    else:
        expected[:, in_global] = source[:, in_tile]
        ends = f"out + group * {span}, tile{_plus(start)}"
    probe.tile = vector, length
    statements = [
        _WHERE,
        *(f"{slot} = {'out' if to_local else 'a'}{place};" for slot, place in slots),
        _BARRIER,
        f"event_t done = {name}({ends}, {amounts}, 0);",
        "wait_group_events(1, &done);",
        *(f"out{place} = {slot};" for slot, place in slots if to_local),
    ]
    spacing = ", which lie `stride` apart in global memory," if strided else ""
    rule = f"Once its event is waited for, {name} has copied `count` elements{spacing} and written no other."
    probe.expect(statements, vector, expected, rule)


def wait(probe: Probe) -> None:
    """Each work-item reads from the far end of the tile, so that it sees elements which others copied."""
    local, copies = probe.recipe.geometry.group_items, probe.pick("copies", (2, 3))
    source = probe.values("a", INT, copies)
    probe.array("a", Vector(INT), source)
    probe.tile, length = (Vector(INT), copies * local), copies * local
    count = probe.uniform("count", UINT, local)
    shared = probe.recipe.shape == "shared-event"
    statements = [_WHERE, f"event_t done[{1 if shared else copies}];"]
    for copy in range(copies):
        ends = f"tile + {copy * local}, a + group * {length} + {copy * local}"
        joined = "done[0]" if shared and copy else "0"
        statements.append(f"done[{0 if shared else copy}] = async_work_group_copy({ends}, {count}, {joined});")
    statements.append(f"wait_group_events({1 if shared else copies}, done);")
    statements += [f"out[i * {copies} + {k}] = tile[{length - 1 - k} - item * {copies}];" for k in range(copies)]
    rule = "wait_group_events returns once every copy that belongs to one of its events is complete."
    probe.expect(statements, Vector(INT), source.reshape(-1, length)[:, ::-1], rule)


def _access(probe: Probe) -> tuple[str, Lanes, int]:
    """The offset and pointer arguments, the elements that they reach, and a length that leaves one spare."""
    width, skew = probe.type.width, probe.pick("skew", _SKEWS)
    offsets = 5 if probe.recipe.shape in ("global", "constant") else 2  # compilers unroll the loop that fills a copy
    offset = probe.operand("offset", Vector(UINT), probe.numbers("offset", offsets, plain=1))
    reached = skew + width * offset.bits.astype(int) + np.arange(width)
    return f"{offset.text}, p{_plus(skew)}", reached, offsets * width + skew + 1


def _pointer(probe: Probe, source: str, length: int, const: str = "") -> list[str]:
    """Statements that make `p` point to the elements of `source`, or to a copy in the recipe's address space."""
    space, element = probe.recipe.shape, probe.type.scalar.name
    if space in ("global", "constant"):
        return [f"{space} {const}{element} *p = {source};"]
    name = "copy" if space == "generic" else "p"
    statements = [f"{element} {name}[{length}];", f"for (int k = 0; k < {length}; k++) {name}[k] = {source}[k];"]
    if space == "local":
        probe.tile = Vector(probe.type.scalar), length * probe.recipe.geometry.group_items
        statements[0] = f"local {element} *p = tile + get_local_id(0) * {length};"
    elif space == "generic":
        probe.need("__opencl_c_generic_address_space", only_if=probe.language >= "2.0")
        statements.append(f"{const}{element} *p = i % 2 ? ({const}{element} *){source} : ({const}{element} *)copy;")
    return statements


def _plus(offset: int) -> str:
    return f" + {offset}" if offset else ""
