"""What this process may use of the machine, and what it has used."""

import math
import os
import re
import shutil
import subprocess
import sys
from collections.abc import Iterator
from functools import cache, lru_cache
from pathlib import Path
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from threadpoolctl import ThreadpoolController

_GROUPS, _GROUP_TREE = Path("/proc/self/cgroup"), Path("/sys/fs/cgroup")
_GPU_DRIVERS = ("nvidiactl", "kfd", "dxg", "accel")
GPUS_VARIABLE = "CONCEPTGRID_GPUS"
"""How many GPUs a job was given. Unset, it uses what it finds."""


@cache
def cores() -> int:
    """Count the cores, within the limits of this process's container and scheduler."""
    import joblib

    return joblib.cpu_count()


def memory_mb() -> int:
    """Return the memory, within the limits of this process's container and scheduler."""
    import psutil

    limits = [file.read_text().strip() for file in _memory_limits() if file.is_file()]
    return min([psutil.virtual_memory().total, *map(int, filter(str.isdigit, limits))]) // 2**20


def _memory_limits() -> Iterator[Path]:
    """Yield the limit files of our control group and of those above it, where SLURM sets one."""
    for line in _GROUPS.read_text().splitlines() if _GROUPS.exists() else ():
        _, controllers, name = line.split(":", 2)
        group = Path(name.lstrip("/"))
        for each in (group, *group.parents):
            if not controllers:  # Version 2 has one tree for all.
                yield _GROUP_TREE / each / "memory.max"
            elif "memory" in controllers.split(","):
                yield _GROUP_TREE / "memory" / each / "memory.limit_in_bytes"


def gpus() -> list[str]:
    """Return the NVIDIA GPUs that this process may use, as CUDA_VISIBLE_DEVICES names them."""
    if (visible := os.environ.get("CUDA_VISIBLE_DEVICES")) is not None:
        return [name for name in visible.split(",") if name not in ("", "-1")]
    if not shutil.which("nvidia-smi"):
        return []
    listed = subprocess.run(["nvidia-smi", "-L"], capture_output=True, text=True).stdout
    return re.findall(r"UUID: (MIG-[\w-]+)", listed) or re.findall(r"UUID: (GPU-[\w-]+)", listed)


def may_have_gpu() -> bool:
    """Whether the machine seems to have a GPU of any make. This does not import torch."""
    return any(Path("/dev", name).exists() for name in _GPU_DRIVERS) or bool(gpus())


def has_accounting() -> bool:
    """Whether SLURM's sacct answers the query that Snakemake puts to it."""
    query = ["sacct", "-X", "--clusters=all", "--noheader", "--starttime=now", "--name=none"]
    try:
        return subprocess.run(query, capture_output=True, timeout=30).returncode == 0
    except (OSError, subprocess.TimeoutExpired):
        return False


def keep_to_quota() -> None:
    """Limit a command to its container's cores, since torch and BLAS count the whole machine's."""
    if "OMP_NUM_THREADS" not in os.environ and cores() < (os.cpu_count() or 1):
        os.environ["OMP_NUM_THREADS"] = str(cores())
        confine(cores(), None)


def thread_pools() -> "ThreadpoolController":
    """Find the libraries' thread pools. That is slow, and is only repeated after new imports."""
    import threadpoolctl

    return _found(threadpoolctl.ThreadpoolController, len(sys.modules))


@lru_cache(1)
def _found(controller: type["ThreadpoolController"], _modules: int) -> "ThreadpoolController":
    return controller()


def confine(threads: int, gpu_count: int | None) -> None:
    """Keep this process to its threads and GPUs. Snakemake sets the other pools' variables."""
    for pool in ("RAYON_NUM_THREADS", "NUMBA_NUM_THREADS", "ZARR_THREADING__MAX_WORKERS"):
        os.environ[pool] = str(threads)
    # Libraries read their variables when they are imported, which may have happened.
    thread_pools().limit(limits=threads)
    if zarr := sys.modules.get("zarr"):
        zarr.config.set({"threading.max_workers": threads})
    if arrow := sys.modules.get("pyarrow"):
        arrow.set_cpu_count(threads)
    if torch := sys.modules.get("torch"):
        torch.set_num_threads(threads)
    if gpu_count is not None:
        os.environ[GPUS_VARIABLE] = str(gpu_count)
    if gpu_count == 0:
        os.environ["CUDA_VISIBLE_DEVICES"] = ""


def peak_mb() -> float:
    """Return this process's peak memory on Linux, and NaN elsewhere.

    It does not use getrusage, which would give the parent's peak if that is higher.
    """
    status = Path("/proc/self/status")
    found = status.exists() and re.search(r"VmHWM:\s*(\d+)", status.read_text())
    return int(found[1]) / 2**10 if found else math.nan
