"""Jobs whose outputs have fixed paths: tables, figures and pages.

Such a path does not say what it was made from, so each report leaves a receipt that does.
"""

import json
import os
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, fields
from functools import cached_property
from pathlib import Path
from typing import Any, ClassVar

from conceptgrid.engine.cost import Cost, table_work
from conceptgrid.engine.job import ARRAYS, RESULTS, Job
from conceptgrid.errors import InputError
from conceptgrid.fingerprint import fingerprint
from conceptgrid.store.atomic import move, read_json, remove, write_json

OUTDATED = "outdated"
_RECEIPTS = ".reports"
# Columns of the grid that a release lacked. They go last, so that the others keep their places.
_LAST = ("site", "concept_site")
_TWINS = {".tsv": ".parquet", ".png": ".pdf"}
# What to look for where there are no receipts: after conceptgrid 0.1.0, or a copy without them.
_UNRECORDED_TABLES = (
    "alignment concepts phrases polarity taggers concept_names assignment stability reliance costs "
    "probes probe_confusion probe_trials probe_texts probe_transfer probe_sentences probe-*-* "
    "scoreboard overlap sources warnings interventions monitors"
)
_UNRECORDED_FIGURES = "alignment scoreboard interventions monitors probes-*-* probe-*-*"
_UNRECORDED = [
    *(f"tables/{name}.tsv" for name in _UNRECORDED_TABLES.split()),
    *(f"figures/{name}.png" for name in _UNRECORDED_FIGURES.split()),
    *("probes/best", "report/index.html", "report/explorer", "report/paper"),
]


@dataclass(frozen=True)
class Report(Job):
    """Its name is the study's. Its docstring is its caption in Snakemake's report."""

    CATEGORY: ClassVar[str] = "Concepts"
    IMPORTS = (*ARRAYS, "matplotlib.figure")

    @property
    def files(self) -> Sequence[str]:
        """In the study's folder; a folder has no suffix. With none, it is not in the study."""
        raise NotImplementedError

    @property
    def folder(self) -> Path:
        return RESULTS / self.name

    @cached_property
    def output(self) -> Path:
        """The receipt."""
        return self.folder / _RECEIPTS / f"{self.RULE}.json"

    @property
    def outputs(self) -> list[Path]:
        return _with_twins(self.folder / name for name in self.files)

    @property
    def stem(self) -> str:
        return self.name or "default"

    @property
    def cost(self) -> Cost:
        return table_work(1000 * len(self.needs))

    @cached_property
    def key(self) -> str:
        """A fingerprint of its version, its fields and the jobs that it needs."""
        own = [getattr(self, field.name) for field in fields(self)]
        return fingerprint(self.VERSION, json.dumps([own, self.needs], default=_plain))

    @property
    def is_current(self) -> bool:
        return _receipt(self.output).get("key") == self.key and all(map(Path.exists, self.outputs))

    def run(self) -> None:
        write_json(self.output, {"files": self.files})
        self.write()
        write_json(self.output, {"files": self.files, "key": self.key})
        for path in self.outputs:  # Only what the study has dropped stays set aside.
            aside = path.parent / OUTDATED / path.name
            for new in path.iterdir() if path.is_dir() else [path]:
                remove(aside / new.relative_to(path), empty_parents=True)

    def write(self) -> None:
        raise NotImplementedError

    def table(self, name: str) -> Path:
        return self.folder / "tables" / f"{name}.tsv"

    def read(self, name: str) -> Any:
        from conceptgrid.store.tables import read_table

        return read_table(self.table(name))

    def save(self, name: str, rows: Any, types: Mapping[str, str] | None = None) -> None:
        """Write a DataFrame, or a list of dicts, as one of the study's tables."""
        import pandas as pd

        from conceptgrid.store.tables import write_table

        table = pd.DataFrame(rows).astype(types or {})
        write_table(table[sorted(table, key=_LAST.__contains__)], self.table(name))


def set_aside(folder: Path, reports: Sequence[Report]) -> list[Path]:
    """Move away all that earlier runs wrote to a study's folder, but for the current `reports`."""
    current = [report for report in reports if report.is_current]
    planned = [path for report in reports for path in report.outputs]
    receipts = set(folder.glob(f"{_RECEIPTS}/[!.]*.json")) - {each.output for each in current}
    paths = [folder / name for each in receipts for name in _receipt(each).get("files", ())]
    if not (folder / _RECEIPTS).exists():
        paths = [path for pattern in _UNRECORDED for path in folder.glob(pattern)]
    kept = {path for report in current for path in report.outputs}
    paths = sorted({path for path in _with_twins(paths + planned) if path.exists()} - kept)
    for path in paths:
        for old in list(path.iterdir()) if path.is_dir() else [path]:
            if not old.name.startswith("."):
                move(old, path.parent / OUTDATED / path.name / old.relative_to(path))
        remove(path)
    for receipt in receipts:
        receipt.unlink()
    return paths


def _receipt(path: Path) -> dict[str, Any]:
    try:
        return read_json(path)
    except InputError:
        return {}


def _with_twins(paths: Iterable[Path]) -> list[Path]:
    """A table has an exact copy, and a figure one for print."""
    both = ((path, path.with_suffix(_TWINS.get(path.suffix, path.suffix))) for path in paths)
    return list(dict.fromkeys(path for pair in both for path in pair))


def _plain(value: Any) -> Any:
    if isinstance(value, Job):
        return value.key if isinstance(value, Report) else str(value.output)
    return os.fspath(value)
