"""A planted fault for each suite and kind of recipe. database_0001.sql holds what a released difftest made of them."""

from typing import NamedTuple

KERNEL = (
    "kernel void turn(global const int *a, global int *out) { int i = get_global_id(0); out[i] = rotate(a[i], 3); }\n"
)


class Scenario(NamedTuple):
    targets: tuple[str, ...]
    fault: dict
    layer: str = "compiler"


def redefined(name, parameters, expression):
    return f"#undef {name}\n#define {name}({parameters}) ({expression})"


SCENARIOS = {
    "literal call": Scenario(
        ("builtins/clz/int",), {"prelude": redefined("clz", "x", "_cl_clz(x) + (__builtin_constant_p(x) && (x) < 0)")}
    ),
    "fused calls": Scenario(
        ("builtins/ceil/float", "builtins/floor/float", "builtins/rint/float"),
        {"when": "rint(", "prelude": redefined("floor", "x", "_cl_floor(x) + 1")},
    ),
    "movement": Scenario(
        ("builtins/any/char16",), {"prelude": redefined("any", "x", "_cl_any((x).s0123456789abcdff)")}
    ),
    "fused movement": Scenario(
        ("builtins/any/int2", "builtins/all/int2", "builtins/vec_step/int2"),
        {"when": "all(", "prelude": redefined("any", "x", "!_cl_any(x)")},
    ),
    "program": Scenario(("programs/sequential",), {"when": "else", "prelude": "#define else"}),
    "kernel": Scenario(("kernels/turn",), {"prelude": redefined("rotate", "x, n", "x")}),
    "queue": Scenario(("queue/transfers",), {"runtime": "short copy"}, layer="runtime"),
    "atomic": Scenario(
        ("atomics/atomic_sub/int",), {"prelude": redefined("atomic_sub", "p, x", "_cl_atomic_sub(p, x) - (x)")}
    ),
    "litmus": Scenario(("litmus/SB+plain+device",), {"prelude": redefined("atomic_load", "p", "0")}),
}

# The id of each scenario's unminimized finding, its id once minimized, and the lines that its source then has.
RELEASED = {
    "literal call": ("f76c05365a", "f76c05365a", 4),
    "fused calls": ("ac7b9bf616", "ac7b9bf616", 17),
    "movement": ("92a10bb904", "92a10bb904", 4),
    "fused movement": ("a3427c95aa", "a3427c95aa", 13),
    "program": ("12a0e2314c", "419d06f155", 9),
    "kernel": ("36a7c58f38", "36a7c58f38", 1),
    "queue": ("54ad81803a", "54ad81803a", 0),
    "atomic": ("82de65ff2d", "82de65ff2d", 4),
    "litmus": ("df704a07e0", "df704a07e0", 25),
}
