"""What a run would take, and whether this machine has it."""

import math
from collections.abc import Iterator, Sequence
from typing import Any

from conceptgrid.corpus import tasks
from conceptgrid.corpus.hub.repository import lack_of_space
from conceptgrid.engine import machine
from conceptgrid.engine.config import Compute
from conceptgrid.engine.cost import MB
from conceptgrid.engine.job import Job
from conceptgrid.study.disk.space import shortages
from conceptgrid.study.plan import Plan
from conceptgrid.study.progress.stages import by_stage, expected_seconds, pending

_IMPORT_SECONDS = 12


def forecast(plan: Plan) -> dict[str, Any]:
    jobs, compute = pending(plan), plan.config.compute
    if compute.gpu is None and machine.gpus():
        compute = compute.model_copy(update={"gpu": True})
    whole = _needs(jobs, compute)
    if jobs:
        whole["seconds"] += _IMPORT_SECONDS
    downloads: dict[str, int | None] = {
        model.source.name: round(4 * model.size.parameters / MB) if model.shape else None
        for model in plan.models
        if not (model.shape and model.source.is_downloaded)
    }
    absent = [name for name in plan.data.used if not tasks.is_available(plan.data.tasks[name])]
    warnings = [*_warnings(jobs, compute), *shortages(jobs)]
    for name in absent:
        if (hub := plan.data.fetched.get(name)) and hub.uncached:
            downloads[hub.lacking] = math.ceil(sum(file.size for file in hub.uncached) / MB)
            warnings += filter(None, [lack_of_space(hub.files)])
        else:
            downloads[f"the data of task {name}"] = None
    if absent or None in downloads.values():
        warnings.append("The estimates are guesses until `conceptgrid run download` has run.")
    stages = {stage: _needs(own, compute) for stage, own in by_stage(jobs).items()}
    return whole | {"stages": stages, "downloads": downloads, "warnings": warnings}


def _needs(jobs: Sequence[Job], compute: Compute) -> dict[str, Any]:
    return {
        "jobs": len(jobs),
        "seconds": round(expected_seconds(jobs, compute)),
        "memory_mb": max((_memory_mb(job, compute) for job in jobs), default=0),
        "disk_mb": round(sum(job.stored for job in jobs) / MB, 1),
    }


def _memory_mb(job: Job, compute: Compute) -> int:
    cost = job.cost
    on_gpus = cost.movable if cost.gpu and compute.uses_gpu else 0
    return round((cost.memory - on_gpus) / MB)


def _warnings(jobs: Sequence[Job], compute: Compute) -> Iterator[str]:
    limit, whose = compute.max_memory_mb, "`compute.max_memory_mb` allows"
    if limit is None:
        limit, whose = machine.memory_mb(), "this machine has"
    for own in by_stage(jobs).values():
        job = max(own, key=lambda job: _memory_mb(job, compute))
        if (needed := _memory_mb(job, compute)) > limit:
            yield (
                f"The job {job.RULE} {job.stem.rpartition('-')[0]} will not fit: it needs about "
                f"{needed:,} MB of memory, and {whose} {limit:,}. Try the model's `dtype: "
                "bfloat16`, earlier layers, fewer words, or a larger machine."
            )
