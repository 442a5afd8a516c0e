"""A study's jobs by stage: which are left, and what they are expected to take."""

from collections.abc import Iterable
from functools import cache
from pathlib import Path
from timeit import repeat

import numpy as np
from threadpoolctl import threadpool_limits

from conceptgrid.engine import machine
from conceptgrid.engine.config import Compute
from conceptgrid.engine.execution.script import FAILURE
from conceptgrid.engine.job import Job, Stage
from conceptgrid.engine.memo import Memo
from conceptgrid.engine.records import is_altered, log_path
from conceptgrid.engine.reports import Report
from conceptgrid.engine.resources import default_threads, threads_for
from conceptgrid.study.plan import Plan

# A job's cost is a bound, for the scheduler. This is how much of it a stage usually takes.
_USUAL = {Stage.CLUSTERING: 0.5, Stage.PROBING: 0.3}
_START_SECONDS, _REPORT_SECONDS = 0.4, 1.2
_GPU_FLOPS, _DISK_BYTES = 2e13, 5e8


def by_stage(jobs: Iterable[Job]) -> dict[str, list[Job]]:
    found: dict[str, list[Job]] = {stage: [] for stage in Stage}
    for job in jobs:
        found[job.STAGE].append(job)
    return {stage: own for stage, own in found.items() if own}


def pending(plan: Plan) -> list[Job]:
    """Return the jobs that are left, in an order in which they can run.

    This is the forecast that `plan` and `status` show. In a run, Snakemake decides.
    """
    jobs, memo = plan.jobs.of(Job), Memo(write=False)
    due: set[Path] = set()
    needed = {job.output for job in plan.wanted}
    for job in (each for each in reversed(jobs) if not isinstance(each, Report)):
        if job.output in needed and not _is_done(job, memo):
            due.add(job.output)
            needed.update(each.output for each in job.needs)
    for report in plan.jobs.of(Report):
        if not report.is_current or any(each.output in due for each in report.needs):
            due.add(report.output)
    return [job for job in jobs if job.output in due]


def _is_done(job: Job, memo: Memo) -> bool:
    return all(map(Path.exists, job.outputs)) and not is_altered(job, memo)


def log_lines(job: Job) -> list[str]:
    path = log_path(job)
    return path.read_text("utf-8", "replace").splitlines() if path.exists() else []


def failure(job: Job) -> str | None:
    """Return why the job's latest attempt failed, if it did."""
    return next((line for line in log_lines(job) if line.startswith(FAILURE)), None)


def expected_seconds(jobs: Iterable[Job], compute: Compute) -> float:
    """Estimate the jobs' time on this machine, whose cores and GPUs run some side by side."""
    total, cores = 0.0, compute.threads or default_threads()
    gpu_flops = _GPU_FLOPS * max(1, len(machine.gpus()))
    for job in jobs:
        cost = job.cost
        speed = gpu_flops if cost.gpu and compute.uses_gpu else _core_flops() * cores
        start = _REPORT_SECONDS if isinstance(job, Report) else _START_SECONDS
        threads = threads_for(cost, compute)
        total += _USUAL.get(job.STAGE, 1) * cost.flops / speed
        total += (start + cost.disk / _DISK_BYTES) * threads / cores
    return total


@cache
def _core_flops() -> float:
    """Measure one core's speed in a matrix product, less a quarter for a model's overhead."""
    square = np.ones((512, 512), np.float32)
    with threadpool_limits(1):
        return 0.75 * 2 * 512**3 / min(repeat(lambda: square @ square, number=1, repeat=20))
