"""What conceptgrid 0.1.0 and 0.2.0 left in a study's folder.

Neither kept a ledger, so nothing says whether the user has changed one of their reports.
"""

from contextlib import suppress
from pathlib import Path

from conceptgrid.errors import InputError
from conceptgrid.store.atomic import read_json

ALLOWED_NAMES = {"autoencoders", "interventions", "scores"}
"""Version 0.2.0 let a study share these folders with its jobs. No two of their paths are equal."""

# These paths are spelled out, so that they stay as they were if today's ever change.
_RECEIPTS, _LEDGERS, _USES = ".reports", ".reports/written", ".reports/.uses.json"
_COPIES = {".tsv": ".parquet", ".png": ".pdf"}
# What conceptgrid 0.1.0 wrote, which left no receipts.
_FIRST_TABLES = (
    "alignment concepts phrases polarity taggers concept_names assignment stability reliance costs "
    "probes probe_confusion probe_trials probe_texts probe_transfer probe_sentences probe-*-* "
    "scoreboard overlap sources warnings interventions monitors"
)
_FIRST_FIGURES = "alignment scoreboard interventions monitors probes-*-* probe-*-*"
_FIRST_OTHERS = "probes/best report/index.html report/explorer report/paper"


def report_files(folder: Path) -> list[Path]:
    """Return the older reports in a study's folder. Of a folder, return its visible entries."""
    paths = [folder / name for path in receipts(folder) for name in read_json(path)["files"]]
    if not (paths or (folder / _LEDGERS).exists()):
        paths = _without_receipts(folder)
    found = []
    for path in dict.fromkeys([*paths, *map(_copy_of, paths)]):
        if path.is_file():
            found.append(path)
        elif path.is_dir() and not path.is_symlink():
            found += path.glob("[!.]*")
    return found


def receipts(folder: Path) -> list[Path]:
    """Return the receipts that version 0.2.0 wrote, which have no ledger beside them."""
    found = []
    for path in (folder / _RECEIPTS).glob("[!.]*.json"):
        with suppress(InputError, TypeError):  # A damaged receipt names no files.
            if "files" in read_json(path) and not (folder / _LEDGERS / path.name).exists():
                found.append(path)
    return found


def uses(folder: Path) -> list[tuple[list[str], list[str]]]:
    """Return the files of each config that version 0.2.0 ran, with the results that it used."""
    noted = read_json(folder / _USES) if (folder / _USES).exists() else {}
    return [(files.splitlines(), paths) for files, paths in noted.items()]


def _without_receipts(folder: Path) -> list[Path]:
    """Find version 0.1.0's reports by their names, and by each table or figure having its copy."""
    patterns = [f"tables/{name}.tsv" for name in _FIRST_TABLES.split()]
    patterns += [f"figures/{name}.png" for name in _FIRST_FIGURES.split()]
    found = (path for pattern in patterns for path in folder.glob(pattern))
    paths = [path for path in found if _copy_of(path).exists()]
    return [*paths, *(folder / name for name in _FIRST_OTHERS.split())] if paths else []


def _copy_of(path: Path) -> Path:
    return path.with_suffix(_COPIES.get(path.suffix, path.suffix))
