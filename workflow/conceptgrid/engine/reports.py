"""Jobs whose outputs have fixed paths: tables, figures and pages.

Such a path does not say what it was made from, so each report leaves a receipt that does.
"""

import json
import os
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, fields
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Any, ClassVar

from conceptgrid.engine.cost import Cost, table_work
from conceptgrid.engine.job import ARRAYS, Job, StudyJob
from conceptgrid.engine.ownership.ledger import Ledger
from conceptgrid.errors import InputError
from conceptgrid.fingerprint import fingerprint
from conceptgrid.store.atomic import read_json, write_json

if TYPE_CHECKING:
    import pandas as pd

# These lie in a study's folder.
RECEIPTS = Path(".reports")
LEDGERS = RECEIPTS / "written"
# Columns of the grid that a release lacked. They go last, so that the others keep their places.
_LAST = ("site", "concept_site")
_COPIES = {".tsv": ".parquet", ".png": ".pdf"}


@dataclass(frozen=True)
class Report(StudyJob):
    """Writes tables, figures or pages. A subclass's docstring is its caption in `--report`."""

    CATEGORY: ClassVar[str] = "Concepts"
    IMPORTS: ClassVar[tuple[str, ...]] = (
        *ARRAYS,
        "conceptgrid.store.figures",
        "matplotlib.backends.backend_pdf",
    )

    @property
    def files(self) -> Sequence[str]:
        """Its paths in the study's folder. A report without any is left out of the study.

        A path without a suffix is a folder.
        """
        raise NotImplementedError

    @cached_property
    def output(self) -> Path:
        """The path of its receipt."""
        return self.folder / RECEIPTS / f"{self.RULE}.json"

    @property
    def outputs(self) -> list[Path]:
        return _with_copies(self.folder / name for name in self.files)

    @property
    def folders(self) -> list[Path]:
        """Those of its outputs that are folders. Users keep files of their own in them."""
        return [path for path in self.outputs if not path.suffix]

    @property
    def targets(self) -> list[Path]:
        """The receipt stands for the folders, which Snakemake would delete whole."""
        return [*(path for path in self.outputs if path.suffix), self.output]

    @property
    def cost(self) -> Cost:
        return table_work(1000 * len(self.needs))

    @cached_property
    def key(self) -> str:
        """A fingerprint of its version, its fields and the jobs that it needs."""
        own = [getattr(self, field.name) for field in fields(self) if field.compare]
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

    def read(self, name: str) -> "pd.DataFrame":
        from conceptgrid.store.tables import read_table

        return read_table(self.table(name))

    def save(
        self,
        name: str,
        rows: "pd.DataFrame | Sequence[Mapping[str, Any]]",
        types: Mapping[str, str] | None = None,
    ) -> None:
        """Write a DataFrame, or a list of dicts, as one of the study's tables."""
        import pandas as pd

        from conceptgrid.store.tables import write_table

        table = pd.DataFrame(rows).astype(types or {})
        write_table(table[sorted(table, key=_LAST.__contains__)], self.table(name))


def outdated_path(output: Path, file: Path) -> Path:
    """Return where a file of a report's output lies once it is set aside."""
    return output.parent / "outdated" / output.name / file.relative_to(output)


def outdated_ledger(folder: Path) -> Ledger:
    """Return the ledger of the files that are set aside in a study's folder."""
    return Ledger(folder / RECEIPTS / ".outdated.json", folder)


def read_receipt(path: Path) -> dict[str, Any]:
    """Return the receipt at `path`, or an empty one if it is absent or damaged."""
    try:
        receipt = read_json(path)
    except InputError:
        return {}
    return receipt if isinstance(receipt, dict) else {}


def _with_copies(paths: Iterable[Path]) -> list[Path]:
    """Add to these paths each table's exact copy in Parquet, and each figure's in PDF."""
    both = ((path, path.with_suffix(_COPIES.get(path.suffix, path.suffix))) for path in paths)
    return list(dict.fromkeys(path for pair in both for path in pair))


def _plain(value: Job | Path) -> str:
    if isinstance(value, Job):
        return value.key if isinstance(value, Report) else str(value.output)
    return os.fspath(value)
