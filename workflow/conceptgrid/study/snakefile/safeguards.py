"""Keeps Snakemake from deleting a user's files, or from passing off old results as current."""

import os
import re
from collections.abc import Iterable
from pathlib import Path

from conceptgrid.activations.passes import LAYERS, Pass
from conceptgrid.engine.job import RESULTS, Graph, Job
from conceptgrid.engine.ownership.kept import keep
from conceptgrid.engine.records import ledger_of, log_path
from conceptgrid.engine.reports import Report
from conceptgrid.errors import InputError, suggest
from conceptgrid.study.plan import Plan
from conceptgrid.study.progress.stages import pending
from conceptgrid.study.snakefile.inputs import JobInputs
from conceptgrid.study.snakefile.invocation import Invocation


def check_options(plan: Plan, call: Invocation, inputs: JobInputs) -> None:
    """Refuse the options that would lose a user's file or pack another config's tables."""
    if call.only_reports and not (call.is_module or call.targets) and inputs.stale_reports:
        raise InputError(
            "The tables are not all this config's. Finish the study with `conceptgrid run`, "
            "then ask for --report."
        )
    if call.real and os.path.lexists(RESULTS) and not RESULTS.is_dir():
        raise InputError(f"{RESULTS}: Not a directory. Move it away, or link it to a folder.")
    if call.deletes_all:
        raise InputError(
            "--delete-all-output would also delete files of your own among the results. Use "
            "`conceptgrid clean`, or --forceall to make everything again."
        )
    # Without `onstart`, nothing can move a user's file out of a result that is to go.
    if call.real and not call.has_hooks:
        forced = filter(inputs.is_forced, plan.jobs.of(Job))
        for job in (*forced, *filter(inputs.is_altered, pending(plan))):
            if not isinstance(job, Report):
                _require_only_own_files(job)


def _require_only_own_files(job: Job) -> None:
    for path in job.outputs:
        for file in ledger_of(log_path(job)).foreign_files(path):
            raise InputError(
                f"Running {job.RULE} again would delete {file}, and conceptgrid has no "
                "record of writing that as it is. Move or remove it, and run again."
            )


def check_targets(graph: Graph, targets: Iterable[str], rules: Iterable[str]) -> None:
    """Refuse a target that this config does not make.

    Snakemake's own refusal names no mend, and it accepts any file that happens to exist.
    """
    paths = (path for job in graph.of(Job) for path in (*job.targets, log_path(job)))
    known = {*rules, *map(str, paths)}
    passes = {job.output.parent for job in graph.of(Pass)}
    for name in targets:
        path = Path(os.path.normpath(name))
        is_store = path.parent in passes and re.fullmatch(f"layers-{LAYERS}", path.name)
        if not (name in known or str(path) in known or is_store):
            raise InputError(f"This config has no target {name!r}. {_hint(name, known)}")


def _hint(name: str, known: set[str]) -> str:
    path = Path(os.path.relpath(name or os.curdir))
    for each in (path, *path.parents):
        if str(each) in known:
            return f"Did you mean {str(each)!r}?"
    hint = suggest(str(path), known)
    return hint if hint.startswith("Did") else "Name a table or a figure, or `download`."


def jobs_making(graph: Graph, outputs: set[Path]) -> list[Job]:
    """Return the jobs with these outputs, which may include stores of layers that none plans."""
    jobs = [job for job in graph.of(Job) if outputs.intersection(job.targets)]
    passes = {job.output.parent: job for job in graph.of(Pass)}
    for path in outputs - {job.output for job in jobs}:
        if path.parent in passes:
            jobs.append(passes[path.parent].at({"layers": path.name.removeprefix("layers-")}))
    return jobs


def make_room(job: Job, is_altered: bool = False) -> None:
    """Move the user's files out of a job's outputs and log, which Snakemake is about to delete."""
    ledger = ledger_of(log := log_path(job))
    for path in [] if isinstance(job, Report) else job.outputs:
        if is_altered:
            keep(path)  # It is kept whole, since an edited model is of no use without its weights.
        ledger.make_room(path)
    # Snakemake itself leaves an empty log for a job that never started.
    if not (log.is_file() and log.stat().st_size == 0):
        ledger.make_room(log)
