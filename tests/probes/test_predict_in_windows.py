"""`predict` on texts that are longer than the model's limit, or that grow beyond it."""

import contextlib
import tracemalloc
from dataclasses import replace
from itertools import accumulate

import numpy as np
import pandas as pd
import pytest
import torch
from transformers import AutoConfig, AutoModelForCausalLM

from conceptgrid.activations.reader import GrowingText, features_of, load_reader
from conceptgrid.activations.recipe import Recipe
from conceptgrid.models import runtime as runtimes
from conceptgrid.probes.classifiers.config import classifier
from conceptgrid.probes.classifiers.networks import Network
from conceptgrid.probes.features import Scaler
from conceptgrid.probes.predictor import Predictor
from conceptgrid.probes.stored import read_probe
from tests.chat_models import save_chat_model
from tests.planning import run_for
from tests.probes.test_predict import as_json, predict, stored_test_scores
from tests.probes.texts import cat_sentences
from tests.tiny_models import LIMIT

KINDS = ["mean", "max", "last", "pieces"]
LONG = " ".join(cat_sentences(14))


@pytest.fixture(scope="module")
def probes(tmp_path_factory, tiny_model):
    """For each kind of features, a probe that was trained on texts of several windows."""
    folder = tmp_path_factory.mktemp("windows")
    model = save_chat_model(tiny_model("gpt2"), folder / "model")
    torch.manual_seed(0)
    config = AutoConfig.from_pretrained(model, tie_word_embeddings=False)
    AutoModelForCausalLM.from_config(config).save_pretrained(model)
    rows = [(" ".join(cat_sentences(1 + n % 15, seed=n)), n % 15 > 2) for n in range(60)]
    pd.DataFrame(rows, columns=["text", "label"]).to_csv(folder / "texts.csv", index=False)
    attention = {"method": "attention", "epochs": 1, "learning_rate": 0.01}
    features = [
        {"kind": kind, "layers": 2, "classifiers": attention if kind == "pieces" else "means"}
        for kind in KINDS
    ]
    config = {
        "models": {"tiny": "model"},
        "tasks": {"t": {"data": "texts.csv", "near_copies": "ignore"}},
        "probes": {"baselines": [], "features": features},
    }
    with contextlib.chdir(folder):
        cells = run_for(config, "probes").probes.cells
    return {cell.columns["features"]: folder / cell.fit.output for cell in cells}


def predictor_of(folder, **recipe):
    probe = read_probe(folder)
    probe = replace(probe, recipe=replace(probe.recipe, **recipe))
    return Predictor(probe, probe.model.seen_from(folder), generates=True)


@pytest.mark.parametrize("kind", KINDS)
def test_a_long_text_gets_the_score_of_its_stored_features(probes, kind, monkeypatch, caplog):
    monkeypatch.setattr(runtimes, "_PIECES_AT_ONCE", 2 * LIMIT)
    texts, expected = stored_test_scores(probes[kind])
    assert max(len(text.split()) for text in texts) > LIMIT and expected.std() > 0.01
    rows = as_json(predict(probes[kind], *texts, "--json").stdout)
    np.testing.assert_allclose([row["score"] for row in rows], expected, atol=1e-4)
    assert "leaves out" not in caplog.text


@pytest.mark.parametrize("kind", ["mean", "pieces"])
def test_the_states_of_a_long_text_are_never_held_at_once(probes, kind, monkeypatch):
    monkeypatch.setattr(runtimes, "_PIECES_AT_ONCE", 4 * LIMIT)
    predictor = predictor_of(probes[kind])
    (text,) = predictor._cut([" ".join([LONG] * 20)])
    predictor._score([text])
    tracemalloc.start()
    predictor._score([text])
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < len(text.ids) * 32 * 4


@pytest.mark.parametrize(
    ("method", "classes", "output"),
    [("attention", 2, "linear"), ("attention", 3, "sigmoid"), ("monitor", 2, "sigmoid")],
)
def test_a_network_scores_blocks_as_the_whole_text(method, classes, output):
    torch.manual_seed(0)
    states = np.random.default_rng(0).normal(size=(70, 8)).astype(np.float32)
    scaler = Scaler(np.full(8, 0.3, np.float32), np.full(8, 0.05, np.float32))
    network = Network(classifier(method, output=output), scaler, classes).eval()
    found = network.score_in_blocks(np.split(states, [1, 40]))
    np.testing.assert_allclose(found, network.scores([states])[0], atol=1e-5)


@pytest.mark.parametrize("kind", KINDS)
def test_a_growing_text_has_the_features_of_the_text_so_far(tiny, kind):
    runtime, recipe = load_reader(tiny("llama")), Recipe(kind, (2,))
    growing = GrowingText(runtime, recipe)
    for length in [*range(3, len(LONG), 11), 20]:
        (text,) = runtime.splitter.cut([LONG[:length]], recipe.view)
        np.testing.assert_allclose(
            growing(text), features_of(runtime, [text], recipe)[0], atol=1e-5
        )
    assert len(LONG.split()) > LIMIT


def test_generating_beyond_the_limit_scores_the_whole_text_so_far(probes, caplog, monkeypatch):
    monkeypatch.setattr(runtimes.Runtime, "end_tokens", set())
    prompt = " ".join(LONG.split()[:20])
    with caplog.at_level("INFO", "conceptgrid"):
        steps = as_json(predict(probes["mean"], prompt, "--generate", LIMIT, "--json").stdout)
    assert len(steps) == LIMIT + 1
    texts = list(accumulate(step["text"] for step in steps))
    expected = predictor_of(probes["mean"]).scores(texts)[:, 1]
    np.testing.assert_allclose([step["score"] for step in steps], expected, atol=1e-4)
    assert f"takes {LIMIT} at once" in caplog.text and "reads the latest" not in caplog.text


def test_a_probe_of_the_releases_reads_what_it_read_and_says_what_it_leaves_out(probes, caplog):
    predictor = predictor_of(probes["mean"], legacy=True)
    tokenizer = predictor._runtime.splitter.tokenizer
    ids = [0, *tokenizer(f" {LONG}")["input_ids"]]
    with torch.no_grad():
        output = predictor.model(torch.tensor([ids[:LIMIT]]), output_hidden_states=True)
    mean = output.hidden_states[2][:, 1:].mean(1).numpy()
    expected = read_probe(probes["mean"]).scorer()([mean])
    for _ in range(2):
        np.testing.assert_allclose(predictor.scores([LONG]), expected, atol=1e-4)
    assert caplog.text.count(f"leaves out {len(ids) - LIMIT} of one") == 1
