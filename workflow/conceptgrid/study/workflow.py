"""What the Snakefile does before and after its jobs, and what its rules ask of the plan."""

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
from conceptgrid.engine import machine, runs, warm
from conceptgrid.engine.job import RESULTS, Job
from conceptgrid.engine.only import Only
from conceptgrid.engine.reports import OUTDATED, Report, set_aside
from conceptgrid.engine.resources import Needs, default_threads, is_light
from conceptgrid.engine.running import FAILURE, Packed, plain_errors
from conceptgrid.errors import InputError
from conceptgrid.study import stages, uses
from conceptgrid.study.config import Config, validate
from conceptgrid.study.display import Display, Diverted
from conceptgrid.study.files import (
    BRIEF_VARIABLE,
    FILES_VARIABLE,
    ONLY_VARIABLE,
    default_files,
    near,
    read_config,
)
from conceptgrid.study.invocation import Invocation, asked_for, to_run
from conceptgrid.study.plan import Plan
from conceptgrid.study.terminal import printable

_MOST_CAUSES = 5


class Study:
    def __init__(self, workflow: Any, values: Mapping[str, Any]) -> None:
        """Validate the config that Snakemake was given, and plan its jobs."""
        self._workflow, self._call, self._started = workflow, Invocation.of(workflow), time.time()
        with plain_errors():
            if self._call.prefix:
                raise InputError("The module takes no `prefix`. Set `study` in its config instead.")
            config, only, files = _config(self._call, values)
            _name_awaited_files(config, Only(only), self._call.real)
            self.plan = Plan(config, self._call.real, only)
            if self._call.real and (moved := set_aside(config.folder, self.plan.reports)):
                folders = dict.fromkeys(str(path.parent / OUTDATED) for path in moved)
                print(f"Earlier results are set aside in {', '.join(folders)}.", file=sys.stderr)
            if self._call.real:
                uses.record(self.plan, files)
        brief = os.environ.pop(BRIEF_VARIABLE, None) and self._call.real
        self._diverted = Diverted(config.study) if brief else None
        self._display: Display | None = None
        plain = self._call.by_params and not (self._call.forces_all or self._call.forced)
        pending = stages.pending(self.plan) if self._call.real else []
        self._idle = plain and self._call.real and not pending
        """With nothing to do, Snakemake is spared the graph of jobs."""
        if self._call.real and not self._call.is_module:  # A host may yet change the environment.
            # The first job's imports go on beside the reading of the rules, if it is to run here.
            warm.start([name for job in pending[:1] if is_light(job.cost) for name in job.IMPORTS])
        self.needs = Needs(config.compute, lambda wildcards: self.job(wildcards).cost)
        self._heavy = {job.RULE for job in self.plan.jobs.of(Job) if not is_light(job.cost)}
        self._forced: set[Path] = set()
        """The outputs of the jobs that are forced, and of all that follow from them."""
        for job in self.plan.jobs.of(Job) if self._call.forces_all or self._call.forced else ():
            named = any(_is_named(job, name) for name in self._call.forced)
            follows = any(each.output in self._forced for each in job.needs)
            if self._call.forces_all or named or follows:
                self._forced.add(job.output)

    @property
    def variables(self) -> list[str]:
        """By which a cluster's jobs find this run's config."""
        return [runs.RUN_VARIABLE] * self._call.real

    @property
    def targets(self) -> list[str]:
        kept = [job for job in self.plan.jobs.of(Job) if job.KEPT and not self._idle]
        return _paths([*self.plan.reports, *kept])

    def job(self, wildcards: Any) -> Job:
        return self.plan.jobs.find(dict(wildcards.items()))

    def inputs(self, job: Job) -> list[str]:
        """A finished job stays finished when an input of it is removed, or made again.

        Snakemake always compares file times, and skips what follows an `ancient` input even where
        that is missing. So such a job does not declare the inputs that would start it.
        """
        paths = [] if self._idle and isinstance(job, Report) else _paths(job.needs)
        again = job.output in self._forced or isinstance(job, Report)
        if again or not all(map(Path.exists, job.outputs)):
            return paths
        made = min(map(_made, job.outputs))
        return [path for path in paths if Path(path).exists() and _made(Path(path)) <= made]

    def fixed(self, job: Job) -> Callable[[Any, Any], Packed]:
        """For `params:`, in the form that Snakemake does not track."""
        return lambda wildcards, input: Packed(job)

    def is_light(self, rule: str) -> bool:
        return rule not in self._heavy

    def start(self) -> None:
        with plain_errors():
            self.plan.download.run()
        if self._diverted and (jobs := self._to_run()):
            self._display = Display(jobs, self.plan.config.compute)

    def _to_run(self) -> list[Job]:
        outputs = to_run(self._workflow)
        return [job for job in self.plan.jobs.of(Job) if outputs.intersection(job.outputs)]

    def succeed(self) -> None:
        from conceptgrid.study.closing import print_results  # Planning does without pandas.
        from conceptgrid.study.findings import findings

        if self._display:
            self._display.stop()
        if self._diverted:
            self._diverted.explained = True
        asked = asked_for(self._workflow)
        for report in self.plan.reports:
            shown = any(path in asked or path.exists() for path in report.outputs)
            if shown and not report.is_current:
                sys.exit(f"{FAILURE}{report.outputs[0]} is not this config's. Run again.")
        paths = [report.folder / name for report in self.plan.reports for name in report.files]
        done = [path for path in paths if path in asked and path.exists()]
        if self._diverted:
            print("", *findings(self.plan.config.folder, done), sep="\n")
        else:
            print_results(self.plan.config.folder, done)
        if self.plan.only.asked:
            which = f"The tables, explorer and best probes are of {self.plan.only}."
            print(printable(f"{which} A plain run adds the rest."))

    def fail(self) -> None:
        """Say why jobs failed, and where their logs are."""
        if self._display:
            self._display.stop()
        logs = [p for p in (RESULTS / "logs").rglob("*.log") if p.stat().st_mtime >= self._started]
        causes: dict[str, Path] = {}
        for path in logs:
            for line in path.read_text("utf-8", "replace").splitlines():
                if line.startswith(FAILURE):
                    causes.setdefault(line, path)
        for line, path in list(causes.items())[:_MOST_CAUSES]:
            print(f"\n{printable(line)}\nIts log: {path}", file=sys.stderr)
        if len(causes) > _MOST_CAUSES:
            print("`conceptgrid status` lists the other failures.", file=sys.stderr)
        if self._diverted:
            self._diverted.explained = bool(causes)
            print(f"Snakemake's log: {self._diverted.path}", file=sys.stderr)


def _paths(jobs: Any) -> list[str]:
    return list(dict.fromkeys(str(path) for job in jobs for path in job.outputs))


def _is_named(job: Job, name: str) -> bool:
    """By an output, or by its rule, which a host may have given a prefix."""
    return Path(name) in job.outputs or f"_{name}".endswith(f"_{job.RULE}")


def _made(path: Path) -> float:
    stamp = path / ".snakemake_timestamp"  # It stands for a folder's time.
    return (stamp if stamp.exists() else path).stat().st_mtime


def _config(call: Invocation, given: Mapping[str, Any]) -> tuple[Config, list[str], list[Path]]:
    """Also what `--only` asks for, and the files that the config is from."""
    # The user may have edited the file by the time that a cluster's job starts.
    if call.is_job and (kept := runs.join()) and not call.given_config:
        values = yaml.safe_load(kept)
        only = values.pop("only", [])
        return validate(values), only, []
    values, origin, files = dict(given), "the config", list[Path]()
    only = os.environ.get(ONLY_VARIABLE, "").splitlines()
    if not call.given_config:  # Read again, since Snakemake's reader lets a repeated key pass.
        named = map(Path, filter(None, os.environ.get(FILES_VARIABLE, "").splitlines()))
        files = near([*call.files, *named])
        values, origin = read_config(files, call.overrides)
    compute = validate(values, origin).compute
    # A job must not ask its own node how many threads it was given.
    values["compute"] = dict(compute) | {"threads": compute.threads or default_threads()}
    # Only the local profile hands out GPUs; jobs must ask for it, so that they take turns.
    if call.shares_gpu and compute.gpu is None and machine.gpus():
        values["compute"]["gpu"] = True
    config = validate(values, origin)
    if call.real:
        # A host's config may hold any object, and its jobs are given it again.
        told = {"study": config.study} if call.given_config else values | {"only": only}
        _begin(call, config, yaml.safe_dump(told, sort_keys=False))
    return config, only, files or ([] if call.given_config else default_files())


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
