"""Which runs in this folder are alive, and which jobs have outlived theirs.

Each run and each job holds a file. On its own host, a lock on that file says exactly whether it
lives. A shared file system need not pass locks on, so other hosts go by the file's heartbeat.
"""

import atexit
import logging
import os
import random
import socket
import sys
import threading
import time
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path
from typing import IO

from conceptgrid.engine import machine
from conceptgrid.errors import InputError
from conceptgrid.fingerprint import slug
from conceptgrid.store.atomic import atomic, try_lock

log = logging.getLogger(__name__)

FOLDER = Path(".snakemake", "conceptgrid")
HEARTBEAT_SECONDS, SILENT_SECONDS = 10, 120
_HOST = slug(socket.gethostname())
RUN_VARIABLE = "CONCEPTGRID_RUN"
_held: dict[Path, IO[str]] = {}


def begin(text: str) -> tuple[list[Path], list[Path]]:
    """Announce a run, with a text for its jobs. Return the other runs, live and dead.

    It first waits for the jobs of dead runs, which may be writing what this run is to make.
    """
    own = _hold("run", text)
    os.environ[RUN_VARIABLE] = own.name
    live = [run for run in FOLDER.glob("[!.]*.run") if run not in _held and _is_alive(run, own)]
    # Dead runs are marked first, so that a job that starts later finds its run gone and stops.
    for run in set(FOLDER.glob("[!.]*.run")) - {*live, *_held}:
        with suppress(FileNotFoundError):  # It has just ended.
            run.rename(run.with_suffix(".dead"))
    for job in FOLDER.glob("[!.]*.job"):
        with suppress(FileNotFoundError):
            if not (FOLDER / job.read_text().partition("\n")[0]).exists():
                _await(job, own)
    return live, list(FOLDER.glob("*.dead"))


def join(log: Path | None = None) -> str | None:
    """Announce a job, which its `log` names, and return its run's text."""
    if not (run := os.environ.get(RUN_VARIABLE)):
        return None
    _hold("job", f"{run}\n{log or ''}")
    try:
        return (FOLDER / run).read_text()
    except FileNotFoundError:
        raise InputError("The run that this job belongs to has ended.") from None


@contextmanager
def joined(log: Path) -> Iterator[None]:
    """Announce a job for the time of a block. A forked job has no exit handlers to end that."""
    before = set(_held)
    try:
        join(log)
        yield
    finally:
        for path in set(_held) - before:
            path.unlink(missing_ok=True)


def alive(kind: str) -> dict[Path, str]:
    """Return the file of each live `run` or `job`, with its text."""
    found, own = {}, next(iter(_held), None)
    for path in FOLDER.glob(f"[!.]*.{kind}"):
        with suppress(FileNotFoundError):
            if _is_alive(path, own):
                found[path] = path.read_text()
    return found


def running() -> set[Path]:
    """Return the logs of the jobs that are at work."""
    return {Path(text.partition("\n")[2]) for text in alive("job").values()}


def claim_gpus(count: int) -> None:
    """Take GPUs that no other job has, and hide the rest. Snakemake only counts them."""
    known = machine.gpus() if count else []
    FOLDER.mkdir(parents=True, exist_ok=True)
    # SLURM gives a job just its own, and may call every job's first one 0.
    if not known or ("SLURM_JOB_ID" in os.environ and len(known) <= count):
        return
    while True:
        with ExitStack() as files:
            taken: list[str] = []
            for name in known:
                file = files.enter_context((FOLDER / f"{_HOST}_{slug(name)}.gpu").open("w"))
                if len(taken) < count and try_lock(file) is not False:
                    taken.append(name)
            if len(taken) == min(count, len(known)):
                os.environ["CUDA_VISIBLE_DEVICES"] = ",".join(taken)
                log.info(f"Using GPU {' and '.join(taken)}")
                atexit.register(files.pop_all().close)
                return
        time.sleep(0.5 + random.random())  # Otherwise two jobs might each keep taking half.


def describe(path: Path) -> str:
    host, process, _ = path.name.split("_", 2)
    return f"process {process} on {host}"


def _await(job: Path, own: Path) -> None:
    if _is_alive(job, own):
        print(f"Waiting for a job that outlived its run: {describe(job)}.", file=sys.stderr)
    while _is_alive(job, own):
        time.sleep(0.5)
    job.unlink()


def _hold(kind: str, text: str) -> Path:
    path = FOLDER.absolute() / f"{_HOST}_{os.getpid()}_{os.urandom(4).hex()}.{kind}"
    with atomic(path) as scratch:  # This way, nobody sees it unlocked.
        file = _held[FOLDER / path.name] = scratch.open("w")
        try_lock(file)
        print(text, end="", file=file, flush=True)

    def beat() -> None:
        while True:
            time.sleep(HEARTBEAT_SECONDS)
            with suppress(OSError):
                os.utime(path)

    threading.Thread(target=beat, daemon=True).start()
    atexit.register(path.unlink, missing_ok=True)
    return path


def _is_alive(path: Path, own: Path | None) -> bool:
    try:
        testable = path.name.startswith(f"{_HOST}_") and os.access(path, os.W_OK)
        with path.open("r+" if testable else "r") as file:
            free = try_lock(file) if testable else None
            # Our own file's time stands for now, since the hosts' clocks may differ.
            now = own.stat().st_mtime if own else time.time()
            silent = now - os.fstat(file.fileno()).st_mtime > SILENT_SECONDS
    except FileNotFoundError:
        return False
    return not (silent if free is None else free)
