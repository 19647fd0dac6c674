"""The main program of a worker."""

import ctypes
import gc
import os
import resource
import signal
import sys
import traceback
from multiprocessing.connection import Connection

from difftest.device.worker.watchdog import leave_checkpoint
from difftest.errors import DifftestError, InternalError

_PR_SET_PDEATHSIG = 1


def serve(descriptor: int, parent: int) -> None:
    ctypes.CDLL(None).prctl(_PR_SET_PDEATHSIG, signal.SIGKILL)
    if os.getppid() != parent:
        return
    os.set_inheritable(descriptor, False)
    resource.setrlimit(resource.RLIMIT_CORE, (0, 0))
    gc.set_threshold(50_000)  # collecting during imports costs a tenth of their time
    connection = Connection(descriptor)
    while connection.poll(None):
        leave_checkpoint(None)
        reply: tuple[bool, object]
        awaited = True
        try:
            function, args, kwargs, awaited = connection.recv()
            reply = True, function(*args, **kwargs)
        except DifftestError as error:
            reply = False, error
        except Exception:
            reply = False, InternalError(f"internal error in a worker:\n{traceback.format_exc()}")
        if awaited:
            connection.send(reply)


if __name__ == "__main__":
    serve(int(sys.argv[1]), int(sys.argv[2]))
