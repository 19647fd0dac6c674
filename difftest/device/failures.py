"""Turns a driver's death or complaint into a `Failure` whose cause is the same every time."""

import re
import signal

from msgspec.structs import replace

from difftest.device.process import WorkerDiedError
from difftest.errors import DifftestError, MemoryLimitError
from difftest.model.finding import Failure

_COMPLAINT = re.compile(r"(?i)(Assertion .*|LLVM ERROR.*|UNREACHABLE.*|panicked at.*|what\(\):.*|Cannot select.*)")
_CHATTER = re.compile(r"(?i)warning|errors? generated")
_CORRUPTION = re.compile(r"(?:alloc|free|malloc_\w+|_chunk)\(\)|corrupt|stack smashing|buffer overflow|sysmalloc")
_STACK_HEADING = "Native stack:"  # see stack.c
_FRAME = re.compile(r"\(_ZNK?(\w+)\+0x")
_COMPILERS = ("llvm::", "clang::", "pocl::", "intel::", "SPIRV::", "clover::")
_PASS = re.compile(r"::run(On[A-Z]\w*|Impl)?$")
_BUILD_ERROR = re.compile(r"(?i)(?:\berror\b\]?:? *|\bfailed:\s*)(.*)")
_POSITION = re.compile(r"^(\S+:\d+:\d+)?: ")  # in a file that the driver made, whose name means nothing
# Paths, numbers, mangled symbols and the names of types.
_VOLATILE = re.compile(r"\S*/\S+|0x[0-9a-f]+|\b_Z\w+|\b(?:u?(?:char|short|int|long)|half|float|double)\d*\b|\d+")
NO_DEFINITION = "it has no definition of"
_MISSING = re.compile(r"Cannot find symbol (\w+)|Symbols not found: \[ ([\w, ]+) \]|Unresolved extern function '(\w+)'")
_UNDEFINED = re.compile(r"dlopen.*undefined symbol: (\w+)")
_FATAL = re.compile(r"FATAL ERROR.*\n(.+)")
_SIGNALS = {number.value: number.name for number in signal.Signals}
_DOING = {"build": "while building the program", "run": "while running the commands", "": "after a call returned"}


class DriverError(DifftestError):
    """The driver crashed, hung, or rejected a program or a call."""

    def __init__(self, failure: Failure, checkpoint: object = None) -> None:
        super().__init__(failure, checkpoint)
        self.failure = failure
        self._checkpoint = checkpoint

    def last[T](self, kind: type[T]) -> T | None:
        """The worker's last checkpoint, if it is of this type."""
        return self._checkpoint if isinstance(self._checkpoint, kind) else None

    def __str__(self) -> str:
        return self.failure.summary


def _stable(text: str) -> str:
    return _VOLATILE.sub("#", text).strip()[:200]


def error_for(death: WorkerDiedError) -> DifftestError:
    if death.status in (-signal.SIGKILL, -signal.SIGTERM):
        return MemoryLimitError("a worker was killed from outside, probably for lack of memory")
    return DriverError(from_death(death), death.checkpoint)


def from_death(death: WorkerDiedError) -> Failure:
    doing = _DOING.get(death.phase, f"during {death.phase}")
    if death.timed_out:
        return Failure("hang", f"the driver does not return {doing}", death.phase, death.output, death.phase)
    ending = (
        _SIGNALS.get(-death.status, f"signal {-death.status}") if death.status < 0 else f"exit status {death.status}"
    )
    complaint = _complaint(death)
    place = "" if complaint or death.status == -signal.SIGABRT else _place_in_compiler(death.output)
    summary = f"the driver ends the process with {ending} {doing}"
    summary += f": {complaint}" if complaint else f", in {place}" if place else ""
    # Corrupted memory kills with one signal or another, so a crash outside the compiler has one cause.
    unplaced = ending if death.phase == "build" else "memory fault"
    cause = _stable(complaint) if complaint else f"a fault in {place}" if place else unplaced
    return _by_symbol(Failure("crash", summary, cause, death.output, death.phase, named=bool(complaint or place)))


def _by_symbol(crash: Failure) -> Failure:
    """A CPU driver may find out only at the launch that a function is missing, and then abort."""
    if not (found := _UNDEFINED.search(crash.output)):
        return crash
    cause = _lacking([found[1]])
    return replace(crash, summary=f"the driver ends the process: {cause}", cause=cause, named=True)


def _complaint(death: WorkerDiedError) -> str:
    """An assertion or the like, or else the last words of a driver that chose to abort."""
    printed = death.output.partition(_STACK_HEADING)[0]
    if (match := _COMPLAINT.search(printed)) and "sysmalloc" not in printed:
        return match[1]
    lines = [line.strip() for line in printed.splitlines() if line.strip() and not _CHATTER.search(line)]
    deliberate = death.status == -signal.SIGABRT and lines and not _CORRUPTION.search(printed)
    return lines[-1] if deliberate else ""


def _place_in_compiler(output: str) -> str:
    """The compiler pass that was running, or else the innermost function of the compiler that has a name.

    Only exported names count, since addresses change with each build. The pass comes first because a dangling
    pointer faults in one callee or another. An abort is never placed, as LLVM's handler may hide its stack.
    """
    names = [_qualified(symbol) for symbol in _FRAME.findall(output.partition(_STACK_HEADING)[2])]
    inside = [name for name in names if name.startswith(_COMPILERS)]
    return next((name for name in inside if _PASS.search(name) and "Manager" not in name), "".join(inside[:1]))


def _qualified(symbol: str) -> str:
    """The leading names of a mangled C++ function, without templates or parameters."""
    names = []
    while length := re.match(r"\d+", symbol):
        end = length.end() + int(length[0])
        names.append(symbol[length.end() : end])
        symbol = symbol[end:]
    return "::".join(names)


def _unmangled(symbol: str) -> str:
    length = re.match(r"_Z(\d+)", symbol)
    return symbol[length.end() :][: int(length[1])] if length else symbol


def _lacking(symbols: list[str]) -> str:
    names = (_unmangled(symbol).removeprefix("_cl_") for symbol in symbols)  # PoCL renames the built-ins
    return f"{NO_DEFINITION} {min(names)}"


def upgraded(failure: Failure) -> Failure:
    """A stored failure as it would be described today. Schema 0001 has one cause for all missing functions."""
    if failure.kind == "build-error" and _MISSING.search(failure.output):
        return from_build_log(failure.output)
    return _by_symbol(failure) if failure.kind == "crash" else with_output(failure, "")


def with_output(failure: Failure, printed: str) -> Failure:
    """With what the driver printed. One error code may stand for many bugs, and a reason tells them apart."""
    failure = replace(failure, output=(failure.output + printed).strip())
    if failure.kind != "api-error" or failure.named or not (reason := _FATAL.search(failure.output)):
        return failure
    return replace(failure, summary=f"{failure.summary}: {reason[1]}", cause=_stable(reason[1]), named=True)


def from_build_log(log: str) -> Failure:
    symbols = [symbol for found in _MISSING.findall(log) for symbol in "".join(found).split(", ")]
    if symbols:
        cause = _lacking(symbols)
        return Failure("build-error", f"the driver rejects the program: {cause}", cause, log, "build", named=True)
    first = _BUILD_ERROR.search(log)
    reason = first[1] if first else "no reason given"
    summary = f"the driver rejects the program: {_POSITION.sub('', reason)}"
    return Failure("build-error", summary, _stable(reason), log, "build", named=bool(first and reason))
