import json
import shutil
from unittest.mock import patch

import pytest
import torch
from safetensors.torch import load_file, save_file
from transformers import AutoModelForSequenceClassification

from conceptgrid.errors import InputError
from conceptgrid.models.encoder import from_model
from conceptgrid.models.loading import checkpoints as loading
from conceptgrid.models.loading.checkpoints import NoHead, load_model, load_tokenizer
from conceptgrid.models.sources.shape import ModelShape, read_shape
from conceptgrid.models.sources.source import ModelSource


@pytest.fixture
def folder(tiny_model, tmp_path):
    return shutil.copytree(tiny_model("bert"), tmp_path / "model")


@pytest.mark.parametrize("architecture", ["bert", "gpt2", "llama"])
def test_the_shape_is_read_from_the_config(tiny_model, architecture):
    assert read_shape(tiny_model(architecture) / "config.json") == ModelShape(depth=3, width=32)


def test_a_file_is_not_mapped_into_memory_while_its_weights_are_converted(folder):
    with patch.object(loading, "safe_open", wraps=loading.safe_open) as opened:
        saved = load_model(ModelSource(str(folder)))
        assert not opened.called
        half = load_model(ModelSource(str(folder), dtype="bfloat16"))
    assert opened.call_args.kwargs["backend"] == "pread"
    assert all(map(torch.equal, saved.bfloat16().parameters(), half.parameters()))


def test_missing_weights_are_not_made_up(folder):
    weights = load_file(folder / "model.safetensors")
    save_file(
        {k: v for k, v in weights.items() if "layer.2" not in k}, folder / "model.safetensors"
    )
    for load in (load_model, from_model):
        with pytest.raises(InputError, match=r"lacks \d+ of its weights"):
            load(ModelSource(str(folder)))


@pytest.mark.parametrize(
    ("family", "head"),
    [("bert", "masked"), ("llama", "causal"), ("gpt2", "masked"), ("t5", "causal")],
)
def test_a_head_that_the_model_lacks_is_told_from_a_failure(tiny_model, family, head):
    with pytest.raises(NoHead):
        load_model(ModelSource(str(tiny_model(family))), head)


def test_a_classifier_does_not_read_a_random_pooler(folder):
    model = AutoModelForSequenceClassification.from_pretrained(folder)
    kept = {key: value for key, value in model.state_dict().items() if "pooler" not in key}
    model.save_pretrained(folder, state_dict=kept)
    load_model(ModelSource(str(folder)))
    with pytest.raises(NoHead, match="pooler"):
        load_model(ModelSource(str(folder)), "classifier")


def test_a_cut_weights_file_is_named(folder):
    (folder / "model.safetensors").write_bytes((folder / "model.safetensors").read_bytes()[:999])
    with pytest.raises(InputError, match="cannot load") as raised:
        load_model(ModelSource(str(folder)), "masked")
    assert not isinstance(raised.value, NoHead)


def test_a_model_without_a_tokenizer_is_refused(folder):
    for path in folder.glob("tokenizer*"):
        path.unlink()
    with pytest.raises(InputError, match=r"(?i)tokenizer"):
        load_tokenizer(ModelSource(str(folder)))


def test_a_models_own_code_runs_only_when_asked_for(folder, monkeypatch):
    monkeypatch.setattr("transformers.dynamic_module_utils.HF_MODULES_CACHE", str(folder / "cache"))
    (folder / "own.py").write_text(
        "from transformers import BertConfig, BertModel\n"
        "class OwnConfig(BertConfig):\n    model_type = 'own'\n"
        "class OwnModel(BertModel):\n    config_class = OwnConfig\n"
    )
    config = json.loads((folder / "config.json").read_text())
    config |= {
        "model_type": "own",
        "auto_map": {"AutoConfig": "own.OwnConfig", "AutoModel": "own.OwnModel"},
    }
    (folder / "config.json").write_text(json.dumps(config))
    with pytest.raises(InputError, match="remote_code: true"):
        load_model(ModelSource(str(folder)))
    assert type(load_model(ModelSource(str(folder), remote_code=True))).__name__ == "OwnModel"


def test_a_missing_folder_is_named():
    with pytest.raises(InputError, match=r"folder \./absent does not exist"):
        ModelSource("./absent").folder()
