"""Makes it a fault to read a scalar variable that has been given no value, by keeping a flag beside each.

Comparing runs that fill such variables differently can miss one, as when both fills are false as a `bool`.
"""

import re
from collections.abc import Iterator

_FUNCTION = re.compile(r"(?ms)^define .*?^\}$")
_ALLOCATION = re.compile(r"^  (%[\w.]+) = alloca (?:i\d+|half|float|double|ptr(?: addrspace\(\d\))?), ")
_ACCESS = re.compile(r"^  (?:%\S+ = (load) (?:volatile )?[^,]+|store [^,]+), ptr (%[\w.]+), align ")
_NO_USE = re.compile(r"^ +(?:call void @llvm\.(?:lifetime|dbg)\.|#dbg_)")
_NAME = re.compile(r"%[\w.]+")
_LOCATION = re.compile(r", !dbg !\d+")
_FILLS = "!annotation"  # marks the stores of -ftrivial-auto-var-init


def with_checks(module: str) -> str:
    """`module` is unoptimized IR, made with that option."""
    return _FUNCTION.sub(lambda found: "\n".join(_checked(found[0].split("\n"))), module)


def _checked(lines: list[str]) -> Iterator[str]:
    watched = _watched(lines)
    for number, line in enumerate(lines):
        if (found := _ALLOCATION.match(line)) and found[1] in watched:
            yield f"  %dt.set.{found[1][1:]} = alloca i32\n  store i32 0, ptr %dt.set.{found[1][1:]}"
        elif (found := _ACCESS.match(line)) and found[2] in watched:
            flag, location = f"ptr %dt.set.{found[2][1:]}", "".join(_LOCATION.findall(line))
            if found[1]:
                yield f"  %dt.was.{number} = load i32, {flag}"
                yield f"  call void @dt_check_set(i32 %dt.was.{number}){location}"
            else:
                yield f"  store i32 {int(_FILLS not in line)}, {flag}"
        yield line


def _watched(lines: list[str]) -> set[str]:
    """The scalars whose address is never taken, so that every access to one can be seen."""
    scalars, escaping = set(), set()
    for line in lines:
        if found := _ALLOCATION.match(line):
            scalars.add(found[1])
        elif found := _ACCESS.match(line):
            escaping.update(_NAME.findall(line[: found.start(2)]))
        elif not _NO_USE.match(line):
            escaping.update(_NAME.findall(line))
    return scalars - escaping
