"""Where files go that are in a result's way, and that conceptgrid may not change or delete."""

import os
import time
from itertools import count
from pathlib import Path

from conceptgrid.engine.job import RESULTS
from conceptgrid.errors import printable
from conceptgrid.store.atomic import relocate

KEPT = RESULTS / "kept"
MOVES = KEPT / "moves.log"
"""This has a line for each move. Jobs add to it wherever they run, and the run tells the user."""
_MOST_NAMED = 5


def keep(path: Path) -> None:
    """Move a file, folder or link to a place under `results/kept/` that nothing has."""
    minute = time.strftime("%Y-%m-%d-%H%M")
    folders = (KEPT / (f"{minute}-{n}" if n > 1 else minute) for n in count(1))
    places = (folder / path.relative_to(RESULTS) for folder in folders)
    place = next(each for each in places if not (os.path.lexists(each) or _blocker(each, KEPT)))
    place.parent.mkdir(parents=True, exist_ok=True)
    with MOVES.open("a", encoding="utf-8") as moves:
        print(printable(f"{path} is now {place}"), file=moves)
    relocate(path, place)


def make_folder(folder: Path) -> None:
    """Make a folder under `results/`. A file that has its name, or a parent's, is kept."""
    if blocker := _blocker(folder / "any", RESULTS):
        keep(blocker)
    folder.mkdir(parents=True, exist_ok=True)


def moves() -> list[str]:
    """Return a line for each move that was ever made, with the latest last."""
    return MOVES.read_text("utf-8", "replace").splitlines() if MOVES.is_file() else []


def notice(lines: list[str]) -> str:
    """Return what to tell the user of these moves."""
    told = [
        "These files were in the way. conceptgrid has no record of writing them, or they have "
        "changed since, so it has kept them:",
        *lines[:_MOST_NAMED],
    ]
    if len(lines) > _MOST_NAMED:
        told.append(f"and {len(lines) - _MOST_NAMED:,} more: see {MOVES}")
    return "\n  ".join(told)


def _blocker(path: Path, top: Path) -> Path | None:
    """Return the parent of `path`, below `top`, that exists and is no folder."""
    parents = (each for each in path.parents if top in each.parents)
    return next((each for each in parents if os.path.lexists(each) and not each.is_dir()), None)
