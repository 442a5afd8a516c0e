"""The surroundings of a job: its log, its record, its threads, and how it fails."""

import gc
import logging
import sys
import time
import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from conceptgrid.engine import runs
from conceptgrid.engine.job import Job
from conceptgrid.engine.machine import confine, peak_mb
from conceptgrid.engine.records import record_path
from conceptgrid.errors import InputError
from conceptgrid.store.atomic import PASSING, is_disk_full, is_passing, write_json

# Starts the line of a log that says why its job failed.
FAILURE = "Error: "

log = logging.getLogger("conceptgrid")


def run(snakemake: Any) -> None:
    """Run a script's job. What the library logs goes to the job's log and to the terminal."""
    # Importing torch makes millions of lasting objects. Searching them for cycles at the default
    # rate, and again at exit, takes a quarter of a small job's time.
    gc.set_threshold(100_000)
    gres = str(snakemake.resources.get("gres") or "").rpartition(":")[2]
    gpus = int(gres) if gres.isdigit() else snakemake.resources.get("gpu")
    confine(snakemake.threads, gpus)
    path = Path(snakemake.log[0])
    path.parent.mkdir(parents=True, exist_ok=True)
    log.handlers = [logging.FileHandler(path, mode="w", encoding="utf-8"), logging.StreamHandler()]
    log.propagate = logging.raiseExceptions = False  # On a full disk the log cannot be written.
    log.setLevel(logging.INFO)
    warnings.showwarning = _log_warning
    try:
        runs.join()
        runs.claim_gpus(gpus or 0)
        run_recorded(snakemake.params.job, snakemake.resources.get("mem_mb"))
    except Exception as error:
        unexpected = f"rule {snakemake.rule} failed unexpectedly: {error!r}. See {path}."
        log.error(FAILURE + (cause(error) or unexpected), exc_info=not cause(error))
        sys.exit(1)
    gc.freeze()


def run_recorded(job: Job, requested_mb: int | None = None) -> None:
    """Each warning is saved at once, so that a result never exists without it."""
    started, warned = time.perf_counter(), []

    class Recorder(logging.Handler):
        def emit(self, record: logging.LogRecord) -> None:
            warning = record.getMessage().removeprefix("Warning: ")
            warned.append(getattr(record, "place", {}) | {"warning": warning})
            write_json(record_path(job), {"warnings": warned})

    log.addHandler(recorder := Recorder(logging.WARNING))
    try:
        job.run()
    finally:
        log.removeHandler(recorder)
    if job.outputs:
        times = {"seconds": time.perf_counter() - started, "cpu_seconds": time.process_time()}
        memory = {"memory_mb": peak_mb(), "requested_mb": requested_mb}
        write_json(record_path(job), times | memory | {"warnings": warned})


def cause(error: Exception) -> str | None:
    """What to tell the user of an error that is no bug of ours."""
    if isinstance(error, MemoryError):
        return "A job ran out of memory. Give it more, or use fewer words."
    if is_disk_full(error):
        return "The disk is full. Finished results are whole; free some space and run again."
    if is_passing(error):
        return f"{error}. {PASSING}"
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
    """Other libraries' warnings are mostly meant for us, so they stay in the log."""
    ours = Path(filename).is_relative_to(Path(__file__).parents[1])
    log.log(logging.WARNING if ours else logging.INFO, f"Warning: {message}")
