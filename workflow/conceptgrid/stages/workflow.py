"""What the Snakefile does before and after its jobs."""

import sys
import time
from collections.abc import Iterable, Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from conceptgrid.config.files import load_config
from conceptgrid.config.study import RESULTS, validate
from conceptgrid.errors import InputError
from conceptgrid.plan.context import Download
from conceptgrid.plan.study import Plan
from conceptgrid.stages.running import FAILURE

_STARTED = time.time()


def plan_workflow(workflow: Any, values: Mapping[str, Any]) -> Plan:
    """Validate the config that Snakemake was given, and plan its jobs."""
    if (settings := workflow.dag_settings) is not None:
        # A reinstall touches every script. Jobs carry their code's version in their names instead.
        settings.rerun_triggers = frozenset(t for t in settings.rerun_triggers if t.name != "CODE")
    with _plain_errors():
        if workflow.modifier.skip_configfile:  # As a module, given a config by the host workflow.
            config = validate(values)
        else:
            # Read again, since Snakemake's reader lets a repeated key pass.
            given = workflow.config_settings
            config = load_config([_short(path) for path in given.configfiles], given.config or {})
        return Plan(config, real=workflow.is_main_process and not workflow.output_settings.dryrun)


def download(downloads: Iterable[Download]) -> None:
    with _plain_errors():
        for each in downloads:
            each.folder()


def report_success(plan: Plan) -> None:
    from conceptgrid.report.closing import print_results  # Planning does without pandas.

    print_results(plan.config.folder, [Path(target) for target in plan.targets])


def report_failure() -> None:
    """Repeat why jobs failed, below Snakemake's own account of it."""
    logs = [p for p in (RESULTS / "logs").rglob("*.log") if p.stat().st_mtime >= _STARTED]
    lines = (line for path in logs for line in path.read_text("utf-8", "replace").splitlines())
    for line in dict.fromkeys(line for line in lines if line.startswith(FAILURE)):
        print(f"\n{line}", file=sys.stderr)


@contextmanager
def _plain_errors() -> Iterator[None]:
    try:
        yield
    except InputError as error:
        sys.exit(f"{FAILURE}{error}")


def _short(path: Path) -> Path:
    return path.relative_to(Path.cwd()) if path.is_relative_to(Path.cwd()) else path
