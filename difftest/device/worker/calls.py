"""One trial of a Case that makes calls of the API. Each argument is passed as a 64-bit word, straight to the loader."""

import ctypes
import functools
import threading
from collections import deque
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from typing import Any

import numpy as np
from numpy.typing import NDArray

from difftest import paths
from difftest.device.worker import info, loader
from difftest.device.worker.session import Session
from difftest.device.worker.trial import page_aligned
from difftest.errors import HarnessError, MemoryLimitError
from difftest.model.calls import Call, Callback, New, Ref, Text, Value, sections
from difftest.model.case import Case
from difftest.model.commands import ValueArg
from difftest.model.expectations import ADDRESS, NOT_MADE, STATUSES, Returns
from difftest.model.holdings import Holdings
from difftest.reference.build import cached_library
from difftest.spec.api.constants import LACK_OF_RESOURCES, NO_POINTER, status_name, value_of
from difftest.spec.api.functions import COMMAND_BUFFER, FUNCTIONS, PROPERTIES_SINCE, Parameter

_WORD = (1 << 64) - 1
_SPARE_WORDS = 4  # zeros after a list, which also complete an image's description
_kept: list[object] = []  # host memory that a late callback or an unfinished command may still write
_recent: deque[object] = deque(maxlen=8)  # and that a driver may, if its waits return too early


def run_calls(
    session: Session, case: Case, before: Callable[[int], None] = lambda index: None
) -> dict[str, NDArray[np.uint8]]:
    """Gives the host arrays, addresses and statuses. `before` hears the index of each call that is about to be made."""
    for row in {call.function: call.row for call in case.calls}.values():
        if row.needs != "host" and (why := session.device.lacks([row.needs])):
            raise HarnessError(why)
        if row.least_version and _version(session, row.needs) < row.least_version:
            raise HarnessError(f"the device's {row.needs} is too old to have {row.name}")
    given = {"platform": session.handle.platform, "device": session.handle, "ctx": session.context}
    given |= {"program": session.program(case.source, case.options, case.route)} if case.source else {}
    if any(isinstance(value, Callback) for call in case.calls for value in call.args):
        _callbacks()  # compiling them is no part of the driver's time
    with session.driver("run", case.timeout):
        return _Trial(session, case, {name: one.int_ptr for name, one in given.items()}, before).run()


class _Trial:
    def __init__(self, session: Session, case: Case, given: dict[str, int], before: Callable[[int], None]) -> None:
        self.session, self.case, self.before = session, case, before
        self.arrays = {buffer.name: page_aligned(buffer.size) for buffer in case.buffers}
        for buffer in case.buffers:
            self.arrays[buffer.name][:] = np.frombuffer(buffer.contents(), np.uint8)
        self.addresses = given | {name: array.ctypes.data for name, array in self.arrays.items()}
        self.allowed = {one.call: one.allowed for one in case.expectations if isinstance(one, Returns)}
        self.statuses = [NOT_MADE] * len(case.calls)
        self.stopped = False
        self.alive: list[object] = []

    def run(self) -> dict[str, NDArray[np.uint8]]:
        try:
            for section in sections(self.case.calls):
                self._run_section(section)
            results = self._results()
        finally:
            self._close()
        return results

    def _run_section(self, section: dict[int, list[int]]) -> None:
        start = threading.Barrier(len(section))
        if 0 in section:
            self._issue(section[0], start)
            return
        with ThreadPoolExecutor(len(section)) as pool:
            list(pool.map(self._issue, section.values(), [start] * len(section)))

    def _results(self) -> dict[str, NDArray[np.uint8]]:
        results = {name: array.copy() for name, array in self.arrays.items()}
        results |= {
            ADDRESS.format(name): np.array([at], np.uint64).view(np.uint8) for name, at in self.addresses.items()
        }
        return results | {STATUSES: np.array(self.statuses, np.int32).view(np.uint8)}

    def _issue(self, indexes: list[int], start: threading.Barrier) -> None:
        start.wait()
        for index in indexes:
            if self.stopped:
                return
            self.before(index)
            status = self.statuses[index] = self._make(self.case.calls[index])
            allowed = self.allowed.get(index, ("CL_SUCCESS",))
            if status_name(status) not in allowed or (status and "CL_SUCCESS" in allowed):
                self.stopped = True

    def _close(self) -> None:
        holdings, lack = Holdings(), ""
        for index, (call, status) in enumerate(zip(self.case.calls, self.statuses, strict=True)):
            if status != NOT_MADE:
                holdings.apply(call, succeeded=not status)
            no_memory = status_name(status) in LACK_OF_RESOURCES or (status == NO_POINTER and call.row.result == "svm")
            if no_memory and status_name(status) not in self.allowed.get(index, ()):
                lack = f"{call.function} returns {status_name(status)}"
        for call in holdings.closing():
            if not isinstance(subject := call.args[0], Ref) or self.addresses[subject.name]:
                self._make(call)
        _recent.append(self.arrays)
        if holdings.busy or self.stopped or any(Callback() in call.args for call in self.case.calls):
            _kept.append(self.arrays)
        if lack:
            raise MemoryLimitError(lack)

    def _make(self, call: Call) -> int:
        """Gives its status."""
        row, status = call.row, ctypes.c_int32()
        pairs = list(zip(row.parameters.values(), call.args, strict=True))
        if row.is_extension and _version(self.session, COMMAND_BUFFER) < PROPERTIES_SINCE:
            pairs = [pair for pair in pairs if pair[0].tag != "new_properties"]
        words = [self._word(value, parameter) & _WORD for parameter, value in pairs]
        entry = _entry(self.session, row.name, len(words) + row.has_errcode)
        returned = entry(*words, ctypes.addressof(status)) if row.has_errcode else entry(*words)
        for (parameter, value), word in zip(pairs, words, strict=True):
            if isinstance(value, New):
                made = (_item_type(parameter) * len(value.names)).from_address(word)
                self.addresses.update(zip(value.names, made, strict=True))
        if call.result:
            self.addresses[call.result] = returned
        if row.result == "void":
            return 0
        return status.value or (0 if returned else NO_POINTER) if row.result else ctypes.c_int32(returned).value

    def _word(self, value: Value, parameter: Parameter) -> int:
        match value:
            case None:
                return 0
            case int() | str():
                return value_of(value)
            case Ref(name, offset):
                return self.addresses[name] + offset
            case Callback():
                return _address(_callbacks()[parameter.tag])
            case Text(text):
                memory: Any = ctypes.create_string_buffer(text.encode())
            case ValueArg(_, data):
                memory = ctypes.create_string_buffer(data)
            case New(names):
                memory = (_item_type(parameter) * (len(names) + _SPARE_WORDS))()
            case tuple():
                items = (self._word(item, parameter) for item in value)
                memory = (_item_type(parameter) * (len(value) + _SPARE_WORDS))(*items)
        self.alive.append(memory)
        return ctypes.addressof(memory)


def _item_type(parameter: Parameter) -> Any:
    return ctypes.c_uint32 if parameter.kind.item_size == 4 else ctypes.c_uint64


def _address(function: Any) -> int:
    return ctypes.cast(function, ctypes.c_void_p).value or 0


@functools.cache
def _callbacks() -> ctypes.CDLL:
    """They are in C, since one in Python could wait for the interpreter while it holds a lock of the driver's."""
    source = (paths.shipped("ref_c") / "runtime" / "callbacks.c").read_text()
    return ctypes.CDLL(str(cached_library(source, ("-O1", "-DLINKAGE=", "-D_GNU_SOURCE"))))


@functools.cache
def _version(session: Session, extension: str) -> tuple[int, ...]:
    return info.extension_version(session.handle, extension)


def _assume_within(value: int, least: int, most: int) -> int:
    if not least <= (actual := ctypes.c_uint64.from_address(value).value) <= most:
        raise HarnessError(f"the Case is for a device with another answer than {actual}")
    return 0


@functools.cache
def _entry(session: Session, name: str, count: int) -> Callable[..., int]:
    if name == "assume_within":
        return _assume_within
    if name in ("memcpy", "await_callback"):
        address = _address(ctypes.memmove if name == "memcpy" else _callbacks()[name])
    elif FUNCTIONS[name].is_extension:
        address = loader.extension(session.handle.platform, name)
    else:
        address = _address(loader.entry(name))
    return ctypes.CFUNCTYPE(ctypes.c_uint64, *[ctypes.c_uint64] * count)(address)
