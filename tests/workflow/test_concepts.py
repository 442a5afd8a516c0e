"""Whole runs of the concept half."""

import re
import shutil
from pathlib import Path

import numpy as np
import pandas as pd
import zarr

import conceptgrid
from conceptgrid.cluster import Ward
from conceptgrid.concepts.dictionaries.jobs import FitDendrogram
from conceptgrid.study.closing import print_results
from conceptgrid.study.files import bundle
from tests.workflow.project import LEXICON

COLUMNS = (
    "model variant task labels unit pooling layer algorithm clusters seed matching theta words "
    "alignment coverage score shuffled_score"
)


def test_tuning_raises_alignment_above_base_and_chance(finished_original, capsys):
    project, _ = finished_original
    table = project.table("alignment.tsv")
    assert " ".join(table.columns).startswith(COLUMNS)
    scores = table[table["matching"] == "token"].set_index("variant")
    assert scores.loc["tuned", "score"] > scores.loc["base", "score"] + 0.3
    assert (table["shuffled_score"] == 0).all()
    assert project.table("taggers.tsv")["accuracy"].item() > 0.9
    print_results(project.folder / "results", [project.folder / "results/tables/alignment.tsv"])
    assert f"{scores.loc['tuned', 'score']:.3f}" in capsys.readouterr().out


def test_concepts_figure_logs_and_benchmarks_are_written(finished_original):
    project, _ = finished_original
    sizes = project.table("concepts.tsv").groupby("variant")["size"].agg(["sum", "count"])
    assert sizes.to_numpy().tolist() == [[project.table("alignment.tsv")["words"][0], 6]] * 2
    results = project.folder / "results"
    assert (results / "figures" / "alignment.png").read_bytes().startswith(b"\x89PNG")
    logs, benchmarks = (
        {path.relative_to(results / kind).with_suffix("") for path in (results / kind).rglob("*.*")}
        for kind in ("logs", "benchmarks")
    )
    assert logs - benchmarks == {Path("set_aside/default")} and benchmarks <= logs
    assert {"corpus", "tune", "extract", "kmeans", "align"} <= {path.parts[0] for path in logs}


def test_row_i_of_a_store_is_word_i(finished_original):
    project, _ = finished_original
    path = project.folder / project.table("alignment.tsv").query("variant == 'base'")["store"][0]
    store, words = zarr.open(path, mode="r"), pd.read_parquet(path.parent / "words.parquet")
    sentences = words.groupby("sentence")["word"].agg(list).tolist()
    expected = conceptgrid.word_vectors(project.folder / "bert", sentences, [3])[3]
    np.testing.assert_allclose(store[:], expected, atol=1e-5)
    provenance = {key: store.attrs[key] for key in ("model", "layer", "pooling", "format_version")}
    assert provenance == {"model": "bert", "layer": 3, "pooling": "mean", "format_version": 1}


def test_a_second_run_does_nothing(finished):
    before = finished.files()
    (finished.folder / "concept-names.json").touch()  # `conceptgrid serve` saves names there.
    printed = finished.run()
    assert "Nothing to be done" in printed and "`report: {names: concept-names.json}`" in printed
    assert finished.files() == before


def test_a_wider_study_with_a_tuned_checkpoint(finished):
    before = finished.table("alignment.tsv")
    shutil.copytree(
        finished.folder / finished.table("taggers.tsv")["folder"][0], finished.folder / "own"
    )
    finished.configure(
        study="wider",
        report={"explorer": False},
        models={"tiny": {"name": "bert", "tuned": {"pos": "own"}}},
        tasks={"pos": {"data": "corpus.conllu", "labels": "upos", "align_with": ["pieces"]}},
        concepts={
            "variants": "tuned",
            "algorithms": ["leaders", {"name": "some", "method": "ward", "words": 400}],
            "frequency": {"cap": 20},
        },
    )
    finished.run()
    table = finished.table("alignment.tsv", "wider").query("matching == 'token'")
    table = table.set_index(["algorithm", "labels"])
    assert table.loc[("leaders", "upos"), "score"] > 0.5
    assert table.loc[("some", "pieces"), "tags"] >= 1
    assert len(list((finished.folder / "results" / "models").glob("*/config.json"))) == 1
    pd.testing.assert_frame_equal(finished.table("alignment.tsv"), before)

    cell = table.loc["some", "upos"]
    clustering = pd.read_parquet(finished.folder / cell["clustering"])
    assert len(clustering) == cell["words"] <= 400
    assert clustering["word"].value_counts().max() <= 20
    vectors = zarr.open(finished.folder / cell["store"], mode="r")[:][clustering["row"]]
    expected = Ward(6, scale="standard").fit(vectors).labels_
    np.testing.assert_array_equal(clustering["concept"], expected)


def test_each_label_set_has_its_own_tags_whatever_the_source_says(project, monkeypatch):
    monkeypatch.chdir(project.folder)
    path = project.folder / "corpus.conllu"
    path.write_text(re.sub(r"\t(\w)(\w*\t_\t\w+\t)_", r"\t\1\2\1", path.read_text()))
    source = {"data": "corpus.conllu", "labels": "upos", "label_map": {"DET": "ADJ", "c": "d"}}
    project.configure(tasks={"pos": {"sources": [source], "align_with": ["xpos"]}})
    initials = {word[0] for words in LEXICON.values() for word in words.split()}
    found = {cell.columns["labels"]: cell.align.tags.tags for cell in project.plan().concepts.cells}
    assert found == {"upos": 3, "xpos": len(initials)}


def test_leaders_is_told_k_when_its_groups_barely_suffice(project, monkeypatch):
    monkeypatch.chdir(project.folder)
    leaders = [{"name": "leaders", "groups": 100}]
    project.configure(concepts={"variants": "base", "algorithms": leaders, "clusters": [6, 7, 100]})
    jobs = project.plan().jobs.of(FitDendrogram)
    assert [job.settings.get("n_clusters") for job in jobs] == [None, 100]


def test_a_run_prints_no_scores_that_it_did_not_ask_for(finished):
    finished.configure(concepts={"clusters": [5]})
    assert "of concepts" not in finished.run("download")


def test_an_algorithm_narrows_its_variants_and_seeds(project, monkeypatch):
    monkeypatch.chdir(project.folder)
    narrow = {"name": "leaders", "variants": "tuned", "seeds": [5]}
    project.configure(seeds=[0, 1], concepts={"variants": "base", "algorithms": ["kmeans", narrow]})
    cells = [cell.columns for cell in project.plan().concepts.cells]
    assert [(cell["algorithm"], cell["variant"], cell["seed"]) for cell in cells] == [
        ("kmeans", "base", 0),
        ("kmeans", "base", 1),
        ("leaders", "tuned", 5),
    ]


def test_files_are_awaited_only_for_the_tasks_in_use(finished):
    finished.configure(
        tasks={"ccg": {"data": "absent", "obtain": "LDC"}}, concepts={"tasks": "pos"}
    )
    assert set(finished.ran()) <= {"provenance"}


def test_the_papers_grid_dry_runs_and_names_the_files_it_needs(project, monkeypatch):
    monkeypatch.setenv("HF_HUB_OFFLINE", "1")
    config = ("--configfile", bundle() / "config" / "paper-concepts.yaml")
    planned = project.run(*config, "--dry-run", "--quiet", "rules")
    assert re.search(r"^tune +9$", planned, re.MULTILINE)
    assert re.search(rf"^dendrogram +{3 * 3 * 2 * 13 * 2}$", planned, re.MULTILINE)
    assert not (project.folder / "results").exists()
    refused = project.run(*config, ok=False)
    assert "Traceback" not in refused
    for printed in (planned, refused):
        assert all(text in printed for text in ("LDC99T42", "data/ptb/train", "data/pmb/test"))
