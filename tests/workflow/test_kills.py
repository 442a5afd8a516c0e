"""Killed runs, locks, and results that the config has dropped. See also benchmarks/kills.py."""

import os
import random
import subprocess
import sys
import time
from pathlib import Path

import pytest
import yaml

from conceptgrid.engine.execution import runs
from tests import planning
from tests.workflow import every_kind, forked
from tests.workflow.kills import MOMENTS, VICTIMS, edit, run_through

HOLD = "from conceptgrid.engine.execution import runs; {}; print(flush=True); open(0).read()"


def holder(project, code):
    """A process that stands for a run or a job until it is killed."""
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE}
    process = subprocess.Popen(
        [sys.executable, "-c", HOLD.format(code)], cwd=project.folder, **pipes
    )
    assert process.stdout.readline()
    return process


@pytest.mark.parametrize("start", ["project", "finished"])
def test_a_plain_rerun_after_each_kill_gives_the_unbroken_runs_tables(
    start, request, tmp_path, monkeypatch
):
    project = request.getfixturevalue(start)
    project.configure(concepts={"variants": ["base"]})
    edit(project)
    unbroken, rng = project.copy(tmp_path / "unbroken"), random.Random(start)
    rules = ["extract", "kmeans", "align", "profile", "alignment_table", "run_tables", "explorer"]
    kills = {rule: (rng.choice(VICTIMS), rng.choice(MOMENTS)) for rule in rng.sample(rules, 3)}
    run_through(project, kills | {"corpus": ("kill Snakemake", "start")})
    monkeypatch.chdir(unbroken.folder)
    planned = planning.run(yaml.safe_load(Path("config.yaml").read_text()))
    every_kind.assert_same(
        every_kind.tables(project.folder / "results"), every_kind.tables("results")
    )
    monkeypatch.chdir(project.folder)
    assert all(report.is_current for report in planned.reports)


def test_a_live_run_holds_its_study_and_leaves_others_free(finished):
    before = finished.files()
    finished.configure(concepts={"clusters": [5]})
    with holder(finished, "runs.begin('{}')") as run:
        assert f"working on this study: process {run.pid}" in finished.run(ok=False)
        assert finished.files() == before
        finished.run("download", "--config", "study=other")


def test_a_run_on_another_host_lives_as_long_as_its_heartbeat(finished):
    other = finished.folder / runs.FOLDER / "node-2_77_0.run"
    other.write_text("{}")
    assert "process 77 on node-2" in finished.run(ok=False)
    os.utime(other, (time.time() - runs.SILENT_SECONDS - 1,) * 2)
    assert "Clearing the lock" in finished.run()
    assert not list(other.parent.iterdir())


def test_a_rerun_waits_for_a_job_that_outlived_its_run(finished, monkeypatch):
    monkeypatch.setenv("CONCEPTGRID_RUN", "gone_1_0.run")
    (dead := finished.folder / runs.FOLDER / "gone_1_0.run").write_text("{}")
    os.utime(dead, (1, 1))
    with holder(finished, "runs.join()") as job:
        reading, writing = os.pipe()
        run = forked.start(["run"], finished.folder, os.environ, writing)
        os.close(writing)
        with os.fdopen(reading) as printed:
            assert any(f"outlived its run: process {job.pid}" in line for line in printed)
            assert run.is_alive()
            job.kill()
            assert "Nothing to be done" in printed.read()
    # A job that was still queued then does not start.
    late = subprocess.run(
        [sys.executable, "-c", HOLD.format("runs.join()")],
        cwd=finished.folder,
        capture_output=True,
        text=True,
        input="",
    )
    assert "has ended" in late.stderr


def test_dropped_results_are_set_aside_and_a_users_files_stay(both):
    results = both.folder / "results"
    probes = (results / "tables/probes.tsv").read_bytes()
    (results / "tables/mine.tsv").write_text("mine")
    config = (both.folder / "config.yaml").read_text()
    (both.folder / "less.yaml").write_text(
        config.partition("probes:")[0].replace("paper: false", "explorer: false")
    )
    assert "set aside in" in both.run("results/tables/alignment.tsv", "--configfile", "less.yaml")
    assert (results / "tables/outdated/probes.tsv").read_bytes() == probes
    for name in (
        "figures/outdated/probes-tiny-cat.pdf",
        "probes/outdated/best/tiny-cat",
        "report/outdated/index.html",
    ):
        assert (results / name).exists() and not (results / name.replace("outdated/", "")).exists()
    left = {path.stem for path in results.glob("tables/*.tsv")}
    assert left == {"alignment", "concepts", "taggers", "mine"}


def test_a_table_that_is_not_the_configs_fails_the_run(finished, monkeypatch):
    """Whatever made Snakemake skip it."""
    monkeypatch.chdir(finished.folder)
    finished.configure(concepts={"thetas": [0.5], "variants": ["base"]})
    printed = finished.run("results/tables/alignment.tsv", "--touch", ok=False)
    assert "alignment.tsv is not this config's" in printed
