"""Has a device say how the rows of a buffer differ from the first, so that equal rows need not cross the bus.

The device is not trusted with that. Each time, one bit is flipped at a new place in each further row. The rows count
as equal only if the device reports exactly those bits.
"""

import random
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from difftest.device.worker import cl
from difftest.device.worker.session import BUILD_SECONDS, Session
from difftest.engine.pace import power_of_two
from difftest.model.types import UINT

MOST_ROWS = 8
NEEDS = ("opencl-c-1.1",)
_SOURCE = Path(__file__).with_suffix(".cl").read_text()
_GROUP = 256


class RowComparison:
    """Of one buffer at a time."""

    def __init__(self, session: Session) -> None:
        self._session, self._random = session, random.Random(0)
        self._plant, self._compare = (session.kernel(_SOURCE, "", name) for name in ("plant", "compare"))
        self._planted = np.zeros((0, 3), np.uint32)  # for each row, as `Differences` in the kernels
        with session.driver("setup", BUILD_SECONDS):
            self._found = session.pinned(MOST_ROWS * 3 * UINT.size).view(np.uint32).reshape(-1, 3)
            self._buffer = cl.Buffer(session.context, cl.mem_flags.READ_WRITE, self._found.nbytes)
        self._plant.declare_values([0, UINT.size, 0, MOST_ROWS * UINT.size, MOST_ROWS * UINT.size])
        self._compare.declare_values([0, UINT.size, 0, UINT.size])

    def enqueue(self, rows: Any, count: int, row_bytes: int) -> Any:
        """Gives the event after which `are_equal` holds the answer."""
        words, queue, draw = row_bytes // UINT.size, self._session.queue, self._random.randrange
        self._planted = np.array([(0, 0, 0), *((1, 1 << draw(32), draw(words)) for _ in range(1, count))], np.uint32)
        bits, places = (np.resize(self._planted[:, column], MOST_ROWS).tobytes() for column in (1, 2))
        group, shared = min(_GROUP, power_of_two(self._compare.group_limit)), [rows, UINT.pack(words), self._buffer]
        self._plant.launch(queue, [*shared, places, bits], (count,), (1,))
        self._compare.launch(queue, [*shared, UINT.pack(count)], (-(-words // group) * group,), (group,))
        self._found[:] = 0
        return cl.enqueue_copy(queue, self._found, self._buffer, is_blocking=False)

    def are_equal(self) -> bool:
        return np.array_equal(self._found[: len(self._planted)], self._planted)

    def restore(self, rows: NDArray[np.uint8]) -> None:
        """Takes the flipped bits out of a copy of all the rows."""
        for row, (_, bit, place) in zip(
            rows.view(np.uint32).reshape(len(self._planted), -1), self._planted, strict=True
        ):
            row[place] ^= bit
