"""What a rule asks the scheduler for: an estimate with a margin, and more on each retry."""

import math
from collections.abc import Callable
from typing import TYPE_CHECKING, Any

from conceptgrid.engine.config import Compute
from conceptgrid.engine.cost import MB, Cost
from conceptgrid.engine.machine import cores

if TYPE_CHECKING:
    from snakemake.iocontainers import Wildcards

_MEMORY_MARGIN = 1.25
# On a cluster a job's memory also holds two Snakemake processes, and perhaps CUDA's libraries.
_SNAKEMAKE_MB, _CUDA_MB = 300, 3000
# The server of a group may import more than its jobs would.
_SERVER_MB = 300
# Weights pass through this much of the host's memory on their way to a GPU.
_PASSING_MB = 8000
# These are well below what current hardware does, since a time-out costs more than a long request.
_THREAD_FLOPS, _GPU_FLOPS, _DISK_BYTES = 10e9, 1e12, 20e6
_START_MINUTES = 10
# Below this a job spends its time on imports, so such jobs had better run side by side.
_PARALLEL_FLOPS = 1e12
_LOCAL_MB = 2000
SMALL = "small"
"""The name of the groups of small jobs, and of the resource that they take turns on."""


def default_threads(gpus: int = 0) -> int:
    """Return a large job's threads. On a machine with `gpus`, there must be cores to feed each."""
    return max(1, min(8, cores() // max(1, gpus)))


def threads_for(cost: Cost, compute: Compute) -> int:
    parallel = cost.parallel and cost.flops >= _PARALLEL_FLOPS
    return (compute.threads or default_threads()) if parallel else 1


class Requests:
    """A rule's `threads` and `resources`, given how to find its job's cost from the wildcards.

    If jobs are submitted in groups, `group_size` gives the most jobs in a job's group, or else 1.
    """

    def __init__(
        self,
        compute: Compute,
        cost: Callable[["Wildcards"], Cost],
        group_size: Callable[["Wildcards"], int] | None = None,
    ) -> None:
        self._compute, self._cost, self._group_size = compute, cost, group_size

    def threads(self, wildcards: "Wildcards") -> int:
        return threads_for(self._cost(wildcards), self._compute)

    @property
    def resources(self) -> dict[str, Any]:
        """A key that the config leaves open is left to `--default-resources`."""
        compute, cost, size = self._compute, self._cost, self._group_size or (lambda _: 1)
        asked: dict[str, Any] = {
            "mem_mb": lambda wildcards, attempt: self.memory_mb(
                cost(wildcards), attempt, size(wildcards)
            ),
            "runtime": lambda wildcards, attempt, threads: self.minutes(
                cost(wildcards), threads, attempt, size(wildcards)
            ),
        }
        if self._group_size:
            asked[SMALL] = lambda wildcards: int(size(wildcards) > 1)
        if compute.uses_gpu or compute.gpu is False:
            asked["gpu"] = lambda wildcards: 0 if compute.gres else self._gpu(cost(wildcards))
            asked["nodes"] = 1  # Or SLURM may find a job's GPUs on several.
        if compute.gres:
            asked["gres"] = lambda wildcards: (
                f"{compute.gres}:{count}" if (count := self._gpu(cost(wildcards))) else ""
            )
        if compute.cpu_partition or compute.gpu_partition:
            asked["slurm_partition"] = lambda wildcards: (
                compute.gpu_partition if self._gpu(cost(wildcards)) else compute.cpu_partition
            )
        if compute.account:
            asked["slurm_account"] = compute.account
        return asked

    def memory_mb(self, cost: Cost, attempt: int = 1, group_size: int = 1) -> int:
        gpus = self._gpu(cost)
        moved = max(0, cost.movable - _PASSING_MB * MB) if gpus else 0
        estimate = _MEMORY_MARGIN * (cost.memory - moved) / MB + _SNAKEMAKE_MB + _CUDA_MB * gpus
        if group_size > 1:
            estimate += _SERVER_MB
        asked = 100 * math.ceil(estimate / 100) * 2 ** (attempt - 1)
        return min(asked, self._compute.max_memory_mb or asked)

    def minutes(self, cost: Cost, threads: int, attempt: int = 1, group_size: int = 1) -> int:
        """Return the time to ask for. A group asks for the sum over its jobs."""
        speed = _GPU_FLOPS if self._gpu(cost) else _THREAD_FLOPS * threads
        seconds = cost.flops / speed + cost.disk / _DISK_BYTES
        asked = (_START_MINUTES + math.ceil(seconds / 60)) * 2 ** (attempt - 1)
        return min(asked, self._compute.max_minutes // group_size)

    def _gpu(self, cost: Cost) -> int:
        return cost.gpu if self._compute.uses_gpu else 0


def is_light(cost: Cost) -> bool:
    """Whether a job is fit for a login node."""
    return cost.memory < _LOCAL_MB * MB and cost.flops < _PARALLEL_FLOPS
