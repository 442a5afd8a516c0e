"""What the Snakefile does before and after its jobs."""

import base64
import os
import shutil
import sys
import time
from collections.abc import Iterable, Iterator, Mapping
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any

import yaml

from conceptgrid.corpus.tasks import awaited
from conceptgrid.engine.resources import default_threads
from conceptgrid.engine.running import DISK_FULL, FAILURE
from conceptgrid.errors import InputError
from conceptgrid.fingerprint import fingerprint
from conceptgrid.plan.context import Download
from conceptgrid.store.atomic import atomic, is_disk_full
from conceptgrid.study.config import RESULTS, Config, validate
from conceptgrid.study.files import read_config
from conceptgrid.study.plan import Plan

_STARTED = time.time()
_STATE = Path(".snakemake", "conceptgrid")
# Tells a cluster's jobs where the config lies as it was when the run began.
_CONFIG_VARIABLE = "CONCEPTGRID_RUN_CONFIG"
_COSTLY = ("activations", "clusterings", "dendrograms", "features", "models", "probes/fitted")
_LOCKED = (
    "Note: another run is active in this folder, or one was killed. If the folder cannot be locked "
    "and nothing is running (on a cluster, check `squeue`), run `conceptgrid run --unlock` and "
    "repeat your command. It goes on from the last finished part."
)


def plan_workflow(workflow: Any, values: Mapping[str, Any]) -> Plan:
    """Validate the config that Snakemake was given, and plan its jobs."""
    only_looks = workflow.output_settings.dryrun or {"--unlock", "--lint"} & set(sys.argv)
    real = workflow.is_main_process and not only_looks
    with _plain_errors():
        if workflow.modifier.is_main_snakefile():
            _narrow_rerun_triggers(workflow)
        elif workflow.modifier.path_modifier.prefix:
            raise InputError("The module takes no `prefix`. Set `study` in its config instead.")
        from_host = workflow.modifier.skip_configfile  # A module that was given its config.
        config = validate(values) if from_host else _config(workflow, real)
        _name_awaited_files(config, real)
        plan = Plan(config, real)
        if real:
            _age_unrecorded_reports(plan)
            if any(Path(".snakemake", "locks").glob("*.lock")):
                print(_LOCKED, file=sys.stderr)
            else:
                _accept_orphaned_outputs()
        return plan


def download(downloads: Iterable[Download]) -> None:
    with _plain_errors():
        for each in downloads:
            each.folder()


def report_success(workflow: Any, plan: Plan) -> None:
    from conceptgrid.study.closing import print_results  # Planning does without pandas.

    # Other targets may be those of an earlier config.
    current = {Path(path) for job in workflow.dag.jobs for path in job.output}
    print_results(plan.config.folder, [path for path in map(Path, plan.targets) if path in current])


def report_failure() -> None:
    """Repeat why jobs failed, below Snakemake's own account of it."""
    logs = [p for p in (RESULTS / "logs").rglob("*.log") if p.stat().st_mtime >= _STARTED]
    lines = (line for path in logs for line in path.read_text("utf-8", "replace").splitlines())
    for line in dict.fromkeys(line for line in lines if line.startswith(FAILURE)):
        print(f"\n{line}", file=sys.stderr)


def _name_awaited_files(config: Config, real: bool) -> None:
    sections = [section for section in (config.concepts, config.probes) if section]
    used = {name for section in sections for name in section.tasks or config.tasks}
    lines = [
        f"  {name}: {task.obtain}" + "".join(f"\n    {path}" for path in paths)
        for name, task in config.tasks.items()
        if (name in used or not sections) and (paths := awaited(task))
    ]
    if lines:
        message = "\n".join([f"This study needs files that are not in {Path.cwd()} yet:", *lines])
        if real:
            raise InputError(message)
        print(f"Note: {message}", file=sys.stderr)


def _config(workflow: Any, real: bool) -> Config:
    """A cluster's job plans again when it starts, and the user may have edited the file by then."""
    if not workflow.is_main_process and (kept := os.environ.get(_CONFIG_VARIABLE)):
        return validate(yaml.safe_load(Path(kept).read_bytes()))
    # Read again, since Snakemake's reader lets a repeated key pass.
    given = workflow.config_settings
    values, origin = read_config([_short(path) for path in given.configfiles], given.config or {})
    config = validate(values, origin)
    # Only the local profile hands out a GPU; jobs must ask for it, so that they take turns.
    shares_gpu = workflow.resource_settings.resources.get("gpu") and shutil.which("nvidia-smi")
    if shares_gpu and config.compute.gpu is None:
        compute = config.compute.model_copy(update={"gpu": True})
        config = config.model_copy(update={"compute": compute})
    if real:
        # A job must not ask its own node how many threads it was given.
        threads = config.compute.threads or default_threads()
        values["compute"] = config.compute.model_dump() | {"threads": threads}
        text = yaml.safe_dump(values, sort_keys=False)
        path = _STATE / f"{fingerprint(text)}.yaml"
        with atomic(path) as scratch:
            scratch.write_text(text)
        os.environ[_CONFIG_VARIABLE] = str(path)
    return config


def _narrow_rerun_triggers(workflow: Any) -> None:
    """Rerun for file times and parameters only. A job's name holds all that decides its result,
    while a reinstall, another environment or other shards would rerun it for nothing."""

    def triggers(self: Any) -> frozenset[Any]:
        asked = frozenset(self.dag_settings.rerun_triggers)
        return frozenset(t for t in asked if t.name in ("MTIME", "PARAMS")) or asked

    # No directive sets them, and the settings that hold them are made after the Snakefile is read.
    type(workflow).rerun_triggers = property(triggers)


def _age_unrecorded_reports(plan: Plan) -> None:
    """Snakemake's record of which grid a table shows is lost with .snakemake, so make it anew."""
    mark = _STATE / f"seen-{plan.config.study or ''}"
    if not mark.exists():
        for path in filter(os.path.isfile, plan.targets):
            os.utime(path, (1, 1))
        mark.parent.mkdir(parents=True, exist_ok=True)
        mark.touch()


def _accept_orphaned_outputs() -> None:
    """A job can outlive Snakemake, which then has its output marked as incomplete and would delete
    it. But a costly output gets its name only when it is whole."""
    for mark in Path(".snakemake", "incomplete").glob("[!@.]*"):
        with suppress(ValueError):
            output = Path(base64.urlsafe_b64decode(mark.name).decode())
            if output.exists() and any(output.is_relative_to(RESULTS / f) for f in _COSTLY):
                mark.unlink()


@contextmanager
def _plain_errors() -> Iterator[None]:
    try:
        yield
    except InputError as error:
        sys.exit(f"{FAILURE}{error}")
    except OSError as error:
        if is_disk_full(error):
            sys.exit(f"{FAILURE}{DISK_FULL}")
        raise


def _short(path: Path) -> Path:
    return path.relative_to(Path.cwd()) if path.is_relative_to(Path.cwd()) else path
