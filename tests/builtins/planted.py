"""Subtle faults in a driver's built-ins, as preludes for the `compiler` layer."""

from typing import NamedTuple


class Fault(NamedTuple):
    name: str
    operand: str  # the type of the first operand in the one overload that is wrong
    arity: int
    body: str  # changes the right result `r`, given operands x, y and z; FOLDED says that x is a literal

    @property
    def target(self):
        return f"builtins/{self.name}/{self.operand}"

    @property
    def prelude(self):
        """The fault is selected for one type alone."""
        function, names = self.name, "xyz"[: self.arity]
        listed = ", ".join(names)
        first = ", ".join([f"{self.operand} x", *(f"{self.other(name)} {name}" for name in names[1:])])
        samples = ", ".join(f"({self.other(name)})0" for name in names)
        return f"""
            typedef __typeof__({function}({samples})) planted_t;
            #define NUDGE(v, steps) as_float(as_int(v) + (steps))
            __attribute__((always_inline)) planted_t planted(int FOLDED, {first}) {{
              planted_t r = {function}({listed}); {self.body}; return r;
            }}
            #define IS_PLANTED(v) _Generic((v), {self.operand}: 1, default: 0)
            #define FIRST(a, ...) a
            #define SECOND(a, b, ...) b
            #ifdef {function}  // PoCL's built-ins are macros for `_cl_` functions
            #define REAL _cl_{function}
            #undef {function}
            #else
            #define REAL {function}
            #endif
            #define {function}(x_, ...) __builtin_choose_expr(IS_PLANTED(x_), \\
              planted(__builtin_constant_p(x_), {self.passed()}), REAL(x_, ##__VA_ARGS__))
        """

    def other(self, name):
        if name == "y" and self.name in ("ldexp", "pown", "rootn"):
            return "int" + self.operand.lstrip("floatdube")
        return self.operand

    def passed(self):
        rest = ["FIRST(__VA_ARGS__, 0)", "SECOND(__VA_ARGS__, 0)"][: self.arity - 1]
        kinds = map(self.other, "xyz")
        return ", ".join(
            f"({kind})__builtin_choose_expr(IS_PLANTED(x_), {text}, 0)"
            for kind, text in zip(kinds, ["x_", *rest], strict=False)
        )


FAULTS = {
    "one lane of one width": Fault("exp", "float8", 1, "r.s5 = NUDGE(r.s5, 7 * isnormal(r.s5))"),
    "the last lane of 16": Fault("rotate", "uint16", 2, "if (y.sf % 32 == 31) r.sf ^= 1"),
    "the third lane of three": Fault("fabs", "double3", 1, "if (x.z == 0) r.z = x.z"),
    "one binade": Fault("log", "float", 1, "if (x >= 0x1p77f && x < 0x1p78f) r = NUDGE(r, 5)"),
    "one binade of double": Fault("cbrt", "double", 1, "if (x >= 0x1p-700 && x < 0x1p-699) r *= 1 + 0x1p-49"),
    "a sliver of a binade": Fault("atan", "float4", 1, "if (x.x > 2.71f && x.x < 2.712f) r.x = NUDGE(r.x, 9)"),
    "a peak to climb": Fault(
        "asinh", "float", 1, "int far = 32 - clz(abs(as_int(x) - 0x40ab1234)); r = NUDGE(r, max(0, 7 - far / 3))"
    ),
    "one rounding mode": Fault("convert_float_rtp", "int", 1, "if (x < -(1 << 30)) r = x"),
    "only on a tie": Fault("convert_float_rte", "ulong", 1, "if (x >> 63 && x << 24 == 1ul << 63) r = (x | 1)"),
    "a tie to an integer": Fault("convert_int_rte", "float", 1, "if (x > 1e6f && x - floor(x) == 0.5f) r = x + 0.5f"),
    "a tie in rint": Fault("rint", "double2", 1, "if (x.y > 4096) r.y = round(x.y)"),
    "just under a half": Fault("round", "float", 1, "if (x > 0 && x < 1) r = floor(x + 0.5f)"),
    "double rounding in fma": Fault("fma", "float", 3, "r = (double)x * y + z"),
    "double rounding in a conversion": Fault("convert_float", "long", 1, "r = (float)(volatile double){x}"),
    "only when folded": Fault("floor", "float", 1, "if (FOLDED && x < 0) r = trunc(x)"),
    "an integer only when folded": Fault("clz", "int", 1, "if (FOLDED && x < 0) r = 32"),
    "the sign of a zero": Fault("sqrt", "float2", 1, "if (x.x == 0) r.x = 0"),
    "denormals flushed": Fault("expm1", "float", 1, "if (fabs(x) < FLT_MIN) r = copysign(0, x)"),
    "overflow too early": Fault("exp2", "float", 1, "if (r > 0x1.fff8p127f) r = INFINITY"),
    "underflow too early": Fault("exp10", "double", 1, "if (r < 0x1p-1070) r = 0"),
    "poor range reduction": Fault("sin", "double", 1, "if (fabs(x) > 1e100 && fabs(r) < 1e-14) r *= 1.001"),
    "a NaN operand": Fault("fmin", "float16", 2, "if (isnan(y.s9)) r.s9 = y.s9"),
    "one edge pair": Fault("pow", "float", 2, "if (x == -1 && isinf(y)) r = NAN"),
    "an exponent that wraps": Fault("ldexp", "float", 2, "if (y == INT_MIN) r = x"),
    "saturation off by one": Fault("add_sat", "long", 2, "r += min(x, y) > 1L << 40 && (ulong)x + y == 1ul << 63"),
    "a lost carry": Fault("rhadd", "ulong2", 2, "if (x.x == ULONG_MAX && y.x == ULONG_MAX) r.x = 0"),
    "a tie in remainder": Fault(
        "remainder", "float", 2, "if (fabs(x) > 40 * fabs(y) && 2 * fabs(r) == fabs(y)) r = -r"
    ),
    "unlike neighbours": Fault("log2", "float4", 1, "if (isnan(x.w) && x.x > 0 && x.x < FLT_MIN) r.x = -126"),
    "only without optimisation": Fault("trunc", "float", 1, "\n#ifndef __OPTIMIZE__\nr = floor(x);\n#endif\n"),
    "only in OpenCL C 3.0": Fault("abs_diff", "int", 2, "if (__OPENCL_C_VERSION__ == 300) r = abs(x - y)"),
}
