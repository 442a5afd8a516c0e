"""Which jobs a cluster runs in groups, so that it is not sent hundreds that each take a second.

Snakemake forms the groups, and only for a cluster. A group holds small jobs of one rule. They run
one after another, and share their imports.
"""

from collections import Counter, defaultdict
from collections.abc import Collection, Sequence
from pathlib import Path

from conceptgrid.engine.config import Compute
from conceptgrid.engine.job import Job
from conceptgrid.engine.resources import is_light

# A group may ask for `max_minutes` in all, and its last one may hold a single job.
_FEWEST_MINUTES = 5
# A job that reads and writes more than this may not end in that time.
_MOST_DISK_BYTES = 2e9


def local_rules(jobs: Sequence[Job]) -> set[str]:
    """Return the rules that stay on the login node, as they are LIGHT and have no large job."""
    heavy = {job.RULE for job in jobs if not (job.LIGHT and is_light(job.cost))}
    return {job.RULE for job in jobs} - heavy


def grouped_jobs(jobs: Sequence[Job], compute: Compute, size: int) -> dict[Path, Job]:
    """Return the jobs that are submitted in groups of `size`, by their outputs."""
    if size < 2 or compute.max_minutes < _FEWEST_MINUTES * size:
        return {}
    left_out = local_rules(jobs) | _circular_rules(jobs)
    small = [job for job in jobs if job.RULE not in left_out and _is_small(job, compute)]
    counts = Counter(job.RULE for job in small)
    return {job.output: job for job in small if counts[job.RULE] > 1}


def _is_small(job: Job, compute: Compute) -> bool:
    cost = job.cost
    return is_light(cost) and cost.disk < _MOST_DISK_BYTES and not (cost.gpu and compute.uses_gpu)


def _circular_rules(jobs: Collection[Job]) -> set[str]:
    """Return the rules that follow from themselves, whose groups could wait for each other."""
    reads: dict[str, set[str]] = defaultdict(set)
    for job in jobs:
        reads[job.RULE].update(each.RULE for each in job.needs)
    for between in list(reads):
        for own in (each for each in reads.values() if between in each):
            own |= reads[between]
    return {rule for rule, own in reads.items() if rule in own}
