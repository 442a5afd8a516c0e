"""Every family in the manual's table, against a plain forward pass."""

import json
import re
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest
import torch
from safetensors.torch import load_file, save_file

from conceptgrid.errors import InputError
from conceptgrid.models.forward import Cache
from conceptgrid.models.runtime import Runtime
from conceptgrid.models.sources.shape import ModelShape, read_shape, read_size
from conceptgrid.models.sources.source import ModelSource
from conceptgrid.models.traits import at_site, try_out
from tests.models.families import DECODERS, DEPTH, FAMILIES, save_family
from tests.models.test_vectors import assert_close
from tests.tiny_models import LIMIT

SENTENCES = [["the", "cat", "sat", "on", "the", "mat"], ["a", "dog", "slept"], ["she", "reads"]]
SHIFTED = ("mamba", "falcon_mamba", "rwkv")


def documented():
    """{family: {column: cell}}"""
    text = (Path(__file__).parents[2] / "docs" / "reference" / "models.md").read_text()
    rows = [line.split("|")[1:-1] for line in text.partition("## Families")[2].splitlines()]
    head, _, *rows = ([cell.strip() for cell in row] for row in rows if len(row) > 2)
    return {
        name: dict(zip(head, row, strict=True))
        for row in rows
        for name in re.findall(r"`(.+?)`", row[0])
    }


def plain_layers(model, family, ids):
    """(layers, pieces, width)"""
    body = model.get_encoder() if model.config.is_encoder_decoder else model.base_model
    with torch.no_grad():
        ids = torch.tensor([ids])
        output = body(input_ids=ids, attention_mask=torch.ones_like(ids), output_hidden_states=True)
        states = [*output.hidden_states[:-1], output.last_hidden_state]
        if family in SHIFTED:
            states = [body.get_input_embeddings()(ids), *states[:-2], states[-1]]
    return np.stack([state.flatten(0, -3)[0] for state in states])


def pieces(runtime, layers):
    encoded = runtime.encode(SENTENCES)
    return runtime.vectors(replace(encoded, counts=np.ones_like(encoded.rows)), layers)


def test_the_manual_lists_these_families():
    assert set(documented()) == set(FAMILIES)


@pytest.mark.parametrize("family", FAMILIES)
def test_family(family, tmp_path):
    model, source, row = (
        save_family(family, tmp_path),
        ModelSource(str(tmp_path)),
        documented()[family],
    )
    runtime = Runtime.load(source)
    assert read_shape(tmp_path / "config.json") == ModelShape(DEPTH, 32)
    assert (runtime.traits.depth, runtime.traits.causal) == (DEPTH, family in DECODERS)
    assert (runtime.traits.blocks is not None) == (row["edits"] == "yes")
    inputs = runtime.encode(SENTENCES).inputs
    expected = np.hstack([plain_layers(model, family, s.ids)[:, s.positions] for s in inputs])
    for layer, found in pieces(runtime, range(DEPTH + 1)).items():
        assert_close(found, expected[layer])
    assert np.isfinite(runtime.vectors(runtime.encode([["a"] * 3 * LIMIT]), [1])[1]).all()

    short = Runtime.load(source, deepest=1)
    assert_close(pieces(short, [1])[1], expected[1])
    assert (short.traits.depth == 2) == (row["loads in part"] == "yes")

    if family == "xlnet":
        with pytest.raises(InputError, match="Remove `dtype`"):
            Runtime.load(replace(source, dtype="bfloat16"))
        return
    half = Runtime.load(replace(source, dtype="bfloat16"))
    assert half.model.dtype == torch.bfloat16
    assert (half.traits.causal, half.traits.ignores_padding, half.traits.blocks is None) == (
        runtime.traits.causal,
        runtime.traits.ignores_padding,
        runtime.traits.blocks is None,
    )
    error = np.linalg.norm(pieces(half, [2])[2] - expected[2], axis=1)
    assert np.median(error / np.linalg.norm(expected[2], axis=1)) < 0.05

    check_sites(runtime, half, expected, row["sites"])
    if family in DECODERS:
        check_writing(model, Runtime.writer(source), inputs[0].ids)


def check_sites(runtime, half, layers, documented):
    if documented == "no":
        with pytest.raises(InputError, match="has no site 'mlp'"):
            at_site(runtime.model, runtime.traits, "mlp")
        return
    found = []
    for site in ("attention", "mlp"):
        for each in (runtime, half):
            each.traits = at_site(each.model, each.traits, site)
        found.append(pieces(runtime, [2])[2])
        error = np.linalg.norm(pieces(half, [2])[2] - found[-1], axis=1)
        assert np.median(error / np.linalg.norm(found[-1], axis=1)) < 0.1
        name = {id(m): n for n, m in runtime.model.named_modules()}[id(runtime.traits.parts[2])]
        assert bool(re.search("attn|attention|Attention|layer.0.dropout|sa_", name)) == (
            site == "attention"
        )
    if documented == "yes":
        assert_close(layers[1] + sum(found), layers[2])
        whole = replace(runtime.traits, parts=None)
        with runtime.editing({2: torch.zeros_like}):
            runtime.traits = whole
            assert_close(pieces(runtime, [2])[2], layers[1] + found[0])
    else:
        assert documented == "before the norm"
        assert not np.allclose(layers[1] + sum(found), layers[2], atol=1e-3)


def check_writing(model, writer, ids):
    ids, cache = torch.tensor([ids]), Cache()
    for length in (3, 4, 5):
        with torch.no_grad():
            expected = model(input_ids=ids[:, :length]).logits[0, -1].argmax()
        assert writer.next_tokens(ids[:, :length], cache=cache)[0] == expected


@pytest.mark.parametrize("family", ["llama", "gpt2", "mixtral", "qwen3_moe", "gpt_oss", "t5gemma"])
def test_sizes_are_estimated_from_the_config(family, tmp_path):
    count = sum(each.numel() for each in save_family(family, tmp_path).base_model.parameters())
    assert 0.8 < read_size(tmp_path / "config.json").parameters / count < 1.25


def test_gemma_3n_loads_without_its_parts_for_images_and_sound(tmp_path):
    save_family("gemma3n_text", tmp_path)
    expected = pieces(Runtime.load(source := ModelSource(str(tmp_path))), [2])[2]
    text, weights = (
        json.loads((tmp_path / "config.json").read_text()),
        tmp_path / "model.safetensors",
    )
    (tmp_path / "config.json").write_text(
        json.dumps({"model_type": "gemma3n", "text_config": text})
    )
    inside = {
        re.sub(r"^model\.(language_model\.)?", "model.language_model.", key): value.clone()
        for key, value in load_file(weights).items()
    }
    save_file(inside | {"model.vision_tower.weight": torch.ones(3)}, weights)
    for runtime in (Runtime.load(source), Runtime.writer(source)):
        assert_close(pieces(runtime, [2])[2], expected)


def test_what_the_first_release_stored_keeps_its_numbers_of_mambas_layers(tmp_path):
    save_family("mamba", tmp_path)
    old = Runtime.load(ModelSource.from_json({"name": str(tmp_path), "commit": None}), deepest=1)
    new = Runtime.load(ModelSource.from_json(ModelSource(str(tmp_path)).to_json()))
    assert_close(pieces(old, [1])[1], pieces(new, [2])[2])


def test_a_decoder_is_causal_where_products_are_rounded(tmp_path):
    """As under TF32, whose rounding depends on a product's shape."""
    model = save_family("llama", tmp_path)
    for module in model.modules():
        if isinstance(module, torch.nn.Linear):
            module.register_forward_hook(lambda _, x, y: y * (1 + 1e-3 * y.shape[1]))
    assert try_out(model).causal


def test_a_family_without_a_state_for_each_word_is_refused_by_name(tmp_path):
    (tmp_path / "config.json").write_text('{"model_type": "canine"}')
    with pytest.raises(InputError, match="family canine, which shortens"):
        Runtime.load(ModelSource(str(tmp_path)))
