"""What each job cost and what it warned of, as it records them itself."""

from pathlib import Path
from typing import Any

from conceptgrid.engine.job import RESULTS, Job
from conceptgrid.engine.memo import Memo
from conceptgrid.engine.ownership.ledger import Ledger
from conceptgrid.store.atomic import read_json
from conceptgrid.store.older.records import read_benchmark

MEASURES = ("seconds", "cpu_seconds", "memory_mb")
LOGS, RECORDS, LEDGERS = RESULTS / "logs", RESULTS / "benchmarks", RESULTS / ".written"

_STORES = ["extract", "extract_shard", "probe_states", "probe_window", "probe_sentences"]

Step = tuple[Job, dict[str, Any]]
"""A job that takes time, with its place in the grid."""


def step(job: Job, name: str, columns: dict[str, Any], *keys: str) -> Step:
    return job, {"step": name} | {key: columns[key] for key in ("model", "task", *keys)}


def log_path(job: Job) -> Path:
    return LOGS / job.RULE / f"{job.stem}.log"


def record_path(job: Job) -> Path:
    return RECORDS / job.RULE / f"{job.stem}.json"


def ledger_of(log: Path) -> Ledger:
    """Return the ledger of the job that has this log."""
    return Ledger(LEDGERS / log.parent.name / f"{log.stem}.json", RESULTS)


def is_altered(job: Job, memo: Memo) -> bool:
    """Whether a job's outputs all exist, but are no longer as it wrote them."""
    if job.CHECKS_ITSELF or job.RULE in _STORES or not all(map(Path.exists, job.outputs)):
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
