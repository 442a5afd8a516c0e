"""A long dry run, which only counts its jobs. Snakemake takes ten times as long over that."""

import os
from collections import Counter
from collections.abc import Sequence
from pathlib import Path

from conceptgrid.corpus.tasks import awaited
from conceptgrid.errors import InputError
from conceptgrid.study.files import bundle, load_config
from conceptgrid.study.plan import Plan
from conceptgrid.study.progress.stages import pending

MOST_LISTED = 500


def count_if_long(files: Sequence[Path], only: Sequence[str]) -> bool:
    """Print the jobs that are left by rule if they are too many to list, and return whether so."""
    if _has_own_profile():
        return False
    try:
        plan = Plan(load_config(files, {}), False, only)
        jobs = pending(plan)
    except (InputError, OSError):  # The Snakefile will say what is wrong.
        return False
    if len(jobs) <= MOST_LISTED or any(map(awaited, plan.data.tasks.values())):
        return False
    if not all(report.is_current for report in plan.reports):
        jobs.append(plan.set_aside)
    counts = Counter([*(job.RULE for job in jobs), "all"])
    # The table has the form of Snakemake's own, which scripts may read.
    rows = [("job", "count"), ("-" * 20, "-" * 7), *counts.items(), ("total", counts.total())]
    print("Job stats:", *(f"{rule:20}  {count:>7}" for rule, count in rows), sep="\n")
    print("\nThis was a dry-run (flag -n). Add --verbose to list every job.")
    return True


def _has_own_profile() -> bool:
    """Whether the user has a profile of their own, whose flags could change what is due."""
    own = Path("profiles").resolve() != (bundle() / "profiles").resolve()
    return "SNAKEMAKE_PROFILE" in os.environ or (own and Path("profiles", "default").exists())
