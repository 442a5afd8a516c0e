"""What this process may use of the machine, and what it has used."""

import math
import os
import re
import sys
from functools import cache
from pathlib import Path


@cache
def cores() -> int:
    """Within the limits of its container and its scheduler."""
    import joblib

    return joblib.cpu_count()


def confine(threads: int, gpus: int | None) -> None:
    """Keep this process to what it was given. Snakemake itself limits OpenMP, BLAS and Arrow."""
    for pool in ("RAYON_NUM_THREADS", "NUMBA_NUM_THREADS", "ZARR_THREADING__MAX_WORKERS"):
        os.environ[pool] = str(threads)
    if zarr := sys.modules.get("zarr"):  # It reads its variables when it is imported.
        zarr.config.set({"threading.max_workers": threads})
    if gpus == 0:
        os.environ["CUDA_VISIBLE_DEVICES"] = ""


def peak_mb() -> float:
    """NaN but on Linux, where getrusage would give the parent's peak if that is higher."""
    status = Path("/proc/self/status")
    found = status.exists() and re.search(r"VmHWM:\s*(\d+)", status.read_text())
    return int(found[1]) / 2**10 if found else math.nan
