"""Each construct of random programs: how to see it in their source, and a miscompilation of it."""

from typing import NamedTuple


class Construct(NamedTuple):
    pattern: str  # for both Python and POSIX
    fault: str  # replaces the pattern; see tests/faults/constructs.c
    trait: str
    feature: str = ""  # that a device may lack
    beside: str = ""  # a pattern that the program must also have, for the fault to show


def _argument(name):
    """Changes each of its bytes as the kernel starts."""
    return rf"^(kernel .* ({name})[,)].*\{{)$", r"\1 for (int b = 0; b < sizeof \2; b++) ((uchar *)&\2)[b] ^= 0x41;"


def _skipped(head):
    """A function with this head does nothing."""
    return rf"^({head}.*\{{)$", r"\1 return;"


def _returning(head):
    """A helper with this head, which returns a number, returns 1."""
    return rf"^({head}(char|short|int|long) f[0-9].*\{{)$", r"\1 return 1;"


_BUFFER = "a struct or union in a buffer"
_IN_A_BUFFER = "global (const )?struct S0 "

CONSTRUCTS = {
    "record argument": Construct(*_argument("any_record[0-9]+"), "a struct or union argument"),
    "vector argument": Construct(*_argument("any_[a-z]+[2-8]"), "a vector"),
    "many arguments": Construct(*_argument("argument1[2-9]"), "a struct or union argument"),
    "changed argument": Construct(r"(argument1)[^ ]* [+^]= .*;", ";", "an argument that the kernel changes"),
    "record in global memory": Construct(r"(in_record[0-9]+)\[get_[a-z_]+\(0\)\]", r"\1[0]", _BUFFER),
    "record in local memory": Construct(r"(local struct [^ ]+ (tile1)\[[0-9]+\];.*)", r"\1 return;", _BUFFER),
    "record in constant memory": Construct(r"((constant|table)1[_0-9]*)\[[^]]+\]\.m", r"\1[0].m", "constant memory"),
    "record copied whole": Construct(r"^ +[a-z]+[0-9]+ = (any_record|in_record|\(struct).*;", ";", "a struct"),
    "nested record": Construct(r"^  out.* = [^ ]*\.m[0-9]\.m[0-9];", ";", "a struct"),
    "packed": Construct(r"(struct S0.*) __attribute__\(\(packed\)\)", r"\1", "a packed struct", beside=_IN_A_BUFFER),
    "over-aligned": Construct(
        r"(struct S0.*)aligned\([0-9]+\)", r"\1aligned(1)", "an over-aligned struct", beside=_IN_A_BUFFER
    ),
    "over-aligned variable": Construct(
        r"^  __attribute__\(\(aligned", r"return; __attribute__((aligned", "an over-aligned variable"
    ),
    "3-vector in a buffer": Construct(r"(in_[a-z]+3)\[get_[a-z_]+\(0\)\]", r"\1[0]", "a vector"),
    "pointer cast": Construct(
        r"\(\((global |local )?uchar \*\)(&[a-z0-9]+)\)\[[^]]+\]", r"(*(\1uchar *)\2)", "a pointer cast"
    ),
    "pointer walk": Construct(r"while \((p[0-9]+) (<|!=) (p[0-9]+)\)", r"while (\1 + 1 < \3)", "pointer arithmetic"),
    "restrict": Construct(
        r"^([^(]*(char|short|int|long) f[0-9].*restrict x.*\{)$", r"\1 return 1;", "a restrict pointer"
    ),
    "volatile": Construct(r"volatile (u?int v[0-9]+ =)", r"\1 1 ^", "a volatile object"),
    "vload": Construct("= vload", "= -vload", "a vload or vstore"),
    "vstore": Construct(r"vstore[0-9]+\(", "(void)(", "a vload or vstore"),
    "generic pointer": Construct(r"\*to_[a-z]+\(p[0-9]+\) .?= .*;", ";", "a generic pointer", "generic pointers"),
    "constant table": Construct(r"(table1[_0-9]*\[[0-9]\] = \{)[^,{(]+,", r"\1 77,", "constant memory"),
    "program-scope variable": Construct(
        r"(static1[_0-9]*\[[^=]*\] .?=) .*;", ";", "a program-scope variable", "program-scope variables"
    ),
    "goto": Construct(r"goto done[0-9]+;", ";", "a goto"),
    "backward goto": Construct(r"goto again[0-9]+;", ";", "a goto"),
    "static": Construct(*_returning("static (__attribute__[^ ]* )?u?"), "a static function"),
    "inline": Construct(*_returning("static inline .*"), "an inlining hint"),
    "noinline": Construct(*_returning(".*noinline.. u?"), "an inlining hint"),
    "unroll hint": Construct(r"#pragma unroll.*", "if (0)", "an unroll hint"),
    "required size": Construct(*_skipped("kernel .*reqd_work_group_size"), "a kernel attribute"),
    "called kernel": Construct(*_skipped("kernel .*void f"), "a kernel that another calls"),
    "long name": Construct(r"( f[0-9_]+x{200}.*\{)$", r"\1 __builtin_trap();", "a long name"),
    "work-group function": Construct(
        r"work_group_(reduce|scan)_[a-z_]+", " ", "a work-group function", "work-group functions"
    ),
    "sub-group function": Construct(
        r"sub_group_(scan_exclusive_add|reduce_m..)", "~", "a sub-group function", "sub-group functions"
    ),
    "C11 atomic": Construct(r"atomic_(fetch_[a-z]+|store)_explicit", "(void)", "a C11 atomic operation", "C11 atomics"),
    "fence": Construct(r"^  [a-z_]+_fence\(.*", "return;", "a memory fence"),
    "asynchronous copy": Construct(r"(async_work_group_copy\([^,]+, [^,]+), [^,]+,", r"\1, 0,", "an asynchronous copy"),
    "half": Construct(r"(out[0-9]+\[[^=]*\] =) (\(half\)|any_half|in_half)", r"\1 -\2", "half arithmetic", "half"),
    "image read": Construct(r"_sampler, \(int2\)", "_sampler, 1 + (int2)", "an image read"),
    "rotation": Construct(r"<< ([0-9]+)\) \| \(", r"<< \1) & (", "a rotation or byte swap"),
    "byte swap": Construct(r"& 255\) << 24", "& 255) << 23", "a rotation or byte swap"),
    "saturation": Construct(r"\? 4294967295u :", "? 0u : 1 ^", "a minimum, maximum or saturation"),
    "overflow check": Construct(r"([ (]([a-z][^ ]*) \+ [^ ]+) < \2", r"\1 >= \2", "an overflow check"),
    "minimum": Construct(
        r"([ (]([a-z][^ ]*) [<>] [^ ]+ \?) (\2 :)", r"\1 1 ^ \3 1 ^", "a minimum, maximum or saturation"
    ),
    "division by a constant": Construct(r" ([/%]) (19|641|1000|65537)([^0-9])", r" \1 5\3", "a division"),
    "closed-form sum": Construct(r"(i[0-9]+)\+\+\) (v[0-9]+ \+= .* \* )", r"\1 += 2) \2", "a loop"),
    "fill or copy loop": Construct(
        r"(i[0-9]+)\+\+\) ([^ ]+\[i[0-9]+\] = )", r"\1 += 2) \2", "a loop that fills or copies an array"
    ),
    "large array": Construct(r"(v[0-9]+\[[0-9]{3,}\]) = \{.*", r"\1 = {0}; return;", "a large private array"),
    "many variables": Construct(r"^  (sum\[[^=]*\]) \+=", r"\1 =", "arithmetic"),
    "large group": Construct(
        r"^(  local .*\[[0-9]{4}\];)", r"\1 if (get_local_id(0) > 512) return;", "a large work-group"
    ),
    "non-uniform groups": Construct(
        r"get_enqueued_local_size", "get_local_size", "non-uniform work-groups", "non-uniform groups"
    ),
}
