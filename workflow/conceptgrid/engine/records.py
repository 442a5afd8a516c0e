"""What each job cost and what it warned of, as it records them itself."""

import csv
import re
from pathlib import Path
from typing import Any

from conceptgrid.engine.job import RESULTS, Job
from conceptgrid.engine.ownership.ledger import Ledger
from conceptgrid.store.atomic import read_json

MEASURES = ("seconds", "cpu_seconds", "memory_mb")
LOGS, RECORDS, LEDGERS = RESULTS / "logs", RESULTS / "benchmarks", RESULTS / ".written"

Step = tuple[Job, dict[str, Any]]
"""A job that takes time, with its place in the grid."""


def step(job: Job, name: str, columns: dict[str, Any], *keys: str) -> Step:
    return job, {"step": name} | {key: columns[key] for key in ("model", "task", *keys)}


def log_path(job: Job) -> Path:
    return LOGS / job.RULE / f"{job.stem}.log"


def record_path(job: Job) -> Path:
    return RECORDS / job.RULE / f"{job.stem}.json"


def ledger_of(log: Path) -> Ledger:
    """What the job with this log has written."""
    return Ledger(LEDGERS / log.parent.name / f"{log.stem}.json", RESULTS)


def read_record(job: Job) -> dict[str, Any]:
    """Its `warnings`, and its MEASURES if it lived to write them. Empty if the file is gone."""
    path = record_path(job)
    return read_json(path) if path.exists() else _migrated(path.with_suffix(".tsv"))


def _migrated(benchmark: Path) -> dict[str, Any]:
    """conceptgrid 0.1.0 left the samples in Snakemake's benchmark file, and the rest in the log."""
    log = (LOGS / benchmark.parent.name / benchmark.name).with_suffix(".log")
    table, text = (p.read_text("utf-8", "replace") if p.exists() else "" for p in (benchmark, log))
    run = next(csv.DictReader(table.splitlines(), delimiter="\t"), {})
    values = [run.get(key, "") for key in ("s", "cpu_time", "max_rss")]
    if exact := re.search(r"^CPU time: ([\d.]+) s\nPeak memory: (\d+)", text, re.MULTILINE):
        values[1:] = exact.groups()
    found = {key: float(n) for key, n in zip(MEASURES, values, strict=True) if n[:1].isdigit()}
    warnings = re.findall(r"^Warning: (.*)", text, re.MULTILINE)
    return found | {"warnings": [{"warning": each} for each in warnings]}
