"""Clears a study's folder of the reports that are not this config's, before any is made.

So the folder never mixes the tables of two configs, even if the run fails or makes only some.
"""

import os
from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

from conceptgrid.engine.job import RESULTS, Job
from conceptgrid.engine.ownership.kept import keep, make_folder
from conceptgrid.engine.ownership.ledger import Ledger
from conceptgrid.engine.reports import (
    LEDGERS,
    RECEIPTS,
    Report,
    outdated_ledger,
    outdated_path,
    read_receipt,
    with_twins,
)

# What conceptgrid 0.1.0 wrote, which left no receipts.
_FIRST_TABLES = (
    "alignment concepts phrases polarity taggers concept_names assignment stability reliance costs "
    "probes probe_confusion probe_trials probe_texts probe_transfer probe_sentences probe-*-* "
    "scoreboard overlap sources warnings interventions monitors"
)
_FIRST_FIGURES = "alignment scoreboard interventions monitors probes-*-* probe-*-*"
_FIRST_OTHERS = "probes/best report/index.html report/explorer report/paper"


@dataclass(frozen=True)
class SetAside(Job):
    """Its name is the study's. Its output is an empty file, which Snakemake makes."""

    RULE, IMPORTS = "set_aside", ()

    reports: list[Report]

    @cached_property
    def output(self) -> Path:
        return RESULTS / self.name / RECEIPTS / "set-aside"

    @property
    def stem(self) -> str:
        return self.name or "default"

    @property
    def outputs(self) -> list[Path]:
        return []

    def run(self) -> None:
        set_aside(RESULTS / self.name, self.reports)


def set_aside(folder: Path, reports: Sequence[Report]) -> None:
    """Move the files of all but the current `reports` to `outdated/`, or keep them if changed."""
    current = {report.output.name for report in reports if report.is_current}
    for path in list(_of_older_releases(folder)):
        keep(path)
    for path in (folder / LEDGERS).glob("[!.]*.json"):
        if path.name not in current and (ledger := Ledger(path, folder)).outputs:
            (folder / RECEIPTS / path.name).unlink(missing_ok=True)
            _move_out(ledger, outdated_ledger(folder))
            path.unlink()
    for receipt in _older_receipts(folder):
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
        with suppress(OSError):  # It holds more.
            os.removedirs(folder)


def _older_receipts(folder: Path) -> list[Path]:
    """conceptgrid 0.2.0 left receipts, but no ledgers."""
    receipts = (folder / RECEIPTS).glob("[!.]*.json")
    return [
        path
        for path in receipts
        if "files" in read_receipt(path) and not (folder / LEDGERS / path.name).exists()
    ]


def _of_older_releases(folder: Path) -> Iterator[Path]:
    """Their reports, of which nothing says whether the user has changed them."""
    receipts = map(read_receipt, _older_receipts(folder))
    paths = [folder / name for receipt in receipts for name in receipt["files"]]
    if not (paths or (folder / LEDGERS).exists()):
        patterns = [f"tables/{name}.tsv" for name in _FIRST_TABLES.split()]
        patterns += [f"figures/{name}.png" for name in _FIRST_FIGURES.split()]
        found = (path for pattern in patterns for path in folder.glob(pattern))
        if paths := [path for path in found if all(map(Path.exists, with_twins([path])))]:
            paths += [folder / name for name in _FIRST_OTHERS.split()]
    for path in with_twins(paths):
        if path.is_file():
            yield path
        elif path.is_dir() and not path.is_symlink():
            yield from path.glob("[!.]*")
