"""Edits at a layer, and what stays loaded."""

import numpy as np
import pytest
import torch

import conceptgrid
from conceptgrid.errors import InputError
from conceptgrid.models.runtime import Runtime
from conceptgrid.models.sources.source import ModelSource
from conceptgrid.tuning.classifier import TextClassifier
from tests.tiny_models import ARCHITECTURES, save_tiny_model

IDS = torch.tensor([[0, 9, 8, 7, 2]])
LAYERS = range(4)


def shift(state):
    return state + torch.arange(state.shape[-1]) / 10


@pytest.mark.parametrize("layer", [0, 2, 3])
@pytest.mark.parametrize("architecture", [name for name in ARCHITECTURES if name != "albert"])
def test_an_edit_changes_its_layer_and_those_above(tiny_model, architecture, layer):
    runtime = Runtime.load(ModelSource(str(tiny_model(architecture))))
    plain = runtime.states(IDS, None, LAYERS)
    with runtime.editing({layer: shift}):
        edited = runtime.states(IDS, None, LAYERS)
    torch.testing.assert_close(edited[layer], shift(plain[layer]))
    assert [torch.equal(edited[n], plain[n]) for n in LAYERS] == [n < layer for n in LAYERS]


@pytest.mark.parametrize("architecture", ["bert", "gpt2"])
def test_another_texts_state_gives_that_texts_logits(tiny_model, architecture):
    tagger = TextClassifier.new(ModelSource(str(tiny_model(architecture))), ["a", "b"])
    other, mask = torch.tensor([[0, 20, 30, 40, 2]]), torch.ones_like(IDS)
    expected = tagger.logits(other, mask)
    assert not torch.allclose(tagger.logits(IDS, mask), expected)
    for layer, state in tagger.states(other, mask, LAYERS).items():
        with tagger.editing({layer: lambda _, state=state: state}):
            torch.testing.assert_close(tagger.logits(IDS, mask), expected)


@pytest.mark.parametrize("architecture", ["gpt2", "opt"])
def test_an_edit_of_the_last_layer_decides_what_is_written(tiny_model, architecture):
    runtime = Runtime.writer(ModelSource(str(tiny_model(architecture))))
    towards = runtime.model.get_output_embeddings().weight[77].detach()
    with runtime.editing({3: lambda state: state + 1000 * towards}):
        assert runtime.next_tokens(IDS)[0].item() == 77
    assert runtime.next_tokens(IDS)[0].item() != 77


def test_no_hook_outlives_an_error(tiny_model):
    runtime = Runtime.load(ModelSource(str(tiny_model("bert"))))
    plain = runtime.states(IDS, None, [3])[3]
    with pytest.raises(ZeroDivisionError), runtime.editing({1: shift, 2: lambda _: 1 / 0}):
        runtime.states(IDS, None, [3])
    assert torch.equal(runtime.states(IDS, None, [3])[3], plain)


def test_a_model_with_one_shared_block_refuses_edits(tiny_model):
    runtime = Runtime.load(ModelSource(str(tiny_model("albert"))))
    with pytest.raises(InputError, match="cannot be edited"), runtime.editing({1: shift}):
        pass


def test_only_pooled_rows_leave_the_device(tiny_model, monkeypatch):
    runtime, copied = Runtime.load(ModelSource(str(tiny_model("bert")))), []
    monkeypatch.setattr(torch.Tensor, "cpu", lambda self: copied.append(len(self)) or self)
    runtime.vectors(runtime.encode([["Unbelievably", "quick"]]), [1])
    assert copied == [2]


def test_word_vectors_loads_a_model_again_only_when_it_changes(tmp_path, monkeypatch):
    load, loads = Runtime.load, []
    monkeypatch.setattr(Runtime, "load", lambda source: loads.append(source) or load(source))
    found = []
    for seed in (0, 1):
        save_tiny_model("bert", tmp_path, seed)
        found += [conceptgrid.word_vectors(tmp_path, [["cat"]], [1])[1] for _ in range(2)]
    assert len(loads) == 2
    assert np.array_equal(found[0], found[1]) and not np.allclose(found[1], found[2])
