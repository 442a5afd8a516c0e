"""Which jobs really run after each kind of change."""

import os
import shutil
import time

import numpy as np
import pandas as pd
import pytest
import zarr

import conceptgrid
from conceptgrid.study.files import bundle
from tests.tiny_models import save_tiny_model
from tests.workflow import forked
from tests.workflow.project import conllu, tagged_sentences

# Most tests stop at these, since figures take as long again.
TABLES = ("results/tables/alignment.tsv", "results/tables/probes.tsv")
CONCEPTS = {"align": 1, "alignment_table": 1}
PROBES = {"probe_fit": 1, "probe_tables": 1}


@pytest.fixture
def study(both):
    """Without the tuned variant, whose jobs would only repeat those of the base model."""
    both.configure(concepts={"variants": ["base"]})
    return both


def assert_fresh(project, model, pooling="mean"):
    """The store that the table names holds what `model` gives for the store's words now."""
    (store,) = set(project.table("alignment.tsv")["store"])
    words = pd.read_parquet((project.folder / store).with_name("words.parquet"))
    sentences = words.groupby("sentence")["word"].agg(list).tolist()
    expected = conceptgrid.word_vectors(model, sentences, [3], pooling)[3]
    np.testing.assert_allclose(zarr.open(project.folder / store, mode="r")[:], expected, atol=1e-5)
    return words


def test_moving_the_project_and_touching_its_data_rerun_nothing(both):
    # `both` is a copy in another folder, with the original's file times.
    for path in (*both.folder.glob("*.*"), *both.folder.glob("bert/*")):
        os.utime(path)
    before = both.files()
    assert "Nothing to be done" in both.run()
    assert both.files() == before


def test_a_copy_without_file_times_or_snakemakes_records_reruns_only_reports(both):
    shutil.rmtree(both.folder / ".snakemake")
    # The worst order: every input is newer than what was made from it.
    folders = (
        "alignments clusterings probes activations features/states models features/texts corpora"
    )
    for age, name in enumerate(reversed(folders.split())):
        for path in (both.folder / "results" / name).rglob("*"):
            os.utime(path, (time.time() - 60 * age,) * 2)
    both.configure(concepts={"variants": ["base"]})
    assert both.ran(*TABLES) == {"alignment_table": 1}
    assert set(both.table("alignment.tsv")["variant"]) == {"base"}


def test_a_reinstall_reruns_nothing(both, tmp_path):
    new = tmp_path / "installed"
    for name in ("envs", "workflow/report", "workflow/rules", "workflow/scripts", "profiles"):
        shutil.copytree(bundle() / name, new / name, copy_function=shutil.copy)
    shutil.copy(bundle() / "Snakefile", new)
    for path in (*new.glob("workflow/scripts/*.py"), *new.glob("envs/*.yaml")):
        path.write_text(path.read_text() + "# A later release.\n")
    arguments = ["--cores=1", "--snakefile", new / "Snakefile"]
    status, printed = forked.command(arguments, both.folder, os.environ, "snakemake")
    assert status == 0 and "Nothing to be done" in printed, printed


def test_theta_reruns_alignment_and_reports(both):
    both.configure(concepts={"thetas": [0.5]})
    ran = both.ran()
    assert (ran.pop("align"), ran.pop("provenance")) == (2, 1)
    assert {"alignment_table", "concept_table", "alignment_figure"} <= set(ran)
    assert all(
        rule.endswith(("_table", "_tables", "_figure")) or "explorer" in rule for rule in ran
    ), ran
    assert set(both.table("alignment.tsv")["theta"]) == {0.5}

    # Going back makes no new input, and still must not leave the other table.
    both.configure(concepts={"thetas": [0.95]})
    assert both.ran(*TABLES) == {"alignment_table": 1}
    assert set(both.table("alignment.tsv")["theta"]) == {0.95}


@pytest.mark.parametrize(
    ("change", "jobs"),
    [
        ({"concepts": {"clusters": [6, 4]}}, {"kmeans": 1}),
        ({"concepts": {"algorithms": ["kmeans", "ward"]}}, {"dendrogram": 1, "cut": 1}),
        # Logistic regression draws nothing at random, so the seeds share it.
        ({"seeds": [0, 1]}, {"kmeans": 1, "probe_tables": 1}),
        ({"probes": {"classifiers": ["logistic", "tree"]}}, PROBES | {"align": 0}),
        (
            {"concepts": {"layers": [1, -1]}, "probes": {"layers": [1, -1]}},
            PROBES | {"extract": 1, "kmeans": 1, "probe_states": 1},
        ),
    ],
    ids=["K", "algorithm", "seed", "classifier", "layer"],
)
def test_one_more_value_runs_only_its_own_jobs(study, change, jobs):
    study.configure(**change)
    assert study.ran(*TABLES) == {rule: n for rule, n in (CONCEPTS | jobs).items() if n}
    if "extract" in jobs:
        stores = set(study.table("alignment.tsv")["store"])
        assert {store.split("/")[-2] for store in stores} == {"layers-1", "layers-3"}


def test_one_more_model_runs_only_its_own_jobs(study, tiny_model):
    study.configure(models={"other": str(tiny_model("gpt2"))}, probes={"models": ["tiny"]})
    assert study.ran(*TABLES) == CONCEPTS | {"extract": 1, "kmeans": 1}
    assert set(study.table("alignment.tsv")["model"]) == {"tiny", "other"}


def test_one_more_task_on_the_same_text_shares_its_activations(study):
    relabelled = [[(word, word[0]) for word, _ in sentence] for sentence in tagged_sentences()]
    (study.folder / "initials.conllu").write_text(conllu(relabelled))
    study.configure(tasks={"initial": {"data": "initials.conllu", "labels": "upos"}})
    assert study.ran(*TABLES) == CONCEPTS | {"corpus": 1}
    table = study.table("alignment.tsv")
    assert (table["task"].nunique(), table["store"].nunique()) == (2, 1)


def test_changed_words_rerun_their_own_half_even_with_the_old_size_and_time(study):
    path = study.folder / "corpus.conllu"
    was = path.stat()
    path.write_text(path.read_text().replace("\tcat\t", "\tcow\t"))
    os.utime(path, ns=(was.st_atime_ns, was.st_mtime_ns))
    assert study.ran(*TABLES) == CONCEPTS | {"corpus": 2, "extract": 1, "kmeans": 1}
    words = set(assert_fresh(study, study.folder / "bert")["word"])
    assert "cow" in words and "cat" not in words


def test_changed_model_files_rerun_both_halves(study):
    save_tiny_model("bert", study.folder / "bert", seed=1)
    probes = {"probe_texts": 1, "probe_states": 1, "probe_fit": 2, "probe_tables": 1}
    assert study.ran(*TABLES) == CONCEPTS | probes | {"extract": 1, "kmeans": 1}
    assert_fresh(study, study.folder / "bert")


def test_a_revision_is_pinned_until_the_config_names_another(study, tmp_path, monkeypatch):
    monkeypatch.setenv("HF_HUB_CACHE", str(tmp_path / "hub"))
    monkeypatch.setenv("HF_HUB_OFFLINE", "1")
    cache, old, new = tmp_path / "hub" / "models--lab--tiny", "a" * 40, "b" * 40
    for seed, commit in enumerate((old, new), 1):
        save_tiny_model("bert", cache / "snapshots" / commit, seed)
    (cache / "refs").mkdir()
    (cache / "refs" / "main").write_text(old)
    study.configure(models={"hub": "lab/tiny"}, concepts={"models": ["hub"]})
    study.configure(probes={"models": ["tiny"]})
    study.run("download")

    (cache / "refs" / "main").write_text(new)
    study.run(*TABLES)
    assert_fresh(study, cache / "snapshots" / old)

    study.configure(models={"hub": {"name": "lab/tiny", "revision": new}})
    assert study.ran(*TABLES) == CONCEPTS | {"extract": 1, "kmeans": 1}
    assert_fresh(study, cache / "snapshots" / new)


def test_pooling_reruns_extraction_but_not_tuning(both):
    both.configure(concepts={"variants": ["tuned"], "pooling": "first"})
    assert both.ran(*TABLES) == CONCEPTS | {"extract": 1, "kmeans": 1}
    assert_fresh(both, both.folder / both.table("taggers.tsv")["folder"].item(), "first")


def test_a_tuning_setting_reruns_the_tuned_variant_only(both):
    before = both.table("alignment.tsv")
    both.configure(tuning={"epochs": 1})
    assert both.ran(*TABLES) == CONCEPTS | {"tune": 1, "extract": 1, "kmeans": 1}
    same = both.table("alignment.tsv")["store"] == before["store"]
    assert same.tolist() == (before["variant"] == "base").tolist()


def test_a_dry_run_of_3000_jobs_needs_no_network_and_writes_no_result(project, fault, monkeypatch):
    monkeypatch.setenv("HF_HUB_OFFLINE", "1")
    unused = fault("refuse", "socket.connect", "*")
    grid = {"layers": "all", "clusters": list(range(2, 40)), "models": ["tiny"]}
    project.add_probes().configure(seeds=[0, 1, 2, 3, 4], concepts=grid)
    printed = project.run("--dry-run", "--quiet", "rules")
    assert int(printed.split("total")[1].split()[0]) > 3000
    assert unused.exists()
    assert not (project.folder / "results").exists()
