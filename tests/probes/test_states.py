import json
import shutil
from pathlib import Path

import numpy as np
import pytest
import torch

from conceptgrid.activations.examples import words_of
from conceptgrid.activations.reader import load_reader
from conceptgrid.activations.recipe import Recipe
from conceptgrid.models.loading.checkpoints import load_model
from conceptgrid.models.text.views import View
from conceptgrid.probes.stored import read_probe, write_probe
from tests.probes.features import read_features

EXAMPLES = Path(__file__).parents[1] / "store" / "examples" / "v1"
ARCHITECTURES = ["gpt2", "llama", "bert", "convbert"]
TEXTS = ["the cat sat", "a", "two  birds don't sing, by the door</s> é猫", "old tree " * 9]


@pytest.fixture(scope="module", params=ARCHITECTURES)
def reader(request, tiny):
    return load_reader(tiny(request.param))


@pytest.mark.parametrize("architecture", ARCHITECTURES)
def test_batched_states_equal_those_of_a_plain_pass(tiny, architecture):
    reader, model = load_reader(tiny(architecture)), load_model(tiny(architecture))
    found = {
        kind: read_features(reader, TEXTS, Recipe(kind, (2,)))
        for kind in ("pieces", "mean", "max", "last")
    }
    for number, text in enumerate(TEXTS):
        own = reader.splitter.tokenizer(
            text, split_special_tokens=True, return_special_tokens_mask=True, return_tensors="pt"
        )
        ids = own["input_ids"]
        with torch.no_grad():
            states = model(ids, output_hidden_states=True).hidden_states[2][0].numpy()
        states = states[own["special_tokens_mask"][0].numpy() == 0]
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


def test_a_stored_probe_reads_a_space_and_a_start_token_and_stops_at_the_limit(reader):
    short, long = reader.splitter.cut(["cat", "the cat " * 40], View(legacy=True))
    (later,) = reader.splitter.cut(["the cat"], View())
    assert later.ids[-len(short.ids) :] == short.ids and short.spans[0][0] == 0
    assert short.frame.context == [0]
    assert len(long.ids) + 1 + len(long.frame.closing) == reader.splitter.limit
    assert long.left_out > 0


@pytest.mark.parametrize("window", [None, 15])
def test_a_probe_of_format_1_keeps_its_reading_when_it_is_saved_again(tmp_path, window):
    folder = shutil.copytree(next(EXAMPLES.glob("*/probe.json")).parent, tmp_path / "old")
    described = json.loads((folder / "probe.json").read_text())
    described["recipe"]["window"] = window
    (folder / "probe.json").write_text(json.dumps(described))
    write_probe(tmp_path / "new", read_probe(folder))
    assert read_probe(tmp_path / "new").recipe.view.legacy == (window is None)


@pytest.mark.parametrize(("keep", "seen"), [("start", "the cat"), ("end", "the mat")])
def test_a_long_text_is_cut_at_the_chosen_end(tiny, keep, seen):
    text = "the cat sat on the mat"
    (pieces,) = load_reader(tiny("bert")).splitter.cut([text], View(pieces=2, keep=keep))
    assert text[slice(*pieces.seen)] == seen


def test_a_text_with_no_piece_still_has_a_row(tiny):
    (states,) = read_features(load_reader(tiny("bert")), ["\u200b"], Recipe("pieces", (1,)))
    assert states.shape == (1, 32)
