"""Which models `start_token: auto` gives a start token, and which results it then shares."""

import json
import shutil

import numpy as np
import pytest
import torch
import transformers

import conceptgrid
from conceptgrid.corpus.content import Templated
from conceptgrid.models.loading.checkpoints import load_splitter
from conceptgrid.models.sources.source import ModelSource
from conceptgrid.models.text.views import View
from tests.models.test_adapters import planned, save_adapter


def edit(path, **values):
    path.write_text(json.dumps(json.loads(path.read_text()) | values))


@pytest.fixture
def gpt2(tiny_model, tmp_path):
    return shutil.copytree(tiny_model("gpt2"), tmp_path / "gpt2")


@pytest.mark.parametrize("family", ["gpt2", "opt", "llama", "bert", "t5"])
def test_auto_shares_the_results_of_true_only_where_the_token_changes_the_input(tiny_model, family):
    auto, on, off = (planned(tiny_model(family), start_token=x) for x in ("auto", True, False))
    ids = [load_splitter(x.source).words([["a"]]).inputs[0].ids for x in (auto, on, off)]
    assert ids[0] == ids[1]
    assert auto.fingerprint == (off if ids[1] == ids[2] else on).fingerprint
    assert planned(tiny_model(family)).fingerprint == auto.fingerprint


@pytest.mark.parametrize("family", ["gpt2", "llama"])
@pytest.mark.parametrize("add", [True, False])
def test_planning_agrees_with_a_tokenizer_whose_files_contradict_each_other(
    tiny_model, tmp_path, family, add
):
    folder = shutil.copytree(tiny_model(family), tmp_path / "model")
    edit(folder / "tokenizer_config.json", add_bos_token=add)
    has_own = transformers.AutoTokenizer.from_pretrained(folder)("a")["input_ids"][0] == 0
    assert planned(folder).source.start_token != has_own


def test_word_vectors_follow_a_start_token_by_default(gpt2):
    ids = transformers.AutoTokenizer.from_pretrained(gpt2)(" cat")["input_ids"]
    model = transformers.AutoModel.from_pretrained(gpt2)
    for settings, before in [({}, [0]), ({"start_token": False}, [])]:
        expected = model(torch.tensor([before + ids]))[0][0, len(before) :].mean(0).detach()
        found = conceptgrid.word_vectors(gpt2, [["cat"]], [-1], **settings)[-1][0]
        np.testing.assert_allclose(found, expected, atol=1e-5)


def test_a_classifier_is_read_as_it_was_trained(gpt2, tmp_path):
    settings = {"AutoModelForCausalLM": True, "AutoModelForSequenceClassification": False}
    for kind, expected in settings.items():
        assert planned(save_adapter(gpt2, tmp_path / kind, kind)[0]).source.start_token is expected
    edit(gpt2 / "config.json", architectures=["GPT2ForTokenClassification"])
    assert planned(gpt2).source.start_token is False
    assert planned(gpt2, start_token=True).source.start_token is True
    for record, expected in [({}, False), ({"start_token": True}, True)]:
        (gpt2 / "tuning.json").write_text(json.dumps({"texts": False} | record))
        assert planned(gpt2).source.start_token is expected


def test_auto_adds_nothing_to_a_text_that_a_template_has_spelled(gpt2):
    text = "</s>user a cat"
    ids = transformers.AutoTokenizer.from_pretrained(gpt2)(text)["input_ids"]
    auto, on = planned(gpt2), planned(gpt2, start_token=True)
    for model, expected in [(auto, ids), (on, [0, *ids])]:
        source = ModelSource.from_json(model.source.to_json())
        (pieces,) = load_splitter(source).cut([Templated(text)], View())
        assert (pieces.frame.context, pieces.ids) == (expected[:1], expected[1:])
    assert auto.template_parts(["templated"], False) != on.template_parts(["templated"], False)
    assert auto.template_parts(["text"], False) == []


def test_a_stored_source_that_names_no_start_token_has_none():
    assert ModelSource.from_json({"name": "gpt2", "commit": None}).start_token is False
