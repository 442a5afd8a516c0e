"""Which stored results the studies in a folder use, and which none does."""

import os
import re
from collections.abc import Iterator, Sequence
from contextlib import suppress
from pathlib import Path
from typing import Any

from conceptgrid.activations.passes import LAYERS
from conceptgrid.engine.job import RESULTS, Job
from conceptgrid.engine.records import log_path, record_path
from conceptgrid.errors import InputError
from conceptgrid.store.atomic import partial_path, read_json, write_json
from conceptgrid.study.plan import Plan

_FILE = Path(".reports", ".uses.json")
# Where jobs put their outputs, and what they call them. Nothing else is ours to delete.
_FOLDERS = (
    "activations alignments autoencoders corpora dendrograms models profiles clusterings/* "
    "features/* interventions/* scores/* logs/* benchmarks/* probes/fitted probes/scored "
    "probes/analyses probes/reliance probes/monitors"
)
_SUFFIXES = "parquet npz json safetensors zarr test.json log tsv"
_OURS = re.compile(
    rf"(([A-Za-z0-9_-]+-)?[0-9a-f]{{16}}(-layers-{LAYERS}(-parts-{LAYERS})?)?|layers-{LAYERS})"
    rf"(\.({'|'.join(map(re.escape, _SUFFIXES.split()))}))?(\.partial)?"
)


def paths_of(plan: Plan) -> set[str]:
    """Its jobs' files, and whatever its config names in results/, such as a tuned model."""
    own = ((*job.outputs, log_path(job), record_path(job)) for job in plan.jobs.of(Job))
    named = (os.path.relpath(os.path.realpath(text)) for text in _texts(plan.config.model_dump()))
    results = os.path.relpath(RESULTS.resolve())
    inside = (RESULTS / os.path.relpath(p, results) for p in named if p.startswith(f"{results}/"))
    return {str(path) for paths in (*own, inside) for path in paths}


def record(plan: Plan, files: Sequence[Path]) -> None:
    """Several configs may take turns under one study's name, so each has its own entry."""
    path, before, key = plan.config.folder / _FILE, {}, "\n".join(map(str, files))
    with suppress(InputError):
        before = read_json(path)
    paths = paths_of(plan) | set(before.get(key, ()) if plan.only.asked else ())
    # A part of a study does not say what the whole uses.
    if key in before or not plan.only.asked:
        now = {name: each for name, each in before.items() if name != key} | {key: sorted(paths)}
        if list(now.items()) != list(before.items()):
            write_json(path, now)


def unused(plans: Sequence[Plan]) -> list[Path]:
    """Neither by these plans, nor by any study's latest run."""
    used = {path for plan in plans for path in paths_of(plan)}
    marks = [path for name in ("tables", ".reports") for path in RESULTS.glob(f"*/{name}")]
    marks += filter(Path.exists, (RESULTS / "tables", RESULTS / ".reports"))
    for folder in sorted({mark.parent for mark in marks}):
        if (folder / _FILE).exists():
            *earlier, latest = read_json(folder / _FILE).items()
            used.update(latest[1])
            for files, paths in earlier:
                used.update(paths if all(map(os.path.exists, files.splitlines())) else ())
        elif folder not in [plan.config.folder for plan in plans]:
            raise InputError(
                f"The study in {folder} has not recorded what it uses. Name its config with "
                "--configfile, or run it once more, whole."
            )
    kept = {each for path in map(Path, used) for each in (path, partial_path(path))}
    above = {parent for path in kept for parent in path.parents}

    def within(folder: Path) -> Iterator[Path]:
        for path in sorted(folder.iterdir()) if folder.is_dir() and folder not in kept else ():
            if _OURS.fullmatch(path.name) and path not in kept and not path.is_symlink():
                if path not in above:
                    yield path
                else:  # The passes of one model over one text.
                    yield from (each for each in within(path) if each.name.startswith("layers-"))

    folders = (folder for pattern in _FOLDERS.split() for folder in sorted(RESULTS.glob(pattern)))
    return [path for folder in folders for path in within(folder)]


def size_of(path: Path) -> int:
    files = [Path(top, name) for top, _, names in os.walk(path) for name in names]
    total = 0
    for file in files if path.is_dir() else [path]:
        with suppress(OSError):  # A job has moved it.
            total += file.lstat().st_size
    return total


def _texts(value: Any) -> Iterator[str]:
    if isinstance(value, dict | list | tuple):
        for each in value.values() if isinstance(value, dict) else value:
            yield from _texts(each)
    elif isinstance(value, str | Path) and "\0" not in str(value):
        yield str(value)
