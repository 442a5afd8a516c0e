"""Which stored results the studies in a folder use, and which none does."""

import os
import re
from collections.abc import Iterator, Sequence
from contextlib import suppress
from pathlib import Path
from typing import Any

from conceptgrid.activations.passes import LAYERS
from conceptgrid.cluster.methods import METHODS
from conceptgrid.engine.job import RESULTS, Job
from conceptgrid.engine.records import log_path, record_path
from conceptgrid.errors import InputError
from conceptgrid.store.atomic import partial_path, read_json, write_json
from conceptgrid.study.plan import Plan

_FILE = Path(".reports", ".uses.json")
# Where jobs put their outputs, and what they call them. Nothing else is ours to delete.
_FOLDERS = {
    "": "activations alignments autoencoders corpora dendrograms models profiles",
    "clusterings": " ".join(["cuts", "restarts", *METHODS]),
    "features": "sentences states texts windows",
    "interventions": "ablate erase steer",
    "scores": "baselines concepts losses",
    "probes": "analyses fitted monitors reliance scored",
    "logs": "*",
    "benchmarks": "*",
}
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
    paths = paths_of(plan)
    if plan.only.asked:  # The rest of the study is still in use.
        paths.update(before.get(key, ()))
        with suppress(InputError):
            paths |= paths_of(Plan(plan.config, False))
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
        elif folder not in [plan.config.folder for plan in plans] or _named_in(folder) - used:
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

    patterns = [(RESULTS / top, name) for top, names in _FOLDERS.items() for name in names.split()]
    folders = (folder for top, name in patterns for folder in sorted(top.glob(name)))
    # A link may lead to a folder that other projects share.
    own = (
        each for each in folders if each.resolve() == RESULTS.resolve() / each.relative_to(RESULTS)
    )
    return [path for folder in own for path in within(folder)]


def _named_in(folder: Path) -> set[str]:
    """The clusterings and probes of a study's tables."""
    from conceptgrid.store.tables import read_table

    tables = {"clustering": folder / "tables/alignment.tsv", "probe": folder / "tables/probes.tsv"}
    return {
        x for key, path in tables.items() if path.exists() for x in read_table(path)[key].dropna()
    }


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
