"""Cases that between them hold every command, kind of buffer and expectation. All pass on a sound driver."""

from msgspec.structs import replace

from difftest.export.exported_finding import ExportedFinding, FailingDevice
from difftest.model import commands as do
from difftest.model.case import Buffer, Case, Queue, guarded_output
from difftest.model.expectations import Bits, Column, Intervals, Printed, SerialOrder, Span, Tuples
from difftest.model.finding import Failure, Mismatch, Signature
from difftest.model.image import Format, Image
from difftest.model.types import FLOAT, INT, UCHAR, UINT

HOSTILE = "*/ <script>alert(1)</script> ]]> \"&' ``` | \x1b[2J\0\u202e ??/ %s !*/ \\\n---\ndiff --git é \\"
ORIGIN = FailingDevice("Portable Computing Language", "OpenCL 3.0 PoCL 3.1", "pthread", "OpenCL 1.2", "3.1", "0123abcd")


def exported(case, failure=None, operation="sqrt", **changes):
    failure = failure or Failure("wrong-result", "the result is wrong")
    signature = Signature("builtins", operation, failure.kind, "")
    made = ExportedFinding(
        signature.id, f"{operation} fails", f"builtins/{operation}/float", signature, failure, case, ORIGIN
    )
    return replace(made, **changes)


def floats(*values):
    return FLOAT.pack(*map(FLOAT.encode, values))


def unary(expression, x, *spans, requires=()):
    """`out[0] = expression` of `x[0]`, within one of the spans of floats."""
    output, guard = guarded_output("out", FLOAT, 1)
    allowed = Intervals(
        "out", tuple(Span(floats(low), floats(high)) for low, high in spans), rule="It is exact enough."
    )
    return Case(
        f"kernel void test(global const float *x, global float *out)\n{{\n  out[0] = {expression};\n}}\n",
        (Buffer.holding("x", FLOAT, floats(x)), output),
        (do.Launch("test", (do.BufferArg("x"), do.BufferArg("out")), (1,)),),
        (allowed, guard),
        requires=requires,
    )


SQRT = unary("sqrt(x[0])", 2.0, (1.4142133, 1.4142139), requires=("float-inf-nan",))

PRINTS = Case(
    'kernel void test(global const int *a) {\n  printf("%2d\\001\\n", *a);\n}\n',
    (Buffer.holding("a", INT, INT.pack(5)),),
    (do.Launch("test", (do.BufferArg("a"),), (1,)),),
    (Printed(" 5\\x01\n", rule="It is printed so."),),
    requires=("opencl-c-1.2",),
)
_TEXEL, _GUARD = guarded_output("out", INT, 4)
_READS_IMAGE = Case(
    """kernel void test(read_only image2d_t image, global const int2 *at, global int4 *out) {
         size_t i = get_global_id(0);
         out[i] = read_imagei(image, at[i]);
       }""",
    (
        Buffer(
            "image", "char", 4, b"\1\2\3\4", "read_only", image=Image("2d", Format("RGBA", "SIGNED_INT8"), (1, 1, 1))
        ),
        Buffer("at", "int", 8, b"\0"),
        _TEXEL,
    ),
    (do.Launch("test", tuple(map(do.BufferArg, ("image", "at", "out"))), (1,)),),
    (Intervals("out", (Span(INT.pack(1, 2, 3, 4), INT.pack(1, 2, 3, 4)),), rule="It is that texel."), _GUARD),
    requires=("opencl-1.2", "images"),
)
_SWIZZLES = Case(
    """kernel void test(global const int4 *a, global int4 *out) {
         size_t i = get_global_id(0);
         out[i].x = a[i].z;
       }""",
    (Buffer.holding("a", INT, INT.pack(1, 2, 3, 4)), _TEXEL),
    (do.Launch("test", (do.BufferArg("a"), do.BufferArg("out")), (1,)),),
    (Bits("out", INT.pack(3, 4), 8, mask=INT.pack(INT.all_ones, 0), rule="It is that lane."), _GUARD),
    requires=("opencl-c-1.1",),
)
_PROGRAM = Case(
    """kernel void k(global int *out, global const int *in, int n, int m) {
         if (in[get_local_id(0)] < m) out[get_global_id(0)] = n + get_local_id(0);
       }""",
    (_TEXEL, Buffer("in", "int", 16, b"\0")),
    (do.Launch("k", (*map(do.BufferArg, ("out", "in")), *[do.ValueArg("int", INT.pack(1))] * 2), (4,), (4,)),),
    (Bits("out", INT.pack(1, 2, 3, 4), 16, rule="It has one right result."), _GUARD),
    requires=("opencl-c-1.1",),
)
_WRONG = Failure("wrong-result", "out[0] is wrong", mismatches=(Mismatch(0, "out[0]", "1", "0"),))
_FACTS = (("One", "fact"), ("And", "another"))
# Of the shapes that the suites' findings have once they are minimized.
ONE_LAUNCH = {
    "built-in": exported(SQRT, _WRONG, facts=_FACTS),
    "image": exported(_READS_IMAGE, _WRONG, facts=_FACTS),
    "printf": exported(PRINTS, _WRONG),
    "crash": exported(_SWIZZLES, Failure("crash", "the compiler crashes", phase="build")),
    "program": exported(_PROGRAM, _WRONG, facts=_FACTS),
}

_COUNT = 64
ATOMIC = Case(
    """kernel void add(global uint *cells, global const uint *operands, global uint *olds, global int *seen) {
         size_t i = get_global_id(0);
         olds[i] = atomic_add(&cells[i % 2], operands[i]);
         seen[2 * i] = i & 1, seen[2 * i + 1] = -(i & 1);
       }""",
    (
        Buffer("cells", "uint", 8, UINT.pack(0xFFFFFFF0, 5)),
        Buffer("operands", "uint", 4 * _COUNT, UINT.pack(1, 2, 3)),
        Buffer("olds", "uint", 4 * _COUNT),
        Buffer("seen", "int", 8 * _COUNT),
    ),
    (do.Launch("add", tuple(map(do.BufferArg, ("cells", "operands", "olds", "seen"))), (_COUNT,), (_COUNT,)),),
    (
        SerialOrder("add", "uint", _COUNT, "cells", 2, "olds", "operands"),
        Tuples((Column("r0", "seen", 0, 2), Column("r1", "seen", 1, 2)), _COUNT, ((0, 0), (1, -1))),
    ),
    trials=3,
)


def _rect(x, y):
    return do.Rectangle((x, y, 0), 8, 32)


def _grid(cells):
    return bytes(cells.get(index, 0) for index in range(32))


# The names are keywords, macros and variables of the generated code.
EVERYTHING = Case(
    """kernel void bump(global int *p, int2 by, local int *shared, global int *none) {
         shared[get_local_id(0)] = by.x + by.y + (none != 0);
         p[get_global_id(0) + 2 * get_global_id(1)] += shared[get_local_id(0)] * STEP;
       }
       kernel void mark(global int *p) { p[0] = 9; }""",
    (
        Buffer("queue", "int", 1024 + 16, INT.pack(1, 2), memory="alloc_host_ptr"),
        Buffer("class", "int", 16, parent="queue", origin=1024),
        Buffer("NAN", "int", 16, INT.pack(10, 20, 30, 40), memory="host"),
        Buffer("status", "int", 16, memory="use_host_ptr"),
        Buffer("i", "int", 16, memory="host"),
        Buffer("size", "int", 16, memory="host"),
        Buffer("grid", "uchar", 32, b"\0", access="read_only"),
        Buffer("ramp", "uchar", 32, bytes(range(32)), memory="host"),
        Buffer("grid2", "uchar", 32, b"\0", access="write_only"),
        Buffer("back", "uchar", 32, b"\0", memory="host"),
        Buffer("svm", "int", 8, memory="svm"),
        Buffer("odd", "float", 8, FLOAT.pack(0x7FA00001, FLOAT.sign_bit)),
        *(Buffer(f"spare{index}", "long", 6, b"abc") for index in range(12)),
    ),
    (
        do.UserEvent(),
        do.Copy("NAN", "status", 16, wait=(0,)),
        do.Fill("class", INT.pack(100), 8, 8, queue=1, repeat=2),
        do.Flush(queue=1),
        do.Marker(wait=(1, 2)),
        do.Release(0),
        do.Launch(
            "bump",
            (do.BufferArg("status"), do.ValueArg("int", INT.pack(3, 4)), do.LocalArg(8), do.BufferArg(None)),
            (2, 1),
            (2, 1),
            (0, 1),
            queue=1,
            wait=(4,),
            repeat=3,
        ),
        do.Barrier(queue=1),
        do.Copy("status", "class", 4, 12, 4, queue=1),
        do.Finish(queue=1),
        do.Copy("class", "i", 12, 4, 0),
        do.Map("NAN", "status", 4, 4, 0, invalidate=True),
        do.Map("status", "size", 16, repeat=2),
        do.CopyRect("ramp", "grid", (2, 2, 1), _rect(1, 1), _rect(4, 0)),
        do.CopyRect("grid", "grid2", (2, 2, 1), _rect(4, 0), _rect(0, 2)),
        do.CopyRect("grid2", "back", (2, 1, 1), _rect(0, 3), _rect(3, 0)),
        do.Launch("mark", (do.BufferArg("svm"),), (1,)),
    ),
    (
        Bits("class", INT.pack(1, 82, 100, 100), 16),
        Bits("i", INT.pack(82, 100, 100), 12),
        Bits("i", b"\xcd", 4, 12),
        Bits("size", INT.pack(20, 20, 72, 82), 16),
        Bits("grid2", _grid({16: 9, 17: 10, 24: 17, 25: 18}), 32),
        Bits("back", _grid({3: 17, 4: 18}), 32),
        Bits("svm", INT.pack(9, 0), 8, mask=INT.pack(INT.all_ones, 0)),
        Bits("odd", FLOAT.pack(0x7FA00001, FLOAT.sign_bit), 8),
        Bits("spare11", UCHAR.pack(*b"bca"), 3, 1),
    ),
    options="-DSTEP=2 -cl-opt-disable",
    queues=(Queue(), Queue(out_of_order=True)),
    requires=("out-of-order-queue", "svm-fine-grain-buffer", "opencl-1.2", "opencl-c-1.2", "int64", "cl_khr_fp64"),
    trials=2,
    timeout=60,
)
