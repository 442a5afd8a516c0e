"""The config of a run, from wherever this call of Snakemake has it."""

import sys
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Self

import yaml

from conceptgrid.concepts.task_choice import TaskData
from conceptgrid.corpus.tasks import awaited, to_obtain
from conceptgrid.engine import machine
from conceptgrid.engine.execution import runs
from conceptgrid.engine.only import Only
from conceptgrid.engine.resources import default_threads
from conceptgrid.errors import InputError, printable
from conceptgrid.study.config import Config, validate
from conceptgrid.study.files import default_files, near, read_config
from conceptgrid.study.snakefile.invocation import Invocation


@dataclass(frozen=True)
class RunSettings:
    """The config of one run, with what its command line adds."""

    config: Config
    only: list[str]
    """What `--only` asks for."""
    files: list[Path]
    """The files that the config was read from."""
    for_jobs: dict[str, Any]
    """What a cluster's jobs get in place of those files, which the user may edit meanwhile."""

    @classmethod
    def read(cls, call: Invocation, given: Mapping[str, Any]) -> Self:
        """Read and validate the settings. `given` is the config as Snakemake has it."""
        if call.is_job and (text := runs.join()) and not call.given_config:
            values = yaml.safe_load(text)
            only, files = values.pop("only", []), list(map(Path, values.pop("files", [])))
            return cls(validate(values, files=files), only, files, {})
        values, origin, files = dict(given), "the config", near(call.files)
        only = call.command.only if call.command else []
        # The files are read again, since Snakemake's reader lets a repeated key pass.
        if not call.given_config:
            files += near(call.command.files if call.command else [])
            values, origin = read_config(files, call.overrides)
            files = files or default_files()
        compute = validate(values, origin).compute
        # Only the local profile hands out GPUs; jobs must ask for it, so that they take turns.
        gpus = len(machine.gpus()) if call.shares_gpu and compute.gpu is not False else 0
        # A job must not ask its own node how many threads it was given.
        values["compute"] = dict(compute) | {"threads": compute.threads or default_threads(gpus)}
        if gpus:
            values["compute"]["gpu"] = True
        config = validate(values, origin, call.host_files if call.given_config else files)
        if call.given_config:  # A host's config may hold any object, and its jobs get it again.
            return cls(config, only, files, {"study": config.study})
        return cls(config, only, files, values | {"only": only, "files": list(map(str, files))})


def name_awaited_files(config: Config, only: Only, real: bool) -> None:
    """Name the data that the user has yet to obtain. That is an error only in a real run."""
    sections = [section for section in (config.concepts, config.probes) if section]
    used = {name for section in sections for name in section.tasks or config.tasks}
    lines = [
        f"  {name}: {task.obtain}" + "".join(f"\n    {path}" for path in paths)
        for name, task in config.tasks.items()
        if only.allows({"task": name})
        if (name in used or not sections) and (paths := to_obtain(task))
    ]
    if lines:
        message = "\n".join([f"This study needs files that are not in {Path.cwd()} yet:", *lines])
        if real:
            raise InputError(message)
        print(f"Note: {message}", file=sys.stderr)


def name_unfetched_files(data: TaskData, is_job: bool) -> None:
    """Name what a real run would fetch from the hub. A cluster's job must find it all cached."""
    for name, fetched in data.fetched.items():
        if awaited(fetched.task) and is_job:
            raise InputError(
                f"The data of task {name} is not in this machine's Hugging Face cache. Set HF_HOME "
                "to a folder that the compute nodes share, and run again."
            )
        if awaited(fetched.task):
            note = f"Note: A run downloads {fetched.lacking}. Until then, its jobs are a guess."
            print(printable(note), file=sys.stderr)
