"""The surroundings of a job: its log, its threads, and how it fails."""

import errno
import logging
import os
import sys
import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from conceptgrid.errors import InputError

# Starts the line of a log that says why its job failed.
FAILURE = "Error: "

log = logging.getLogger("conceptgrid")


@contextmanager
def running(snakemake: Any) -> Iterator[Any]:
    """Yield a script's job. What the library logs goes to the job's log and to the terminal."""
    # Snakemake limits the pools of OpenMP and BLAS, but not those of the tokenizers and Numba.
    for pool in ("RAYON_NUM_THREADS", "NUMBA_NUM_THREADS"):
        os.environ[pool] = str(snakemake.threads)
    path = Path(snakemake.log[0])
    path.parent.mkdir(parents=True, exist_ok=True)
    file = logging.FileHandler(path, mode="w", encoding="utf-8")
    log.handlers, log.propagate = [file, logging.StreamHandler()], False
    log.setLevel(logging.INFO)
    warnings.showwarning = lambda message, *_, **__: log.warning(f"Warning: {message}")
    try:
        yield snakemake.params.get("job")
    except InputError as error:
        _fail(str(error))
    except MemoryError:
        _fail(f"Rule {snakemake.rule} ran out of memory. Give it more, or use fewer words.")
    except Exception as error:
        if getattr(error, "errno", 0) in (errno.ENOSPC, errno.EDQUOT) or "No space left" in str(
            error
        ):
            _fail("The disk is full. Finished results are whole; free some space and run again.")
        log.exception(f"{FAILURE}rule {snakemake.rule} failed unexpectedly: {error!r}. See {path}.")
        sys.exit(1)


def _fail(message: str) -> None:
    logging.raiseExceptions = False  # On a full disk the log itself cannot be written.
    log.error(FAILURE + message)
    sys.exit(1)
