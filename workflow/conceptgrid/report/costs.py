"""What each job cost, from Snakemake's benchmark files and the jobs' logs."""

import csv
import re
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import pandas as pd

from conceptgrid.study.config import RESULTS

_PLACE = "step model task variant features layer classifier clusters seed"
_MEASURES = {"s": "seconds", "cpu_time": "cpu_seconds", "max_rss": "memory_mb"}
_LOGGED = {"cpu_seconds": r"^CPU time: ([\d.]+) s$", "memory_mb": r"^Peak memory: (\d+) MB"}


def costs_table(benchmarks: Mapping[Path, dict[str, Any]]) -> pd.DataFrame:
    """A job whose file is gone has no row, and what was not measured is left empty."""
    rows = [place | found for path, place in benchmarks.items() if (found := _measures(path))]
    table = pd.DataFrame(rows, columns=[*_PLACE.split(), *_MEASURES.values()])
    for name in _MEASURES.values():
        table[name] = pd.to_numeric(table[name], errors="coerce").round(2)
    return table.astype(dict.fromkeys(["layer", "clusters", "seed"], "Int64"))


def _measures(benchmark: Path) -> dict[str, Any]:
    """Snakemake's samples, and in their place the job's own exact figures where it logged them."""
    run = next(csv.DictReader(_text(benchmark).splitlines(), delimiter="\t"), None)
    if run is None:
        return {}
    log = _text((RESULTS / "logs" / benchmark.parent.name / benchmark.name).with_suffix(".log"))
    logged = {name: re.search(pattern, log, re.MULTILINE) for name, pattern in _LOGGED.items()}
    sampled = {name: run.get(key) for key, name in _MEASURES.items()}
    return sampled | {name: found[1] for name, found in logged.items() if found}


def _text(path: Path) -> str:
    return path.read_text("utf-8", "replace") if path.is_file() else ""
