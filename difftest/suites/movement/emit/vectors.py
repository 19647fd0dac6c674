"""Probes that rearrange the lanes of vectors within one work-item."""

import numpy as np

from difftest.model.types import INT, SCALARS, WIDTHS, Vector
from difftest.suites.movement.emit.probe import Probe
from difftest.suites.movement.table import MASK_WIDTHS

UNDEFINED = -1  # the fourth lane of a 3-vector
_HALVES = ("lo", "hi", "even", "odd")


def load_store(probe: Probe) -> None:
    a = probe.operand("a", probe.type)
    probe.expect(f"out[i] = {a.text};", probe.type, a.bits, "Assignment copies every lane of a value.")


def swizzle_read(probe: Probe) -> None:
    _read(probe, *_selector(probe, distinct=False))


def swizzle_write(probe: Probe) -> None:
    _write(probe, *_selector(probe, distinct=True))


def half_of_three(probe: Probe) -> None:
    """Takes the half of a 3-lane swizzle that has the undefined lane. That tests the parser, so one type is enough."""
    word, first = probe.pick("lanes", (("xyz", [0, 1, 2]), ("wzy", [3, 2, 1]), ("s203", [2, 0, 3])))
    half, lane = probe.pick("half", (("hi", 2), ("odd", 1)))
    selector, lanes = f".{word}.{half}", [first[lane], UNDEFINED]
    if probe.recipe.shape == "read":
        _read(probe, selector, lanes)
    else:  # nothing says that the undefined lane is not the one that the swizzle leaves out
        _write(probe, selector, lanes, judged=first)


def _read(probe: Probe, selector: str, lanes: list[int]) -> None:
    a = probe.operand("a", probe.type)
    whole = f"({a.text})" if a.is_literal else a.text
    result, rule = Vector(probe.type.scalar, len(lanes)), f"{selector} reads {_listed(lanes)}."
    probe.expect(f"out[i] = {whole}{selector};", result, a.bits[:, lanes], rule, np.array(lanes) != UNDEFINED)


def _write(probe: Probe, selector: str, lanes: list[int], judged: list[int] | None = None) -> None:
    a, b = probe.operand("a", probe.type), probe.operand("b", Vector(probe.type.scalar, len(lanes)))
    bits, defined = a.bits.copy(), np.array(lanes) != UNDEFINED
    bits[:, np.array(lanes)[defined]] = b.bits[:, defined]
    in_register = [f"{probe.type.name} v = {a.text};", f"v{selector} = {b.text};", "out[i] = v;"]
    in_memory = [f"out[i] = {a.text};", f"out[i]{selector} = {b.text};"]
    rule = f"Assignment to {selector} sets {_listed(lanes)}, and no other"
    rule += f" of lanes {', '.join(map(str, judged))}." if judged else "."
    pinned = np.isin(range(probe.type.width), judged) if judged else True
    probe.expect(probe.pick("place", (in_register, in_memory)), probe.type, bits, rule, pinned)


def literal(probe: Probe) -> None:
    vector = probe.type
    if probe.recipe.shape == "broadcast":
        parts = [probe.operand("a", Vector(vector.scalar))]
        bits, rule = np.tile(parts[0].bits, vector.width), "A vector literal of one scalar has it in every lane."
    else:
        parts, left = [], vector.width
        while left:
            name = "abcdefghjklmnopq"[len(parts)]  # `i` is taken
            width = probe.pick(f"width of {name}", [width for width in WIDTHS if width <= min(left, vector.width - 1)])
            parts.append(probe.operand(name, Vector(vector.scalar, width)))
            left -= width
        bits, rule = np.hstack([part.bits for part in parts]), "A vector literal holds its parts' lanes in order."
    probe.expect(f"out[i] = ({vector.name})({', '.join(part.text for part in parts)});", vector, bits, rule)


def vec_step(probe: Probe) -> None:
    vector = probe.type
    probe.array("a", vector, np.zeros((1, vector.width)))
    unevaluated = ["int n = 0;", "int lanes = vec_step(a[n++]);", "out[i] = lanes + n;"]
    statements = probe.pick("argument", ([f"out[i] = vec_step({vector.name});"], unevaluated))
    rule = "vec_step gives the number of lanes, or 4 for a 3-vector, and does not evaluate its argument."
    probe.expect(statements, Vector(INT), np.full((probe.items, 1), vector.stored_lanes), rule)


def sign_test(probe: Probe) -> None:
    """Most rows have one sign in all lanes or in all but one, since random signs make `any` 1 and `all` 0."""
    name, scalar, width = probe.recipe.operation, probe.type.scalar, probe.type.width
    odd_one = probe.numbers("odd lane", width + 1 + width // 3, plain=width) == np.arange(width)
    signs = odd_one ^ probe.numbers("sign", 2, plain=1).astype(bool)
    magnitudes = probe.values("a", scalar, width) & scalar.high
    a = probe.operand("a", probe.type, magnitudes | signs * np.uint64(scalar.sign_bit))
    expected = getattr(np, name)(a.bits & scalar.sign_bit, axis=1, keepdims=True)
    rule = f"{name} gives 1 if the top bit is set in {name} of the lanes, and otherwise 0."
    probe.expect(f"out[i] = {name}({a.text});", Vector(INT), expected, rule)


def shuffle(probe: Probe) -> None:
    name, scalar, width = probe.recipe.operation, probe.type.scalar, MASK_WIDTHS[probe.recipe.shape]
    sources = [probe.operand(source, probe.type) for source in ("ab" if name == "shuffle2" else "a")]
    lanes = np.hstack([source.bits for source in sources])
    count = lanes.shape[1]
    chosen = probe.numbers("lanes", count, width, plain=~np.arange(width) % count)
    ignored = probe.numbers("ignored bits", (scalar.all_ones + 1) // count, width) * count
    mask = probe.operand("mask", Vector(scalar.unsigned, width), chosen + ignored)
    expected = np.take_along_axis(lanes, (mask.bits % count).astype(int), axis=1)
    rule = f"Each lane of the mask, modulo {count}, says which of the source lanes {name} puts in that place."
    call = f"{name}({', '.join(operand.text for operand in (*sources, mask))})"
    probe.expect(f"out[i] = {call};", Vector(scalar, width), expected, rule)


def reinterpret(probe: Probe) -> None:
    source, scalar = probe.type, SCALARS[probe.operation.variant]
    result = Vector(scalar, source.size // scalar.size)
    if probe.recipe.shape:
        probe.need(only_if=result.width == 4)
        result = Vector(scalar, 3)
    pinned = source.width == result.width or (source.width, result.width) == (4, 3)
    bits = probe.values("a", source.scalar, source.width)
    if pinned:
        bits = probe.supported(scalar, bits)
    a = probe.operand("a", source, bits)
    expected = a.bits[:, : result.width] if pinned else np.zeros((probe.items, result.width))
    rule = "as_type keeps every bit when the lanes are as many, or go from four to three; "
    rule += "otherwise it may give anything."
    probe.expect(f"out[i] = as_{result.name}({a.text});", result, expected, rule, pinned, exact=True)


def _selector(probe: Probe, *, distinct: bool) -> tuple[str, list[int]]:
    """A chain of component selections, the first in the recipe's notation, and the lanes that it reaches."""
    text, lanes, notation = "", list(range(probe.type.width)), probe.recipe.shape
    # Before 3.0 there is no rgba, and xyzw is only for up to four lanes.
    probe.need(only_if=probe.language >= "3.0" or (notation != "rgba" and (notation != "xyzw" or len(lanes) <= 4)))
    for level in range(probe.pick("depth", (1, 1, 2, 3))):
        if notation == "halves":
            nested_three = level and len(lanes) == 3  # whose upper halves are `half_of_three`'s
            word = probe.pick(f"half {level}", _HALVES[::2] if nested_three else _HALVES)
            lanes = [*lanes, UNDEFINED] if len(lanes) == 3 else lanes
            middle = len(lanes) // 2
            lanes = {"lo": lanes[:middle], "hi": lanes[middle:], "even": lanes[::2], "odd": lanes[1::2]}[word]
        else:
            prefix, digits = ("", notation) if notation != "numeric" else ("s", "0123456789abcdef")
            free = list(range(min(len(lanes), len(digits))))[::-1]
            count = probe.pick(f"count {level}", [n for n in WIDTHS if n <= len(free if distinct else digits)])
            chosen = []
            for place in range(count):
                chosen.append(probe.pick(f"lane {level}.{place}", free))
                if distinct:
                    free.remove(chosen[-1])
            word = prefix + "".join(digits[lane] for lane in chosen)
            word = probe.pick(f"case {level}", (word, word.upper())) if prefix else word
            lanes = [lanes[lane] for lane in chosen]
        text += f".{word}"
        if len(lanes) == 1 or UNDEFINED in lanes:
            break
        notation = probe.pick(f"notation {level}", ("halves", "numeric"))
    return text, lanes


def _listed(lanes: list[int]) -> str:
    names = [str(lane) for lane in lanes if lane != UNDEFINED]
    return f"lanes {', '.join(names)}, in that order" if names[1:] else f"lane {names[0]}" if names else "no lane"
