"""Narrows a Case to its one wrong element, since piglit can only check every element of a buffer."""

import re

from msgspec.structs import replace

from difftest.export.exported_finding import ExportedFinding
from difftest.export.piglit_expected import allowed_ranges
from difftest.model.case import Buffer
from difftest.model.commands import BufferArg, Launch
from difftest.model.expectations import Bits, Intervals, Span
from difftest.model.types import SCALARS

KERNEL, BUFFER = "piglit_check", "piglit_checked"
# Calling a kernel with local variables is not portable, and a pointer to constant memory is of another type.
_OTHER_MEMORY = re.compile(r"\b(?:__)?(?:local|constant)\b")


def narrowed(exported: ExportedFinding, launch: Launch) -> ExportedFinding | None:
    """A further kernel calls the Case's own, and copies that element to a buffer. It takes a single work-item."""
    case, mismatch = exported.case, next(iter(exported.failure.mismatches), None)
    names = [argument.buffer for argument in launch.args if isinstance(argument, BufferArg) and argument.buffer]
    is_plain = (
        set(launch.global_size) == {1} and len(names) == len(launch.args) and not _OTHER_MEMORY.search(case.source)
    )
    failed = case.expectations[mismatch.expectation] if mismatch and mismatch.buffer in names else None
    if not (is_plain and mismatch and isinstance(failed, Bits | Intervals)):
        return None
    buffer = case.buffer(mismatch.buffer)
    scalar = SCALARS[buffer.type]
    if isinstance(failed, Bits) and (failed.offset | failed.size) % scalar.size:
        return None
    ranges = allowed_ranges(scalar, buffer.size // scalar.size, [failed])[mismatch.element]
    if not ranges:
        return None
    bits, pointers = f"global {scalar.unsigned.name} *", [f"arg{index}" for index in range(len(names))]
    kernel = (
        f"\nkernel void {KERNEL}({''.join(f'global void *{one}, ' for one in pointers)}{bits}checked) {{\n"
        f"  {launch.kernel}({', '.join(pointers)});\n"
        f"  barrier(CLK_GLOBAL_MEM_FENCE);\n"  # or a load of another type might pass the store
        f"  *checked = (({bits}){pointers[names.index(buffer.name)]})[{mismatch.element}];\n}}\n"
    )
    expected = Intervals(
        BUFFER, tuple(Span(scalar.pack(low), scalar.pack(high)) for low, high in ranges), rule=failed.rule
    )
    case = replace(
        case,
        source=case.source + kernel,
        buffers=(*case.buffers, Buffer(BUFFER, scalar.name, scalar.size)),
        commands=(replace(launch, kernel=KERNEL, args=(*launch.args, BufferArg(BUFFER))),),
        expectations=(expected,),
    )
    moved = replace(mismatch, expectation=0, buffer=BUFFER, element=0)
    return replace(exported, case=case, failure=replace(exported.failure, mismatches=(moved,)))
