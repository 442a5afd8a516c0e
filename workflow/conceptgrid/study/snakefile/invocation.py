"""How Snakemake was called. Only this module reads its undocumented attributes.

A Snakefile is told none of this, yet must know whether it may write, which files its config came
from, and whether it is a module. tests/workflow/test_invocation.py fails when one of these
attributes changes.
"""

import inspect
import io
import os
import sys
from argparse import ArgumentParser, Namespace
from collections import defaultdict
from collections.abc import Callable, Iterable, Sequence
from contextlib import redirect_stderr
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Any, NoReturn, Self

from conceptgrid.engine.resources import SMALL
from conceptgrid.errors import InputError

if TYPE_CHECKING:
    from snakemake.iocontainers import Wildcards
    from snakemake.workflow import Workflow

# Options with which Snakemake runs no job.
_LOOKING = (
    "dag rulegraph filegraph d3dag summary detailed_summary lint unlock archive list_rules "
    "list_target_rules list_changes list_input_changes list_params_changes list_untracked "
    "list_conda_envs delete_all_output delete_temp_output cleanup_metadata cleanup_shadow "
    "conda_cleanup_envs conda_create_envs_only containerize container_cleanup_images "
    "generate_unit_tests print_compilation"
)
_SURROUNDINGS = ("conda_env", "container_img", "env_modules", "shadow_dir", "bench_record")


@dataclass(frozen=True)
class RunCommand:
    """What `conceptgrid run` was given beside Snakemake's own arguments."""

    files: list[Path]
    """The config files. Snakemake is not given them, because its reader takes only UTF-8."""
    only: list[str]
    brief: bool
    """Whether our own display takes the place of Snakemake's output."""


# What `run_snakemake` was given, with Snakemake's parsed options.
_launched: tuple[RunCommand, dict[str, Any]] | None = None


@dataclass(frozen=True)
class Invocation:
    """The facts about a call of Snakemake that the Snakefile depends on."""

    command: RunCommand | None
    """This is None if Snakemake was not started by `conceptgrid run`."""
    is_job: bool
    """Whether this is a cluster's job, which parses the Snakefile again when it starts."""
    real: bool
    """Whether jobs are to run, unlike in a dry run or with a flag such as --summary."""
    forces_all: bool
    forced: frozenset[str]
    """The rules and paths that are forced to run."""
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
    """Whether the config comes from a workflow that uses this one as a module."""
    files: list[Path]
    """The config files that Snakemake's command line names."""
    host_files: list[Path]
    """All that it has read, which includes those of a host's `configfile` directive."""
    overrides: dict[str, Any]
    shares_gpu: bool
    """Whether the profile counts GPUs as a resource that jobs take turns on."""
    group_size: int
    """How many small jobs a cluster is sent at once. It is 1 in a local run."""

    @classmethod
    def of(cls, workflow: "Workflow") -> Self:
        given = _options(workflow.is_main_process)
        reports = (given["report"] or given["reporter"]) and not given["report_after_run"]
        looks = reports or any(given[name] for name in _LOOKING.split())
        forced = [*(given["forcerun"] or ()), *(given["targets"] if given["force"] else ())]
        dry = workflow.output_settings.dryrun or given["executor"] == "dryrun"
        naming = ("targets", "forcerun", "until", "omit_from")
        return cls(
            command=_launched[0] if _launched else None,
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
            host_files=list(map(Path, workflow.configfiles)),
            overrides=dict(workflow.config_settings.config or {}),
            shares_gpu=bool(workflow.resource_settings.resources.get("gpu")),
            group_size=_group_size(workflow, given),
        )


def run_snakemake(arguments: Sequence[str], command: RunCommand) -> bool:
    """Run Snakemake in this process as its own `main` does, and return whether it succeeded."""
    from snakemake.cli import args_to_api
    from snakemake.exceptions import print_exception

    global _launched
    sys.argv = ["snakemake", *arguments]  # Snakemake quotes this in its log.
    parser, options = _parse(arguments, command.brief)
    _launched = command, vars(options)
    try:
        return args_to_api(options, parser)
    except Exception as error:
        print_exception(error)
        return False


def _parse(arguments: Sequence[str], quietly: bool) -> tuple[ArgumentParser, Namespace]:
    """Parse Snakemake's arguments, with one line for a mistake in place of its pages of usage."""
    from snakemake.cli import parse_args

    def refuse(problem: str) -> NoReturn:
        raise InputError(
            f"{problem.strip().rstrip('.')}. `snakemake --help` lists the flags that `run` "
            "passes on."
        )

    try:
        with redirect_stderr(said := io.StringIO()):
            parser, options = parse_args(list(arguments))
    except SystemExit as end:
        if not (end.code and said.getvalue()):
            raise
        refuse(said.getvalue().split(": error: ", 1)[-1])
    except Exception as error:  # Each flag's own reader raises what it likes.
        refuse(f"A flag has a value that Snakemake cannot read: {error}")
    if any(isinstance(count, int) and count < 1 for count in (options.cores, options.jobs)):
        refuse("--cores and --jobs take 1 or more, or no job could start")
    parse_overrides(options.config or [])
    if not quietly:
        sys.stderr.write(said.getvalue())
    return parser, options


def parse_overrides(pairs: Sequence[str]) -> dict[str, Any]:
    """Return the values of `--config`, as Snakemake reads them."""
    from snakemake.cli import parse_config

    try:
        return parse_config(pairs)
    except ValueError as error:
        raise InputError(f"--config takes KEY=VALUE. {error}") from None


def asked_for(workflow: "Workflow") -> set[Path]:
    """Return the outputs that a run's targets stand for, which may be only part of the study."""
    return {Path(path) for job in workflow.dag.jobs for path in job.output}


def to_run(workflow: "Workflow") -> set[Path]:
    """Return the outputs of the jobs that Snakemake has found to be due."""
    return {Path(path) for job in workflow.dag.needrun_jobs() for path in job.output}


def make_local(workflow: "Workflow", rules: Iterable[str]) -> None:
    """Do as the directive `localrules`, which takes no variable. A host may have renamed them."""
    workflow.localrules(*filter(None, map(workflow.modifier.avail_rulename, rules)))


def make_groups(
    workflow: "Workflow", rules: Iterable[str], is_grouped: Callable[["Wildcards"], bool]
) -> None:
    """Give each of these rules a group of its own, for those of its jobs that are grouped.

    The directive `group` in the shared rule would keep every rule from being local.
    """

    def group_of(group: str) -> Callable[["Wildcards"], str | None]:
        def find(wildcards: "Wildcards") -> str | None:
            # SLURM's plugin passes no `--group-components` on, and would start each job of a
            # group afresh. These settings exist only once the Snakefile has been parsed.
            if not workflow.is_main_process:
                workflow.group_settings.group_components = {SMALL: sys.maxsize}
            return group if is_grouped(wildcards) else None

        return find

    for name in filter(None, map(workflow.modifier.avail_rulename, rules)):
        workflow.get_rule(name).group = group_of(group := f"{SMALL}_{name}")
        workflow.parent_groupids[group] = SMALL  # So `--group-components` applies to them all.
        # With one of these in each submission, its jobs run in turn and share a core's memory.
        workflow.register_resource(SMALL, 1)
        workflow.resource_scopes[SMALL] = "local"


def before_scripts(workflow: "Workflow", script: str, run: Callable[..., bool]) -> None:
    """Offer `run` each job of the rules with this script, which starts only if that declines.

    `run` gets the job's params, log, threads and resources. A job that has an environment or a
    folder of its own always goes to its script.
    """

    def offer(usual: Callable[..., None], *arguments: Any) -> None:
        given = inspect.signature(usual).bind(*arguments).arguments
        is_plain = not any(given[name] for name in _SURROUNDINGS)
        if not (is_plain and run(*(given[x] for x in ("params", "log", "threads", "resources")))):
            usual(*arguments)

    for rule in workflow.rules:
        if rule.script == script and not isinstance(rule.run_func, partial):
            rule.run_func = partial(offer, rule.run_func)


def drop_rate_limit(workflow: "Workflow") -> None:
    """Drop the default limit of 100 jobs a second, once the scheduler exists. A user's own stays.

    Under a limit, each finished job adds a timer that wakes the scheduler every second for as long
    as any job waits. The scheduler's work then grows with the square of the jobs.
    """
    limit = workflow.scheduler.job_rate_limiter
    if limit and (limit.max_jobs, limit.timespan) == (100, 1):
        workflow.scheduler.job_rate_limiter = None


def keep_going(workflow: "Workflow") -> None:
    """Go on after a job fails. Snakemake passes no `--keep-going` on to a group's node."""
    workflow.scheduler.keepgoing = True


def rule_names(workflow: "Workflow") -> list[str]:
    return [rule.name for rule in workflow.rules]


def _group_size(workflow: "Workflow", given: dict[str, Any]) -> int:
    if not workflow.is_main_process:
        # A cluster's job only needs to know whether it is a group, and only those get this flag.
        return 2 if "--local-groupid" in sys.argv else 1
    if given["executor"] in (None, "local", "dryrun", "touch"):
        return 1
    return (given["group_components"] or {}).get(SMALL, 1)


def _options(main: bool) -> dict[str, Any]:
    """Return Snakemake's options, profiles included. Through its API there are none.

    Snakemake gives most of them to the workflow only after the Snakefile has been parsed. So under
    the plain `snakemake` command, its arguments have to be parsed a second time.
    """
    if _launched:
        return _launched[1]
    if not (main and "snakemake" in Path(sys.argv[0]).parts[-2:]):
        return defaultdict(bool)
    from snakemake.cli import parse_args

    with redirect_stderr(io.StringIO()):  # It has named the profiles once already.
        return vars(parse_args(sys.argv[1:])[1])
