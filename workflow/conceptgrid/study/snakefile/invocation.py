"""How Snakemake was called. Only this module reads its undocumented attributes.

A Snakefile is told none of this, yet must know whether it may write, which files its config came
from, and whether it is a module. Nothing is changed here. tests/workflow/test_invocation.py fails
when one of these attributes does.
"""

import io
import os
import sys
from collections import defaultdict
from collections.abc import Sequence
from contextlib import redirect_stderr
from dataclasses import dataclass
from pathlib import Path
from typing import Any, NoReturn, Self

from conceptgrid.errors import InputError

# Options with which Snakemake runs no job.
_LOOKING = (
    "dag rulegraph filegraph d3dag summary detailed_summary lint unlock archive list_rules "
    "list_target_rules list_changes list_input_changes list_params_changes list_untracked "
    "list_conda_envs delete_all_output delete_temp_output cleanup_metadata cleanup_shadow "
    "conda_cleanup_envs conda_create_envs_only containerize container_cleanup_images "
    "generate_unit_tests print_compilation"
)


@dataclass(frozen=True)
class Invocation:
    is_job: bool
    """A cluster's job plans again when it starts."""
    real: bool
    """Whether jobs are to run."""
    forces_all: bool
    forced: frozenset[str]
    """Rules and paths."""
    targets: list[str]
    """The rules and paths that the command line names, those to force or stop at included."""
    deletes_all: bool
    only_reports: bool
    """Whether it packs what is there into Snakemake's report."""
    has_hooks: bool
    """Whether `onstart` and the like are called."""
    locks: bool
    is_module: bool
    prefix: str | None
    given_config: bool
    """By the workflow that uses it as a module."""
    files: list[Path]
    overrides: dict[str, Any]
    shares_gpu: bool
    by_params: bool
    """Whether nothing but `params` can rerun a finished job."""

    @classmethod
    def of(cls, workflow: Any) -> Self:
        given = _options(workflow.is_main_process)
        reports = (given["report"] or given["reporter"]) and not given["report_after_run"]
        looks = reports or any(given[name] for name in _LOOKING.split())
        forced = [*(given["forcerun"] or ()), *(given["targets"] if given["force"] else ())]
        dry = workflow.output_settings.dryrun or given["executor"] == "dryrun"
        naming = ("targets", "forcerun", "until", "omit_from")
        return cls(
            is_job=not workflow.is_main_process,
            real=workflow.is_main_process and not (looks or dry),
            forces_all=bool(given["forceall"]),
            forced=frozenset(map(os.path.normpath, forced)),
            targets=[name for option in naming for name in given[option] or ()],
            deletes_all=given["delete_all_output"] and not dry,
            only_reports=bool(reports),
            has_hooks=workflow.modifier.is_main_snakefile() and not given["no_hooks"],
            locks=not given["nolock"],
            is_module=not workflow.modifier.is_main_snakefile(),
            prefix=workflow.modifier.path_modifier.prefix,
            given_config=workflow.modifier.skip_configfile,
            files=list(workflow.config_settings.configfiles),
            overrides=dict(workflow.config_settings.config or {}),
            shares_gpu=bool(workflow.resource_settings.resources.get("gpu")),
            by_params=[each.name for each in given["rerun_triggers"] or ()] == ["PARAMS"],
        )


def check_arguments(arguments: Sequence[str]) -> None:
    """Snakemake answers a wrong flag with pages of usage, and a wrong value with a traceback."""
    from snakemake.cli import get_argument_parser

    def refuse(problem: str) -> NoReturn:
        raise InputError(f"{problem}. `snakemake --help` lists the flags that `run` passes on.")

    parser = get_argument_parser()
    parser.error = refuse
    try:
        given = parser.parse_args(arguments)
    except InputError:
        raise
    except Exception as error:  # Each flag's own reader raises what it likes.
        refuse(f"A flag has a value that Snakemake cannot read: {str(error).rstrip('.')}")
    if any(isinstance(count, int) and count < 1 for count in (given.cores, given.jobs)):
        refuse("--cores and --jobs take 1 or more, or no job could start")
    parse_overrides(given.config or [])


def parse_overrides(pairs: Sequence[str]) -> dict[str, Any]:
    """The values of `--config`, as Snakemake reads them."""
    from snakemake.cli import parse_config

    try:
        return parse_config(pairs)
    except ValueError as error:
        raise InputError(f"--config takes KEY=VALUE. {error}") from None


def asked_for(workflow: Any) -> set[Path]:
    """After a run: the outputs that its targets stood for, which may be only part of the study."""
    return {Path(path) for job in workflow.dag.jobs for path in job.output}


def to_run(workflow: Any) -> set[Path]:
    """Before a run: the outputs of the jobs that it will do."""
    return {Path(path) for job in workflow.dag.needrun_jobs() for path in job.output}


def rule_names(workflow: Any) -> list[str]:
    return [rule.name for rule in workflow.rules]


def _options(main: bool) -> dict[str, Any]:
    """As Snakemake's own parser reads them, profiles included. Through its API there are none."""
    if not (main and "snakemake" in Path(sys.argv[0]).parts[-2:]):
        return defaultdict(bool)
    from snakemake.cli import parse_args

    with redirect_stderr(io.StringIO()):  # It has named the profiles once already.
        return vars(parse_args(sys.argv[1:])[1])
