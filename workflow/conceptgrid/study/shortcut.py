"""Runs that the plan answers alone, since Snakemake takes seconds to start and to list jobs."""

import os
import sys
from collections import Counter
from collections.abc import Sequence
from pathlib import Path

from conceptgrid.corpus.tasks import awaited
from conceptgrid.engine.execution import runs
from conceptgrid.errors import InputError
from conceptgrid.study.disk import uses
from conceptgrid.study.files import bundle, default_files, load_config, near
from conceptgrid.study.plan import Plan
from conceptgrid.study.progress.stages import pending

MOST_LISTED = 500


def answered(files: Sequence[Path], only: Sequence[str], dry: bool) -> bool:
    """Whether there was nothing to do, or a dry run had too many jobs to list and counted them.

    All else is left to Snakemake, and so is saying what is wrong.
    """
    if _has_profile() or any(runs.FOLDER.glob("*.run")) or any(runs.FOLDER.glob("*.dead")):
        return False
    try:
        config = load_config(files := near(files), {})
        if any(map(awaited, config.tasks.values())) or not (dry or config.folder.exists()):
            return False
        jobs = pending(plan := Plan(config, not dry, only), real=not dry)
        if not jobs and not dry:
            uses.record(plan, uses.Origin.of(files or default_files()), complete=True)
    except (InputError, OSError):
        return False
    if not jobs:
        print("Nothing to be done: all results are this config's.", file=sys.stderr)
    elif listed := dry and len(jobs) > MOST_LISTED:
        if not all(report.is_current for report in plan.reports):
            jobs.append(plan.set_aside)
        _print_counts(Counter([*(job.RULE for job in jobs), "all"]))
    return not jobs or listed


def _has_profile() -> bool:
    """One of the user's own can hold any of Snakemake's flags."""
    own = Path("profiles").resolve() != (bundle() / "profiles").resolve()
    return "SNAKEMAKE_PROFILE" in os.environ or (own and Path("profiles", "default").exists())


def _print_counts(counts: Counter[str]) -> None:
    """As Snakemake's own table, which scripts may read."""
    rows = [("job", "count"), ("-" * 20, "-" * 7), *counts.items(), ("total", counts.total())]
    print("Job stats:", *(f"{rule:20}  {count:>7}" for rule, count in rows), sep="\n")
    print("\nThis was a dry-run (flag -n). Add --verbose to list every job.")
