"""Probes on conversations and pairs, from the config to `predict`."""

import contextlib
import json

import numpy as np
import pandas as pd
import pytest
import torch
import zarr
from transformers import AutoModel, AutoModelForCausalLM, AutoTokenizer
from typer.testing import CliRunner

from conceptgrid.activations.recipe import Recipe
from conceptgrid.activations.stored_texts import read_examples
from conceptgrid.cli import app
from conceptgrid.errors import InputError
from conceptgrid.models.sources.source import ModelSource
from conceptgrid.probes.predictor import Predictor
from conceptgrid.probes.stored import read_probe
from tests.chat_models import OPENS_THOUGHTS, TEMPLATE, save_chat_model
from tests.planning import plan, run
from tests.probes.test_predict import predict
from tests.probes.texts import cat_sentences

ROLES = {"user": "ask", "assistant": "reply"}
TASKS = {
    "reply": {"data": "t.csv", "text": ROLES, "group": "ask", "split": [0.8, 0, 0.2]},
    "prompt": {"data": "t.csv", "text": {"user": "reply"}},
    "pair": {"data": "t.csv", "text": ["ask", "reply"]},
}
PROBES = {"layers": 2, "features": "mean", "classifiers": "logistic", "baselines": "tfidf"}


@pytest.fixture(scope="module")
def study(tmp_path_factory, tiny_model):
    folder = tmp_path_factory.mktemp("chat")
    save_chat_model(tiny_model("gpt2"), folder / "model")
    replies, asks = cat_sentences(120), cat_sentences(30, seed=1)
    rows = [(asks[n % len(asks)], reply, "cat" in reply) for n, reply in enumerate(replies)]
    pd.DataFrame(rows, columns=["ask", "reply", "label"]).to_csv(folder / "t.csv")
    config = {
        "models": {"tiny": "model"},
        "tasks": TASKS,
        "probes": PROBES | {"sentences": {"prompt": ["a cat"]}},
        "concepts": {"tasks": "reply", "layers": 2, "clusters": 4, "held_out": False},
    }
    with contextlib.chdir(folder):
        cells = run(config).probes.cells
        yield {cell.columns["task"]: cell.fit for cell in cells if not cell.columns["baseline"]}


def scores(*arguments, **more):
    return list(map(json.loads, predict(*arguments, "--json", **more).stdout.splitlines()))


def test_the_store_holds_the_replys_states_in_a_plain_forward_pass(study):
    reading = study["reply"].reading
    examples, store = read_examples(reading.examples.output), zarr.open(reading.path)
    tokenizer, model = AutoTokenizer.from_pretrained("model"), AutoModel.from_pretrained("model")
    for number in (0, len(examples) - 1):
        messages = json.loads(examples.column("content")[number])["messages"]
        ids = tokenizer.apply_chat_template(messages, return_dict=False)
        start = tokenizer.apply_chat_template(messages[:1], add_generation_prompt=True)["input_ids"]
        with torch.no_grad():
            states = model(torch.tensor([ids]), output_hidden_states=True).hidden_states[2][0]
        found = store[examples.bounds[number] : examples.bounds[number + 1]]
        np.testing.assert_allclose(found, states[len(start) : -1], atol=1e-4)
        assert examples.column("seen")[number] == messages[-1]["content"]


def test_validation_texts_that_are_set_aside_keep_their_groups(study):
    texts = read_examples(study["reply"].reading.examples.output).texts.to_pandas()
    assert texts["split"].nunique() == 3 and texts.groupby("group")["split"].nunique().max() == 1


def test_concepts_are_ranked_for_each_form(study):
    assert set(pd.read_parquet("results/tables/reliance.parquet")["task"]) == set(TASKS)


@pytest.mark.parametrize("task", TASKS)
def test_predict_scores_records_as_the_run_did(study, task, caplog):
    fit = study[task]
    records = read_examples(fit.reading.examples.output).column("content")[:5]
    found = [row["score"] for row in scores(fit.output, "--records", *records)]
    stored = pd.read_parquet(fit.output / "predictions.parquet")["score"][:5]
    np.testing.assert_allclose(found, stored, atol=1e-4)
    assert "trained on" not in caplog.text


def test_a_probe_of_prompts_takes_a_sentence_for_one(study):
    (row,) = scores(study["prompt"].output, "a cat")
    assert [row] == scores(study["prompt"].output, "a cat", "--chat")
    table = pd.read_parquet("results/tables/probe_sentences.parquet")
    (stored,) = table.query("task == 'prompt' and classifier == 'logistic'")["score"]
    assert row["score"] == pytest.approx(stored, abs=1e-4)


def test_the_written_reply_is_scored_as_a_conversation(study, caplog):
    probe = study["reply"].output
    prompt, *steps = scores(probe, "the dog", "--chat", "--generate", 4)
    reply = "".join(step["text"] for step in steps)
    turns = [{"role": "user", "content": "the dog"}, {"role": "assistant", "content": reply}]
    (whole,) = scores(probe, "--records", json.dumps({"messages": turns}))
    assert prompt["text"] == "the dog" and steps[-1]["score"] == pytest.approx(whole["score"])
    assert "trained on" not in caplog.text
    with pytest.raises(InputError, match=r"a bare sentence .* --records"):
        predict(probe, "the dog")
    predict(probe, "--records", '{"text": "the dog"}')
    assert "trained on the assistant's replies" in caplog.text


def test_predict_and_steer_write_from_a_generation_prompt_that_opens_thoughts(
    study, tiny_model, tmp_path, monkeypatch
):
    folder = save_chat_model(tiny_model("gpt2"), tmp_path / "thinks", OPENS_THOUGHTS)
    tokenizer, user = AutoTokenizer.from_pretrained(folder), {"role": "user", "content": "a"}
    ids = tokenizer.apply_chat_template([user], add_generation_prompt=True, return_dict=False)
    whole = AutoModelForCausalLM.from_pretrained(folder).generate(
        torch.tensor([ids]), max_new_tokens=4
    )
    expected = tokenizer.decode(whole[0, len(ids) :])
    probe, options = study["reply"].output, ("--chat", "--generate", "4")
    _, *steps = scores(probe, "a", *options, "--model", folder)
    assert "".join(step["text"] for step in steps) == expected
    record = {"messages": [user, {"role": "assistant", "content": f"<think>\n{expected}".strip()}]}
    (saved,) = scores(probe, "--records", json.dumps(record), "--model", folder)
    assert steps[-1]["score"] == pytest.approx(saved["score"], abs=1e-4)
    monkeypatch.setattr(ModelSource, "seen_from", lambda own, _: own.renamed(str(folder)))
    told = CliRunner().invoke(app, ["steer", "a", "--probe", str(probe), *options, "--json"])
    assert json.loads(told.stdout)["plain"] == expected and "towards 'true'" in told.stderr


def test_saved_texts_of_the_models_own_template_are_its_tokens_unless_told(tiny_model, tmp_path):
    template = TEMPLATE.replace("<s>{{ m.role[0] }}", "<|{{ m.role[0] }}|>")
    template = template.replace("<s>a\n", "<|a|>\n").replace("<s>a cat</s>", "")
    folder = save_chat_model(tiny_model("gpt2"), tmp_path / "model", template)
    rows = [(f"<|u|>\n{x}</s><|a|>\n", "cat" in x) for x in cat_sentences(60)]
    pd.DataFrame(rows, columns=["text", "label"]).to_json(tmp_path / "t.json", orient="records")
    tasks = {"own": {"data": "t.json"}, "plain": {"data": "t.json", "templated": False}}
    probes = PROBES | {"baselines": [], "classifiers": "means"}
    with contextlib.chdir(tmp_path):
        cells = run({"models": {"m": "model"}, "tasks": tasks, "probes": probes}).probes.cells
        for cell in cells:
            examples = read_examples(cell.fit.reading.examples.output)
            (ids,), text = examples.ids(range(1)), examples.column("text")[0]
            ids = [*examples.texts.to_pylist()[0].get("context", ()), *ids]
            own = AutoTokenizer.from_pretrained(folder)(text)["input_ids"]
            assert (ids == own) == (2 in ids) == (cell.columns["task"] == "own")
            stored = pd.read_parquet(cell.fit.output / "predictions.parquet")["score"][0]
            assert scores(cell.fit.output, text)[0]["score"] == pytest.approx(stored, abs=1e-4)


@pytest.mark.parametrize(("task", "where"), [("reply", "token 2"), ("prompt", "the prompt")])
def test_a_probe_of_replies_halts_only_once_there_is_one(study, monkeypatch, task, where):
    steps = [(piece, np.array([0.0, 1.0])) for piece in ("the dog", "\n", "a")]
    monkeypatch.setattr(Predictor, "generate", lambda *_: iter(steps))
    label = read_probe(study[task].output).classes[1]
    options = ("--chat", "--generate", 2, "--stop-above", 0.5, "--label", label)
    assert f"at {where}:" in predict(study[task].output, "the dog", *options, status=3).stderr


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        (["the dog"], "Record 1 is not one of"),
        (['{"messages": [{"role": "user"}]}'], "Record 1: turn 1 lacks"),
        (['{"pair": ["a", "b"]}', "--generate", 1], "cannot continue a pair"),
    ],
)
def test_bad_records(study, arguments, cause):
    with pytest.raises(InputError, match=cause):
        predict(study["reply"].output, "--records", *arguments)


def test_a_folders_template_is_needed_and_fingerprinted_in_planning(study, tiny_model, tmp_path):
    def planned(model):
        config = {"models": {"m": str(model)}, "tasks": {"t": TASKS["reply"]}, "probes": PROBES}
        return plan(config).probes.cells[0].fit.output

    with pytest.raises(InputError, match="has no chat template"):
        planned(tiny_model("gpt2"))
    before = planned(model := save_chat_model(tiny_model("gpt2"), tmp_path / "model"))
    (model / "chat_template.jinja").write_text(f"a{TEMPLATE}")
    assert planned(model) != before


def test_a_recipe_of_plain_texts_is_stored_as_it_always_was():
    assert "forms" not in Recipe("mean", (1,)).to_json()
