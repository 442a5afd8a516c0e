"""The surroundings of a job: its log, its record, its threads, and how it fails."""

import gc
import logging
import pickle
import sys
import time
import warnings
from collections.abc import Callable, Iterator, Mapping
from contextlib import ExitStack, contextmanager, suppress
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Any

from conceptgrid.engine import machine
from conceptgrid.engine.execution import runs, warm
from conceptgrid.engine.execution.rechecking import rechecking
from conceptgrid.engine.job import Job
from conceptgrid.engine.records import ledger_of, log_path, record_path
from conceptgrid.errors import InputError, brief
from conceptgrid.store.atomic import PASSING, is_disk_full, is_passing, write_json

if TYPE_CHECKING:
    from snakemake.iocontainers import Snakemake

# This starts the line of a log that says why its job failed.
FAILURE = "Error: "
# The exit status after Ctrl-C, as shells give it.
INTERRUPTED = 130
_KILLED = "A job was killed. The usual cause is that memory ran out."
_POOLS = "OMP GOTO OPENBLAS MKL NUMEXPR"

log = logging.getLogger("conceptgrid")


class PickledJob:
    """A job for a rule's `params`. Its script unpickles it only once it has a log and its GPUs."""

    def __init__(self, job: Job) -> None:
        self.job = job

    def __reduce__(self) -> tuple[Any, ...]:
        return bytes, (pickle.dumps(self.job),)


def run(snakemake: "Snakemake") -> None:
    """Run a script's job in this process."""
    given = (Path(snakemake.log[0]), snakemake.threads, _gpus(snakemake.resources))
    status = _perform(snakemake.params.job, *given, snakemake.resources.get("mem_mb"))
    gc.freeze()
    sys.exit(status)


def run_forked(job: Job, path: Path, threads: int, resources: Mapping[str, Any]) -> int | None:
    """Run a job, whose log is at `path`, in a copy of the run's server. Return its exit status.

    Return None if it needs its script, because it may use a GPU or there is no server.
    """
    if (gpus := _gpus(resources)) != 0 and machine.may_have_gpu():
        return None
    work = partial(_perform, pickle.dumps(job), path, threads, gpus, resources.get("mem_mb"))
    # Snakemake gives a script the same.
    variables = {f"{pool}_NUM_THREADS": str(threads) for pool in _POOLS.split()}
    if folder := resources.get("tmpdir"):
        variables |= dict.fromkeys(["TMPDIR", "TMP", "TEMPDIR", "TEMP"], folder)
    try:
        status = warm.call(work, (*job.IMPORTS, type(job).__module__), variables, job.RULE)
    except warm.NoServer:
        return None
    if status is None:
        with suppress(OSError):
            ledger_of(path).enter_log(path, growing=True)
            with path.open("a", encoding="utf-8") as file:
                for each in (file, sys.__stderr__):
                    print(FAILURE + _KILLED, file=each, flush=True)
            ledger_of(path).enter_log(path, growing=False)
    return 1 if status is None else status


def _gpus(resources: Mapping[str, Any]) -> int | None:
    gres = str(resources.get("gres") or "").rpartition(":")[2]
    return int(gres) if gres.isdigit() else resources.get("gpu")


def _perform(packed: bytes, path: Path, threads: int, gpus: int | None, mb: int | None) -> int:
    """Run a pickled job. What the library logs goes to its log at `path` and to the terminal."""

    def work() -> None:
        # Importing torch makes millions of lasting objects. Searching them for cycles at the
        # default rate, and again at exit, takes a quarter of a small job's time.
        gc.set_threshold(100_000)
        held.enter_context(runs.joined(path))
        runs.claim_gpus(gpus or 0)
        machine.confine(threads, gpus)
        run_recorded(pickle.loads(packed), mb)

    try:
        ledger_of(path).enter_log(path, growing=True)
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text("")
    except (OSError, InputError) as error:
        print(f"{FAILURE}{cause(error) or error}", file=sys.stderr)
        return 1
    with ExitStack() as held:
        status = _logged(path, work)
        with suppress(OSError):  # The disk is full.
            ledger_of(path).enter_log(path, growing=False)
    return status


def _logged(path: Path, work: Callable[[], None]) -> int:
    log.handlers = [logging.FileHandler(path, encoding="utf-8"), logging.StreamHandler()]
    log.propagate = logging.raiseExceptions = False  # On a full disk the log cannot be written.
    log.setLevel(logging.INFO)
    warnings.showwarning = _log_warning
    try:
        work()
    except KeyboardInterrupt:
        return INTERRUPTED
    except Exception as error:
        unexpected = brief(f"rule {path.parent.name} failed unexpectedly: {error!r}.")
        log.error(FAILURE + (cause(error) or unexpected), exc_info=not cause(error))
        return 1
    return 0


def run_recorded(job: Job, requested_mb: int | None = None) -> None:
    """Run a job, and record what it wrote, took and warned of."""
    started, warned = time.perf_counter(), []

    class Recorder(logging.Handler):
        """Each warning is saved at once, so that a result never exists without it."""

        def emit(self, record: logging.LogRecord) -> None:
            warning = record.getMessage().removeprefix("Warning: ")
            warned.append(getattr(record, "place", {}) | {"warning": warning})
            write_json(record_path(job), {"warnings": warned})

    with ledger_of(log_path(job)).recording([*job.outputs, record_path(job)]):
        log.addHandler(recorder := Recorder(logging.WARNING))
        try:
            with rechecking(job.outputs):
                job.run()
        finally:
            log.removeHandler(recorder)
        if job.outputs:
            times = {"seconds": time.perf_counter() - started, "cpu_seconds": time.process_time()}
            memory = {"memory_mb": machine.peak_mb(), "requested_mb": requested_mb}
            write_json(record_path(job), times | memory | {"warnings": warned})


def cause(error: Exception) -> str | None:
    """Return what to tell the user of an error, or None if it may be a bug of ours."""
    if isinstance(error, MemoryError):
        return "A job ran out of memory. Give it more, or use fewer words."
    if is_disk_full(error):
        return "The disk is full. Finished results are whole; free some space and run again."
    if is_passing(error):
        return f"{error}. {PASSING}"
    if isinstance(error, OSError) and error.filename:
        return brief(f"{error.filename}: {error.strerror}. Check the path and its permissions.")
    return str(error) if isinstance(error, InputError) else None


@contextmanager
def plain_errors() -> Iterator[None]:
    try:
        yield
    except Exception as error:
        if cause(error):
            sys.exit(f"{FAILURE}{cause(error)}")
        raise


def _log_warning(message: Any, category: Any, filename: str, *_: Any, **__: Any) -> None:
    """Log a warning. Those of other libraries are mostly meant for us, so no table lists them."""
    ours = Path(filename).is_relative_to(Path(__file__).parents[2])
    log.log(logging.WARNING if ours else logging.INFO, f"Warning: {message}")
