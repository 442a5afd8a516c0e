"""The table of what each job cost, from Snakemake's benchmark files."""

import csv
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import pandas as pd

_PLACE = "step model task variant features layer classifier clusters seed"
_MEASURES = {"s": "seconds", "cpu_time": "cpu_seconds", "max_rss": "memory_mb"}


def costs_table(benchmarks: Mapping[Path, dict[str, Any]]) -> pd.DataFrame:
    """A job whose file is gone has no row, and what Snakemake could not measure is left empty."""
    rows = []
    for path, place in benchmarks.items():
        if path.is_file():
            runs = csv.DictReader(path.read_text(encoding="utf-8").splitlines(), delimiter="\t")
            rows += [
                place | {name: run.get(key) for key, name in _MEASURES.items()}
                for run in list(runs)[:1]
            ]
    table = pd.DataFrame(rows, columns=[*_PLACE.split(), *_MEASURES.values()])
    for name in _MEASURES.values():
        table[name] = pd.to_numeric(table[name], errors="coerce").round(2)
    return table.astype(dict.fromkeys(["layer", "clusters", "seed"], "Int64"))
