"""`steer` by a concept of the tokens of conversations."""

import json

import torch
from transformers import AutoConfig, AutoModelForCausalLM, AutoTokenizer
from typer.testing import CliRunner

import conceptgrid
from conceptgrid.cli import app
from tests.chat_models import save_chat_model
from tests.planning import run
from tests.probes.texts import cat_sentences


def test_a_reply_is_steered_as_in_transformers(tiny_model, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    folder = save_chat_model(tiny_model("gpt2"), tmp_path / "model")
    torch.manual_seed(0)
    config = AutoConfig.from_pretrained(folder, tie_word_embeddings=False)
    model = AutoModelForCausalLM.from_config(config).eval()
    model.save_pretrained(folder)
    with (tmp_path / "chats.jsonl").open("w") as file:
        for n, reply in enumerate(cat_sentences(30)):
            turns = [{"role": "user", "content": str(n)}, {"role": "assistant", "content": reply}]
            print(json.dumps({"messages": turns}), file=file)
    concepts = {"layers": 1, "clusters": 3, "unit": "token", "held_out": False}
    run({"models": {"m": "model"}, "tasks": {"t": "chats.jsonl"}, "concepts": concepts})

    def steer(prompt):
        options = ["--concept=1", "--chat", "--strength=2", "--generate=5", "--json"]
        done = CliRunner().invoke(app, ["steer", prompt, *options], catch_exceptions=False)
        return json.loads(done.stdout)

    tokenizer, turns = AutoTokenizer.from_pretrained(folder), [{"role": "user", "content": "sing"}]
    ids = tokenizer.apply_chat_template(turns, add_generation_prompt=True, return_dict=False)
    with conceptgrid.load().clustering().steering(model, concept=1, strength=2):
        expected = model.generate(torch.tensor([ids]), max_new_tokens=5)[0, len(ids) :]
    told = steer("sing")
    assert told["plain"] != told["steered"] == tokenizer.decode(expected)
    assert steer("the old tree " * 40)["steered"]
