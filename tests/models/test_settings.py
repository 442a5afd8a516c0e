"""A model's settings in a study: what they change, and what they cost."""

import json
import shutil

import numpy as np
import pytest
import torch
from transformers import AutoModel

import conceptgrid
from conceptgrid.activations.stored import open_layer
from conceptgrid.engine.config import Compute
from conceptgrid.engine.resources import Requests
from conceptgrid.errors import InputError
from conceptgrid.models.encoder import plan_encoder
from conceptgrid.models.sources.shape import read_size
from conceptgrid.models.text.views import Frame
from conceptgrid.store.older import models as older
from conceptgrid.store.tables import read_table
from tests.models.families import save_family
from tests.models.test_adapters import planned
from tests.planning import brief_linear_probes, plan, run
from tests.workflow.project import conllu, tagged_sentences

# The sizes of Qwen3-30B-A3B, which has 30.5 billion weights.
EXPERTS = {"hidden_size": 2048, "num_hidden_layers": 48, "intermediate_size": 6144, "head_dim": 128}
EXPERTS |= {"num_experts": 128, "num_experts_per_tok": 8, "moe_intermediate_size": 768}
EXPERTS |= {"num_attention_heads": 32, "num_key_value_heads": 4, "vocab_size": 151936}
EXPERTS |= {"rms_norm_eps": 1e-6, "max_position_embeddings": 40960}


@pytest.fixture
def config(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    save_family("llama", tmp_path / "llama")
    (tmp_path / "words.conllu").write_text(conllu(tagged_sentences()))
    return {
        "models": {"m": {"name": "llama", "start_token": True, "dtype": "bfloat16"}},
        "tasks": {"pos": {"data": "words.conllu", "labels": "upos"}},
        "concepts": {"layers": [0, 2], "clusters": 5, "sites": ["residual", "mlp"]},
    }


def test_a_study_in_16_bits_with_a_start_token_and_two_sites(config):
    with brief_linear_probes():
        done = run(config, ["scoreboard", "alignment"])
    table = read_table(done.config.folder / "tables" / "scoreboard.tsv").query("baseline.isna()")
    assert table[["site", "layer"]].values.tolist() == [
        ["residual", 0],
        ["residual", 2],
        ["mlp", 2],
    ]

    words = conllu_words(done)
    runtime, model, seen = planned("llama").load(), AutoModel.from_pretrained("llama"), []
    pieces = runtime.splitter.pieces_of(words)
    model.layers[1].mlp.register_forward_hook(lambda *call: seen.append(call[-1].detach()))
    model(torch.tensor([[0, *pieces[words[0]]]]))
    stored = open_layer(done.concepts.cells[-1].fit.extraction.output, 2)[:1][0]
    assert (
        0 < np.linalg.norm(stored - seen[0][0, 1:].mean(0).numpy()) < 0.05 * np.linalg.norm(stored)
    )

    found = conceptgrid.load().explain(" ".join(words), site="mlp")
    assert (found["site"], len(found["sentences"][0]["words"])) == ("mlp", len(words))


def conllu_words(done):
    from conceptgrid.corpus.words.stored import read_words

    words = read_words(done.concepts.cells[0].fit.extraction.text.output)
    return words.by_sentence(words.word)[0]


def test_the_embeddings_have_no_site(config):
    config["concepts"] |= {"layers": [0], "sites": ["attention"]}
    with pytest.raises(InputError, match="Layer 0 is the embeddings"):
        plan(config)


def test_only_settings_that_change_results_change_the_fingerprint(config):
    settings = [{}, {"gpus": 4}, {"dtype": "float16"}, {"dtype": "bfloat16"}, {"start_token": True}]
    keys = [planned("llama", **{"start_token": False} | each).fingerprint for each in settings]
    assert keys[0] == keys[1] and len(set(keys)) == 4


def test_the_first_releases_stores_of_mamba_are_not_reused(tmp_path, monkeypatch):
    save_family("mamba", tmp_path)
    now = planned(tmp_path).fingerprint
    monkeypatch.setattr(older, "_MISREAD_FAMILIES", ())
    assert planned(tmp_path).fingerprint != now


def test_a_start_token_is_found_where_the_tokenizer_names_none(config, tiny_model, tmp_path):
    for file, values in {
        "tokenizer_config": {"bos_token": None},
        "config": {"bos_token_id": 3},
    }.items():
        path = tmp_path / "llama" / f"{file}.json"
        path.write_text(json.dumps(json.loads(path.read_text()) | values))

    def first_ids(folder, **settings):
        splitter = planned(folder, **settings).load().splitter
        both = (splitter.words([["a"]]), splitter.texts([[9]]))
        return [each.inputs[0].ids[:-1] for each in both]

    assert first_ids("llama", start_token=True) == [[3], [3]]
    assert first_ids(tiny_model("t5"), start_token=True) == first_ids(tiny_model("t5"))


def test_a_pairs_token_types_reach_the_model(tiny_model):
    runtime = planned(tiny_model("bert")).load()
    ids, types = [0, 7, 2, 8, 2], [0, 0, 0, 1, 1]
    encoded = runtime.splitter.texts([ids[1:-1], [9]], [Frame([0], [2], types), Frame([0], [2])])
    expected = runtime.model(torch.tensor([ids]), token_type_ids=torch.tensor([types]))[0][0, 1:-1]
    np.testing.assert_allclose(runtime.vectors(encoded, [3])[3][:3], expected.detach(), atol=1e-5)


def test_a_local_encoders_pooling_is_in_its_fingerprint(tiny_model, tmp_path):
    folder = shutil.copytree(tiny_model("bert"), tmp_path / "encoder")
    (folder / "modules.json").write_text('[{"path": "1_Pooling", "type": "Pooling"}]')
    (folder / "1_Pooling").mkdir()
    keys = set()
    for mode in ("cls", "mean"):
        (folder / "1_Pooling" / "config.json").write_text(json.dumps({"pooling_mode": mode}))
        keys.add(plan_encoder(planned(folder)).fingerprint)
    assert len(keys) == 2


def test_costs_follow_the_experts_the_depth_and_the_longest_text(tmp_path):
    (tmp_path / "config.json").write_text(json.dumps(EXPERTS))
    size = read_size(tmp_path / "config.json")
    assert size.parameters == pytest.approx(30.5e9, rel=0.03)
    assert size.forward(1).flops == pytest.approx(2 * 2.7e9, rel=0.05)
    assert size.forward(1, layer=11).memory < size.forward(1).memory / 3
    assert size.forward(1, 1, longest=40_000).memory > 2 * size.forward(1, 1).memory

    large = planned(tmp_path, dtype="bfloat16", gpus=4).size.forward(1)
    on_gpus, without = (
        Requests(Compute(**each), lambda _: large) for each in ({"gres": "gpu:a100"}, {})
    )
    assert [on_gpus.resources[key](None) for key in ("gres", "gpu")] == ["gpu:a100:4", 0]
    assert on_gpus.memory_mb(large) < 30_000 < 61_000 < without.memory_mb(large)


def test_a_large_model_asks_for_little_more_than_its_weights(tmp_path):
    llama = {"hidden_size": 4096, "num_hidden_layers": 32, "intermediate_size": 14336}
    llama |= {"num_attention_heads": 32, "num_key_value_heads": 8, "vocab_size": 128256}
    (tmp_path / "config.json").write_text(json.dumps(llama))
    weights = 2 * 8.03e9
    assert weights < planned(tmp_path, dtype="bfloat16").size.forward(1).memory < 1.3 * weights
