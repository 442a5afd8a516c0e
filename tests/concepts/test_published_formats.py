"""Gemma Scope, Llama Scope and dictionary_learning, on small files in their formats."""

import json
import subprocess
import sys
from functools import partial

import numpy as np
import pytest
import torch

from conceptgrid.concepts.published.finding import find_published
from conceptgrid.errors import InputError
from conceptgrid.exchange.autoencoders import write_autoencoders
from tests.concepts.published_files import (
    LATENTS,
    WIDTH,
    Parts,
    dictionary_learning,
    gemma_scope,
    gemma_scope_2,
    llama_scope,
    saelens_gated,
    write,
)
from tests.hub import files_of, serving

VECTORS = np.random.default_rng(1).normal(0, 2, size=(40, WIDTH)).astype(np.float32)
CLASSES = [
    "AutoEncoder",
    "AutoEncoderNew",
    "AutoEncoderTopK",
    "BatchTopKSAE",
    "MatryoshkaBatchTopKSAE",
    "JumpReluAutoEncoder",
    "GatedAutoEncoder",
]
WRITERS = {
    "gemma-scope": gemma_scope,
    "gemma-scope-2": gemma_scope_2,
    "llama-scope": llama_scope,
    "llama-topk": partial(llama_scope, act_fn="topk", jump_relu_threshold=0),
    "llama-topk-with-threshold": partial(llama_scope, act_fn="topk"),
    "llama-centred": partial(llama_scope, apply_decoder_bias_to_pre_encoder=True),
    "llama-no-bias": partial(llama_scope, use_decoder_bias=False),
    "llama-folded": partial(
        llama_scope, norm_activation="inference", sparsity_include_decoder_norm=False
    ),
    "saelens-gated": saelens_gated,
} | {kind: partial(dictionary_learning, kind=kind) for kind in CLASSES}
GEMMA = "gemma-scope-2b-pt-{}/layer_1/width_16k/average_l0_71".format


def found(folder):
    return find_published(str(folder), fetch=False)


def assert_formula(coder, expected_codes, expected_vectors):
    codes = coder.encode(VECTORS)
    assert 0 < codes.nnz < len(VECTORS) * LATENTS and codes.dtype == coder.decoder.dtype == "f4"
    np.testing.assert_allclose(codes.toarray(), expected_codes, atol=1e-4)
    np.testing.assert_allclose(coder.rebuild(VECTORS, codes), expected_vectors, atol=1e-4)


@pytest.mark.parametrize("kind", WRITERS)
def test_each_follows_its_formula_before_and_after_an_export(kind, tmp_path):
    expected = WRITERS[kind](tmp_path / "theirs")(VECTORS)
    published = found(tmp_path / "theirs")
    assert (published.latents, published.width) == (LATENTS, WIDTH)
    assert_formula(published.load(), *expected)
    write_autoencoders(tmp_path / "ours", published.load(), "model", 2)
    for folder in (tmp_path / "ours").iterdir():
        assert_formula(found(folder).load(), *expected)


def test_gemma_scope_read_its_embeddings_before_they_were_scaled(tmp_path):
    formula = gemma_scope(folder := tmp_path / "embedding/width_4k/average_l0_6")
    codes, rebuilt = formula(VECTORS / np.sqrt(WIDTH))
    assert_formula(found(folder).load(), codes, rebuilt * np.sqrt(WIDTH))
    assert found(folder).point.layer == 0 and found(folder).reading


@pytest.mark.parametrize(
    ("writer", "path", "place"),
    [
        (gemma_scope, GEMMA("res"), ("residual", 2)),
        (gemma_scope, GEMMA("mlp"), ("mlp", 2)),
        (gemma_scope, "renamed", None),
        (gemma_scope_2, "any", ("residual", 2)),
        (partial(gemma_scope_2, hook=None), "mlp_out_all/layer_7_width_16k_l0_big", ("mlp", 8)),
        (partial(gemma_scope_2, hook=None), "resid_post/layer_7_width_16k_l0_big", ("residual", 8)),
        (llama_scope, "any", ("residual", 2)),
        (partial(llama_scope, hook="blocks.4.hook_attn_out"), "any", ("attention", 5)),
        (dictionary_learning, "any", ("residual", 2)),
        (partial(dictionary_learning, submodule_name=None), "any", ("residual", 2)),
        (partial(dictionary_learning, io="in"), "any", ("residual", 1)),
        (partial(dictionary_learning, submodule_name="resid_pre_layer_1"), "any", ("residual", 1)),
        (partial(dictionary_learning, submodule_name="mlp_out_layer_1"), "any", ("mlp", 2)),
        (partial(dictionary_learning, submodule_name="layers.3.attention"), "x", ("attention", 4)),
        (partial(dictionary_learning, submodule_name="embed"), "any", ("residual", 0)),
    ],
)
def test_each_says_its_site_and_layer(writer, path, place, tmp_path):
    writer(tmp_path / path)
    point = found(tmp_path / path).point
    assert (point and (point.site, point.layer)) == place


@pytest.mark.parametrize(
    ("writer", "path", "message"),
    [
        (gemma_scope, GEMMA("transcoders"), "is a transcoder"),
        (gemma_scope, GEMMA("att"), "attention heads before"),
        (gemma_scope, "gemma-scope-2b-pt-mlp/mine", "does not say its layer"),
        (partial(gemma_scope_2, type="transcoder"), "any", "is a transcoder"),
        (partial(gemma_scope_2, type="clt"), "any", "is a cross-layer transcoder"),
        (partial(gemma_scope_2, type="crosscoder"), "any", "is a crosscoder"),
        (partial(gemma_scope_2, hook=None), "transcoder_all/layer_1_width_16k", "is a transcoder"),
        (partial(gemma_scope_2, hook="model.layers.1.self_attn.o_proj.input"), "any", "o_proj"),
        (partial(llama_scope, hook_point_out="blocks.1.hook_mlp_out"), "any", "is a transcoder"),
        (partial(llama_scope, norm_activation="batch-wise"), "any", "norm_activation: batch-wise"),
        (partial(llama_scope, use_glu_encoder=True), "any", "use_glu_encoder"),
        (partial(llama_scope, dataset_average_activation_norm={}), "any", "the setting 'in'"),
        (partial(dictionary_learning, dict_class="CrossCoder"), "any", "is a crosscoder"),
        (partial(dictionary_learning, dict_class="Mine"), "any", "dict_class: Mine"),
        (partial(dictionary_learning, io="in_and_out"), "any", "is a transcoder"),
        (partial(dictionary_learning, submodule_name="mlp_out", io="in"), "x", "input of mlp_out"),
        (partial(dictionary_learning, submodule_name="resid_mid"), "any", "a site that"),
        (partial(dictionary_learning, submodule_name="heads"), "any", "submodule_name: heads"),
    ],
)
def test_what_cannot_be_read_is_refused_by_name(writer, path, message, tmp_path):
    writer(tmp_path / path)
    with pytest.raises(InputError, match=message):
        found(tmp_path / path)


@pytest.mark.parametrize("writer", [gemma_scope, gemma_scope_2, llama_scope, dictionary_learning])
def test_a_cut_or_missing_file_is_refused_when_planning(writer, tmp_path):
    writer(tmp_path)
    for path in found(tmp_path).files:
        whole = path.read_bytes()
        path.write_bytes(whole[:-30])
        with pytest.raises(InputError, match="cut short"):
            found(tmp_path)
        path.unlink()
        with pytest.raises(InputError, match=path.name):
            found(tmp_path)
        path.write_bytes(whole)


@pytest.mark.parametrize(
    ("change", "message"),
    [({"W_skip": np.eye(4)}, "the array 'W_skip'"), ({"b_dec": np.ones(5)}, "do not fit together")],
)
def test_other_arrays_are_refused(change, message, tmp_path):
    arrays = Parts().named("W_enc", "W_dec", "b_enc", "b_dec", "threshold")
    write(tmp_path, "params.npz", arrays | change)
    with pytest.raises(InputError, match=message):
        found(tmp_path)


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"threshold": -1}, "before training set its threshold"),
        ({"dict_size": 99}, "not what its config.json says"),
        ({"dict_class": "GatedAutoEncoder"}, "lacks the array"),
    ],
)
def test_a_pickle_is_checked_when_it_is_loaded(changes, message, tmp_path):
    dictionary_learning(tmp_path, **changes)
    published = found(tmp_path)
    with pytest.raises(InputError, match=message):
        published.load()


def test_a_pickle_of_a_whole_module_is_not_unpickled(tmp_path):
    dictionary_learning(tmp_path)
    torch.save(torch.nn.Linear(2, 2), tmp_path / "ae.pt")
    with pytest.raises(InputError, match="holds more than arrays"):
        found(tmp_path).load()


def test_a_release_names_its_folders(tmp_path):
    for layer in range(8):
        gemma_scope(tmp_path / f"layer_{layer}/width_16k/average_l0_9")
    with pytest.raises(InputError, match=r"folders: layer_0/width_16k/average_l0_9, .* and 2 more"):
        found(tmp_path)


FIND = """
import json, sys
from conceptgrid.concepts.published.finding import find_published
from conceptgrid.errors import InputError

def answer(name, fetch):
    try:
        found = find_published(name, fetch)
        return [found.latents, found.site, found.point.layer]
    except InputError as error:
        return str(error)

print(json.dumps({n: [answer(n, fetch) for fetch in (False, True, False)] for n in sys.argv[1:]}))
assert "torch" not in sys.modules
"""


def test_only_the_needed_files_are_fetched_from_the_hub_and_without_torch(tmp_path, monkeypatch):
    root = tmp_path / "lab"
    gemma_scope(root / GEMMA("mlp"))
    gemma_scope(root / GEMMA("mlp").replace("layer_1", "layer_2"))
    gemma_scope(root / GEMMA("transcoders"))
    gemma_scope_2(root / "two/resid")
    gemma_scope_2(root / "two/transcoder", type="transcoder")
    gemma_scope_2(root / "two/clt", type="clt")
    (root / "two/clt/params.safetensors").rename(root / "two/clt/params_layer_0.safetensors")
    (root / "two/resid/examples.safetensors").write_bytes(b"large")
    llama_scope(root / "llama")
    dictionary_learning(root / "bench/trainer_0")
    (root / "bench/trainer_0/eval_results.json").write_text("{}")
    saelens_gated(root / "lens/blocks.1.hook_resid_pre")
    readable = {
        f"lab/{GEMMA('mlp')}": ["mlp", 2],
        "lab/two/resid": ["residual", 2],
        "lab/llama": ["residual", 2],
        "lab/bench/trainer_0/": ["residual", 2],
        "lab/lens/blocks.1.hook_resid_pre": ["residual", 1],
    }
    refused = {
        f"lab/{GEMMA('transcoders')}": "is a transcoder",
        "lab/two/transcoder": "is a transcoder",
        "lab/two/clt": "is a cross-layer transcoder",
        "lab/bench": "Name one of its folders: trainer_0",
        "lab/absent": "Check its name",
        "lab/gated": "hf auth login",
    }
    repositories = {f"lab/{folder.name}": files_of(folder) for folder in root.iterdir()}
    with serving(repositories, tmp_path / "home", monkeypatch) as hub:
        command = [sys.executable, "-c", FIND, *readable, *refused]
        answers = json.loads(subprocess.check_output(command))
    for name, (before, fetched, cached) in answers.items():
        assert "conceptgrid run download" in before
        if name in readable:
            assert fetched == cached == [LATENTS, *readable[name]]
        else:
            assert refused[name] in fetched
    assert sorted(hub.fetched) == [
        "blocks.1.hook_resid_pre/cfg.json",
        "blocks.1.hook_resid_pre/sae_weights.safetensors",
        "checkpoints/final.safetensors",
        "clt/config.json",
        "hyperparams.json",
        "layer_1/width_16k/average_l0_71/params.npz",
        "resid/config.json",
        "resid/params.safetensors",
        "trainer_0/ae.pt",
        "trainer_0/config.json",
        "transcoder/config.json",
    ]
