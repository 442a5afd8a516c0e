"""Snakemake's own flags. These also fail if Snakemake changes what `Invocation` reads."""

import os
import re
import shutil
import time

import pytest

from conceptgrid.study.files import bundle
from conceptgrid.study.progress.counting import MOST_LISTED


@pytest.mark.parametrize("flag", ["--dag", "--summary", "--list-rules", "--lint", "-np"])
def test_looking_is_no_run(project, flag):
    project.run(flag)
    assert not (project.folder / "results").exists()
    assert not (project.folder / ".snakemake/conceptgrid").exists()


def test_a_real_run_writes_and_moves_nothing_before_it_starts(finished):
    """The host's `onstart` takes the place of ours, and kills the run."""
    (finished.folder / "Host").write_text(
        f"include: {str(bundle() / 'Snakefile')!r}\n"
        "onstart:\n    import os\n    print('started', flush=True)\n    os._exit(1)\n"
    )
    finished.configure(concepts={"thetas": [0.5], "words": 500})
    shutil.rmtree(finished.folder / "results/.memo")
    min(finished.folder.glob("results/clusterings/kmeans/*")).write_text("edited")
    before = finished.files(), sorted((finished.folder / "results").rglob("*"))
    assert "started" in finished.run("all", "--snakefile", "Host", ok=False)
    assert (finished.files(), sorted((finished.folder / "results").rglob("*"))) == before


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


def test_a_run_with_nothing_to_do_says_so_in_one_line_and_still_notes_what_it_uses(finished):
    (finished.folder / "config.yaml").rename(finished.folder / "renamed.yaml")
    (line,) = finished.run("--configfile", "renamed.yaml").splitlines()
    assert line.startswith("Nothing to be done")
    notes = finished.folder.glob("results/.reports/uses/*.json")
    assert any("renamed.yaml" in note.read_text() for note in notes)


def test_whatever_status_counts_as_left_is_made(finished):
    """No job but a report reads a tagger's score, and the report itself is current."""
    (score,) = finished.folder.glob("results/models/*.test.json")
    score.unlink()
    assert {"score_tagger", "tagger_table"} <= planned(finished)


def test_results_that_another_clock_dated_ahead_do_not_pass_for_current(finished):
    """Here only the edited clustering and the mark of the last setting aside are ahead."""
    clustering = min(finished.folder.glob("results/clusterings/kmeans/*"))
    clustering.write_text("edited")
    mark, table = (finished.folder / "results" / x for x in (".reports/set-aside", "tables"))
    (table / "taggers.tsv").write_text("")
    for path in (clustering, mark):
        os.utime(path, (time.time() + 3600,) * 2)
    assert {"kmeans", "set_aside", "tagger_table"} <= planned(finished)
    finished.run("results/tables/taggers.tsv")
    assert len(finished.table("taggers.tsv")) == 1
