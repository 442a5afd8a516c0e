"""What the Snakefile does before and after its jobs, and what its rules ask of the plan."""

import atexit
import os
import subprocess
import sys
import time
from collections.abc import Callable, Mapping
from contextlib import suppress
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import yaml

from conceptgrid.corpus.tasks import awaited
from conceptgrid.engine import machine
from conceptgrid.engine.execution import runs, warm
from conceptgrid.engine.execution.script import FAILURE, Packed, plain_errors
from conceptgrid.engine.job import Job
from conceptgrid.engine.only import Only
from conceptgrid.engine.ownership import kept
from conceptgrid.engine.records import LOGS
from conceptgrid.engine.reports import outdated_ledger
from conceptgrid.engine.resources import Needs, default_threads, is_light
from conceptgrid.errors import InputError, brief, printable
from conceptgrid.study.config import Config, validate
from conceptgrid.study.disk import uses
from conceptgrid.study.files import (
    BRIEF_VARIABLE,
    FILES_VARIABLE,
    ONLY_VARIABLE,
    default_files,
    near,
    read_config,
)
from conceptgrid.study.plan import Plan
from conceptgrid.study.progress.display import Display, Diverted
from conceptgrid.study.progress.interruption import interrupted
from conceptgrid.study.snakefile.inputs import Due
from conceptgrid.study.snakefile.invocation import Invocation, asked_for, rule_names, to_run

_MOST_CAUSES = 5


class Study:
    def __init__(self, workflow: Any, values: Mapping[str, Any]) -> None:
        """Validate the config that Snakemake was given, and plan its jobs."""
        self._workflow, self._call, self._started = workflow, Invocation.of(workflow), time.time()
        with plain_errors():
            if self._call.prefix:
                raise InputError("The module takes no `prefix`. Set `study` in its config instead.")
            config, self._only, files = _config(self._call, values)
            _name_awaited_files(config, Only(self._only), self._call.real)
            self.plan = Plan(config, self._call.real, self._only)
            self.due = Due(self.plan, self._call)
            self.due.check_options()
            self._origin = uses.Origin.of(files, self._call.overrides)
            if self._call.real:
                uses.record(self.plan, self._origin, complete=not self.due.pending)
                before = len(kept.moves()), outdated_ledger(config.folder).files
                atexit.register(_tell_what_moved, config.folder, *before)
        self._brief = os.environ.pop(BRIEF_VARIABLE, None)
        """None unless `conceptgrid run` started Snakemake; then empty if it is to be verbose."""
        self._diverted = Diverted(config.study) if self._brief and self._call.real else None
        self._display: Display | None = None
        if self._call.real and not self._call.is_module:  # A host may yet change the environment.
            # The first job's imports go on beside the reading of the rules, if it is to run here.
            first = self.due.pending[:1]
            warm.start([name for job in first if is_light(job.cost) for name in job.IMPORTS])
        self.needs = Needs(config.compute, lambda wildcards: self.job(wildcards).cost)
        self._heavy = {job.RULE for job in self.plan.jobs.of(Job) if not is_light(job.cost)}

    @property
    def variables(self) -> list[str]:
        """By which a cluster's jobs find this run's config."""
        return [runs.RUN_VARIABLE] if self._call.real else []

    def job(self, wildcards: Any) -> Job:
        return self.plan.jobs.find(dict(wildcards.items()))

    def fixed(self, job: Job) -> Callable[[Any, Any], Packed]:
        """For `params:`, in the form that Snakemake does not track."""
        return lambda wildcards, input: Packed(job)

    def is_light(self, rule: str) -> bool:
        return rule not in self._heavy

    def check_targets(self) -> None:
        """Once all rules are known. Another's Snakefile may add more, so only for our command."""
        if self._brief is not None:
            with plain_errors():
                self.due.check_targets(rule_names(self._workflow))

    def start(self) -> None:
        jobs = self.due.jobs_making(to_run(self._workflow))
        with plain_errors():
            self.plan.download.run()
            for job in [*jobs, self.plan.set_aside, self.plan.download]:
                self.due.make_room(job)
        if self._diverted and jobs:
            self._display = Display(jobs, self.plan.config.compute)

    def succeed(self) -> None:
        from conceptgrid.study.closing import print_results  # Planning does without pandas.
        from conceptgrid.study.findings import findings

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
            print("", *findings(self.plan.config.folder, done), sep="\n")
        else:
            print_results(self.plan.config.folder, done)
        if self.plan.only.asked:
            which = f"The tables, explorer and best probes are of {self.plan.only}."
            print(printable(f"{which} A plain run adds the rest."))

    def _require_same_inputs(self) -> None:
        """A file may have changed after the jobs read it. The same config then plans others."""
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


def _tell_what_moved(folder: Path, moves: int, outdated: Mapping[Path, object]) -> None:
    """At a run's end, however it ends. It began with this many `moves`, and these `outdated`."""
    now = outdated_ledger(folder).files
    new = (file for file in now if now[file] != outdated.get(file) and file.exists())
    if tops := sorted({folder.joinpath(*file.relative_to(folder).parts[:2]) for file in new}):
        print(f"Earlier results are set aside in {', '.join(map(str, tops))}.", file=sys.stderr)
    if lines := kept.moves()[moves:]:
        print(kept.notice(lines), file=sys.stderr)


def _config(call: Invocation, given: Mapping[str, Any]) -> tuple[Config, list[str], list[Path]]:
    """Also what `--only` asks for, and the files that the config is from."""
    # The user may have edited the file by the time that a cluster's job starts.
    if call.is_job and (text := runs.join()) and not call.given_config:
        values = yaml.safe_load(text)
        only, files = values.pop("only", []), list(map(Path, values.pop("files", [])))
        return validate(values, files=files), only, []
    values, origin, files = dict(given), "the config", near(call.files)
    only = os.environ.get(ONLY_VARIABLE, "").splitlines()
    if not call.given_config:  # Read again, since Snakemake's reader lets a repeated key pass.
        named = map(Path, filter(None, os.environ.get(FILES_VARIABLE, "").splitlines()))
        files += near(named)
        values, origin = read_config(files, call.overrides)
    compute = validate(values, origin).compute
    # A job must not ask its own node how many threads it was given.
    values["compute"] = dict(compute) | {"threads": compute.threads or default_threads()}
    # Only the local profile hands out GPUs; jobs must ask for it, so that they take turns.
    if call.shares_gpu and compute.gpu is None and machine.gpus():
        values["compute"]["gpu"] = True
    files = files or ([] if call.given_config else default_files())
    config = validate(values, origin, files)
    if call.real:
        # A host's config may hold any object, and its jobs are given it again.
        more = {"only": only, "files": list(map(str, files))}
        told = {"study": config.study} if call.given_config else values | more
        _begin(call, config, yaml.safe_dump(told, sort_keys=False))
    return config, only, files


def _begin(call: Invocation, config: Config, text: str) -> None:
    """Refuse a study that another run is working on, and clear the lock that a dead one left."""
    live, dead = runs.begin(text)

    def of_this_study(run: Path) -> bool:
        with suppress(FileNotFoundError):
            return str(yaml.safe_load(run.read_text()).get("study") or "") == (config.study or "")
        return False

    for run in filter(of_this_study, live if call.locks else ()):
        raise InputError(
            f"Another run is working on this study: {runs.describe(run)}. Wait for it, or "
            f"stop it. One on another host counts as dead after {runs.SILENT_SECONDS} s."
        )
    if live and call.locks and any(map(of_this_study, dead)):
        raise InputError(
            "A killed run of this study left its lock, which cannot be cleared while another "
            f"study runs here: {runs.describe(live[0])}. Run again when that has ended."
        )
    # Snakemake can only clear all locks at once, and a module's host may have runs of its own.
    if dead and not (live or call.is_module):
        print("Clearing the lock of a run that was killed.", file=sys.stderr)
        with TemporaryDirectory() as folder:
            (empty := Path(folder, "Snakefile")).write_text("rule nothing:\n    input: []\n")
            unlock = ["-m", "snakemake", "--unlock", "--profile=none", f"--snakefile={empty}"]
            subprocess.run([sys.executable, *unlock], check=True, capture_output=True)
        for run in dead:
            run.unlink()


def _name_awaited_files(config: Config, only: Only, real: bool) -> None:
    sections = [section for section in (config.concepts, config.probes) if section]
    used = {name for section in sections for name in section.tasks or config.tasks}
    lines = [
        f"  {name}: {task.obtain}" + "".join(f"\n    {path}" for path in paths)
        for name, task in config.tasks.items()
        if only.allows({"task": name})
        if (name in used or not sections) and (paths := awaited(task))
    ]
    if lines:
        message = "\n".join([f"This study needs files that are not in {Path.cwd()} yet:", *lines])
        if real:
            raise InputError(message)
        print(f"Note: {message}", file=sys.stderr)
