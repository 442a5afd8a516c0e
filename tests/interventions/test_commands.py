"""`steer`, `explain --why`, and the same from Python."""

import json
import shutil
from contextlib import chdir

import numpy as np
import pytest
import torch
from transformers import AutoModelForCausalLM, AutoModelForSequenceClassification, AutoTokenizer
from typer.testing import CliRunner

import conceptgrid
from conceptgrid.cli import app
from conceptgrid.errors import InputError
from conceptgrid.interventions.heads import load_classifier
from conceptgrid.models.sources.source import ModelSource
from tests.models.families import save_family
from tests.planning import run_for
from tests.tiny_models import save_tiny_model

CELL = {"model": "decoder", "task": "cat", "variant": "base", "algorithm": "kmeans"}
OPTIONS = [f"--{key}={value}" for key, value in CELL.items()]
PROBE, TEXT = "results/probes/best/decoder-cat", "the old cat sat"


@pytest.fixture
def command(study, monkeypatch):
    def call(*arguments):
        with monkeypatch.context() as patch:
            patch.chdir(study)
            return CliRunner().invoke(app, list(map(str, arguments)), catch_exceptions=False).stdout

    return call


@pytest.fixture
def found(study):
    return conceptgrid.load(study).clustering(**CELL)


@pytest.fixture
def model(study):
    return AutoModelForCausalLM.from_pretrained(study / "llama")


def states(model, layer, **inputs):
    """As the block takes them in."""
    seen = []
    block = model.model.layers[layer].input_layernorm
    with torch.no_grad(), block.register_forward_pre_hook(lambda _, x: seen.append(x[0])):
        model(**inputs)
    return seen[0]


def test_a_clustering_from_python_after_its_folder_has_moved(study, tmp_path):
    results = conceptgrid.load(shutil.copytree(study, tmp_path / "moved"))
    found = results.clustering(**CELL)
    assert found.vectors.shape == (len(found.words), 32)
    assert found.concepts.set_index("concept")["size"].to_dict() == dict(
        found.words["concept"].value_counts()
    )
    tagged = results.clustering(**CELL | {"task": "pos"})
    first = tagged.words.query("sentence == sentence.min()")
    assert tagged.assign([first["word"]])["concept"].tolist() == first["concept"].tolist()
    with pytest.raises(InputError, match=r"(?s)4 clusterings fit.*leaders"):
        results.clustering(model="decoder", task="cat", variant="base")
    with pytest.raises(InputError, match="No clustering has layer=3"):
        results.clustering(layer=3)
    with pytest.raises(InputError, match="has no results/tables"):
        conceptgrid.load(tmp_path)


def test_steering_adds_the_direction_at_every_position_but_each_rows_first(found, model):
    mask = torch.tensor([[1, 1, 1, 1], [0, 0, 1, 1]])
    inputs = {"input_ids": torch.tensor([[0, 7, 8, 9], [1, 1, 0, 9]]), "attention_mask": mask}
    plain = states(model, 1, **inputs)
    with found.steering(model, concept=1, strength=2):
        added = states(model, 1, **inputs) - plain
    direction = found.vectors[found.words["concept"] == 1].mean(0) - found.vectors.mean(0)
    direction *= 2 * np.median(np.linalg.norm(found.vectors, axis=1)) / np.linalg.norm(direction)
    expected = np.array([[0, 1, 1, 1], [0, 0, 0, 1]])[..., None] * direction
    np.testing.assert_allclose(added, expected, atol=1e-3)
    assert torch.equal(states(model, 1, **inputs), plain)


@pytest.mark.parametrize("cache", [{}, {"use_cache": False}, {"cache_implementation": "static"}])
def test_a_padded_batch_is_steered_as_each_prompt_alone(found, model, cache):
    prompts, settings = [[0, 7, 8, 9], [0, 12]], {"max_new_tokens": 6, "eos_token_id": None}
    ids = torch.tensor([prompts[0], [1, 1, *prompts[1]]])
    with found.steering(model, concept=0, strength=1):
        batch = model.generate(ids, attention_mask=ids != 1, **settings, **cache)[:, -6:]
        alone = [model.generate(torch.tensor([each]), **settings)[0, -6:] for each in prompts]
    assert torch.equal(batch, torch.stack(alone))
    assert not torch.equal(batch, model.generate(ids, attention_mask=ids != 1, **settings)[:, -6:])


def test_sampling_at_strength_0_is_the_models_own(found, model):
    def sample():
        return model.generate(torch.tensor([[0, 7]] * 3), do_sample=True, max_new_tokens=8)

    torch.manual_seed(0)
    expected = sample()
    torch.manual_seed(0)
    with found.steering(model.train(), concept=0, strength=0):
        assert torch.equal(sample(), expected) and model.training


def test_bad_steering_is_named_and_leaves_no_hook(found, model, tmp_path):
    shallow = AutoModelForCausalLM.from_pretrained(save_tiny_model("gpt2", tmp_path / "gpt2"))
    narrow = save_family("llama", tmp_path / "llama").config
    narrow.hidden_size = 16
    cases = [
        (shallow, 0, 1, "with 4 layers .* has 3"),
        (AutoModelForCausalLM.from_config(narrow), 0, 1, "that are 16 wide"),
        (model, 7, 1, "no concept 7"),
        (model, 0, float("nan"), "Give a number"),
        (model, 0, 1e38, "NaN or infinity"),
        ("gpt2", 0, 1, "not a str"),
    ]
    for each, concept, strength, message in cases:
        with pytest.raises(InputError, match=message), found.steering(each, concept, strength):
            pass
    with pytest.raises(ZeroDivisionError), found.steering(model, 0):
        1 / 0  # noqa: B018
    assert not any(module._forward_pre_hooks for module in model.modules())


def test_an_amount_that_is_unclear_or_cannot_be_measured_is_refused(found, model):
    cases = [
        (model, {"damage": -0.2}, "nats above 0"),
        (model, {"damage": 0.2, "strength": 1}, "either a strength or a damage"),
        (model, {"away": True, "strength": 1}, "leave out `away`"),
        (model.model, {"damage": 0.1}, "LlamaModel has no head .* Give a `strength`"),
    ]
    for each, settings, message in cases:
        with pytest.raises(InputError, match=message), found.steering(each, 0, **settings):
            pass


def test_a_users_classifier_is_measured_by_its_labels_and_left_as_it_was(study):
    found = conceptgrid.load(study).clustering(**CELL | {"variant": "tuned"})
    model = AutoModelForSequenceClassification.from_pretrained(found._found.source().name).train()
    model.config.pad_token_id = None
    with found.steering(model, 1, damage=0.01) as taken:
        assert 0.008 <= taken.damage <= 0.01
    assert model.training and model.config.pad_token_id is None


def test_a_probe_is_steered_within_a_budget_without_its_study(study, model, tmp_path):
    probe = shutil.copytree(study / PROBE, tmp_path / "probe")
    shutil.copytree(study / "llama", tmp_path / "llama")
    with chdir(tmp_path):
        arguments = ["steer", "the", "--probe=probe", "--damage=0.001", "--generate=1", "--json"]
        told = json.loads(CliRunner().invoke(app, arguments, catch_exceptions=False).stdout)
    with conceptgrid.load(study).steering(model, probe, damage=0.001) as taken:
        assert taken == pytest.approx((told["strength"], told["damage"]), rel=0.01)
    assert 0.0008 <= taken.damage <= 0.001


def test_the_command_writes_what_transformers_does(command, study, found, model):
    tokenizer = AutoTokenizer.from_pretrained(study / "llama")
    ids = torch.tensor([[0, *tokenizer("the old")["input_ids"]]])

    def written():
        return " " + tokenizer.decode(model.generate(ids, max_new_tokens=5)[0, ids.shape[1] :])

    ways = {
        ("--concept=1", *OPTIONS): found.steering(model, 1, 2),
        ("--probe", PROBE): conceptgrid.load(study).steering(model, PROBE, 2),
    }
    for options, steering in ways.items():
        told = json.loads(
            command("steer", "the old", *options, "--strength=2", "--generate=5", "--json")
        )
        assert told["plain"] == written() != told["steered"]
        with steering:
            assert told["steered"] == written()
    with pytest.raises(InputError, match="cannot write"):
        command("steer", "the", "--concept=0", "--model=encoder")
    with pytest.raises(InputError, match="either --concept"):
        command("steer", "the")


def test_steering_by_a_probe_moves_its_score(study, model):
    from conceptgrid.probes.stored import read_probe

    scorer, ids, scores = read_probe(study / PROBE).scorer(), torch.tensor([[0, 7, 8]]), []
    for strength, label in ((0.02, "none"), (0, None), (0.02, "some")):
        with conceptgrid.load(study).steering(model, PROBE, strength, label):
            scores.append(scorer([states(model, 1, input_ids=ids)[:, 1:].mean(1).numpy()])[0, 1])
    assert scores[0] < scores[1] < scores[2]


@pytest.mark.parametrize("name", ["decoder", "encoder"])
def test_why_names_the_word_that_decides_and_checks_by_removal(command, study, name):
    results = conceptgrid.load(study)
    told = results.explain(TEXT, why=True, model=name, task="cat")
    assert told == json.loads(
        command("explain", TEXT, "--why", f"--model={name}", "--task=cat", "--json")
    )
    (why,) = told["sentences"][0]["why"]
    if name == "decoder":  # The tiny encoder does not learn the task.
        assert why["label"] == "some"
        assert max(why["words"], key=lambda word: word["drop"])["position"] == 2
    sums = [sum(why["words"][n]["drop"] for n in each["positions"]) for each in why["concepts"]]
    assert [each["attribution"] for each in why["concepts"]] == pytest.approx(sorted(sums)[::-1])

    source = results.clustering(model=name, task="cat", variant="tuned")._found.source()
    tokenizer = AutoTokenizer.from_pretrained(source.name)
    ids = tokenizer(TEXT)["input_ids"]
    logits = AutoModelForSequenceClassification.from_pretrained(source.name)(
        torch.tensor([ids])
    ).logits
    assert why["probability"] == pytest.approx(logits.softmax(1).max().item(), abs=1e-3)


def test_why_of_a_probe_and_of_a_tagger(command, study, tmp_path):
    told = json.loads(command("explain", TEXT, "--probe", PROBE, *OPTIONS, "--json"))
    (why,), scored = (
        told["sentences"][0]["why"],
        json.loads(command("predict", PROBE, TEXT, "--json")),
    )
    assert why["label"] == "some" and why["probability"] == pytest.approx(scored["score"], abs=1e-3)
    assert max(why["words"], key=lambda w: w["drop"])["position"] == 2
    with pytest.raises(InputError, match="The probe reads"):
        command("explain", TEXT, "--probe", PROBE, "--model=encoder")

    with pytest.raises(InputError, match="--word which: 1 the, 2 old"):
        command("explain", TEXT, "--why", "--task=pos")
    page = tmp_path / "why.html"
    assert "→  NOUN" in command("explain", TEXT, "--why", "--task=pos", "--word=3", "--html", page)
    assert "<bdi>NOUN</bdi>" in page.read_text()
    with pytest.raises(InputError, match="no classifier's head"):
        command("explain", TEXT, "--why", "--variant=base")


def save_classifier(study, folder, **settings):
    AutoTokenizer.from_pretrained(study / "bert").save_pretrained(folder)
    model = AutoModelForSequenceClassification.from_pretrained(study / "bert", **settings)
    model.classifier.weight.data *= 300
    model.save_pretrained(folder)
    return model


def test_a_classifier_from_elsewhere_is_explained_on_the_text_as_written(study, tmp_path):
    """The study is of a tagged corpus, which reads "did" and "n't" apart."""
    model, text = save_classifier(study, tmp_path / "own"), "The cat didn't."
    shutil.copy(study / "words.conllu", tmp_path)
    config = {
        "models": {"m": "own"},
        "tasks": {"pos": {"data": "words.conllu", "labels": "upos"}},
        "concepts": {"layers": 1, "clusters": 3, "words": 100, "held_out": False},
        "report": {"paper": False, "explorer": False},
    }
    with chdir(tmp_path):
        run_for(config, "alignment", "assignment")
    (told,) = conceptgrid.load(tmp_path).explain(text, why=True, variant="base")["sentences"]
    tokenizer = AutoTokenizer.from_pretrained(tmp_path / "own")
    expected = model(**tokenizer(text, return_tensors="pt")).logits.softmax(1).max().item()
    assert told["why"][0]["probability"] == pytest.approx(expected, abs=1e-4)
    assert [each["word"] for each in told["words"]] == ["The", "cat", "did", "n't", "."]
    assert all(each["drop"] for each in told["why"][0]["words"])


@pytest.mark.parametrize(
    "head", [{"num_labels": 1}, {"problem_type": "multi_label_classification"}]
)
def test_a_head_that_is_no_softmax_is_refused(study, tmp_path, head):
    save_classifier(study, tmp_path, **head)
    with pytest.raises(InputError, match="not one answer of several"):
        load_classifier(ModelSource(str(tmp_path)))
