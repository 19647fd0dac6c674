"""Ways to write a function, a loop, a declaration or a synchronising statement that leave its meaning as it is."""

from typing import NamedTuple

from difftest.spec import atomics

# As a requirement, it stands for whichever version from 2.0 on the build options select.
OPENCL_C_2 = "opencl-c-2.0"
LONG_NAME = 300  # characters, which is more than a file's name may have


class Hint(NamedTuple):
    trait: str
    text: str = ""  # it goes before the function, loop or declaration; the printer knows what to do with the others
    requires: tuple[str, ...] = ()


def _attribute(text: str) -> str:
    return f"__attribute__(({text}))"


_INLINING, _UNROLLING, _SIZED = "an inlining hint", "an unroll hint", "a kernel attribute"
_FENCE, _ORDER = "a memory fence", "a C11 atomic operation"
_FENCES = (OPENCL_C_2, "fence-scope-work-group")

HINTS = {
    "static": Hint("a static function", "static", ("opencl-c-1.2",)),
    "inline": Hint(_INLINING, "static inline", ("opencl-c-1.2",)),
    "noinline": Hint(_INLINING, _attribute("noinline")),
    "always inline": Hint(_INLINING, _attribute("always_inline")),
    "kernel": Hint("a kernel that another calls", "kernel"),
    "restrict": Hint("a restrict pointer"),  # on a helper, for its pointer
    "long name": Hint("a long name"),
    "required size": Hint(_SIZED, _attribute("reqd_work_group_size({local_size})")),
    "size hint": Hint(_SIZED, _attribute("work_group_size_hint(4, 1, 1)")),
    "type hint": Hint(_SIZED, _attribute("vec_type_hint(int4)")),
    "volatile": Hint("a volatile object", "volatile"),  # on a pointer, it is for what that points to
    **{f"aligned {size}": Hint("an over-aligned variable", _attribute(f"aligned({size})")) for size in (16, 64)},
    "unroll": Hint(_UNROLLING, "#pragma unroll"),
    **{f"unroll {times}": Hint(_UNROLLING, f"#pragma unroll {times}") for times in (1, 2, 3)},
    "unroll attribute": Hint(_UNROLLING, _attribute("opencl_unroll_hint"), (OPENCL_C_2,)),
    "unroll attribute 2": Hint(_UNROLLING, _attribute("opencl_unroll_hint(2)"), (OPENCL_C_2,)),
    "goto": Hint("a goto"),  # on a `do` that no `break` or `continue` refers to
    "work_group_barrier": Hint("a barrier", requires=(OPENCL_C_2,)),
    "read_mem_fence": Hint(_FENCE),
    "write_mem_fence": Hint(_FENCE),
    **{
        f"{order} fence": Hint(_FENCE, requires=(*_FENCES, needs.fence, needs.feature * (order == "seq_cst")))
        for order, needs in atomics.ORDERS.items()
    },
    # On an atomic operation or a store. With none, the first is relaxed and the second is `atomic_init`.
    **{order: Hint(_ORDER, requires=(needs.atomic, needs.feature)) for order, needs in atomics.ORDERS.items()},
}
