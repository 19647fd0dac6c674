"""A kernel object, and the one way to launch it."""

from collections.abc import Hashable, Sequence
from typing import Any

import numpy as np

from difftest.device.worker import cl

Sizes = tuple[int, ...]


class Kernel:
    def __init__(self, program: Any, name: str, device: Any) -> None:
        self._handle, self._enqueue = cl.Kernel(program, name), cl.enqueue_nd_range_kernel
        self._count: int = self._handle.num_args
        self._value_sizes: list[int] | None = None
        self.compiled_for: set[Hashable] = set()  # see `Session.compile_by_launching`
        # The largest work-group that it can be launched with, which may be below the device's.
        self.group_limit = int(self._handle.get_work_group_info(cl.kernel_work_group_info.WORK_GROUP_SIZE, device))

    def declare_values(self, sizes: list[int]) -> None:
        """Tells pyopencl the size of each argument that is a value, and 0 for the others.

        Finding that out would cost it as much as a small launch each time, and this costs as much as twenty.
        """
        if sizes != self._value_sizes and any(sizes) and len(sizes) == self._count:
            self._handle.set_arg_types([np.dtype(f"V{size}") if size else None for size in sizes])
            self._value_sizes = sizes

    def launch(
        self,
        queue: Any,
        arguments: Sequence[Any],
        size: Sizes,
        group: Sizes | None,
        offset: Sizes | None = None,
        wait: Any = None,
        repeat: int = 1,
    ) -> Any:
        """Each argument is the bytes of a value, or one of pyopencl's memory objects. Gives the last event."""
        handle, enqueue = self._handle, self._enqueue
        if len(arguments) == self._count:
            handle.set_args(*arguments)
        else:  # pyopencl would refuse them all, and it is for the driver to object
            for index, argument in enumerate(arguments):
                handle.set_arg(index, argument)
        while repeat := repeat - 1:
            enqueue(queue, handle, size, group, offset, wait)
        return enqueue(queue, handle, size, group, offset, wait)
