"""The exported C judges results exactly as difftest does. Each case starts with its results, in host buffers."""

import subprocess
from random import Random
from typing import get_args

import numpy as np
import pytest

from difftest.export.host.checks import write_check
from difftest.export.host.memory import Buffers
from difftest.export.host.writer import Writer
from difftest.model.case import Buffer, Case
from difftest.model.commands import Finish
from difftest.model.expectations import AtomicOperation, Bits, Column, Intervals, SerialOrder, Span, Tuples
from difftest.model.types import INT, INTEGERS, LONG, SCALARS, UINT, ULONG
from difftest.model.validate import validate
from difftest.reference.judge import judge
from difftest.reference.serial import Operations
from tests.conftest import has_opencl_headers

PRELUDE = "#define CL_TARGET_OPENCL_VERSION 120\n" + "".join(
    f"#include <{name}.h>\n" for name in ("CL/cl", "math", "stdio", "stdlib", "string")
)


def edges(random, scalar, count):
    special = [0, 1, 2, scalar.sign_bit, scalar.sign_bit - 1, scalar.sign_bit + 1, scalar.all_ones]
    if scalar.is_float:
        special += [scalar.infinity, scalar.infinity + 1, scalar.quiet_nan, scalar.sign_bit | scalar.infinity]
    return [random.choice([*special, random.getrandbits(scalar.bits)]) for _ in range(count)]


def host(name, scalar, values, size=None):
    return Buffer(name, scalar.name, size or len(values) * scalar.size, scalar.pack(*values), memory="host")


def bits(random):
    scalar = random.choice(list(SCALARS.values()))
    buffer = host("out", scalar, edges(random, scalar, random.randint(1, 3)), 40 * scalar.size)
    offset = random.choice([0, scalar.size, 3])
    data = bytearray(buffer.contents()[offset:][: len(buffer.data)])
    data[random.randrange(len(data))] ^= random.choice([0, 0, 1, 0x80])
    size = random.choice([scalar.size, 36 * scalar.size, 5])
    lane, gap = b"\xff" * scalar.size, bytes(scalar.size)
    mask = random.choice([b"\xff", b"\xff", b"\xfe\xff\x7f", lane + gap, gap + lane + gap * 34, b"\0"])
    return [buffer], Bits("out", bytes(data), size, offset, mask), {}


def intervals(random):
    scalar, count = random.choice(list(SCALARS.values())), random.randint(1, 2)
    actual = edges(random, scalar, count + 1)

    def span():
        low = [random.choice([value, *edges(random, scalar, 1)]) for value in actual[1:]]
        high = [random.choice([value, *edges(random, scalar, 1)]) for value in low]
        high = [first if scalar.is_nan(last) else last for first, last in zip(low, high, strict=True)]
        return Span(scalar.pack(*low), scalar.pack(*high))

    return [host("out", scalar, actual)], Intervals("out", tuple(span() for _ in range(random.randint(1, 3))), 1), {}


def tuples(random):
    scalar = random.choice(INTEGERS)
    choices = edges(random, scalar, 2)
    pairs = [(scalar.value(a), scalar.value(b)) for a in choices for b in choices]
    allowed = (*random.sample(pairs, random.randint(0, 4)), (-1, scalar.high + 1))
    buffer = host("out", scalar, random.choices(choices, k=5))
    return [buffer], Tuples((Column("a", "out", 0, 2), Column("b", "out", 1, 3)), 2, allowed), {}


def serial_order(random):
    scalar, operation = random.choice((INT, UINT, LONG, ULONG)), random.choice(get_args(AtomicOperation))
    count, cell_count, pool = random.randint(1, 9), random.randint(1, 2), edges(random, scalar, 3)
    initial, operands, compares = (
        np.array(random.choices(pool, k=size), scalar.unsigned.code) for size in (cell_count, count, count)
    )
    flags = np.array(random.choices([True, True, False], k=count)) if random.random() < 0.3 else None
    cells, olds = Operations(operation, scalar, cell_count, operands, compares, flags).run_in_order(initial)
    for _ in range(random.choice([0, 1, 2])):
        victim = random.choice([olds, olds, cells])
        victim[random.randrange(len(victim))] = random.choice(pool)
    arrays = {"cells": initial, "olds": olds, "operands": operands, "compares": compares}
    buffers = [host(name, scalar, array.tolist()) for name, array in arrays.items()]
    buffers += [] if flags is None else [host("flags", INT, flags.tolist())]
    names = ("cells", cell_count, "olds", "operands", "compares", None if flags is None else "flags")
    return buffers, SerialOrder(operation, scalar.name, count, *names), {"cells": cells.tobytes()}


@pytest.mark.parametrize("draw", [bits, intervals, tuples, serial_order])
@pytest.mark.skipif(not has_opencl_headers(), reason="needs the OpenCL headers (apt install opencl-headers)")
def test_the_c_checks_agree_with_the_judge(draw, tmp_path):
    random, helpers, bodies, verdicts = Random(1), {}, [], []
    for _ in range(200):
        buffers, expectation, changed = draw(random)
        case, out = Case("", tuple(buffers), (Finish(),), (expectation,)), Writer()
        validate(case)
        results = {buffer.name: buffer.contents() for buffer in buffers} | changed
        failure, _ = judge(case, {name: np.frombuffer(data, np.uint8) for name, data in results.items()})
        verdicts.append(failure is not None)
        memory = Buffers(out, case, set())
        for name, data in changed.items():
            out.add(f"memcpy({memory.pointer(name)}, (cl_uchar[]){{{', '.join(map(str, data))}}}, {len(data)});")
        write_check(out, memory, expectation)
        helpers |= out.helpers
        bodies.append(f"{{ wrong = 0;\n{out.take()}\nfputc('0' + !!wrong, stderr); }}")
    (tmp_path / "checks.c").write_text("\n".join([PRELUDE, *helpers, "int main(void) {", *bodies, "}"]))
    subprocess.run(["cc", "checks.c"], cwd=tmp_path, check=True)
    printed = subprocess.run([tmp_path / "a.out"], capture_output=True, text=True, check=True).stderr
    assert [digit == "1" for digit in printed] == verdicts
    assert 30 < sum(verdicts) < 170
