"""Autoencoders that other tools saved, and ours saved for them.

The tests that run SAELens and sparsify themselves need `pip install sae-lens eai-sparsify`.
examples/ holds tiny random ones that those two wrote, with the codes that they gave.
"""

import json
import shutil
from contextlib import chdir
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import torch
from safetensors.torch import load_file, save_file

from conceptgrid import word_vectors
from conceptgrid.concepts.autoencoders.foreign import find_foreign
from conceptgrid.concepts.stored.autoencoders import read_coder, read_codes
from conceptgrid.errors import InputError
from conceptgrid.exchange.autoencoders import write_autoencoders
from conceptgrid.models.runtime import Runtime
from conceptgrid.models.source import ModelSource
from tests.explorer.test_explain import explain
from tests.planning import plan, run, to_do
from tests.tiny_models import save_tiny_model
from tests.workflow.project import conllu, tagged_sentences
from tests.workflow.test_release import command

EXAMPLES = Path(__file__).with_name("examples")
VECTORS = np.random.default_rng(0).normal(1, 2, size=(9, 4)).astype(np.float32)
KINDS = {
    "relu": ("StandardSAE", {}),
    "relu-uncentred": ("StandardSAE", {"apply_b_dec_to_input": False}),
    "jumprelu": ("JumpReLUSAE", {}),
    "topk": ("TopKSAE", {"k": 2}),
    "topk-rescaled": ("TopKSAE", {"k": 2, "rescale_acts_by_decoder_norm": True}),
    "sparsify": None,
}
CONFIG = {
    "models": {"tiny": "gpt2"},
    "tasks": {"pos": {"data": "corpus.conllu", "labels": "upos"}},
    "concepts": {
        "layers": 2,
        "clusters": 64,
        "algorithms": {"name": "sae", "epochs": 150, "active": 3},
    },
}


@torch.no_grad()
def their_answers(folder):
    """The codes of VECTORS and their reconstruction, by the library whose folder it is."""
    x = torch.from_numpy(VECTORS)
    if (folder / "sae.safetensors").exists():
        sae = pytest.importorskip("sparsify").SparseCoder.load_from_disk(folder)
        found = sae.encode(x)
        codes = torch.zeros(len(x), sae.num_latents).scatter(1, found.top_indices, found.top_acts)
        return {"codes": codes.tolist(), "rebuilt": sae(x).sae_out.tolist()}
    sae = pytest.importorskip("sae_lens").SAE.load_from_disk(folder)
    return {"codes": sae.encode(x).tolist(), "rebuilt": sae(x).tolist()}


def save_theirs(kind, folder):
    if KINDS[kind]:
        library, (name, settings) = pytest.importorskip("sae_lens"), KINDS[kind]
        sae = getattr(library, name)(getattr(library, f"{name}Config")(4, 6, **settings))
    else:
        library = pytest.importorskip("sparsify")
        sae = library.SparseCoder(4, library.SparseCoderConfig(num_latents=6, k=2))
    torch.manual_seed(0)
    for parameter in sae.parameters():
        parameter.data = torch.randn_like(parameter)
    (sae.save_model if KINDS[kind] else sae.save_to_disk)(folder)
    (folder / "answers.json").write_text(json.dumps(their_answers(folder)))


def assert_answers(coder, answers):
    codes = coder.encode(VECTORS)
    assert 0 < codes.nnz < 9 * 6
    np.testing.assert_allclose(codes.toarray(), answers["codes"], atol=1e-4)
    np.testing.assert_allclose(coder.decode(codes), answers["rebuilt"], atol=1e-4)


def loaded(folder):
    return find_foreign(str(folder), fetch=False).load()


@pytest.mark.parametrize("kind", KINDS)
def test_their_files_give_their_codes_before_and_after_an_export(kind, tmp_path):
    answers = json.loads((EXAMPLES / kind / "answers.json").read_text())
    assert_answers(coder := loaded(EXAMPLES / kind), answers)
    write_autoencoders(tmp_path, coder, "model", 2)
    assert len(list(tmp_path.iterdir())) == (2 if coder.active else 1)
    for folder in tmp_path.iterdir():
        assert_answers(loaded(folder), answers)


@pytest.mark.parametrize("kind", KINDS)
def test_the_libraries_themselves_agree_both_ways(kind, tmp_path):
    save_theirs(kind, theirs := tmp_path / "theirs")
    write_autoencoders(tmp_path / "ours", coder := loaded(theirs), "model", 2)
    for folder in (theirs, *(tmp_path / "ours").iterdir()):
        assert_answers(coder, their_answers(folder))


def test_a_checkpoints_thresholds_are_logarithms(tmp_path):
    path = shutil.copytree(EXAMPLES / "jumprelu", tmp_path / "sae") / "sae_weights.safetensors"
    arrays = load_file(path)
    arrays["log_threshold"] = arrays.pop("threshold").clamp(min=0).log()
    save_file(arrays, path)
    assert_answers(loaded(path.parent), json.loads(path.with_name("answers.json").read_text()))


@pytest.fixture(scope="module")
def original(tmp_path_factory, tiny_model):
    """A finished study of our own autoencoder, which it has exported."""
    folder = tmp_path_factory.mktemp("foreign")
    shutil.copytree(tiny_model("gpt2"), folder / "gpt2")
    (folder / "corpus.conllu").write_text(conllu(tagged_sentences()))
    with chdir(folder):
        run(CONFIG)
        command("export", "out")
    return folder


@pytest.fixture
def theirs(original, tmp_path, monkeypatch):
    """Gives the config for the exported autoencoder, after changing its settings."""
    monkeypatch.chdir(shutil.copytree(original, tmp_path / "copy"))

    def config(settings=None, weights="out/saelens", layers=2, **concepts):
        if settings is not None:
            given = json.loads(Path(weights, "cfg.json").read_text()) | {"metadata": None}
            given.pop("conceptgrid_layer", None)
            Path(weights, "cfg.json").write_text(json.dumps(given | settings))
        entry = {"name": "theirs", "method": "sae", "weights": weights, "layers": layers}
        return CONFIG | {"study": "theirs", "concepts": {"algorithms": entry} | concepts}

    return config


@pytest.mark.parametrize("pooling", ["mean", "last"])
def test_pieces_are_encoded_and_then_pooled(theirs, pooling):
    (cell,) = run(theirs(pooling=pooling)).concepts.cells
    words = pd.read_parquet(cell.align.clustering.output).query("sentence == 3")
    runtime, coder = Runtime.load(ModelSource("gpt2")), read_coder(cell.fit.autoencoder)
    encoded = runtime.encode([words["word"].tolist()])
    states = runtime.states(torch.tensor([encoded.stretches[0].ids]), None, [2])[2][0].numpy()
    pieces = pd.DataFrame(coder.encode(states).toarray()).groupby(encoded.rows)
    expected = getattr(pieces, pooling)().to_numpy()
    found = read_codes(cell.fit.autoencoder)[words.index.to_numpy()].toarray()
    np.testing.assert_allclose(found, expected, atol=1e-4)
    pooled_first = coder.encode(word_vectors("gpt2", [words["word"]], [2])[2]).toarray()
    assert np.abs(pooled_first - expected).max() > 1e-2
    told = json.loads(explain(" ".join(words["word"]), "--study", "theirs", "--json"))
    concepts = [word["layers"][0]["concept"] for word in told["sentences"][0]["words"]]
    assert concepts == words["concept"].tolist() == expected.argmax(axis=1).tolist()
    row = pd.read_parquet("results/theirs/tables/scoreboard.parquet").iloc[0]
    assert (row["algorithm"], row["clusters"]) == ("theirs", 64) and row["fvu"] < 0.8


def test_a_hub_name_may_end_in_a_folder_and_only_a_real_run_fetches_it(theirs, monkeypatch):
    asked = []
    monkeypatch.setattr(
        "huggingface_hub.snapshot_download",
        lambda name, allow_patterns: asked.append((name, allow_patterns[-1])) or "out",
    )
    with pytest.raises(InputError, match="conceptgrid run download"):
        plan(theirs(weights="lab/saes/sparsify"), real=False)
    assert plan(theirs(weights="lab/saes/sparsify")).concepts.cells[0].columns["clusters"] == 64
    assert asked == [("lab/saes", "sparsify/cfg.json")]


def test_it_is_known_by_its_content(theirs):
    run(theirs())
    assert not to_do(plan(theirs(weights=shutil.move("out/saelens", "moved"))))
    assert "sae" in {job.RULE for job in to_do(plan(theirs({"k": 4}, "moved")))}


@pytest.mark.parametrize(
    ("settings", "centred"),
    [
        ({"model_name": "gpt2-small"}, True),
        ({"model_name": "gpt2-small", "model_from_pretrained_kwargs": {}}, False),
        ({"metadata": {"model_from_pretrained_kwargs": {"center_writing_weights": True}}}, True),
    ],
)
def test_transformer_lens_centres_its_states(theirs, settings, centred):
    theirs(settings)
    coder, x = loaded("out/saelens"), np.random.default_rng(0).normal(size=(5, 32))
    same = np.allclose(coder.encode(x).toarray(), coder.encode(x + 3).toarray(), atol=1e-4)
    assert same == centred


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"layers": 1}, r"trained on layer 2.*layers: \[2\]"),
        ({"layers": [1, 2], "settings": {}}, "trained on one layer"),
        ({"settings": {"hook_name": "blocks.2.hook_resid_post"}, "layers": 3}, "final norm"),
        ({"settings": {"hook_point": "blocks.1.hook_resid_pre"}}, "trained on layer 1"),
        ({"settings": {"metadata": {"hook_name": "blocks.1.hook_mlp_out"}}}, "the site 'mlp'"),
        ({"settings": {"architecture": "jumprelu"}}, "lacks its thresholds"),
        ({"settings": {"architecture": "gated"}}, "architecture: gated"),
        ({"settings": {"normalize_activations": "layer_norm"}}, "layer_norm"),
        ({"weights": str(EXAMPLES / "topk")}, "4 wide, .* 32 wide"),
        ({"weights": "out"}, "Name one of its folders: saelens, sparsify"),
        ({"weights": "./absent"}, "is no folder"),
        ({"phrases": True}, "neither `concepts.phrases`"),
    ],
)
def test_a_wrong_one_is_refused_before_any_job(theirs, arguments, message):
    with pytest.raises(InputError, match=message):
        plan(theirs(**arguments))


@pytest.mark.parametrize(("name", "message"), [("h.0", "on layer 1"), ("h.1.mlp", "site")])
def test_sparsify_names_the_folder_after_the_site(theirs, name, message):
    with pytest.raises(InputError, match=message):
        plan(theirs({}, shutil.move("out/sparsify", name)))


@pytest.mark.parametrize("name", ["cfg.json", "sae_weights.safetensors"])
def test_a_cut_file_is_refused_before_any_job(theirs, name):
    (path := Path("out/saelens", name)).write_bytes(path.read_bytes()[:-9])
    with pytest.raises(InputError, match="cut short"):
        plan(theirs())


def test_one_for_another_model_is_stopped_by_what_it_leaves_unexplained(theirs):
    save_tiny_model("gpt2", Path("other"), seed=1)
    with pytest.raises(InputError, match=r"variance unexplained in layer 2 .* another model"):
        run(theirs() | {"models": {"other": "other"}})
