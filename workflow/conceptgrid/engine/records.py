"""What each job cost and what it warned of, as it records them itself."""

from pathlib import Path
from typing import Any

from conceptgrid.engine.coordinates import Coordinates
from conceptgrid.engine.job import RESULTS, Job, Stage
from conceptgrid.engine.memo import Memo
from conceptgrid.engine.ownership.ledger import Ledger
from conceptgrid.store.atomic import read_json
from conceptgrid.store.older.records import read_benchmark

MEASURES = ("seconds", "cpu_seconds", "memory_mb")
LOGS, RECORDS, LEDGERS = RESULTS / "logs", RESULTS / "benchmarks", RESULTS / ".written"

Step = tuple[Job, dict[str, Any]]
"""A job that takes time, with its place in the grid."""


def step(job: Job, name: str, place: Coordinates, *axes: str) -> Step:
    """Return a job with its row of the table of costs, which has these axes of its place."""
    return job, {"step": name} | place.pick("model", "task", *axes)


def log_path(job: Job) -> Path:
    return LOGS / job.RULE / f"{job.stem}.log"


def record_path(job: Job) -> Path:
    return RECORDS / job.RULE / f"{job.stem}.json"


def ledger_of(log: Path) -> Ledger:
    """Return the ledger of the job that has this log."""
    return Ledger(LEDGERS / log.parent.name / f"{log.stem}.json", RESULTS)


def is_altered(job: Job, memo: Memo) -> bool:
    """Whether a job's outputs all exist, but are no longer as it wrote them.

    Stores are too large to read for this, and check their chunks when a job reads them. Reports
    have their own check, `is_current`.
    """
    if job.STAGE in (Stage.EXTRACTING, Stage.REPORTING) or not all(map(Path.exists, job.outputs)):
        return False
    return ledger_of(log_path(job)).is_altered(job.outputs, memo)


def read_record(job: Job) -> dict[str, Any]:
    """Return a job's `warnings`, and its MEASURES if it lived to write them."""
    path = record_path(job)
    return (
        read_json(path)
        if path.exists()
        else read_benchmark(path.with_suffix(".tsv"), log_path(job))
    )
