"""Times long chains against a bare pyopencl loop, and the contention check on ten million operations.

Usage: python benchmarks/runtime.py [DEVICE]
"""

import os
import statistics
import sys
import time

import numpy as np

from difftest.device import standby
from difftest.device.discovery import discover, select
from difftest.model.case import Buffer, Case
from difftest.model.expectations import SerialOrder
from difftest.model.types import UINT, ULONG
from difftest.reference.judge import judge
from difftest.reference.serial import Operations
from difftest.suites.queue.emit import case_of
from difftest.suites.queue.generate import additions

LAUNCHES, ELEMENTS, GROUP = 4096, 64, 32  # so little work that the cost of a launch is all there is
OPERATIONS = 10_000_000
RUNS = 9


def seconds(function, *args):
    start = time.perf_counter()
    function(*args)
    return time.perf_counter() - start


def chains(device):
    """Runs in a worker. Both sides make the buffers, enqueue the chain and read the totals back."""
    import pyopencl as cl

    from difftest.device.worker.executor import execute
    from difftest.device.worker.session import open_session

    session = open_session(device)

    def bare(kernel, each_time):
        flags, count = cl.mem_flags.COPY_HOST_PTR, np.uint32(ELEMENTS)
        total, ones = (cl.Buffer(session.context, flags, hostbuf=np.full(ELEMENTS, n, np.uint32)) for n in (0, 1))
        for launch in range(LAUNCHES):
            if each_time or not launch:
                kernel.set_args(count, total, ones, total)
            cl.enqueue_nd_range_kernel(session.queue, kernel, (GROUP,), (GROUP,))
        result = np.empty(ELEMENTS, np.uint32)
        cl.enqueue_copy(session.queue, result, total)
        assert (result == LAUNCHES).all()

    rows = []
    for label, form in (("set once", "repeat"), ("set for each launch", "rounds")):
        case = case_of(additions(ELEMENTS, 1, GROUP, **{form: LAUNCHES}))
        kernel = cl.Kernel(session.program(case.source, ""), "add")
        kernel.set_scalar_arg_dtypes([np.uint32, None, None, None])  # pyopencl's fastest way to set arguments
        assert judge(case, execute(session, case))[0] is None
        pairs = [(seconds(execute, session, case), seconds(bare, kernel, form == "rounds")) for _ in range(RUNS)]
        rows.append((label, *(LAUNCHES / statistics.median(side) for side in zip(*pairs, strict=True))))
    return rows


def contention(operation, scalar, cells, run):
    """The judge's time for a true history of distinct values, whose operations come in shuffled runs of `run`."""
    random = np.random.default_rng(0)
    operands, initial = random.integers(0, scalar.all_ones, OPERATIONS, scalar.code), np.zeros(cells, scalar.code)
    final, olds = Operations(operation, scalar, cells, operands).run_in_order(initial)
    order = random.permutation(OPERATIONS // cells // run)
    operands, olds = (values.reshape(len(order), -1)[order].ravel() for values in (operands, olds))
    buffers = (
        Buffer.holding("cells", scalar, initial.tobytes()),
        Buffer.holding("operands", scalar, operands.tobytes()),
    )
    case = Case("", buffers, (), (SerialOrder(operation, scalar.name, OPERATIONS, "cells", cells, "olds", "operands"),))
    results = {"cells": final.view(np.uint8), "olds": olds.view(np.uint8)}
    assert judge(case, results) == (None, OPERATIONS)
    return statistics.median(seconds(judge, case, results) for _ in range(3))


def main():
    device = select(discover().devices, sys.argv[1] if len(sys.argv) > 1 else None)
    print(f"{device.label}\n\nChains of {LAUNCHES} launches, in launches a second (median of {RUNS})")
    print(f"{'arguments':24}{'difftest':>10}{'pyopencl':>10}{'ratio':>8}")
    # The worker finds `chains` by importing this file.
    os.environ["PYTHONPATH"] = sys.path[0]
    import runtime

    with standby.take(device.library) as worker:
        for label, ours, bare in worker.call(runtime.chains, device):
            print(f"{label:24}{ours:10,.0f}{bare:10,.0f}{ours / bare:8.0%}")
    print(f"\nContention check of {OPERATIONS:,} operations, in seconds (median of 3)")
    print(f"{'history':24}{'runs of 25':>12}{'shuffled':>10}")
    for operation, scalar, cells in (("add", UINT, 1), ("xchg", ULONG, 1), ("add", UINT, 4)):
        times = [contention(operation, scalar, cells, run) for run in (25, 1)]
        print(f"{f'{operation}, {scalar.name}, {cells} cell(s)':24}{times[0]:12.2f}{times[1]:10.2f}")


if __name__ == "__main__":
    main()
