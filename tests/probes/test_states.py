import numpy as np
import pytest
import torch

from conceptgrid.activations.examples import words_of
from conceptgrid.activations.reader import load_reader, read_features
from conceptgrid.activations.recipe import Recipe
from conceptgrid.models.loading.checkpoints import load_model
from conceptgrid.models.text.pieces import View

ARCHITECTURES = ["gpt2", "llama", "bert", "convbert"]
TEXTS = ["the cat sat", "a", "two  birds don't sing, by the door</s> é猫", "old tree " * 40]


@pytest.fixture(scope="module", params=ARCHITECTURES)
def reader(request, tiny):
    return load_reader(tiny(request.param))


@pytest.mark.parametrize("architecture", ARCHITECTURES)
def test_batched_states_equal_those_of_each_text_alone(tiny, architecture):
    reader, model = load_reader(tiny(architecture)), load_model(tiny(architecture))
    found = {
        kind: read_features(reader, TEXTS, Recipe(kind, (2,)))
        for kind in ("pieces", "mean", "max", "last")
    }
    for number, pieces in enumerate(reader.splitter.cut(TEXTS, View())):
        ids = torch.tensor([[0, *pieces.ids, *[2] * ("bert" in architecture)]])
        assert ids.shape[1] <= 48
        with torch.no_grad():
            states = model(ids, output_hidden_states=True).hidden_states[2][0].numpy()
        states = states[1 : 1 + len(pieces.ids)]
        pooled = {"mean": states.mean(0), "max": states.max(0), "last": states[-1]}
        np.testing.assert_allclose(found["pieces"][number], states, atol=1e-4)
        for kind, expected in pooled.items():
            np.testing.assert_allclose(found[kind][number], expected[None], atol=1e-4)


def test_each_piece_keeps_its_span_and_word(reader):
    text = "the  catdoor, sat"
    (pieces,) = reader.splitter.cut([text], View())
    spelled = {}
    for span, word in zip(pieces.spans, words_of(text, pieces.spans), strict=True):
        spelled[word] = spelled.get(word, "") + text[slice(*span)].strip()
    assert spelled == {
        (0, "the"): "the",
        (1, "catdoor"): "catdoor",
        (2, ","): ",",
        (3, "sat"): "sat",
    }


def test_the_first_word_splits_as_it_does_later(reader):
    first, later = reader.splitter.cut(["cat", "the cat"], View())
    assert later.ids[-len(first.ids) :] == first.ids


@pytest.mark.parametrize(("keep", "seen"), [("start", "the cat"), ("end", "the mat")])
def test_a_long_text_is_cut_at_the_chosen_end(tiny, keep, seen):
    text = "the cat sat on the mat"
    (pieces,) = load_reader(tiny("bert")).splitter.cut([text], View(pieces=2, keep=keep))
    assert text[slice(*pieces.seen)] == seen


def test_a_text_with_no_piece_still_has_a_row(tiny):
    (states,) = read_features(load_reader(tiny("bert")), ["\u200b"], Recipe("pieces", (1,)))
    assert states.shape == (1, 32)
