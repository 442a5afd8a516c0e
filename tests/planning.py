"""Plans a config, and runs its jobs in this process, which spares each its seconds of imports."""

import os
from contextlib import contextmanager, nullcontext
from pathlib import Path
from unittest.mock import patch

from filelock import FileLock

from conceptgrid.engine.execution.script import run_recorded
from conceptgrid.engine.job import Graph, Job
from conceptgrid.engine.reports import Report
from conceptgrid.study.config import validate
from conceptgrid.study.plan import Plan


def plan(config, real=True):
    return Plan(validate(config), real)


def to_do(planned):
    """The jobs whose outputs are missing, reports aside, in an order in which they can run."""
    return _missing(planned.jobs)


def run(config, figures=()):
    """Make what is missing in the current folder, and return the plan.

    A figure takes as long as a small study. So `figures` names those to draw, or "paper", or is
    True for all. Any other is left out, or left empty if it comes with a table.
    """
    planned = plan(config)
    return _finish(planned, planned.reports, figures)


def run_for(config, *names):
    """Make only these tables, or the jobs of these rules, with what they need.

    The table "warnings" needs all the others.
    """
    planned, wanted = plan(config), []
    for name in names:
        found = [job for job in planned.jobs.of(Job) if name in (job.RULE, *_stems(job, ".tsv"))]
        assert found, f"This config plans no {name}."
        wanted += found
    return _finish(planned, wanted, {job.RULE for job in wanted if _only_draws(job)})


def made_once(tmp_path_factory, name, make):
    """The folder that `make(folder)` has filled. Parallel test processes share it, so only read."""
    root = tmp_path_factory.getbasetemp()
    folder = (root.parent if os.environ.get("PYTEST_XDIST_WORKER") else root) / name
    with FileLock(folder.with_suffix(".lock")):
        if not (done := folder.with_suffix(".done")).exists():
            folder.mkdir(exist_ok=True)
            make(folder)
            done.touch()
    return folder


def classes_in_this_process():
    """Within it, planning spares a user's class the seconds of a process that imports it."""
    from conceptgrid.cluster.user import signature

    return patch.object(signature, "_ask", signature.examine)


def brief_linear_probes():
    """Within it, a linear probe of few words takes 50 steps, not 500. Its scores are then rough."""
    return patch("conceptgrid.concepts.held_out.linear_probe.FEWEST_STEPS", 50)


def _finish(planned, wanted, figures):
    planned.set_aside.run()
    graph = Graph(wanted)
    for job in _missing(graph):
        run_recorded(job)
    for report in graph.of(Report):
        is_drawn = figures is True or {report.RULE, *_stems(report, ".png")} & set(figures)
        if not report.is_current and (is_drawn or not _only_draws(report)):
            with nullcontext() if is_drawn or not _stems(report, ".png") else _empty_figures():
                run_recorded(report)
    return planned


def _missing(graph):
    return [job for job in graph.of(Job) if not (isinstance(job, Report) or job.output.exists())]


def _stems(job, suffix):
    files = job.files if isinstance(job, Report) else ()
    return {Path(name).stem for name in files if name.endswith(suffix)}


def _only_draws(job):
    return job.RULE == "paper" or (bool(_stems(job, ".png")) and not _stems(job, ".tsv"))


@contextmanager
def _empty_figures():
    with (
        patch("matplotlib.layout_engine.ConstrainedLayoutEngine.execute"),
        patch("matplotlib.figure.Figure.savefig", lambda _, path, **__: path.touch()),
    ):
        yield
