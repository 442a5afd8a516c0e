"""How Snakemake was called. Only this module reads anything of Snakemake's that is not documented.

A Snakefile is told none of this, yet must know whether it may write, which files its config came
from, and whether it is a module. Nothing is changed here. tests/workflow/test_invocation.py fails
when one of these attributes does.
"""

import sys
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Self

# Flags with which Snakemake runs no job. Each stands for all that begin with it.
_LOOKING = (
    "--dag --rulegraph --filegraph --d3dag --summ -S --detailed-summary -D --lint --unlock "
    "--report --list -l --lt --lc --li --lp --lu --archive --delete- --cleanup- --cm "
    "--conda-cleanup --conda-create --container --generate-unit-tests --print-compilation"
)


@dataclass(frozen=True)
class Invocation:
    is_job: bool
    """A cluster's job plans again when it starts."""
    real: bool
    """Whether jobs are to run."""
    forces: bool
    locks: bool
    is_module: bool
    prefix: str | None
    given_config: bool
    """By the workflow that uses it as a module."""
    files: list[Path]
    overrides: dict[str, Any]
    shares_gpu: bool

    @classmethod
    def of(cls, workflow: Any) -> Self:
        looks = _given(*_LOOKING.split()) and not _given("--report-after-run")
        return cls(
            is_job=not workflow.is_main_process,
            real=workflow.is_main_process and not (looks or workflow.output_settings.dryrun),
            forces=_given("--force", "-f", "-F", "-R"),
            locks=not _given("--nolock"),
            is_module=not workflow.modifier.is_main_snakefile(),
            prefix=workflow.modifier.path_modifier.prefix,
            given_config=workflow.modifier.skip_configfile,
            files=list(workflow.config_settings.configfiles),
            overrides=dict(workflow.config_settings.config or {}),
            shares_gpu=bool(workflow.resource_settings.resources.get("gpu")),
        )


def asked_for(workflow: Any) -> set[Path]:
    """After a run: the outputs that its targets stood for, which may be only part of the study."""
    return {Path(path) for job in workflow.dag.jobs for path in job.output}


def _given(*flags: str) -> bool:
    return any(argument.startswith(flags) for argument in sys.argv[1:])
