"""Spares jobs their imports, which would be most of a small job's time.

A run starts one server, which imports each library once, when a job first needs it. A job's script
then has the server fork, and waits for that copy. So each job still has a process of its own, in a
state that no other job has touched, and it ends when its script does. Scripts that run elsewhere,
as on a cluster's node or in a conda environment, find no server and do the work themselves.
"""

import gc
import os
import pickle
import selectors
import shutil
import signal
import socket
import subprocess
import sys
import tempfile
import threading
import traceback
from collections.abc import Callable, Sequence
from contextlib import ExitStack, suppress
from importlib import import_module
from pathlib import Path
from typing import NoReturn

from conceptgrid.fingerprint import fingerprint

_VARIABLE = "CONCEPTGRID_WARM"
_STREAMS = [1, 2]
_BEGUN = b"+"
# Fresh memory is slow to get. So glibc is to keep what a batch frees, and to ask for large pages.
_MALLOC = f"glibc.malloc.mmap_threshold={2**25}:glibc.malloc.trim_threshold={2**28}"
_MALLOC += ":glibc.malloc.hugetlb=1"
_servers: list[subprocess.Popen] = []


def start(imports: Sequence[str] = ()) -> None:
    """Serve this process's jobs until it ends, and begin on `imports` before any asks.

    Only on Linux is it safe to fork these libraries. A server of the calling process will do too.
    """
    if sys.platform != "linux" or Path(_address(os.environ.get(_VARIABLE, ""))).is_socket():
        return
    folder = os.environ[_VARIABLE] = tempfile.mkdtemp(prefix="conceptgrid")  # Only we may enter.
    with socket.socket(socket.AF_UNIX) as listener:
        try:
            listener.bind(_address(folder))
        except OSError:  # A socket's path must be short.
            return Path(folder).rmdir()
        listener.listen(1024)
        command = [sys.executable, "-P", "-m", __name__, str(listener.fileno()), folder, *imports]
        environment = {"GLIBC_TUNABLES": _MALLOC, **os.environ, "CUDA_VISIBLE_DEVICES": ""}
        quiet = subprocess.DEVNULL
        streams = {"stdin": subprocess.PIPE, "stdout": quiet, "stderr": quiet}
        _servers.append(
            subprocess.Popen(command, env=environment, pass_fds=[listener.fileno()], **streams)  # type: ignore[call-overload]
        )


def call(work: Callable[[], int], imports: Sequence[str]) -> int | None:
    """Run `work` in a copy of the server, which sees no GPU, or here if there is no server.

    Return its exit status, or None if the copy died.
    """
    with socket.socket(socket.AF_UNIX) as line:
        try:
            line.connect(_address(os.environ[_VARIABLE]))
            socket.send_fds(line, [_BEGUN], _STREAMS)
            line.sendall(pickle.dumps((work, imports, sys.argv, dict(os.environ), Path.cwd())))
            begun = line.recv(1)
        except (KeyError, OSError):
            begun = b""
        if begun:
            return next(iter(line.recv(1)), None)
    return work()


def _address(folder: str) -> str:
    """Return the socket's path. Only the run's own processes, with its Python, arrive at it."""
    return str(Path(folder, fingerprint(socket.gethostname(), os.getpgrp(), sys.prefix)))


def _serve(listener: socket.socket, imports: Sequence[str]) -> None:
    gc.disable()  # Torch makes millions of lasting objects, which are not worth searching.
    for name in imports:
        import_module(name)
    signal.signal(signal.SIGCHLD, signal.SIG_IGN)
    waiting = selectors.DefaultSelector()
    for file in (listener, sys.stdin):
        waiting.register(file, selectors.EVENT_READ)
    while all(key.fileobj is listener for key, _ in waiting.select()):
        hung_up = suppress(EOFError, ConnectionError, pickle.UnpicklingError)
        with listener.accept()[0] as line, line.makefile("rb") as file, hung_up, ExitStack() as end:
            streams = socket.recv_fds(line, 1, len(_STREAMS))[1]
            for stream in streams:
                end.callback(os.close, stream)
            work, imports, sys.argv, environment, folder = pickle.load(file)
            for name in imports:
                import_module(name)
            gc.freeze()
            if not os.fork():
                listener.close()
                os.environ.update(environment)
                os.chdir(folder)
                tempfile.tempdir = None  # The job may have its own.
                _work(work, line, streams)


def _work(work: Callable[[], int], line: socket.socket, streams: list[int]) -> NoReturn:
    def follow_the_script() -> None:
        with suppress(OSError):
            line.recv(1)
        os._exit(1)

    try:
        signal.signal(signal.SIGCHLD, signal.SIG_DFL)
        for given, own in zip(streams, _STREAMS, strict=True):
            os.dup2(given, own)
        threading.Thread(target=follow_the_script, daemon=True).start()
        gc.enable()
        line.sendall(_BEGUN)
        try:
            status = work()
        except BaseException:
            traceback.print_exc()
            status = 1
        sys.stdout.flush()
        line.sendall(bytes([status]))
    finally:
        os._exit(0)


if __name__ == "__main__":
    _descriptor, _folder, *_imports = sys.argv[1:]
    try:
        _serve(socket.socket(fileno=int(_descriptor)), _imports)
    finally:
        shutil.rmtree(_folder, ignore_errors=True)
        os._exit(0)
