"""What a job cost and warned of, as conceptgrid 0.1.0 recorded it."""

import csv
import re
from pathlib import Path
from typing import Any

# Our name for each column of Snakemake's benchmark file.
_MEASURES = {"seconds": "s", "cpu_seconds": "cpu_time", "memory_mb": "max_rss"}


def read_benchmark(benchmark: Path, log: Path) -> dict[str, Any]:
    """Return a job's record from Snakemake's benchmark file and the log. Either may be absent."""
    table, text = (p.read_text("utf-8", "replace") if p.exists() else "" for p in (benchmark, log))
    run = next(csv.DictReader(table.splitlines(), delimiter="\t"), {})
    values = [run.get(column, "") for column in _MEASURES.values()]
    # Snakemake only took samples, and the log has the exact figures.
    if exact := re.search(r"^CPU time: ([\d.]+) s\nPeak memory: (\d+)", text, re.MULTILINE):
        values[1:] = exact.groups()
    found = {key: float(n) for key, n in zip(_MEASURES, values, strict=True) if n[:1].isdigit()}
    warnings = re.findall(r"^Warning: (.*)", text, re.MULTILINE)
    return found | {"warnings": [{"warning": each} for each in warnings]}
