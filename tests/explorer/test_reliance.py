import json
from dataclasses import replace
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from scipy import sparse

from conceptgrid.activations.stored_texts import read_examples
from conceptgrid.cluster.codes import as_codes, one_hot
from conceptgrid.concepts.fitted import FittedConcepts
from conceptgrid.concepts.reliance import sampling
from conceptgrid.concepts.reliance.coded_texts import CodedTexts
from conceptgrid.concepts.reliance.jobs import MeasureReliance
from conceptgrid.concepts.reliance.ranking import Ablation, rank_concepts
from conceptgrid.engine.job import Graph, Job
from conceptgrid.models.runtime import Runtime
from tests.chat_models import save_chat_model
from tests.planning import plan
from tests.probes.texts import cat_sentences

SIGNAL, BYSTANDER = 0, 1


def coded(seed):
    """Texts of 8 words of 2 pieces. Class 1 has a word of SIGNAL, and one of BYSTANDER."""
    rng = np.random.default_rng(seed)
    labels, concepts = np.arange(100) % 2, rng.integers(2, 20, size=(100, 8))
    concepts[labels == 1, :2] = SIGNAL, BYSTANDER
    states = np.eye(20)[concepts.ravel()].repeat(2, axis=0) + rng.normal(0, 0.01, (1600, 20))
    pieces, mean = one_hot(np.arange(1600) // 2).T.tocsr(), states.mean(axis=0)
    dictionary = (one_hot(concepts.ravel()), np.eye(20) - mean, mean)
    return CodedTexts(states, np.arange(101) * 16, pieces, *dictionary, labels, np.arange(100))


@pytest.mark.parametrize(("pool", "threshold"), [(np.mean, 0.07), (np.max, 0.5)])
def test_the_concept_that_is_used_ranks_first_and_one_that_only_correlates_does_not(
    pool, threshold
):
    def scorer(texts):
        score = np.array([pool(text[:, SIGNAL]) for text in texts])
        score = 1 / (1 + np.exp(-5 * (score / threshold - 1)))
        return np.stack([1 - score, score], axis=1)

    ranked = {row["concept"]: row for row in rank_concepts(scorer, coded(0))}
    assert next(iter(ranked)) == SIGNAL and ranked[SIGNAL]["label"] == 1
    assert ranked[BYSTANDER]["pull"] < ranked[SIGNAL]["pull"] / 3
    ablation = Ablation(scorer, coded(1), seed=0)
    check = ablation.check([SIGNAL], 1)
    assert (check["accuracy"], check["accuracy_without"], check["beaten"]) == (1, 0.5, 1)
    assert check["random_accuracy"] > 0.95
    assert ablation.check([BYSTANDER], 1)["accuracy_without"] == 1
    assert check["verdict"] == "above control"
    assert ablation.check([BYSTANDER], 1)["verdict"] == "not above control"
    nine_groups = replace(coded(1), groups=np.arange(100) % 9)
    assert Ablation(scorer, nine_groups, 0).check([SIGNAL], 1)["verdict"] == "too few cases"
    assert "beaten" not in ablation.check([99], 1)


def test_a_word_that_any_other_could_stand_in_for_is_not_relied_on():
    """As an attention probe may, this one says "no" on seeing any real word but the signal."""

    def scorer(texts):
        peaks = np.array([text.max(axis=0) for text in texts]) > 0.9
        score = np.where(peaks[:, SIGNAL], 1, np.where(peaks.any(axis=1), 0, 0.9))
        return np.stack([1 - score, score], axis=1)

    texts = coded(0)
    first, *others = rank_concepts(scorer, texts)
    assert (first["concept"], first["pull"]) == (SIGNAL, 0.5)
    assert all(row["pull"] == 0 for row in others)
    # Draws that hit the signal lower the drop of class 0, which must not flatter an idle concept.
    check = Ablation(scorer, texts, seed=0).check([2, 3, 4], 0)
    assert check["random_drop_low"] < check["drop"] == check["beaten"] == 0


def test_random_concepts_match_the_size_exactly():
    texts = coded(0)
    ablation = Ablation(lambda batch: np.ones((len(batch), 2)), texts, seed=0)
    members, units = texts.entries[SIGNAL], texts.codes.indices
    draws = [ablation.matched(members) for _ in range(5)]
    for drawn in draws:
        assert len(set(drawn)) == len(members) and SIGNAL not in units[drawn]
        assert len(set(units[drawn]) & set(np.delete(units, drawn))) <= 1
    assert len({drawn.tobytes() for drawn in draws}) == 5


def test_a_word_without_its_cluster_is_the_mean():
    texts = coded(0)
    pieces, states = texts.without(texts.entries[SIGNAL])
    assert pieces.tolist() == np.flatnonzero(texts.states[:, SIGNAL] > 0.5).tolist()
    np.testing.assert_allclose(states, np.broadcast_to(texts.mean, states.shape), atol=1e-6)


def test_a_latent_that_is_never_the_strongest_is_found_and_removed_alone():
    """Unit 2 is always the strongest, 1 is idle, and half of the rows have no unit."""
    labels, strengths = np.arange(40) % 2, np.zeros((80, 3), np.float32)
    strengths[::2] = np.c_[labels, np.full(40, 2), np.full(40, 5)]
    rows = (strengths, np.arange(41) * 2, sparse.eye_array(80, format="csr"), as_codes(strengths))
    texts = CodedTexts(*rows, np.eye(3), np.zeros(3), labels, np.arange(40))

    def scorer(batch):
        score = np.array([text[:, SIGNAL].max() * text[:, 2].max() / 5 for text in batch])
        return np.c_[1 - score, score]

    pulls = {row["concept"]: row["pull"] for row in rank_concepts(scorer, texts)}
    assert pulls == pytest.approx({SIGNAL: 0.5, 1: 0, 2: 0.5})
    assert (texts.without(texts.entries[SIGNAL])[1] == [0, 2, 5]).all()
    assert rank_concepts(scorer, replace(texts, codes=as_codes((80, 3)))) == []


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


@pytest.mark.parametrize(("unit", "turns"), [("word", 0), ("word", 3), ("token", 2), ("token", 3)])
def test_the_rows_have_the_codes_of_their_real_passages_and_no_model_is_loaded(
    tiny_model, tmp_path, monkeypatch, caplog, unit, turns
):
    monkeypatch.chdir(tmp_path)
    with Path("data.jsonl").open("w") as file:
        for number, text in enumerate(cat_sentences(50)):
            said = [("user", text), ("assistant", f"{text}, didn't it?"), ("user", "a door")]
            messages = [{"role": role, "content": content} for role, content in said[:turns]]
            row = {"messages": messages} if turns else {"text": said[1][1]}
            print(json.dumps(row | {"label": "ab"[number % 2]}), file=file)
    config = {
        "models": {"tiny": str(save_chat_model(tiny_model("gpt2"), tmp_path / "chat"))},
        "tasks": {"t": {"data": "data.jsonl", "near_copies": "ignore"}},
        "concepts": {"layers": [2], "clusters": 8, "unit": unit, "held_out": False},
        "probes": {"layers": 2, "features": "mean", "classifiers": "means", "baselines": []},
    }
    (job,) = plan(config).jobs.of(MeasureReliance)
    for each in Graph(job.needs).of(Job):
        each.run()
    reading, fitted = job.probes[0].reading, FittedConcepts.of(job.profile)
    examples, runtime = read_examples(reading.examples.output), reading.examples.model.load()
    texts = range(len(examples))
    words = fitted.table([examples.content(text) for text in texts], runtime)
    sample = sampling.read_sample(examples, reading.path, fitted, texts, 10**6)
    assert sample.spellings == [word.strip() for word in words.word]
    assert (sample.texts.codes != fitted.encode(words, runtime)).nnz == 0

    monkeypatch.setattr(Runtime, "__init__", pytest.fail)
    monkeypatch.setattr(sampling, "LONGEST_TEXT", 10)
    job.run()
    assert json.loads(job.output.read_text())["probes"][0]["ranked"]
    assert f"only the last 10 pieces of {len(texts)} of its {len(texts)} texts" in caplog.text
