"""Spares jobs their start and their imports, which would be most of a small job's time.

A run starts one server, which imports each library once, when a job first needs it. For each job,
Snakemake's own process has the server fork, and waits for that copy. So a job still has a process
of its own, in a state that no other job has touched. If Snakemake is killed, the job goes on.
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
import traceback
from collections.abc import Callable, Iterable, Mapping, Sequence
from contextlib import ExitStack, suppress
from importlib import import_module
from pathlib import Path
from typing import NoReturn

from conceptgrid.engine.machine import thread_pools
from conceptgrid.fingerprint import fingerprint

_VARIABLE = "CONCEPTGRID_WARM"
_STREAMS = [1, 2]
_BEGUN = b"+"
# Fresh memory is slow to get. So glibc is to keep what a batch frees, and to ask for large pages.
_MALLOC = f"glibc.malloc.mmap_threshold={2**25}:glibc.malloc.trim_threshold={2**28}"
_MALLOC += ":glibc.malloc.hugetlb=1"
# The idle threads of torch and NumPy would spin far longer, on the cores that the other needs.
_DEFAULTS = {"GLIBC_TUNABLES": _MALLOC, "GOMP_SPINCOUNT": "10000", "OPENBLAS_THREAD_TIMEOUT": "20"}
# The server may import any module of these packages, since that starts no threads.
_SHARED = "conceptgrid matplotlib numpy pandas pyarrow scipy sklearn torch transformers zarr"
_servers: list[subprocess.Popen] = []


class NoServer(Exception):
    """There is no server to ask, so the work has to be done elsewhere."""


def start(imports: Sequence[str] = ()) -> None:
    """Serve this process's jobs until it ends, and work on `imports` while none asks.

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
        environment = {**_DEFAULTS, **os.environ, "CUDA_VISIBLE_DEVICES": ""}
        quiet = subprocess.DEVNULL
        streams = {"stdin": subprocess.PIPE, "stdout": quiet, "stderr": quiet}
        _servers.append(
            subprocess.Popen(command, env=environment, pass_fds=[listener.fileno()], **streams)  # type: ignore[call-overload]
        )


def call(
    work: Callable[[], int],
    imports: Sequence[str],
    variables: Mapping[str, str] | None = None,
    kind: str = "work",
) -> int | None:
    """Run `work` in a copy of the server, which sees no GPU, with further environment `variables`.

    Return its exit status, or None if the copy died. The server also imports what earlier work of
    this `kind` had to import for itself.
    """
    request = pickle.dumps((work, imports, kind, {**os.environ, **(variables or {})}, Path.cwd()))
    with socket.socket(socket.AF_UNIX) as line:
        try:
            line.connect(_address(os.environ[_VARIABLE]))
        except (KeyError, OSError):
            raise NoServer from None
        with suppress(OSError):
            socket.send_fds(line, [_BEGUN], _STREAMS)
            line.sendall(request)
            if line.recv(1):
                return next(iter(line.recv(1)), None)
    raise InterruptedError("The server that starts the jobs was stopped, or ran out of memory.")


def _address(folder: str) -> str:
    """Return the socket's path. Only the run's own processes, with its Python, arrive at it."""
    return str(Path(folder, fingerprint(socket.gethostname(), os.getpgrp(), sys.prefix)))


def _serve(listener: socket.socket, home: Path, expected: list[str]) -> None:
    gc.disable()  # Torch makes millions of lasting objects, which are not worth searching.
    signal.signal(signal.SIGCHLD, signal.SIG_IGN)
    waiting = selectors.DefaultSelector()
    for file in (listener, sys.stdin):
        waiting.register(file, selectors.EVENT_READ)
    while True:
        ready = [key.fileobj for key, _ in waiting.select(0 if expected else None)]
        if sys.stdin in ready:  # The run has ended.
            return
        if ready:
            _answer(listener, home)
        else:
            _import([expected.pop(0)])


def _answer(listener: socket.socket, home: Path) -> None:
    hung_up = suppress(EOFError, ConnectionError, pickle.UnpicklingError)
    with listener.accept()[0] as line, line.makefile("rb") as file, hung_up, ExitStack() as end:
        streams = socket.recv_fds(line, 1, len(_STREAMS))[1]
        for stream in streams:
            end.callback(os.close, stream)
        work, imports, kind, environment, folder = pickle.load(file)
        learnt = home / f"{kind}.txt"
        _import([*imports, *(learnt.read_text().split() if learnt.exists() else ())])
        thread_pools()  # Each job would search for them, to set its threads.
        gc.freeze()
        if not os.fork():
            listener.close()
            os.environ.update(environment)
            os.chdir(folder)
            tempfile.tempdir = None  # The job may have its own.
            _work(work, line, streams, learnt)


def _import(names: Iterable[str]) -> None:
    for name in names:
        with suppress(Exception):  # The job meets the same error, and has a log to tell of it.
            import_module(name)


def _work(
    work: Callable[[], int], line: socket.socket, streams: list[int], learnt: Path
) -> NoReturn:
    """Do the work, and add the modules that it imported to the file `learnt`."""
    try:
        signal.signal(signal.SIGCHLD, signal.SIG_DFL)
        for given, own in zip(streams, _STREAMS, strict=True):
            os.dup2(given, own)
        gc.enable()
        line.sendall(_BEGUN)
        known = len(sys.modules)
        try:
            status = work()
        except BaseException:
            traceback.print_exc()
            status = 1
        sys.stdout.flush()
        new = list(sys.modules)[known:]
        with suppress(OSError), learnt.open("a") as file:
            file.write("".join(f"{x}\n" for x in new if x.partition(".")[0] in _SHARED.split()))
        line.sendall(bytes([status]))
    finally:
        os._exit(0)


if __name__ == "__main__":
    _descriptor, _folder, *_imports = sys.argv[1:]
    try:
        _serve(socket.socket(fileno=int(_descriptor)), Path(_folder), _imports)
    finally:
        shutil.rmtree(_folder, ignore_errors=True)
        os._exit(0)
