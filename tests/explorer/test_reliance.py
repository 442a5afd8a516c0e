import shutil
from dataclasses import replace
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

from conceptgrid import word_vectors
from conceptgrid.activations.stored_texts import read_examples
from conceptgrid.concepts.profiles.stored import dictionary_of
from conceptgrid.concepts.reliance.jobs import MeasureReliance
from conceptgrid.concepts.reliance.ranking import Ablation, Passages, pool_words, rank_concepts
from conceptgrid.models.runtime import Runtime
from tests.planning import run
from tests.probes.texts import cat_sentences

SIGNAL, BYSTANDER = 0, 1


def passages(seed):
    """Texts of 8 words of 2 pieces. Class 1 has a word of SIGNAL, and one of BYSTANDER."""
    rng = np.random.default_rng(seed)
    labels, concepts = np.arange(100) % 2, rng.integers(2, 20, size=(100, 8))
    concepts[labels == 1, :2] = SIGNAL, BYSTANDER
    vectors = np.eye(20)[concepts.ravel()].repeat(2, axis=0) + rng.normal(0, 0.01, (1600, 20))
    bounds, words = np.arange(101) * 16, np.arange(1600) // 2
    return Passages(vectors, bounds, words, concepts.ravel(), labels, np.arange(100))


@pytest.mark.parametrize(("pool", "threshold"), [(np.mean, 0.07), (np.max, 0.5)])
def test_the_concept_that_is_used_ranks_first_and_one_that_only_correlates_does_not(
    pool, threshold
):
    def scorer(texts):
        score = np.array([pool(text[:, SIGNAL]) for text in texts])
        score = 1 / (1 + np.exp(-5 * (score / threshold - 1)))
        return np.stack([1 - score, score], axis=1)

    ranking = passages(0)
    mean = ranking.vectors.mean(axis=0)
    ranked = {row["concept"]: row for row in rank_concepts(scorer, ranking, mean)}
    assert next(iter(ranked)) == SIGNAL and ranked[SIGNAL]["label"] == 1
    assert ranked[BYSTANDER]["pull"] < ranked[SIGNAL]["pull"] / 3
    ablation = Ablation(scorer, passages(1), mean, seed=0)
    check = ablation.check([SIGNAL], 1)
    assert (check["accuracy"], check["accuracy_without"], check["beaten"]) == (1, 0.5, 1)
    assert check["random_accuracy"] > 0.95
    assert ablation.check([BYSTANDER], 1)["accuracy_without"] == 1
    assert check["verdict"] == "above control"
    assert ablation.check([BYSTANDER], 1)["verdict"] == "not above control"
    nine_groups = replace(passages(1), cases=np.arange(100) % 9)
    assert Ablation(scorer, nine_groups, mean, 0).check([SIGNAL], 1)["verdict"] == "too few cases"
    assert "beaten" not in ablation.check([99], 1)


def test_a_word_that_any_other_could_stand_in_for_is_not_relied_on():
    """As an attention probe may, this one says "no" on seeing any real word but the signal."""

    def scorer(texts):
        peaks = np.array([text.max(axis=0) for text in texts]) > 0.9
        score = np.where(peaks[:, SIGNAL], 1, np.where(peaks.any(axis=1), 0, 0.9))
        return np.stack([1 - score, score], axis=1)

    texts = passages(0)
    mean = texts.vectors.mean(axis=0)
    first, *others = rank_concepts(scorer, texts, mean)
    assert (first["concept"], first["pull"]) == (SIGNAL, 0.5)
    assert all(row["pull"] == 0 for row in others)
    # Draws that hit the signal lower the drop of class 0, which must not flatter an idle concept.
    check = Ablation(scorer, texts, mean, seed=0).check([2, 3, 4], 0)
    assert check["random_drop_low"] < check["drop"] == check["beaten"] == 0


def test_random_concepts_match_the_size_exactly():
    texts = passages(0)
    ablation = Ablation(lambda batch: np.ones((len(batch), 2)), texts, np.zeros(20), seed=0)
    members = texts.concepts == SIGNAL
    draws = [ablation.matched(members) for _ in range(5)]
    for drawn in draws:
        assert drawn.sum() == members.sum() and not (drawn & members).any()
        assert len(set(texts.concepts[drawn]) & set(texts.concepts[~drawn])) <= 1
    assert len({drawn.tobytes() for drawn in draws}) == 5


def test_pooling_pieces_into_words():
    pieces, words = np.array([[1.0], [3], [7]]), np.array([0, 0, 1])
    found = {
        kind: pool_words(pieces, words, kind)[:, 0].tolist() for kind in ("mean", "first", "last")
    }
    assert found == {"mean": [2, 7], "first": [1, 7], "last": [3, 7]}


def test_the_table_starts_from_each_probes_own_test_accuracy(study):
    tables, place = study / "results/tables", ["features", "layer", "classifier", "seed", "split"]
    rows = pd.read_parquet(tables / "reliance.parquet")
    assert set(rows["concept_variant"]) == {"base"}
    together = rows[rows["rank"].isna()].merge(pd.read_parquet(tables / "probes.parquet"), on=place)
    assert len(together) == 4
    assert together["accuracy_x"].tolist() == pytest.approx(together["accuracy_y"].tolist())
    assert together["accuracy_without"].mean() < together["accuracy_x"].mean() - 0.1


def test_concepts_that_are_replaced_together_all_pull_one_way(study):
    rows = pd.read_parquet(study / "results/tables/reliance.parquet")
    for _, own in rows.groupby(["features", "layer", "classifier"]):
        (together,) = own[own["rank"].isna()].itertuples()
        same = own[own["label"] == together.label].dropna(subset="rank").head(5)
        assert (same["rank"].iloc[0], same["words"].sum()) == (1, together.words)


def test_a_decoders_words_join_their_concepts_without_the_probes_start_token(
    tiny_model, tmp_path, monkeypatch
):
    monkeypatch.chdir(tmp_path)
    shutil.copytree(tiny_model("gpt2"), "gpt2")
    Path("cats.txt").write_text("\n".join(cat_sentences(100)))
    config = {
        "models": {"tiny": {"name": "gpt2", "start_token": False}},
        "tasks": {"cat": {"data": "cats.txt", "contains": "cat"}},
        "concepts": {"layers": [2], "clusters": 30},
        "probes": {"layers": 2, "features": "mean", "classifiers": "logistic", "baselines": []},
        "report": {"explorer": False},
    }
    (job,) = run(config).jobs.of(MeasureReliance)
    examples = read_examples(job.probes[0].reading.examples.output)
    runtime = Runtime.load(job.probes[0].reading.examples.model.source)
    passages, _, _ = job.passages(runtime, examples, range(len(examples)))
    assign = dictionary_of(job.profile.output).assign
    sentences = map(str.split, examples.column("text"))
    clustered = word_vectors("gpt2", sentences, [2], start_token=False)[2]
    assert passages.concepts.tolist() == assign(clustered).concept.tolist()
    probed = pool_words(passages.vectors, passages.words, "mean")
    assert passages.concepts.tolist() != assign(probed).concept.tolist()
    assert Path("results/tables/reliance.tsv").exists()
