"""Snakemake's own flags. These also fail if Snakemake changes what study/snakefile/invocation.py reads."""

import os
import re
import shutil

import pytest

from conceptgrid.study.shortcut import MOST_LISTED, answered


@pytest.mark.parametrize("flag", ["--dag", "--summary", "--list-rules", "-np"])
def test_looking_is_no_run(project, flag):
    project.run(flag)
    assert not (project.folder / "results").exists()
    assert not (project.folder / ".snakemake/conceptgrid").exists()


def planned(project, *arguments):
    printed = project.run("--dry-run", "--quiet", "rules", *arguments)
    return set(counts(printed)) - {"total", "all"}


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
    assert "in the way" in finished.run("results/tables/alignment.tsv", *flags)
    assert [path.name for path in finished.folder.glob("results/tables/*.tsv")] == ["alignment.tsv"]


def counts(printed):
    return dict(re.findall(r"^(\w+) +(\d+)$", printed, re.MULTILINE))


def test_a_long_dry_run_only_counts_the_jobs_that_snakemake_would_list(finished):
    finished.configure(concepts={"clusters": list(range(2, 90))})
    before, brief = finished.files(), finished.run("-n")
    assert "Building DAG" not in brief and int(counts(brief)["total"]) > MOST_LISTED
    assert counts(brief) == counts(finished.run("-n", "--verbose"))
    assert finished.files() == before


def test_snakemake_is_not_started_for_nothing_unless_it_may_be_asked_for_more(
    finished, monkeypatch
):
    def is_answered():
        return answered([], [], dry=False)

    monkeypatch.chdir(finished.folder)
    assert finished.run() == "Nothing to be done: all results are this config's.\n"
    for name in ("profiles/default/config.yaml", ".snakemake/conceptgrid/host_1_a.run"):
        assert is_answered()
        (path := finished.folder / name).parent.mkdir(parents=True, exist_ok=True)
        path.touch()
        assert not is_answered()
        shutil.rmtree(path.parent)
    (finished.folder / "results/tables/alignment.tsv").unlink()
    assert not is_answered()
