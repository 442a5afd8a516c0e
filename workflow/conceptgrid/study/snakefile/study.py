"""The study as the Snakefile sees it: what its rules ask of the plan, and its hooks.

Nothing under results/ is written or moved until Snakemake has decided what is due and calls
`start`. The exception is a call without hooks, such as a module's.
"""

import atexit
import sys
import time
from collections.abc import Callable, Mapping
from contextlib import suppress
from pathlib import Path
from typing import TYPE_CHECKING, Any

import yaml

from conceptgrid.concepts.profiles.names_file import default_names_file
from conceptgrid.engine import memo
from conceptgrid.engine.execution import runs, warm
from conceptgrid.engine.execution.script import FAILURE, PickledJob, plain_errors, run_forked
from conceptgrid.engine.job import Job
from conceptgrid.engine.only import Only
from conceptgrid.engine.ownership import kept
from conceptgrid.engine.records import LOGS
from conceptgrid.engine.reports import outdated_ledger
from conceptgrid.engine.resources import SMALL, Requests
from conceptgrid.errors import InputError, brief, printable
from conceptgrid.study.config import Config
from conceptgrid.study.disk import space, uses
from conceptgrid.study.plan import Plan
from conceptgrid.study.progress.display import Display, DivertedOutput
from conceptgrid.study.progress.interruption import interrupted
from conceptgrid.study.snakefile import safeguards
from conceptgrid.study.snakefile.groups import grouped_jobs, local_rules
from conceptgrid.study.snakefile.inputs import JobInputs
from conceptgrid.study.snakefile.invocation import (
    Invocation,
    asked_for,
    before_scripts,
    drop_rate_limit,
    keep_going,
    make_groups,
    make_local,
    rule_names,
    to_run,
)
from conceptgrid.study.snakefile.locks import claim_study
from conceptgrid.study.snakefile.settings import (
    RunSettings,
    name_awaited_files,
    name_unfetched_files,
)

if TYPE_CHECKING:
    from snakemake.iocontainers import InputFiles, Wildcards
    from snakemake.workflow import Workflow

_MOST_CAUSES = 5


class Study:
    """One call of the Snakefile: its config, its plan, and what its hooks do."""

    def __init__(self, workflow: "Workflow", values: Mapping[str, Any]) -> None:
        """Validate the config that Snakemake was given, and plan its jobs."""
        call = Invocation.of(workflow)
        self._workflow, self._call, self._started = workflow, call, time.time()
        self._is_recorded = False
        with plain_errors():
            if call.prefix:
                raise InputError("The module takes no `prefix`. Set `study` in its config instead.")
            settings = RunSettings.read(call, values)
            config, self._only = settings.config, settings.only
            if call.real:
                claim_study(call, config, yaml.safe_dump(settings.for_jobs, sort_keys=False))
                memo.postpone_writes()
            name_awaited_files(config, Only(self._only), call.real)
            self.plan = Plan(config, call.real, self._only)
            name_unfetched_files(self.plan.data, call.is_job)
            self.inputs = JobInputs(self.plan, call)
            safeguards.check_options(self.plan, call, self.inputs)
            self._origin = uses.Origin.of(settings.files, call.overrides)
            if call.real:
                before = len(kept.moves()), outdated_ledger(config.folder).files
                atexit.register(_tell_of_unread_names, config)
                atexit.register(_tell_what_moved, config.folder, *before)
                atexit.register(self._record_if_never_started)
            if call.real and not call.has_hooks:
                self._record_plan()
        is_brief = call.real and call.command and call.command.brief and not call.is_module
        self._diverted = DivertedOutput(config.study) if is_brief else None
        self._display: Display | None = None
        self._grouped = grouped_jobs(self.plan.jobs.of(Job), config.compute, call.group_size)
        self.requests = Requests(
            config.compute,
            lambda wildcards: self.job(wildcards).cost,
            self._group_size if self._grouped else None,
        )

    @property
    def variables(self) -> list[str]:
        """The environment variables by which a cluster's jobs find this run's config."""
        return [runs.RUN_VARIABLE] if self._call.real else []

    def job(self, wildcards: "Wildcards") -> Job:
        return self.plan.jobs.find(dict(wildcards.items()))

    def reads(self, *kinds: str) -> Callable[["Wildcards"], dict[str, list[str]]]:
        """Return the input function of a rule whose jobs read results of these kinds."""
        return lambda wildcards: self.inputs.by_kind(self.job(wildcards), kinds)

    def untracked(self, job: Job) -> Callable[["Wildcards", "InputFiles"], PickledJob]:
        """Return the job for `params:`, in the form that Snakemake does not track."""
        return lambda wildcards, input: PickledJob(job)

    def place_small_jobs(self) -> None:
        """Keep light rules off the cluster, and have the other small jobs submitted in groups."""
        make_local(self._workflow, local_rules(self.plan.jobs.of(Job)))
        rules = {job.RULE for job in self._grouped.values()}
        make_groups(self._workflow, rules, lambda wildcards: self._group_size(wildcards) > 1)

    def _group_size(self, wildcards: "Wildcards") -> int:
        return self._call.group_size if self.job(wildcards).output in self._grouped else 1

    def fork_local_jobs(self, script: str) -> None:
        """Have a server fork the jobs that run here, in place of starting this script for each."""
        if self._call.real:
            warm.start()
        if self._call.real or self._grouped:
            before_scripts(self._workflow, script, self._fork)

    def _fork(
        self, params: Any, log: list[str], threads: int, resources: Mapping[str, Any]
    ) -> bool:
        """Run a job in a copy of the server. Return False if it has to be left to its script."""
        from snakemake.exceptions import WorkflowError

        if not isinstance(params.get("job"), PickledJob):  # A host's script may have the same name.
            return False
        if self._call.is_job and resources.get(SMALL):
            keep_going(self._workflow)
            warm.start()  # On a cluster's node, only a group gains by a server.
        try:
            status = run_forked(params.job.job, Path(log[0]), threads, resources)
        except InterruptedError as error:
            raise WorkflowError(str(error)) from None
        if status:
            raise WorkflowError(f"The job failed with exit status {status}.")
        return status is not None

    def check_targets(self) -> None:
        """Check the targets of `conceptgrid run`. Under `snakemake`, a host may add more rules."""
        if self._call.command and self._call.targets and not self._call.is_module:
            with plain_errors():
                rules = rule_names(self._workflow)
                safeguards.check_targets(self.plan.jobs, self._call.targets, rules)

    def start(self) -> None:
        """Prepare for the jobs that Snakemake has found to be due."""
        drop_rate_limit(self._workflow)
        jobs = safeguards.jobs_making(self.plan.jobs, to_run(self._workflow))
        with plain_errors():
            for problem in space.shortages(jobs):
                raise InputError(f"{problem} No job was started.")
        with plain_errors():
            self.inputs.reset_time()
            self._record_plan()
            self.plan.download.run()
            for job in jobs:
                safeguards.make_room(job, self.inputs.is_altered(job))
            for job in (self.plan.set_aside, self.plan.download):
                safeguards.make_room(job)
        if self._diverted and jobs:
            self._display = Display(jobs, self.plan.config.compute)

    def _record_plan(self) -> None:
        """Write what planning found out, and note which results `clean` has to keep."""
        self._is_recorded = True
        memo.write_postponed()
        uses.record(self.plan, self._origin, complete=not self.inputs.stale_reports)

    def _record_if_never_started(self) -> None:
        """Record the plan at the exit, since Snakemake calls no hook if nothing is due."""
        if not self._is_recorded:
            with suppress(OSError, InputError):  # The results may be read-only.
                self._record_plan()

    def succeed(self) -> None:
        """Check that what was asked for is current, and say what the study found."""
        from conceptgrid.study.closing import print_results  # Planning does without pandas.
        from conceptgrid.study.findings import findings, laid_out

        if self._display:
            self._display.stop()
        if self._diverted:
            self._diverted.explained = True
        asked = asked_for(self._workflow)
        made = [report for report in self.plan.reports if report.output in asked]
        with plain_errors():
            for report in (each for each in made if not each.is_current):
                raise InputError(f"{report.outputs[0]} is not this config's. Run again.")
            self._require_same_inputs()
            uses.record(self.plan, self._origin, complete=len(made) == len(self.plan.reports))
        done = [report.folder / name for report in made for name in report.files]
        if self._diverted:
            print("", laid_out(findings(self.plan.config.folder, done)), sep="\n")
        else:
            print_results(self.plan.config.folder, done)
        if self.plan.only.asked:
            which = f"The tables, explorer and best probes are of {self.plan.only}."
            print(printable(f"{which} A plain run adds the rest."))

    def _require_same_inputs(self) -> None:
        """Plan once more, which gives other jobs if a file changed after the jobs had read it."""
        self.plan.require_same_models()  # It can name the file.
        now = Plan(self.plan.config, False, self._only)
        names = [{job.name for job in plan.jobs.of(Job)} for plan in (self.plan, now)]
        if names[0] != names[1] or now.concept_names != self.plan.concept_names:
            raise InputError(
                "A file that the study reads changed during this run, so its results are already "
                "out of date. Run again."
            )

    def fail(self) -> None:
        """Say why jobs failed, and where their logs are."""
        if self._display:
            self._display.stop()
        if interrupted.is_set():
            return
        logs = filter(Path.is_file, LOGS.glob("*/*.log"))
        causes: dict[str, Path] = {}
        for path in (each for each in logs if each.stat().st_mtime >= self._started):
            for line in path.read_text("utf-8", "replace").splitlines():
                if line.startswith(FAILURE):
                    causes.setdefault(line, path)
        for line, path in list(causes.items())[:_MOST_CAUSES]:
            print(f"\n{brief(line)}\nIts log: {path}", file=sys.stderr)
        if len(causes) > _MOST_CAUSES:
            print("`conceptgrid status` lists the other failures.", file=sys.stderr)
        if self._diverted:
            self._diverted.explained = bool(causes)
            print(f"Snakemake's log: {self._diverted.path}", file=sys.stderr)


def _tell_of_unread_names(config: Config) -> None:
    if not config.report.names and (path := default_names_file(config.study)).is_file():
        print(
            f"The results do not use your names in {path}. "
            f"Add `report: {{names: {path}}}` to the config, and run again.",
            file=sys.stderr,
        )


def _tell_what_moved(folder: Path, moves: int, outdated: Mapping[Path, object]) -> None:
    """Tell the user what has moved since there were this many `moves` and these `outdated`."""
    now = outdated_ledger(folder).files
    new = (file for file in now if now[file] != outdated.get(file) and file.exists())
    if tops := sorted({folder.joinpath(*file.relative_to(folder).parts[:2]) for file in new}):
        print(f"Earlier results are set aside in {', '.join(map(str, tops))}.", file=sys.stderr)
    if lines := kept.moves()[moves:]:
        print(kept.notice(lines), file=sys.stderr)
