"""Clears a study's folder of the reports that are not this config's, before any is made.

So the folder never mixes the tables of two configs, even if the run fails or makes only some.
"""

import os
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

from conceptgrid.engine.job import StudyJob
from conceptgrid.engine.ownership.kept import keep, make_folder
from conceptgrid.engine.ownership.ledger import Ledger
from conceptgrid.engine.reports import (
    LEDGERS,
    RECEIPTS,
    Report,
    outdated_ledger,
    outdated_path,
)
from conceptgrid.store.older import studies as older


@dataclass(frozen=True)
class SetAside(StudyJob):
    """The job that sets reports aside. Its output is an empty file, which Snakemake makes."""

    RULE, IMPORTS = "set_aside", ()

    reports: list[Report]

    @cached_property
    def output(self) -> Path:
        return self.folder / RECEIPTS / "set-aside"

    @property
    def outputs(self) -> list[Path]:
        return []

    def run(self) -> None:
        set_aside(self.folder, self.reports)


def set_aside(folder: Path, reports: Sequence[Report]) -> None:
    """Move the files of all but the current `reports` to `outdated/`, or keep them if changed."""
    current = {report.output.name for report in reports if report.is_current}
    for path in older.report_files(folder):
        keep(path)
    for path in (folder / LEDGERS).glob("[!.]*.json"):
        if path.name not in current and (ledger := Ledger(path, folder)).outputs:
            (folder / RECEIPTS / path.name).unlink(missing_ok=True)
            _move_out(ledger, outdated_ledger(folder))
            path.unlink()
    for receipt in older.receipts(folder):
        receipt.unlink()
    for report in (each for each in reports if each.output.name not in current):
        for path in report.outputs:
            if path not in report.folders and os.path.lexists(path):
                keep(path)
            make_folder(path.parent)


def _move_out(ledger: Ledger, aside: Ledger) -> None:
    own = {}
    for output in ledger.outputs:
        for file in ledger.files_of(output):
            if ledger.owns(file):
                own[outdated_path(output, file)] = file
            elif os.path.lexists(file):
                keep(file)
    aside.place(own)
    for folder in {file.parent for file in own.values()}:
        with suppress(OSError):  # The folder holds other files too.
            os.removedirs(folder)
