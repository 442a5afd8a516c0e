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
from conceptgrid.engine.ownership.ledger import Ledger
from conceptgrid.errors import InputError
from conceptgrid.fingerprint import fingerprint
from conceptgrid.store.atomic import read_json, write_json

# In a study's folder.
RECEIPTS = Path(".reports")
LEDGERS = RECEIPTS / "written"
# Columns of the grid that a release lacked. They go last, so that the others keep their places.
_LAST = ("site", "concept_site")
_TWINS = {".tsv": ".parquet", ".png": ".pdf"}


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
        return self.folder / RECEIPTS / f"{self.RULE}.json"

    @property
    def outputs(self) -> list[Path]:
        return with_twins(self.folder / name for name in self.files)

    @property
    def folders(self) -> list[Path]:
        """Those of its outputs that are folders. Users keep files of their own in them."""
        return [path for path in self.outputs if not path.suffix]

    @property
    def targets(self) -> list[Path]:
        """The receipt stands for the folders, which Snakemake would delete whole."""
        return [*(path for path in self.outputs if path.suffix), self.output]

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
    def ledger(self) -> Ledger:
        return Ledger(self.folder / LEDGERS / self.output.name, self.folder)

    @property
    def is_current(self) -> bool:
        """Whether it was made from this config, and every file is still as it was written."""
        if read_receipt(self.output).get("key") != self.key:
            return False
        ledger = self.ledger
        return ledger.outputs.issuperset(self.outputs) and all(map(ledger.owns, ledger.files))

    def run(self) -> None:
        ledger, aside = self.ledger, outdated_ledger(self.folder)
        self.output.unlink(missing_ok=True)
        with ledger.recording(self.outputs, shared=self.folders):
            self.write()
        write_json(self.output, {"files": self.files, "key": self.key})
        for path in self.outputs:  # Only what the study has dropped stays set aside.
            aside.discard(outdated_path(path, file) for file in ledger.files_of(path))

    def write(self) -> None:
        """Write each output through `atomic`, as `save` and `figure` do."""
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


def outdated_path(output: Path, file: Path) -> Path:
    """Where a file of a report's output lies once it is set aside."""
    return output.parent / "outdated" / output.name / file.relative_to(output)


def outdated_ledger(folder: Path) -> Ledger:
    """The files that are set aside in a study's folder."""
    return Ledger(folder / RECEIPTS / ".outdated.json", folder)


def read_receipt(path: Path) -> dict[str, Any]:
    """Empty where there is none."""
    try:
        receipt = read_json(path)
    except InputError:
        return {}
    return receipt if isinstance(receipt, dict) else {}


def with_twins(paths: Iterable[Path]) -> list[Path]:
    """A table has an exact copy, and a figure one for print."""
    both = ((path, path.with_suffix(_TWINS.get(path.suffix, path.suffix))) for path in paths)
    return list(dict.fromkeys(path for pair in both for path in pair))


def _plain(value: Any) -> Any:
    if isinstance(value, Job):
        return value.key if isinstance(value, Report) else str(value.output)
    return os.fspath(value)
