"""The main program of the fork server, and of each worker that it starts."""

import contextlib
import ctypes
import gc
import importlib
import os
import pickle
import resource
import signal
import socket
import struct
import sys
import tempfile
import traceback
from multiprocessing.connection import Connection
from typing import NamedTuple, NoReturn

from difftest.device.worker.watchdog import leave_checkpoint
from difftest.errors import DifftestError, InternalError

NUMBER = struct.Struct("i")
_PR_SET_PDEATHSIG = 1
_LONGEST_REQUEST = 1 << 20


class Start(NamedTuple):
    """Comes with four descriptors: the worker's connection, its output, the socket for news of it, and its folder."""

    variables: dict[str, str]
    modules: tuple[str, ...]


def start_workers(requests: socket.socket) -> None:
    news: dict[int, int] = {}  # the descriptor for each worker

    def tell(pid: int, number: int) -> None:
        with contextlib.suppress(OSError):  # nobody is listening
            os.write(news[pid], NUMBER.pack(number))

    def reap(*_: object) -> None:
        signal.pthread_sigmask(signal.SIG_BLOCK, [signal.SIGCHLD])
        while news and (ended := os.waitpid(-1, os.WNOHANG))[0]:
            tell(ended[0], os.waitstatus_to_exitcode(ended[1]))
            os.close(news.pop(ended[0]))
        signal.pthread_sigmask(signal.SIG_UNBLOCK, [signal.SIGCHLD])

    signal.signal(signal.SIGCHLD, reap)
    while (message := socket.recv_fds(requests, _LONGEST_REQUEST, 4))[0]:
        request, (connection, output, own_news, folder) = Start(*pickle.loads(message[0])), message[1]
        signal.pthread_sigmask(signal.SIG_BLOCK, [signal.SIGCHLD])  # until the new worker is in `news`
        for name in request.modules:
            with contextlib.suppress(Exception):  # the worker will say why, when it needs the module
                importlib.import_module(name)
        gc.freeze()  # or each worker's collector would copy every page
        server = os.getpid()
        if (pid := os.fork()) == 0:
            for descriptor in (requests.detach(), own_news, *news.values()):
                os.close(descriptor)
            _become_worker(request, server, connection, output, folder)
        news[pid] = own_news
        with contextlib.suppress(OSError):  # the worker does the same, and either may come first
            os.setpgid(pid, pid)
        tell(pid, pid)
        for descriptor in (connection, output, folder):
            os.close(descriptor)
        signal.pthread_sigmask(signal.SIG_UNBLOCK, [signal.SIGCHLD])


def _become_worker(request: Start, server: int, connection: int, output: int, folder: int) -> NoReturn:
    try:
        os.setpgid(0, 0)  # so that what it starts can be killed with it
        ctypes.CDLL(None).prctl(_PR_SET_PDEATHSIG, signal.SIGKILL)
        signal.signal(signal.SIGCHLD, signal.SIG_DFL)
        signal.pthread_sigmask(signal.SIG_UNBLOCK, [signal.SIGCHLD])
        os.dup2(output, 1)
        os.dup2(output, 2)
        os.fchdir(folder)
        os.close(output)
        os.close(folder)
        os.set_inheritable(connection, False)
        os.environ.clear()
        os.environ.update(request.variables)
        tempfile.tempdir = None
        if os.getppid() == server:
            _serve(Connection(connection))
    except BaseException:
        traceback.print_exc()
    finally:
        os._exit(1)


def _serve(connection: Connection) -> None:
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
    resource.setrlimit(resource.RLIMIT_CORE, (0, 0))
    gc.set_threshold(50_000)  # collecting during imports costs a tenth of their time
    start_workers(socket.socket(fileno=int(sys.argv[1])))
    os._exit(0)
