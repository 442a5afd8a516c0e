"""The inputs that each job declares, from which Snakemake decides what is due.

Snakemake runs a job if an output is missing, or if an input is newer or is made again. A job
declares all that it reads, with two exceptions:

- A finished result leaves out the inputs that would start it again for nothing. Its path already
  holds the fingerprint of its inputs.
- A job whose output exists but is not right gets one more input, which is newer than that output.

tests/workflow/test_snakemake.py shows why Snakemake's own settings cannot do either.
"""

import atexit
import os
from collections.abc import Iterable, Sequence
from functools import cached_property
from pathlib import Path
from tempfile import mkstemp

from conceptgrid.engine.job import Job
from conceptgrid.engine.memo import Memo
from conceptgrid.engine.records import is_altered
from conceptgrid.engine.reports import Report
from conceptgrid.study.plan import Plan
from conceptgrid.study.snakefile.invocation import Invocation

# The coarsest file systems keep times to two seconds.
_TIME_STEP = 2


class JobInputs:
    """Answers the rules' input functions, which Snakemake calls while it builds its graph."""

    def __init__(self, plan: Plan, call: Invocation) -> None:
        self._plan, self._call, self._memo = plan, call, Memo(write=call.real)
        self._altered: dict[Path, bool] = {}
        self._is_dated_ahead = False

    def of_study(self) -> list[str]:
        """Return the inputs of the rule `all`."""
        return _paths(self._plan.wanted)

    def by_kind(self, job: Job, kinds: Sequence[str]) -> dict[str, list[str]]:
        """Return the named inputs of a job whose rule says that it reads these kinds."""
        needed: dict[str, list[Job]] = {kind: [] for kind in kinds}
        for each in job.needs:
            if each.KIND not in needed:
                raise LookupError(f"Rule {job.RULE} reads {each.KIND!r}, but does not say so.")
            needed[each.KIND].append(each)
        inputs = {kind: self.of(job, own) for kind, own in needed.items()}
        if self.is_altered(job):
            inputs["altered"] = [self._file_newer_than(job.outputs)]
        return inputs

    def of(self, job: Job, needed: Iterable[Job]) -> list[str]:
        """Return the outputs of the `needed` jobs that `job` declares."""
        is_finished = all(map(Path.exists, job.outputs)) and not self.is_altered(job)
        if not is_finished or isinstance(job, Report) or self.is_forced(job):
            return _paths(needed)
        made = min(map(_time_made, job.outputs))
        paths = _paths(each for each in needed if not self.is_altered(each))
        return [path for path in paths if Path(path).exists() and _time_made(Path(path)) <= made]

    def if_any_stale(self) -> list[str]:
        """Return an input that starts the rule `set_aside`, and through it the stale reports."""
        if not self.stale_reports:
            return []
        # If its own output is missing, Snakemake goes by the times of the reports.
        reports = (path for report in self._plan.reports for path in report.targets)
        return [self._file_newer_than([self._plan.set_aside.output, *reports])]

    @cached_property
    def stale_reports(self) -> set[str]:
        """The rules of the reports that are absent, edited, or made from another config."""
        reports = [] if self._call.is_job else self._plan.reports
        return {report.RULE for report in reports if not report.is_current}

    def is_altered(self, job: Job) -> bool:
        """Whether the job's result was no longer as it was written, when this run first looked."""
        if job.output not in self._altered:
            self._altered[job.output] = not self._call.is_job and is_altered(job, self._memo)
        return self._altered[job.output]

    def is_forced(self, job: Job) -> bool:
        """Whether the command line forces this job, or one that it follows from."""
        return self._call.forces_all or job.output in self._forced

    @cached_property
    def _forced(self) -> set[Path]:
        forced: set[Path] = set()
        for job in self._plan.jobs.of(Job) if self._call.forced else ():
            named = any(_is_named(job, name) for name in self._call.forced)
            if named or any(each.output in forced for each in job.needs):
                forced.add(job.output)
        return forced

    def reset_time(self) -> None:
        """Date the extra input now, since Snakemake refuses an output that is older than it."""
        if self._is_dated_ahead:
            os.utime(self._new_file)

    def _file_newer_than(self, outputs: Iterable[Path]) -> str:
        """Return the extra input. Outputs may be dated ahead of it, by another machine's clock."""
        made = max((_time_made(path) for path in outputs if path.exists()), default=0)
        if made >= _time_made(Path(self._new_file)):
            os.utime(self._new_file, (made + _TIME_STEP, made + _TIME_STEP))
            self._is_dated_ahead = True
        return self._new_file

    @cached_property
    def _new_file(self) -> str:
        """An empty file that lasts for this run. It lies where a cluster's nodes can see it."""
        (folder := Path(".snakemake")).mkdir(exist_ok=True)
        descriptor, path = mkstemp(prefix="conceptgrid-stale-", dir=folder)
        os.close(descriptor)
        atexit.register(Path(path).unlink, missing_ok=True)
        return path


def _paths(jobs: Iterable[Job]) -> list[str]:
    return list(dict.fromkeys(str(path) for job in jobs for path in job.targets))


def _is_named(job: Job, name: str) -> bool:
    """Whether `name` is an output of the job, or its rule with any prefix that a host gave it."""
    return Path(name) in job.outputs or f"_{name}".endswith(f"_{job.RULE}")


def _time_made(path: Path) -> float:
    stamp = path / ".snakemake_timestamp"  # Snakemake dates a folder by this file.
    return (stamp if stamp.exists() else path).stat().st_mtime
