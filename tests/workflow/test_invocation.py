"""Snakemake's own flags. These also fail if Snakemake changes what study/invocation.py reads."""

import os
import re
import shutil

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


def test_forcing_one_rule_leaves_the_others_finished_whatever_their_times(finished):
    for path in finished.folder.glob("results/corpora/*"):
        os.utime(path)
    assert planned(finished, "-pR", "run_tables") == {"run_tables", "explorer"}
    assert {"corpus", "tune", "extract"} <= planned(finished, "-pF")


def test_flags_of_a_real_run_leave_it_real(finished):
    """And tables that came without their receipts are not taken for this config's."""
    shutil.rmtree(finished.folder / "results/.reports")
    finished.configure(concepts={"variants": ["base"]})
    flags = ("--rerun-incomplete", "--conda-cleanup-pkgs", "cache")
    assert "set aside in" in finished.run("results/tables/alignment.tsv", *flags)
    assert [path.name for path in finished.folder.glob("results/tables/*.tsv")] == ["alignment.tsv"]
