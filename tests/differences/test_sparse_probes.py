"""Sparse probes in whole studies: the table, the closing line and the methods."""

import random
from argparse import Namespace
from pathlib import Path

import pandas as pd
import pytest

import conceptgrid
from conceptgrid.differences.sparse_probes import SIZES, jobs
from conceptgrid.differences.sparse_probes.findings import baselines_of, of_sparse_probes
from conceptgrid.engine.job import Graph, Job
from conceptgrid.engine.reports import Report
from conceptgrid.store.atomic import read_json
from tests import planning
from tests.benchmarks import differences_speed
from tests.differences import studies

BASELINES = ["majority", "neurons", "pca", "random", "words"]


def probed(config, records=None):
    """Run only what the table needs, and return it with its closing lines."""
    studies.write_records("texts.jsonl", records or studies.records())
    report = planning.plan(config).sparse_probes
    for job in Graph([report]).of(Job):
        if isinstance(job, Report) or not job.output.exists():
            job.run()
    table = report.read("sparse_probes")
    return table, list(map(str, of_sparse_probes(table)))


def rows_of(table, baseline=None):
    own = table["baseline"].isna() if baseline is None else table["baseline"] == baseline
    return table[own].set_index("k")


def test_a_study_finds_the_planted_word_and_says_so(tiny_model):
    studies.write_records("texts.jsonl", studies.records())
    config = studies.config(tiny_model("bert"), clusters=40) | {"seeds": [0, 1]}
    planning.run_for(config, "sparse_probes", "provenance")
    table = conceptgrid.load().table("sparse_probes")
    concepts, words = rows_of(table), rows_of(table, "words")
    assert (words.loc[1, "units"], words.loc[1, "accuracy"]) == (studies.PLANTED, 1)
    assert [len(each.split()) for each in concepts["units"]] == [*SIZES, *SIZES]
    assert set(concepts["chosen_on"]) == {"validation"} and table["note"].isna().all()
    assert table["accuracy"].between(table["accuracy_low"], table["accuracy_high"]).all()
    for row in table[table["baseline"].isna()].to_dict("records"):
        assert sorted(baselines_of(row, table)["baseline"]) == BASELINES
        verdicts = [row[key] for key in ("beats", "ties", "beaten_by") if pd.notna(row[key])]
        assert sorted(", ".join(verdicts).split(", ")) == BASELINES
        assert "words" not in str(row["beats"])
    assert concepts[concepts["best"]]["seed"].to_dict() == dict.fromkeys(SIZES, 0)
    [line] = map(str, of_sparse_probes(table))
    assert "1, 2, 5 and 20 concepts give the right label" in line
    assert "single words reach 100.0%" in line and studies.PLANTED not in line
    assert "- Gurnee et al. 2023." in Path("results/provenance/methods.md").read_text()


def test_random_labels_are_no_better_than_the_commonest(tiny_model):
    rng = random.Random(0)
    records = [x | {"label": rng.choice("aaab")} for x in studies.records()]
    table, [line] = probed(studies.config(tiny_model("bert"), clusters=[8, 60]), records)
    assert "no better than the commonest label" in line
    concepts = rows_of(table)
    best = concepts[concepts["best"]]["validation_accuracy"].sort_index()
    assert best.equals(concepts.groupby("k")["validation_accuracy"].max())


def test_an_index_gives_the_probes_of_all_its_texts(tiny_model, monkeypatch):
    model, task = tiny_model("bert"), {"data": "texts.jsonl", "near_copies": "ignore"}
    indexed, _ = probed(studies.config(model, task, index=True, words=1200))
    texts = indexed.groupby(indexed["baseline"].fillna("concepts"))["texts"].first()
    assert texts["concepts"] == texts["words"] > texts["neurons"] == texts["random"]
    assert rows_of(indexed, "words").loc[1, "units"] == studies.PLANTED
    # Vectors that are read again for each pass give the same.
    monkeypatch.setattr(jobs, "_HELD_BYTES", 0)
    Path(rows_of(indexed, "pca").loc[1, "probes_file"]).unlink()
    again, _ = probed(studies.config(model, task, index=True, words=1200))
    pd.testing.assert_frame_equal(again, indexed)


def test_each_of_many_labels_has_its_own_units(tiny_model):
    marks = sorted({word for word in studies.WORDS if word.isalpha() and word.islower()})[:5]
    records = [
        {"text": f"{x['text']}{f' {marks[n % 5]}' * 6}", "label": f"has {marks[n % 5]}"}
        for n, x in enumerate(studies.records())
    ]
    task = {"data": "texts.jsonl", "split": [0.8, 0, 0.2]}
    table, [line] = probed(studies.config(tiny_model("bert"), task), records)
    row = rows_of(table, "words").loc[1]
    assert row["accuracy"] > 0.9 and row["units"].endswith(" | and 2 more")
    probes = read_json(Path(row["probes_file"]))[0]["probes"]
    assert {x["label"]: x["units"] for x in probes} == {f"has {x}": [x] for x in marks}
    assert set(rows_of(table)["chosen_on"]) == {"train"} and "for each of 5 labels" in line


@pytest.mark.parametrize(
    "concepts",
    [
        {"unit": "token", "algorithms": [{"name": "sae", "clusters": 32}]},
        {"phrases": {"min": 2}},
    ],
    ids=["tokens", "phrases"],
)
def test_named_sources_are_told_apart(tiny_model, concepts):
    given = studies.records()
    for name in ("pets", "other"):
        Path(f"{name}.txt").write_text("\n".join(x["text"] for x in given if x["label"] == name))
    task = {"sources": [{"name": name, "data": f"{name}.txt"} for name in ("pets", "other")]}
    table, _ = probed(studies.config(tiny_model("bert"), task, **concepts))
    assert set(table["labels"]) == {"source"} and table["accuracy"].notna().all()
    assert rows_of(table, "words").loc[1, "units"] == studies.PLANTED


@pytest.mark.parametrize(
    ("concepts", "reason"),
    [
        ({"held_out": False}, "there are no held-out texts"),
        ({"words": 60, "clusters": 4}, "two labels need 5 training texts each"),
    ],
)
def test_the_study_says_why_it_has_no_probes(tiny_model, concepts, reason):
    table, [line] = probed(studies.config(tiny_model("bert"), **concepts))
    assert table["k"].tolist() == list(SIZES) and table["accuracy"].isna().all()
    assert f"no sparse probes of its label, as {reason}" in line


def test_layers_share_the_words_and_dictionaries_share_a_layers_baselines(tiny_model):
    studies.write_records("texts.jsonl", studies.records())

    def planned(**concepts):
        found = planning.plan(studies.config(tiny_model("bert"), layers=[1, 2], **concepts)).jobs
        return [{x.name for x in found.of(kind)} for kind in (jobs.ProbeWords, jobs.ProbeVectors)]

    words, vectors = planned(algorithms=["kmeans"])
    assert (len(words), len(vectors)) == (1, 4)
    assert planned(algorithms=["ward", "kmeans"]) == [words, vectors]


def test_a_dry_run_estimates_the_jobs_without_the_data(tiny_model, monkeypatch, tmp_path):
    monkeypatch.setenv("CONCEPTGRID_DATA", str(tmp_path))
    config = studies.config(tiny_model("bert"), {"data": "banking77"})
    needed = planning.plan(config, real=False).sparse_probes.needs
    assert len(needed) == 4 and all(job.cost.flops > 0 and job.stored > 0 for job in needed)


def test_the_benchmark_times_each_part_of_an_index(tiny_model):
    studies.write_records("texts.jsonl", studies.records(120))
    args = Namespace(model=str(tiny_model("bert")), layer=1, clusters=8, words=4000, seed=0)
    row = differences_speed.measure(differences_speed.config_of(args, "texts.jsonl", 800, True))
    runs = pd.DataFrame([row | {"texts": row["texts"] / 10}, row])
    found = differences_speed.summarise(runs.assign(data="pets", index=True, words=800))
    assert row["labels"] == 2 and found["growth_of_texts"].item() == pytest.approx(10)
    assert (found.drop(columns="meets_target") > 0).all(axis=None)
