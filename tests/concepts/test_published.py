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
import transformers
from safetensors.torch import load_file, save_file

from conceptgrid import word_vectors
from conceptgrid.concepts.dictionaries.stored import read_clustering
from conceptgrid.concepts.dictionaries.stored_dictionary import read_dictionary, write_dictionary
from conceptgrid.concepts.held_out.loss import LossMeter, with_language_head
from conceptgrid.concepts.published.finding import find_published
from conceptgrid.corpus.records import Sentence
from conceptgrid.corpus.words.table import Words
from conceptgrid.errors import InputError
from conceptgrid.exchange.autoencoders import write_autoencoders
from conceptgrid.models.runtime import Runtime
from conceptgrid.models.sources.source import ModelSource
from tests.explorer.test_explain import explain
from tests.models.families import save_family
from tests.planning import plan, run, run_for, to_do
from tests.tiny_models import save_tiny_model
from tests.workflow.project import conllu, tagged_sentences
from tests.workflow.test_release import command

pytestmark = pytest.mark.usefixtures("brief_probes")

EXAMPLES = Path(__file__).with_name("examples")
VECTORS = np.random.default_rng(0).normal(1, 2, size=(9, 4)).astype(np.float32)
KINDS = {
    "relu": ("StandardSAE", {}),
    "relu-uncentred": ("StandardSAE", {"apply_b_dec_to_input": False}),
    "jumprelu": ("JumpReLUSAE", {}),
    "topk": ("TopKSAE", {"k": 2}),
    "topk-rescaled": ("TopKSAE", {"k": 2, "rescale_acts_by_decoder_norm": True}),
    "topk-layer-norm": ("TopKSAE", {"k": 2, "normalize_activations": "layer_norm"}),
    "relu-constant-norm": ("StandardSAE", {"normalize_activations": "constant_norm_rescale"}),
    "jumprelu-checkpoint": ("JumpReLUSAE", {"normalize_activations": "expected_average_only_in"}),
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
    scaler = pytest.importorskip("sae_lens.training.activation_scaler").ActivationScaler()
    if (folder / "activation_scaler.json").exists():  # As its trainer goes on from a checkpoint.
        scaler.load(folder / "activation_scaler.json")
    x = scaler.scale(x)
    return {"codes": sae.encode(x).tolist(), "rebuilt": scaler.unscale(sae(x)).tolist()}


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
    if kind.endswith("checkpoint"):
        scaler = library.training.activation_scaler.ActivationScaler(0.4)
        scaler.save(str(folder / "activation_scaler.json"))
    (folder / "answers.json").write_text(json.dumps(their_answers(folder)))


def assert_answers(coder, answers):
    codes = coder.encode(VECTORS)
    assert 0 < codes.nnz < 9 * 6
    np.testing.assert_allclose(codes.toarray(), answers["codes"], atol=1e-4)
    np.testing.assert_allclose(coder.rebuild(VECTORS, codes), answers["rebuilt"], atol=1e-4)


def loaded(folder):
    return find_published(str(folder), fetch=False).load()


@pytest.mark.parametrize("kind", KINDS)
def test_their_files_give_their_codes_before_and_after_an_export(kind, tmp_path):
    answers = json.loads((EXAMPLES / kind / "answers.json").read_text())
    assert_answers(coder := loaded(EXAMPLES / kind), answers)
    write_autoencoders(tmp_path, coder, "model", 2)
    assert len(list(tmp_path.iterdir())) == (
        2 if kind in ("topk", "topk-rescaled", "sparsify") else 1
    )
    for folder in tmp_path.iterdir():
        assert_answers(loaded(folder), answers)
    write_dictionary(tmp_path / "stored", coder)
    assert_answers(read_dictionary(tmp_path / "stored"), answers)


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
    """A study of our own autoencoder, which it has exported."""
    folder = tmp_path_factory.mktemp("published")
    shutil.copytree(tiny_model("gpt2"), folder / "gpt2")
    (folder / "corpus.conllu").write_text(conllu(tagged_sentences()))
    with chdir(folder):
        run_for(CONFIG, "alignment", "scoreboard")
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
    tables = ("scoreboard", "alignment", "assignment")
    (cell,) = run_for(theirs(pooling=pooling), *tables).concepts.cells
    words = pd.read_parquet(cell.align.clustering.output).query("sentence == 3")
    runtime, coder = cell.fit.extraction.model.load(), read_dictionary(cell.fit.dictionary_file)
    encoded = runtime.encode([words["word"].tolist()])
    states = runtime.states(torch.tensor([encoded.inputs[0].ids]), None, [2])[2][0].numpy()
    states = states[encoded.inputs[0].positions]
    pieces = pd.DataFrame(coder.encode(states).toarray()).groupby(encoded.rows)
    expected = getattr(pieces, pooling)().to_numpy()
    found = read_clustering(cell.fit.output).codes[words.index.to_numpy()].toarray()
    np.testing.assert_allclose(found, expected, atol=1e-4)
    pooled_first = coder.encode(word_vectors("gpt2", [words["word"]], [2])[2]).toarray()
    assert np.abs(pooled_first - expected).max() > 1e-2
    told = json.loads(explain(" ".join(words["word"]), "--study", "theirs", "--json"))
    concepts = [word["layers"][0]["concept"] for word in told["sentences"][0]["words"]]
    assert concepts == words["concept"].tolist() == expected.argmax(axis=1).tolist()
    row = pd.read_parquet("results/theirs/tables/scoreboard.parquet").iloc[0]
    assert (row["algorithm"], row["clusters"]) == ("theirs", 64) and row["fvu"] < 0.8


def test_an_entry_without_layers_takes_its_own_from_the_sections(theirs):
    config = theirs(layers=None)
    assert [cell.columns["layer"] for cell in plan(config).concepts.cells] == [2]
    config["concepts"]["layers"] = [1, 3]
    with pytest.raises(InputError, match="trained on layer 2, and is asked for 1, 3"):
        plan(config)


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
        ({"settings": {"hook_name": "blocks.7.hook_resid_post"}}, "ends with layer 3"),
        ({"settings": {"hook_point": "blocks.1.hook_resid_pre"}}, "trained on layer 1"),
        ({"settings": {"metadata": {"hook_name": "blocks.1.hook_mlp_out"}}}, "the site 'mlp'"),
        ({"settings": {"architecture": "jumprelu"}}, "lacks its thresholds"),
        ({"settings": {"architecture": "gated"}}, "lacks the array 'b_gate'"),
        ({"settings": {"architecture": "temporal"}}, "architecture: temporal"),
        ({"settings": {"architecture": "skip_transcoder"}}, "is a transcoder"),
        ({"settings": {"normalize_activations": "covariance_whitening"}}, "covariance_whitening"),
        ({"settings": {"normalize_activations": "expected_average_only_in"}}, "not the factor"),
        ({"settings": {"normalize_activations": True}}, "activation_scaler.json"),
        ({"settings": {"activation_fn_kwargs": {"k": 2, "signed": True}}}, "signed"),
        ({"settings": {"transcode": True}, "weights": "out/sparsify"}, "transcode"),
        ({"settings": {"skip_connection": True}, "weights": "out/sparsify"}, "skip_connection"),
        ({"settings": {"hook_name": "ln_final.hook_normalized"}}, "a site that"),
        ({"settings": {"hook_name": "blocks.1.hook_resid_mid"}}, "a site that"),
        ({"settings": {"hook_name": "blocks.1.hook_in"}}, "trained on layer 1"),
        ({"weights": str(EXAMPLES / "topk")}, "4 wide, .* 32 wide"),
        ({"weights": "out"}, "Name one of its folders: saelens, sparsify"),
        ({"weights": "./absent"}, "is no folder"),
        ({"phrases": True}, "neither `concepts.phrases`"),
    ],
)
def test_a_wrong_one_is_refused_before_any_job(theirs, arguments, message):
    with pytest.raises(InputError, match=message):
        plan(theirs(**arguments))


@pytest.mark.parametrize(
    ("name", "message"),
    [
        ("h.0", "on layer 1"),
        ("h.0/seed1", "on layer 1"),
        ("h.0_seed1", "on layer 1"),
        ("h.1.mlp/seed0", "the site 'mlp'"),
        ("h.1.ln_2", "a site that"),
        ("h.2/seed0", "on layer 3"),
        ("ln_f", "on layer 3"),
        ("embed_in", "on layer 0"),
    ],
)
def test_sparsify_names_the_folder_after_the_site(theirs, name, message):
    with pytest.raises(InputError, match=message):
        plan(theirs({}, shutil.copytree("out/sparsify", name)))


def test_a_runs_folder_lists_its_seeds(theirs):
    shutil.copytree("out/sparsify", "trained/h.1/seed0")
    with pytest.raises(InputError, match=r"its folders: h\.1/seed0"):
        plan(theirs(weights="trained"))


@pytest.mark.parametrize(
    ("family", "hook", "layer", "fits"),
    [
        ("gpt2", "h.1", 2, True),
        ("gpt2", "transformer.h.1.attn", 2, True),
        ("gpt2", "ln_f", 4, True),
        ("gpt2", "wte", 0, False),
        ("gpt2", "hook_embed", 0, False),
        ("gpt2", "layers.1", 2, False),
        ("llama", "embed_tokens", 0, True),
        ("llama", "layers.1.mlp", 2, True),
        ("llama", "blocks.1.mlp.hook_out", 2, True),
        ("gemma2", "layers.1.mlp", 2, False),
        ("gemma2", "blocks.1.mlp.hook_out", 2, False),
        ("gemma2", "layers.1.self_attn", 2, False),
        ("gemma2", "layers.1.post_feedforward_layernorm", 2, True),
        ("bert", "encoder.layer.1", 2, True),
        ("bert", "encoder.layer.1.attention", 2, False),
    ],
)
def test_a_modules_output_must_be_the_layer_that_is_read(family, hook, layer, fits, tmp_path):
    save_family(family, tmp_path / "model")
    published = find_published(str(shutil.copytree(EXAMPLES / "sparsify", tmp_path / hook)), False)
    runtime = Runtime.load(ModelSource(str(tmp_path / "model"), site=published.site), deepest=layer)
    if fits:
        assert published.load_for(runtime, layer).active == 2
    else:
        assert published.reading or hook == "layers.1"
        with pytest.raises(InputError, match=f"output of {hook}"):
            published.load_for(runtime, layer)


@pytest.mark.parametrize(("family", "centred"), [("gpt2", True), ("llama", False)])
def test_only_a_model_with_layer_norms_is_centred(family, centred, tmp_path):
    save_family(family, tmp_path / "model")
    path = shutil.copytree(EXAMPLES / "topk", tmp_path / "sae") / "cfg.json"
    asked = {"model_name": family, "model_from_pretrained_kwargs": {"center_writing_weights": True}}
    path.write_text(json.dumps(json.loads(path.read_text()) | {"metadata": asked}))
    published = find_published(str(path.parent), False)
    coder = published.load_for(Runtime.load(ModelSource(str(tmp_path / "model"))), 2)
    assert coder.centred == centred and bool(published.reading) != centred


@pytest.mark.parametrize(("value", "refused"), [(1.0, False), (2.0, True)])
def test_an_array_that_would_be_ignored_is_refused(value, refused, tmp_path):
    path = shutil.copytree(EXAMPLES / "relu", tmp_path / "sae") / "sae_weights.safetensors"
    save_file(load_file(path) | {"scaling_factor": torch.full((6,), value)}, path)
    if refused:
        with pytest.raises(InputError, match="the array 'scaling_factor'"):
            loaded(path.parent)
    else:
        assert_answers(loaded(path.parent), json.loads(path.with_name("answers.json").read_text()))


@pytest.mark.parametrize("scaling", ["layer_norm", "constant_norm_rescale"])
def test_the_loss_is_that_of_states_which_are_scaled_back(theirs, scaling):
    """Its latents are the axes and their negatives, so it rebuilds any state exactly."""
    centring = {"model_from_pretrained_kwargs": {"center_writing_weights": True}}
    config = theirs({"normalize_activations": scaling, "architecture": "standard"} | centring)
    axes = torch.cat([torch.eye(32), -torch.eye(32)])
    arrays = {"W_enc": axes.T.contiguous(), "W_dec": axes, "b_enc": torch.zeros(64)}
    save_file(arrays | {"b_dec": torch.zeros(32)}, "out/saelens/sae_weights.safetensors")
    (cell,) = run_for(config, "scoreboard").concepts.cells
    coder, runtime = (
        read_dictionary(cell.fit.dictionary_file),
        with_language_head(ModelSource("gpt2")),
    )
    ways = [np.copy, lambda x: coder.rebuild(x, None), lambda x: coder.decode(coder.encode(x))]
    words = Words.of([Sentence(("the", "old", "cat", "slept"), ())], tagged=False)
    own, rebuilt, unscaled = LossMeter(runtime, words).losses(2, ways)
    assert rebuilt == pytest.approx(own, abs=1e-3) and abs(unscaled - own) > 0.01
    assert pd.read_parquet("results/theirs/tables/scoreboard.parquet")["fvu"][0] < 1e-5


def test_a_failure_to_load_a_head_is_not_taken_for_a_model_without_one(tiny_model, monkeypatch):
    def fail(*_, **__):
        raise RuntimeError("The disk went away.")

    monkeypatch.setattr(transformers.AutoModelForCausalLM, "from_pretrained", fail)
    for load in (with_language_head, Runtime.writer):
        with pytest.raises((RuntimeError, InputError), match="disk went away"):
            load(ModelSource(str(tiny_model("gpt2"))))


@pytest.mark.parametrize("name", ["cfg.json", "sae_weights.safetensors"])
def test_a_cut_file_is_refused_before_any_job(theirs, name):
    (path := Path("out/saelens", name)).write_bytes(path.read_bytes()[:-9])
    with pytest.raises(InputError, match="cut short"):
        plan(theirs())


def test_one_for_another_model_is_stopped_by_what_it_leaves_unexplained(theirs):
    save_tiny_model("gpt2", Path("other"), seed=1)
    with pytest.raises(InputError, match=r"variance unexplained in layer 2 .* another model"):
        run(theirs() | {"models": {"other": "other"}})
