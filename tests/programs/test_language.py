"""The reference's values and refusals for layouts, pointers and collectives, and what the reducer may not write."""

import math
from functools import partial

import pytest
from msgspec.structs import replace

from difftest.engine.reduce import Reducer, one_at_a_time
from difftest.model.data import repeated
from difftest.model.finding import Failure
from difftest.suites.programs import layout, requirements, shapes
from difftest.suites.programs.emit import opencl
from difftest.suites.programs.generate.idioms import IDIOMS
from difftest.suites.programs.passes import order, rewrites, storage
from difftest.suites.programs.passes.cleanup import well_formed
from difftest.suites.programs.recipe import Geometry
from difftest.suites.programs.reference import References, UndefinedError
from difftest.suites.programs.signature import signature_of
from difftest.suites.programs.tree import (
    GENERIC,
    INT,
    PACKED,
    UINT,
    VOID,
    Node,
    Type,
    address,
    assign,
    block,
    declare,
    index,
    literal,
    member,
    name,
    offset,
    ones,
    pointee,
    pointer_to,
    query,
    resource,
    when,
)
from tests.programs.kernels import BARRIER, FILL, LID, SIZE, TILE, case_of, kernel, number, store

CHAR, UCHAR, SHORT3 = Type("char"), Type("uchar"), Type("short", 3)
MIXED = Type("struct", 1, (CHAR, SHORT3, CHAR))
TIGHT = replace(MIXED, alignment=PACKED)
ROW = name(Type("array", 3, (UINT,)), "row")
NEW_ROW = declare(ROW, Node("init", ROW.type, (number(0x04030201), number(6))))
START = address(index(ROW, number(0)))
STATIC, INPUT = resource(UINT, "state", "static"), resource(UINT, "in", "input")
COPY = Node("async", VOID, (address(index(TILE, number(0))), address(index(INPUT, query("base"))), SIZE))


def recast(pointer, element, role="", function=""):
    return Node("recast", pointer_to(element, role), (pointer,), function)


def collective(key, *operands):
    return Node("collective", operands[0].type, operands, key)


DEFINED = {
    "a byte of an element": (kernel(NEW_ROW, store(pointee(recast(START, UCHAR), LID))), [1, 2, 3, 4] * 2),
    "an element left out": (kernel(NEW_ROW, store(index(ROW, number(2)))), [0] * 8),
    "sum": (kernel(store(collective("work_group_reduce_add", query("gid")))), [6] * 4 + [22] * 4),
    "scan": (kernel(store(collective("work_group_scan_exclusive_min", LID))), [2**32 - 1, 0, 0, 0] * 2),
    "broadcast": (kernel(store(collective("work_group_broadcast", query("gid"), number(2)))), [2] * 4 + [6] * 4),
    "short group": (replace(kernel(store(SIZE)), geometry=Geometry((4,), (2,), short=1)), [4] * 4 + [3] * 3),
    "copy": (
        replace(kernel(COPY, BARRIER, store(index(TILE, LID))), data={"in": UINT.scalar.pack(*range(8))}),
        list(range(8)),
    ),
    "rotate": (kernel(store(IDIOMS["rotate"](number(0x80000081), LID, 25))), [0x03000001] * 8),
    "byte swap": (kernel(store(IDIOMS["byte swap"](number(0x01020304), LID, 1))), [0x04030201] * 8),
}
UNDEFINED = {
    "a pointer out of bounds": [
        kernel(NEW_ROW, store(pointee(offset(START, number(3))))),
        kernel(NEW_ROW, store(pointee(offset(START, literal(INT, -1))))),
        kernel(NEW_ROW, store(Node("vload", Type("uint", 2), (START, number(1))))),
    ],
    "another address space": [
        kernel(NEW_ROW, store(pointee(recast(recast(START, UINT, GENERIC), UINT, "tile", "to_local"))))
    ],
    "uninitialised": [
        kernel(store(index(STATIC, query("gid")))),
        kernel(assign(pointee(recast(address(index(TILE, LID)), UCHAR, "tile")), ones(UCHAR)), store(index(TILE, LID))),
    ],
    "data race": [kernel(COPY, store(index(TILE, LID))), kernel(FILL, COPY)],
    "barrier": [
        kernel(when(LID, store(collective("shuffle", LID)))),
        kernel(store(collective("work_group_broadcast", LID, LID))),
        kernel(COPY.having(*COPY.args[:2], LID)),
    ],
    "outside": [kernel(store(collective("work_group_broadcast", LID, SIZE)))],
}


@pytest.fixture(scope="module")
def references(tmp_path_factory):
    samples = [*(sample for sample, _ in DEFINED.values()), *(one for some in UNDEFINED.values() for one in some)]
    with References([sample.program for sample in samples], tmp_path_factory.mktemp("references")) as references:
        yield references


@pytest.mark.parametrize("key", DEFINED)
def test_the_reference_gives_the_right_values(references, key):
    sample, expected = DEFINED[key]
    ((used, final),) = [pair for pair in references.run(sample).final.items() if pair[0].name == "out"]
    assert list(used.type.scalar.unpack(final))[: len(expected)] == expected


@pytest.mark.parametrize(("why", "sample"), [(why, one) for why, some in UNDEFINED.items() for one in some])
def test_what_is_undefined_is_refused(references, why, sample):
    with pytest.raises(UndefinedError, match=why):
        references.run(sample)


@pytest.mark.parametrize(
    ("alignment", "offsets", "size"), [(0, [0, 8, 16], 24), (PACKED, [0, 1, 9], 10), (32, [0, 8, 16], 32)]
)
def test_layouts(alignment, offsets, size):
    record = replace(MIXED, alignment=alignment)
    assert ([start for start, _ in layout.parts_of(record)], layout.size_of(record)) == (offsets, size)


def test_padding_may_hold_anything_and_members_may_not(tmp_path):
    mask = case_of(kernel(store(ones(MIXED))), tmp_path).expectations[0].mask
    assert [at for at, byte in enumerate(mask) if byte] == [0, *range(8, 14), 16]


@pytest.mark.parametrize(
    "statements",
    [
        (NEW_ROW, store(pointee(recast(START, Type("ushort"))))),  # against the aliasing rules
        (NEW_ROW, store(pointee(recast(START, UINT, "tile")))),
        (Node("labelled", VOID, (block(),), "done"), Node("goto", text="done")),
        (store(member(ones(MIXED), 0)),),
        (store(pointee(offset(address(member(resource(TIGHT, "given", "any"), 1)), LID))),),
    ],
)
def test_the_reducer_takes_no_invalid_program(statements):
    assert not well_formed(kernel(*statements).program)


def test_the_reducer_keeps_the_version_that_a_program_needs():
    newer = replace(kernel(store(collective("work_group_reduce_add", LID))), options="-cl-std=CL3.0")
    assert requirements.of_sample(newer) >= {"opencl-c-3.0", "__opencl_c_work_group_collective_functions"}
    assert order.admit(replace(newer, options=""), newer, keep_shape=False) is None


def test_inputs_come_down_to_the_one_value_that_a_failure_needs():
    def run(sample):
        return failure if UINT.scalar.unpack(repeated(sample.data["in"], 160))[27] == 127 else None

    failure, data = Failure("wrong-result", ""), {"in": UINT.scalar.pack(*range(100, 140))}
    start = replace(kernel(store(index(INPUT, LID))), geometry=Geometry((40,), (1,)), data=data)
    admit = partial(order.admit, keep_shape=False)
    best = Reducer(start, failure, one_at_a_time(run), math.inf, order.key, admit).reduce([rewrites.plain_inputs])
    assert UINT.scalar.unpack(best.data["in"]) == (127,)


def test_a_member_that_is_dropped_leaves_the_others_in_use():
    sample = kernel(store(member(resource(MIXED, "given", "any"), 1)))
    texts = [opencl.source([replace(sample, program=program)]) for program in storage.fewer_members(sample.program)]
    assert [("{ short3 m0; char m1; }" in text, "= given.m0;" in text) for text in texts] == [
        (True, True),
        (False, False),
    ]


def test_a_table_is_written_as_constant_expressions():
    table = resource(Type("float"), "table", "table", 3)
    data = Type("float").scalar.pack(0x7FC00000, 0xFF800000, 0x3FC00000)
    text = opencl.source([replace(kernel(store(index(table, LID))), data={"table": data})])
    assert "constant float table[3] = {(0.0f / 0.0f), -INFINITY, 1.5f};" in text


def test_a_crash_that_needs_much_private_memory_is_a_finding_of_its_own(tmp_path):
    large = name(Type("array", 3000, (UINT,)), "large")
    needy = kernel(declare(large, ones(large.type)), BARRIER, store(index(large, LID)))
    crash = Failure("crash", "", "memory fault")
    assert signature_of(needy, crash) != signature_of(kernel(BARRIER), crash)
    assert shapes.shape_of(needy) == ("a barrier", "a large private array")
    assert case_of(needy, tmp_path).timeout > 100  # a slow compiler is no hang


def test_a_long_program_has_more_time_to_be_compiled_in_its_launch(tmp_path):
    short, long = (case_of(kernel(*[store(LID)] * count), tmp_path) for count in (1, 1000))
    assert long.timeout > short.timeout + 20
