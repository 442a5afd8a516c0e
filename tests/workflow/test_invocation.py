"""Snakemake's own flags. These also fail if Snakemake changes what study/invocation.py reads."""

import os
import re

import pytest


@pytest.mark.parametrize("flag", ["--dag", "--summary", "--list-rules", "-np"])
def test_looking_is_no_run(project, flag):
    project.run(flag)
    assert not (project.folder / "results").exists()
    assert not (project.folder / ".snakemake/conceptgrid").exists()


def planned(project, *arguments):
    printed = project.run("--dry-run", "--quiet", "rules", *arguments)
    return set(re.findall(r"^(\w+) +\d+$", printed, re.MULTILINE)) - {"total", "all"}


def test_rerun_triggers_that_are_asked_for_hold(finished):
    for path in (finished.folder / "results").rglob("*"):
        os.utime(path, (1, 1))
    assert not planned(finished)
    assert {"corpus", "tune", "kmeans", "explorer"} <= planned(finished, "--rerun-triggers", "code")


def test_a_forced_job_brings_what_it_lacks_and_what_follows(finished):
    for path in finished.folder.glob("results/activations/*/layers-3"):
        path.rename(path.with_name("removed"))
    found = planned(finished, "--forcerun", "kmeans")
    assert {"extract", "kmeans", "align", "alignment_table"} <= found and "tune" not in found
