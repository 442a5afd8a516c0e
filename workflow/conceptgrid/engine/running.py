"""The surroundings of a job: its log, its threads, and how it fails."""

import gc
import logging
import os
import resource
import sys
import time
import warnings
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any

from conceptgrid.errors import InputError
from conceptgrid.store.atomic import is_disk_full

# Starts the line of a log that says why its job failed.
FAILURE = "Error: "
DISK_FULL = "The disk is full. Finished results are whole; free some space and run again."

log = logging.getLogger("conceptgrid")


@contextmanager
def running(snakemake: Any) -> Iterator[Any]:
    """Yield a script's job. What the library logs goes to the job's log and to the terminal."""
    confine(snakemake.threads, snakemake.resources.get("gpu"))
    path = Path(snakemake.log[0])
    path.parent.mkdir(parents=True, exist_ok=True)
    file = logging.FileHandler(path, mode="w", encoding="utf-8")
    log.handlers, log.propagate = [file, logging.StreamHandler()], False
    log.setLevel(logging.INFO)
    logging.raiseExceptions = False  # On a full disk the log itself cannot be written.
    warnings.showwarning = lambda message, *_, **__: log.warning(f"Warning: {message}")
    try:
        yield snakemake.params.get("job")
        # Snakemake's benchmarks only take samples, and miss short peaks and a job's last seconds.
        asked = snakemake.resources.get("mem_mb", "?")
        used = (
            f"CPU time: {time.process_time():.1f} s\nPeak memory: {peak_mb():.0f} MB of {asked} MB"
        )
        file.emit(logging.makeLogRecord({"msg": used}))
    except InputError as error:
        _fail(str(error))
    except MemoryError:
        _fail(f"Rule {snakemake.rule} ran out of memory. Give it more, or use fewer words.")
    except Exception as error:
        if is_disk_full(error):
            _fail(DISK_FULL)
        log.exception(f"{FAILURE}rule {snakemake.rule} failed unexpectedly: {error!r}. See {path}.")
        sys.exit(1)
    gc.freeze()  # Spares the search for cycles at exit.


def confine(threads: int, gpus: int | None) -> None:
    """Keep this process to what it was given. Snakemake itself limits OpenMP, BLAS and Arrow."""
    for pool in ("RAYON_NUM_THREADS", "NUMBA_NUM_THREADS", "ZARR_THREADING__MAX_WORKERS"):
        os.environ[pool] = str(threads)
    if zarr := sys.modules.get("zarr"):  # It reads its variables when it is imported.
        zarr.config.set({"threading.max_workers": threads})
    if gpus == 0:
        os.environ["CUDA_VISIBLE_DEVICES"] = ""


def peak_mb() -> float:
    """Of this process. On Linux, getrusage would give its parent's peak where that is higher."""
    with suppress(OSError, IndexError):
        return int(Path("/proc/self/status").read_text().split("VmHWM:")[1].split()[0]) / 2**10
    unit = 1 if sys.platform == "darwin" else 1024
    return resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * unit / 2**20


def _fail(message: str) -> None:
    log.error(FAILURE + message)
    sys.exit(1)
