import numpy as np
import pytest
import torch

from conceptgrid.activations.reader import load_reader
from conceptgrid.activations.recipe import Recipe
from conceptgrid.errors import InputError
from conceptgrid.models.forward import Cache
from conceptgrid.models.sources.source import ModelSource
from conceptgrid.models.text.views import View
from tests.models.families import save_family
from tests.planning import run_for
from tests.probes.features import read_features
from tests.probes.plain import plain_rollout
from tests.probes.texts import cat_sentences

TEXTS = [
    "a",
    "the cat sat on the mat and the dog slept by the door while two birds sing in the old tree",
    "she reads a long book",
    "he writes short letters , and a small kitten purrs by the old door",
]


def causal_model(architecture, tiny, folder):
    """With a head of its own: a tied random head only ever repeats the last piece."""
    from transformers import AutoConfig, AutoModelForCausalLM, AutoTokenizer

    body = tiny(architecture).name
    torch.manual_seed(0)
    config = AutoConfig.from_pretrained(body, tie_word_embeddings=False)
    AutoModelForCausalLM.from_config(config).save_pretrained(folder)
    AutoTokenizer.from_pretrained(body).save_pretrained(folder)
    return load_reader(ModelSource(str(folder)), writes=True)


@pytest.fixture(scope="module", params=["gpt2", "llama", "opt"])
def reader(request, tiny, tmp_path_factory):
    return causal_model(request.param, tiny, tmp_path_factory.mktemp("causal"))


@pytest.mark.parametrize(
    ("recipe", "rows"),
    [
        (Recipe("rollout", (0, 3), window=15, passes=15), 435),
        (Recipe("rollout-full", (0, 3), window=15, passes=15), 450),
        (Recipe("single-pass", (3,), window=15), 14),
        (Recipe("single-pass", (0, 1, 2), window=6), 17),
        (Recipe("rollout", (2,), window=4, passes=3), 9),
    ],
)
def test_the_batched_rollout_equals_a_plain_loop(reader, recipe, rows):
    found = np.stack(read_features(reader, TEXTS, recipe))
    assert found.shape == (len(TEXTS), rows, 32)
    assert len(recipe.rows) == rows
    for text, features in zip(TEXTS, found, strict=True):
        ids = reader.splitter.tokenizer(text, add_special_tokens=False)["input_ids"]
        full = recipe.kind == "rollout-full"
        expected = plain_rollout(
            reader.model, ids, recipe.window, recipe.passes, recipe.layers, full
        )
        np.testing.assert_allclose(features, expected, atol=1e-4)


def test_the_end_of_a_text_can_be_kept(reader):
    recipe = Recipe("rollout", (0, 3), keep="end", window=5, passes=2)
    ids = reader.splitter.tokenizer(TEXTS[1], add_special_tokens=False)["input_ids"]
    expected = plain_rollout(reader.model, ids[-5:], 5, 2)
    np.testing.assert_allclose(read_features(reader, TEXTS[1:2], recipe)[0], expected, atol=1e-4)


def test_writing_with_a_cache_equals_writing_without(reader):
    ids, cache = torch.tensor([[5, 6, 7], [9, 8, 7]]), Cache()
    for _ in range(8):
        following, states = reader.next_tokens(ids, [2], cache)
        assert states[2].shape[1] == (3 if ids.shape[1] == 3 else 1)
        torch.testing.assert_close(states[2][:, -1], reader.states(ids, None, [2])[2][:, -1])
        assert following.tolist() == reader.model(ids).logits[:, -1].argmax(-1).tolist()
        ids = torch.cat([ids, following[:, None]], dim=1)
    assert len(ids[:, 3:].unique()) > 2


def test_a_window_beyond_the_models_limit_is_refused(tiny):
    with pytest.raises(InputError, match="takes 48 pieces"):
        load_reader(tiny("gpt2")).splitter.cut(["a"], View(windowed=True, pieces=49))


def test_an_encoder_cannot_roll_out(tiny):
    with pytest.raises(InputError, match="need a causal model"):
        read_features(
            load_reader(tiny("bert"), writes=True), TEXTS, Recipe("rollout", (0, 3), window=5)
        )


@pytest.mark.parametrize("architecture", ["gpt2", "llama"])
def test_compact_windows_read_as_whole_ones(architecture, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    save_family(architecture, tmp_path / "model")
    (tmp_path / "cats.txt").write_text("\n".join(cat_sentences(80)))
    window = {"kind": "rollout", "window": 6, "passes": 3, "classifiers": "means"}
    features = [window, window | {"name": "small", "storage": "compact"}]
    config = {
        "models": {"tiny": "model"},
        "tasks": {"cat": {"data": "cats.txt", "contains": "cat"}},
        "probes": {"features": features, "baselines": []},
    }
    readings = [cell.fit.reading for cell in run_for(config, "probes").probes.cells]
    whole, compact = (each.open()[1].matrix() for each in readings)
    np.testing.assert_allclose(compact, whole, atol=1e-6, rtol=1e-3)
    sizes = [sum(f.stat().st_size for f in each.path.rglob("c.*")) for each in readings]
    assert sizes[1] < 0.26 * sizes[0]
