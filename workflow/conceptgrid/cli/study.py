"""`conceptgrid plan`, `status` and `clean`: a study before, during and after its run."""

import json
from collections import Counter
from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from conceptgrid.cli.options import AsJson
from conceptgrid.errors import InputError, printable
from conceptgrid.progress import duration

if TYPE_CHECKING:
    from conceptgrid.study.plan import Plan

ConfigFiles = Annotated[
    list[Path] | None,
    typer.Option("--configfile", help="As for `run`. Repeat it to merge several."),
]
MoreFiles = Annotated[list[Path] | None, typer.Argument(hidden=True)]
Overrides = Annotated[
    list[str] | None,
    typer.Option("--config", metavar="KEY=VALUE", help="As for `run`. Repeatable."),
]
OnlyCells = Annotated[list[str] | None, typer.Option(metavar="KEY=VALUE", help="As for `run`.")]
_MB = 2**20


def plan(
    more: MoreFiles = None,
    files: ConfigFiles = None,
    overrides: Overrides = None,
    only: OnlyCells = None,
    as_json: AsJson = False,
) -> None:
    """Show what a run would do, with its time, memory, disk and downloads."""
    from conceptgrid.study.progress.forecast import forecast

    files = [*(files or ()), *(more or ())]
    found = forecast(_planned(files, only or [], overrides or []))
    if as_json:
        return print(json.dumps(found, indent=2))
    _name_config(files)
    if not found["jobs"]:
        return print("Nothing to be done: all results are this config's.")
    _table(
        ["stage", "jobs", "time", "memory", "disk"],
        (
            [name, each["jobs"], duration(each["seconds"])]
            + [_size(each[key] * _MB) for key in ("memory_mb", "disk_mb")]
            for name, each in (found["stages"] | {"all": found}).items()
        ),
    )
    print("\nThese are estimates for this machine. Memory is that of the largest job.")
    for name, size in found["downloads"].items():
        print(printable(f"To download: {name}" + (f", about {_size(size * _MB)}" if size else "")))
    for warning in found["warnings"]:
        print(printable(f"Warning: {warning}"))


def status(
    more: MoreFiles = None,
    files: ConfigFiles = None,
    overrides: Overrides = None,
    only: OnlyCells = None,
) -> None:
    """Show what is done, running, failed and left, and what takes the disk."""
    from conceptgrid.concepts.index.shard_job import IndexShard
    from conceptgrid.engine.execution import runs
    from conceptgrid.engine.job import RESULTS, Job
    from conceptgrid.engine.records import log_path
    from conceptgrid.study.disk.space import size_of
    from conceptgrid.study.progress import stages

    files = [*(files or ()), *(more or ())]
    planned, logs = _planned(files, only or [], overrides or []), runs.running()
    _name_config(files)
    states = {
        job.output: "running"
        if log_path(job) in logs
        else "failed"
        if stages.failure(job)
        else "left"
        for job in stages.pending(planned)
    }
    names, rows = ["done", "running", "failed", "left"], []
    for stage, jobs in stages.by_stage(planned.jobs.of(Job)).items():
        counts = Counter(states.get(job.output, "done") for job in jobs)
        rows.append([stage, *(counts[name] for name in names)])
    _table(["stage", *names], rows)
    live = [f"A run is at work in this folder: {runs.describe(run)}." for run in runs.alive("run")]
    if shards := planned.jobs.of(IndexShard):
        done = [job for job in shards if job.output not in states]
        words = [f"{sum(job.text.size for job in own):,}" for own in (done, shards)]
        live.append(
            f"The index has {len(done):,} of {len(shards):,} shards, with about {words[0]} of "
            f"{words[1]} words."
        )
    for job in planned.jobs.of(Job):
        if states.get(job.output) == "running":
            live.append(": ".join([f"Running {job.RULE} {job.stem}", *stages.log_lines(job)[-1:]]))
        elif states.get(job.output) == "failed":
            live += [f"Failed {job.RULE}. {stages.failure(job)}", f"  Its log: {log_path(job)}"]
    if live:
        print("", *map(printable, live), sep="\n")
    folders = [path for path in RESULTS.glob("[!.]*") if path.is_dir()]
    if sizes := Counter({f"{path}/": size_of(path) for path in folders}):
        print()
        _table(
            ["disk", ""], ([n, _size(b)] for n, b in [*sizes.most_common(), ("all", sizes.total())])
        )


def clean(
    more: MoreFiles = None,
    files: Annotated[
        list[Path] | None,
        typer.Option("--configfile", help="Keep what this config would use too. Repeatable."),
    ] = None,
    forget: Annotated[
        bool,
        typer.Option(
            "--forget",
            help="Release what only past trials with --config, or configs that are gone, used.",
        ),
    ] = False,
    yes: Annotated[bool, typer.Option("--yes", help="Delete them.")] = False,
) -> None:
    """List the stored results that no study in this folder uses."""
    from conceptgrid.engine.execution import runs
    from conceptgrid.study.disk.cleaning import Cleaning
    from conceptgrid.study.disk.space import size_of
    from conceptgrid.study.files import default_files, read_yaml

    # The folder's own config may have been edited since it ran.
    configs = [[file] for file in default_files()]
    for file in (*(files or ()), *(more or ())):
        if configs and not {"models", "tasks"} <= read_yaml(file).keys():
            configs[-1].append(file)
        else:
            configs.append([file])
    found = Cleaning.plan([_planned(each) for each in configs], forget)
    for live in (*runs.alive("run"), *runs.alive("job")) if yes and found.unused else ():
        raise InputError(
            f"A run is at work in this folder: {runs.describe(live)}. Nothing was deleted. "
            "Clean when it has ended."
        )
    if sizes := Counter({path: size_of(path) for path in found.unused}):
        _table(["unused", ""], ([path, _size(size)] for path, size in sizes.most_common()))
        total = f"{len(sizes):,} files and folders, {_size(sizes.total())}"
        if yes:
            found.delete()
            print(f"\nDeleted {total}.")
        else:
            print(f"\nNo study uses these {total}. Delete with --yes.")
    else:
        print("There is nothing to delete." if found.spared else "Every stored result is in use.")
    if spared := Counter({path: size_of(path) for path in found.spared}):
        print("\nNo study uses these either, but they are left for you to delete:")
        for path, size in spared.most_common():
            print(printable(f"  {path} ({_size(size)}): {found.spared[path]}"))
    if found.past and not forget:
        print("\nWhat these runs used is kept, unless you add --forget:")
        print(*(printable(f"  {use.origin}") for use in found.past), sep="\n")


def _planned(files: Sequence[Path], only: Sequence[str] = (), pairs: Sequence[str] = ()) -> "Plan":
    from conceptgrid.study.files import load_config
    from conceptgrid.study.plan import Plan
    from conceptgrid.study.snakefile.invocation import parse_overrides

    return Plan(load_config(files, parse_overrides(pairs) if pairs else {}), False, only)


def _name_config(files: Sequence[Path]) -> None:
    from conceptgrid.study.files import default_files

    named = " and ".join(map(str, files or default_files()))
    print(printable(f"Of {named or 'the example, as this folder has no config.yaml'}:"), end="\n\n")


def _table(header: list[str], rows: Iterable[list[Any]]) -> None:
    lines = [
        [f"{x:,}" if isinstance(x, int) else printable(x) for x in row] for row in (header, *rows)
    ]
    first, *others = (max(map(len, column)) for column in zip(*lines, strict=True))
    for name, *cells in lines:
        right = (cell.rjust(width) for cell, width in zip(cells, others, strict=True))
        print("  ".join([name.ljust(first), *right]).rstrip())


def _size(count: float) -> str:
    unit, scale = ("GB", 1024 * _MB) if count >= 1000 * _MB else ("MB", _MB)
    return f"{count / scale:,.{int(count < 10 * scale)}f} {unit}"
