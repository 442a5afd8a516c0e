"""How Snakemake learns which jobs are due, and what it is kept from deleting."""

import atexit
import os
import re
from collections.abc import Iterable
from functools import cached_property
from pathlib import Path
from tempfile import mkstemp

from conceptgrid.activations.passes import LAYERS, Pass
from conceptgrid.engine.job import Job
from conceptgrid.engine.ownership.kept import keep
from conceptgrid.engine.records import ledger_of, log_path
from conceptgrid.engine.reports import Report
from conceptgrid.errors import InputError, suggest
from conceptgrid.study.plan import Plan
from conceptgrid.study.progress import stages
from conceptgrid.study.snakefile.invocation import Invocation


class Due:
    """A run's view of its plan: what is left, what is forced, and so each rule's inputs."""

    def __init__(self, plan: Plan, call: Invocation) -> None:
        self._plan, self._call = plan, call
        self.pending = [] if call.is_job else stages.pending(plan, call.real)
        results = (job for job in self.pending if not isinstance(job, Report))
        self._spoilt = {job.output for job in results if all(map(Path.exists, job.outputs))}
        """The results that are there, but no longer as they were written."""
        plain = call.by_params and not (call.forces_all or call.forced)
        self._idle = plain and call.real and not self.pending
        """With nothing to do, Snakemake is spared the graph of jobs."""
        self._forced: set[Path] = set()
        """The outputs of the jobs that are forced, and of all that follow from them."""
        for job in plan.jobs.of(Job) if call.forces_all or call.forced else ():
            named = any(_is_named(job, name) for name in call.forced)
            follows = any(each.output in self._forced for each in job.needs)
            if call.forces_all or named or follows:
                self._forced.add(job.output)

    @property
    def targets(self) -> list[str]:
        kept = [job for job in self._plan.jobs.of(Job) if job.KEPT and not self._idle]
        return _paths([*self._plan.reports, *kept])

    def inputs(self, job: Job) -> list[str]:
        """A finished job stays finished when an input of it is removed, or made again.

        Snakemake always compares file times, and skips what follows an `ancient` input even where
        that is missing. So such a job does not declare the inputs that would start it.
        """
        paths = [] if self._idle and isinstance(job, Report) else _paths(job.needs)
        if job.output in self._spoilt:
            return [*paths, self._new_file]
        again = job.output in self._forced or isinstance(job, Report)
        if again or not all(map(Path.exists, job.outputs)):
            return paths
        made = min(map(_made, job.outputs))
        paths = _paths(each for each in job.needs if each.output not in self._spoilt)
        return [path for path in paths if Path(path).exists() and _made(Path(path)) <= made]

    def is_stale(self, report: Report) -> bool:
        return report.output in self._stale

    @cached_property
    def _stale(self) -> set[Path]:
        reports = (job for job in self.pending if isinstance(job, Report))
        return {report.output for report in reports if not report.is_current}

    def news(self) -> list[str]:
        """The input of the rule `set_aside`, which in turn starts the stale reports."""
        return [self._new_file] if self._stale else []

    @cached_property
    def _new_file(self) -> str:
        """As an input, it is the only way to tell Snakemake that an output is out of date."""
        (folder := Path(".snakemake")).mkdir(exist_ok=True)
        descriptor, path = mkstemp(prefix="conceptgrid-stale-", dir=folder)
        os.close(descriptor)
        atexit.register(Path(path).unlink, missing_ok=True)
        return path

    def check_targets(self, rules: Iterable[str]) -> None:
        """Snakemake's own refusal names no mend, and it passes some files just as they exist."""
        jobs = self._plan.jobs.of(Job)
        known = {*rules, *(str(path) for job in jobs for path in (*job.targets, log_path(job)))}
        passes = {job.output.parent for job in self._plan.jobs.of(Pass)}
        for name in self._call.targets:
            path = Path(os.path.normpath(name))
            is_store = path.parent in passes and re.fullmatch(f"layers-{LAYERS}", path.name)
            if not (name in known or str(path) in known or is_store):
                raise InputError(f"This config has no target {name!r}. {self._hint(name, known)}")

    def _hint(self, name: str, known: set[str]) -> str:
        path = Path(os.path.relpath(name or os.curdir))
        for each in (path, *path.parents):
            if str(each) in known:
                return f"Did you mean {str(each)!r}?"
        hint = suggest(str(path), known)
        return hint if hint.startswith("Did") else "Name a table or a figure, or `download`."

    def check_options(self) -> None:
        """Refuse what would lose a user's file, or pass off old results as this config's."""
        call = self._call
        if call.only_reports and self._stale and not (call.is_module or call.targets):
            raise InputError(
                "The tables are not all this config's. Finish the study with `conceptgrid run`, "
                "then ask for --report."
            )
        if call.deletes_all:
            raise InputError(
                "--delete-all-output would also delete files of your own among the results. Use "
                "`conceptgrid clean`, or --forceall to make everything again."
            )
        # Without `onstart`, nothing can move a user's file out of a result that is to go.
        jobs = self._plan.jobs.of(Job) if call.real and not call.has_hooks else []
        again = self._forced | self._spoilt
        for job in (j for j in jobs if j.output in again and not isinstance(j, Report)):
            for path in job.outputs:
                for stranger in ledger_of(log_path(job)).strangers(path):
                    raise InputError(
                        f"Running {job.RULE} again would delete {stranger}, and conceptgrid has no "
                        "record of writing that as it is. Move or remove it, and run again."
                    )

    def jobs_making(self, outputs: set[Path]) -> list[Job]:
        """A target may also name a store of other layers than those that the config plans."""
        jobs = [job for job in self._plan.jobs.of(Job) if outputs.intersection(job.targets)]
        passes = {job.output.parent: job for job in self._plan.jobs.of(Pass)}
        for path in outputs - {job.output for job in jobs}:
            if path.parent in passes:
                jobs.append(passes[path.parent].at({"layers": path.name.removeprefix("layers-")}))
        return jobs

    def make_room(self, job: Job) -> None:
        """Snakemake deletes a job's outputs and its log before it starts the job."""
        ledger = ledger_of(log := log_path(job))
        for path in [] if isinstance(job, Report) else job.outputs:
            if job.output in self._spoilt:
                keep(path)  # Whole, since an edited model is of no use without its weights.
            ledger.make_room(path)
        # Snakemake itself leaves an empty log for a job that never started.
        if not (log.is_file() and log.stat().st_size == 0):
            ledger.make_room(log)


def _paths(jobs: Iterable[Job]) -> list[str]:
    return list(dict.fromkeys(str(path) for job in jobs for path in job.targets))


def _is_named(job: Job, name: str) -> bool:
    """By an output, or by its rule, which a host may have given a prefix."""
    return Path(name) in job.outputs or f"_{name}".endswith(f"_{job.RULE}")


def _made(path: Path) -> float:
    stamp = path / ".snakemake_timestamp"  # It stands for a folder's time.
    return (stamp if stamp.exists() else path).stat().st_mtime
