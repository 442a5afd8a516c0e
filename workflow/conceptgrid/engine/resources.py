"""What a rule asks the scheduler for: an estimate with a margin, and more on each retry."""

import math
import os
from collections.abc import Callable
from typing import Any

from conceptgrid.engine.config import Compute
from conceptgrid.engine.cost import MB, Cost
from conceptgrid.engine.job import Stage

_MEMORY_MARGIN = 1.25
# On a cluster a job's memory also holds two Snakemake processes, and perhaps CUDA's libraries.
_SNAKEMAKE_MB, _CUDA_MB = 300, 3000
# Well below what current hardware does, since a time-out costs more than a long request.
_THREAD_FLOPS, _GPU_FLOPS, _DISK_BYTES = 10e9, 1e12, 20e6
_START_MINUTES = 10
# Below this a job spends its time on imports, so such jobs had better run side by side.
_PARALLEL_FLOPS = 1e12
_LOCAL_MB = 2000

Jobs = Stage[Any] | Cost
"""A rule's jobs, or the cost of a rule that has only one."""


def default_threads() -> int:
    return min(8, os.cpu_count() or 1)


class Needs:
    def __init__(self, compute: Compute) -> None:
        self._compute = compute

    def threads(self, jobs: Jobs) -> Callable[[Any], int]:
        """For `threads:`."""
        return lambda wildcards: self._threads(_cost(jobs, wildcards))

    def resources(self, jobs: Jobs) -> dict[str, Any]:
        """For `resources:`. A key that the config leaves open is left to `--default-resources`."""
        compute = self._compute
        asked: dict[str, Any] = {
            "mem_mb": lambda wildcards, attempt: self.memory_mb(_cost(jobs, wildcards), attempt),
            "runtime": lambda wildcards, attempt, threads: self.minutes(
                _cost(jobs, wildcards), threads, attempt
            ),
        }
        if compute.uses_gpu or compute.gpu is False:
            asked["gpu"] = lambda wildcards: int(self._gpu(_cost(jobs, wildcards)))
        if compute.cpu_partition or compute.gpu_partition:
            asked["slurm_partition"] = lambda wildcards: (
                compute.gpu_partition
                if self._gpu(_cost(jobs, wildcards))
                else compute.cpu_partition
            )
        if compute.account:
            asked["slurm_account"] = compute.account
        return asked

    def is_light(self, jobs: Jobs) -> bool:
        """For `localrule:`: whether every job of the rule is fit for a login node."""
        costs = [jobs] if isinstance(jobs, Cost) else [job.cost for job in jobs.jobs.values()]
        return all(c.memory < _LOCAL_MB * MB and c.flops < _PARALLEL_FLOPS for c in costs)

    def memory_mb(self, cost: Cost, attempt: int = 1) -> int:
        estimate = _MEMORY_MARGIN * cost.memory / MB + _SNAKEMAKE_MB + _CUDA_MB * self._gpu(cost)
        asked = 100 * math.ceil(estimate / 100) * 2 ** (attempt - 1)
        return min(asked, self._compute.max_memory_mb or asked)

    def minutes(self, cost: Cost, threads: int, attempt: int = 1) -> int:
        speed = _GPU_FLOPS if self._gpu(cost) else _THREAD_FLOPS * threads
        seconds = cost.flops / speed + cost.disk / _DISK_BYTES
        asked = (_START_MINUTES + math.ceil(seconds / 60)) * 2 ** (attempt - 1)
        return min(asked, self._compute.max_minutes)

    def _threads(self, cost: Cost) -> int:
        parallel = cost.parallel and cost.flops >= _PARALLEL_FLOPS
        return (self._compute.threads or default_threads()) if parallel else 1

    def _gpu(self, cost: Cost) -> bool:
        return cost.gpu and self._compute.uses_gpu


def _cost(jobs: Jobs, wildcards: Any) -> Cost:
    return jobs if isinstance(jobs, Cost) else jobs.find(wildcards).cost
