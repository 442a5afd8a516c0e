"""What this process may use of the machine, and what it has used."""

import math
import os
import re
import shutil
import subprocess
import sys
from collections.abc import Iterator
from functools import cache
from pathlib import Path

_GROUPS, _GROUP_TREE = Path("/proc/self/cgroup"), Path("/sys/fs/cgroup")
_GPU_DRIVERS = ("nvidiactl", "kfd", "dxg", "accel")
GPUS_VARIABLE = "CONCEPTGRID_GPUS"
"""How many GPUs a job was given. Unset, it uses what it finds."""


@cache
def cores() -> int:
    """Within the limits of its container and its scheduler."""
    import joblib

    return joblib.cpu_count()


def memory_mb() -> int:
    """Within the limits of its container and its scheduler."""
    import psutil

    limits = [file.read_text().strip() for file in _memory_limits() if file.is_file()]
    return min([psutil.virtual_memory().total, *map(int, filter(str.isdigit, limits))]) // 2**20


def _memory_limits() -> Iterator[Path]:
    """The files of its control group and of each one above. SLURM sets its limit on the job's."""
    for line in _GROUPS.read_text().splitlines() if _GROUPS.exists() else ():
        _, controllers, name = line.split(":", 2)
        group = Path(name.lstrip("/"))
        for each in (group, *group.parents):
            if not controllers:  # Version 2 has one tree for all.
                yield _GROUP_TREE / each / "memory.max"
            elif "memory" in controllers.split(","):
                yield _GROUP_TREE / "memory" / each / "memory.limit_in_bytes"


def gpus() -> list[str]:
    """The NVIDIA GPUs that this process may use, as CUDA_VISIBLE_DEVICES names them."""
    if (visible := os.environ.get("CUDA_VISIBLE_DEVICES")) is not None:
        return [name for name in visible.split(",") if name not in ("", "-1")]
    if not shutil.which("nvidia-smi"):
        return []
    listed = subprocess.run(["nvidia-smi", "-L"], capture_output=True, text=True).stdout
    return re.findall(r"UUID: (MIG-[\w-]+)", listed) or re.findall(r"UUID: (GPU-[\w-]+)", listed)


def may_have_gpu() -> bool:
    """Of any make, and without asking torch."""
    return any(Path("/dev", name).exists() for name in _GPU_DRIVERS) or bool(gpus())


def has_accounting() -> bool:
    """Whether SLURM's sacct answers the query that Snakemake puts to it."""
    query = ["sacct", "-X", "--clusters=all", "--noheader", "--starttime=now", "--name=none"]
    try:
        return subprocess.run(query, capture_output=True, timeout=30).returncode == 0
    except (OSError, subprocess.TimeoutExpired):
        return False


def keep_to_quota() -> None:
    """For a command. Torch and BLAS count the machine's cores, whatever its container may use."""
    if "OMP_NUM_THREADS" not in os.environ and cores() < (os.cpu_count() or 1):
        os.environ["OMP_NUM_THREADS"] = str(cores())
        confine(cores(), None)


def confine(threads: int, given: int | None) -> None:
    """Keep this process to what it was given. Snakemake sets the other pools' variables."""
    from threadpoolctl import threadpool_limits

    for pool in ("RAYON_NUM_THREADS", "NUMBA_NUM_THREADS", "ZARR_THREADING__MAX_WORKERS"):
        os.environ[pool] = str(threads)
    # Libraries read their variables when they are imported, which may have happened.
    threadpool_limits(threads)
    if zarr := sys.modules.get("zarr"):
        zarr.config.set({"threading.max_workers": threads})
    if arrow := sys.modules.get("pyarrow"):
        arrow.set_cpu_count(threads)
    if torch := sys.modules.get("torch"):
        torch.set_num_threads(threads)
    if given is not None:
        os.environ[GPUS_VARIABLE] = str(given)
    if given == 0:
        os.environ["CUDA_VISIBLE_DEVICES"] = ""


def peak_mb() -> float:
    """NaN but on Linux, where getrusage would give the parent's peak if that is higher."""
    status = Path("/proc/self/status")
    found = status.exists() and re.search(r"VmHWM:\s*(\d+)", status.read_text())
    return int(found[1]) / 2**10 if found else math.nan
