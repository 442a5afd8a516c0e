"""What the pieces around Snakemake cost and save: python -m tests.benchmarks.engine

It runs a study of a tiny model, in which nearly all the time goes around the jobs.
"""

import os
import subprocess
import sys
import time
from contextlib import chdir
from pathlib import Path
from tempfile import TemporaryDirectory

from conceptgrid.engine.job import Job
from conceptgrid.study.files import load_config
from conceptgrid.study.plan import Plan
from tests.workflow.project import Project

COMMAND = "from conceptgrid.cli import main; main()"
WITHOUT_SERVER = "from conceptgrid.engine.execution import warm; warm.start = lambda *_: None; "


def seconds(project, *arguments, prelude=""):
    started = time.perf_counter()
    done = subprocess.run(
        [sys.executable, "-c", prelude + COMMAND, *arguments],
        cwd=project.folder,
        capture_output=True,
        text=True,
    )
    if done.returncode:
        sys.exit(done.stdout + done.stderr)
    return time.perf_counter() - started


def show(what, taken):
    print(f"{what:52}{taken:7.2f} s", flush=True)


def time_planning(project):
    """A run that did work ends by planning again. Return the number of its jobs."""
    with chdir(project.folder):
        config = load_config([], {})
        Plan(config, False)
        started = time.perf_counter()
        count = len(Plan(config, False).jobs.of(Job))
    show(f"planning {count:,} jobs a second time", time.perf_counter() - started)
    return count


def main():
    os.environ.pop("CONCEPTGRID_WARM", None)
    with TemporaryDirectory() as folder:
        project = Project.create(Path(folder, "with"))
        project.configure(concepts={"variants": ["base"], "clusters": [4, 5, 6, 7]})
        cold = project.copy(Path(folder, "without"))
        count = time_planning(project)
        show(f"{count} jobs with the import server", seconds(project, "run"))
        show(f"{count} jobs without it", seconds(cold, "run", prelude=WITHOUT_SERVER))
        show("a run with nothing to do", seconds(project, "run"))
        show("`status` in its place", seconds(project, "status"))
        project.configure(concepts={"layers": "all", "clusters": list(range(2, 252))})
        count = time_planning(project)
        show(f"a dry run of {count:,} jobs", seconds(project, "run", "--dry-run"))
        by_snakemake = seconds(project, "run", "--dry-run", "--quiet", "rules")
        show("the same counts from Snakemake", by_snakemake)


if __name__ == "__main__":
    main()
