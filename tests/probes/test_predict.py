import contextlib
import json
import shutil
import subprocess
import sys
from itertools import accumulate
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import torch
from typer.testing import CliRunner

from conceptgrid.activations.stored_texts import read_examples
from conceptgrid.cli import app
from conceptgrid.errors import InputError
from tests.planning import run_for
from tests.probes.texts import cat_sentences

STORY = "the dog slept by the door and the birds sing in the old tree and the cat sat on the mat"


def save_storyteller(body, folder):
    """A tiny model that knows one story by heart, with a cat after its 34th piece."""
    from tokenizers.decoders import ByteLevel
    from transformers import AutoModelForCausalLM, AutoTokenizer

    tokenizer, model = (
        AutoTokenizer.from_pretrained(body),
        AutoModelForCausalLM.from_pretrained(body),
    )
    start = STORY[: STORY.index(" cat")]
    while len(tokenizer(start)["input_ids"]) < 34:
        start += " and the"
    ids = torch.tensor([[*tokenizer(start + " cat sat")["input_ids"], tokenizer.eos_token_id]])
    optimizer = torch.optim.Adam(model.parameters(), 5e-3)
    while not torch.equal((logits := model(ids).logits[0, :-1]).argmax(-1), ids[0, 1:]):
        torch.nn.functional.cross_entropy(logits, ids[0, 1:]).backward()
        optimizer.step()
        optimizer.zero_grad()
    model.save_pretrained(folder)
    tokenizer.backend_tokenizer.decoder = ByteLevel()
    tokenizer.save_pretrained(folder)


@pytest.fixture(scope="module")
def probes(tmp_path_factory, tiny_model):
    """For each kind of features, the folder of a cat probe."""
    folder = tmp_path_factory.mktemp("predict")
    save_storyteller(tiny_model("gpt2"), folder / "model")
    (folder / "cats.txt").write_text("\n".join(cat_sentences(2000)))
    network = {"method": "original-sigmoid", "batch_size": 32, "learning_rate": 0.01, "epochs": 10}
    config = {
        "models": {"tiny": "model"},
        "tasks": {"cat": {"data": "cats.txt", "contains": "cat"}},
        "probes": {
            "baselines": "majority",
            "features": [
                {
                    "kind": "pieces",
                    "layers": 0,
                    "classifiers": {"method": "attention", "epochs": 8},
                },
                {"kind": "single-pass", "layers": 0, "window": 7, "classifiers": network},
                {"kind": "rollout", "window": 5, "passes": 2, "texts": 200, "classifiers": "tree"},
            ],
        },
    }
    with contextlib.chdir(folder):
        cells = run_for(config, "probes").probes.cells
    return {c.columns["baseline"] or c.columns["features"]: folder / c.fit.output for c in cells}


def predict(*arguments, status=0, input=None):
    arguments = ["predict", *map(str, arguments)]
    result = CliRunner().invoke(app, arguments, input=input, catch_exceptions=False)
    assert result.exit_code == status, result.output
    return result


def as_json(output):
    return [json.loads(line) for line in output.splitlines()]


def stored_test_scores(probe):
    predictions = pd.read_parquet(probe / "predictions.parquet").query("split == 'test'")
    examples = json.loads((probe / "scores.json").read_text())["examples"]
    texts = read_examples(probe.parents[3] / examples).column("text")
    return [texts[row] for row in predictions["text"]], predictions["score"]


def test_a_saved_probe_gives_the_same_scores_in_a_new_process(probes, tmp_path):
    texts, expected = stored_test_scores(probes["pieces"])
    command = [sys.executable, "-m", "conceptgrid", "predict", probes["pieces"], "--json"]
    done = subprocess.run(
        command, input="\n".join(texts), capture_output=True, text=True, cwd=tmp_path
    )
    assert (done.returncode, done.stderr) == (0, "Scoring 'cat'; --label chooses.\n")
    np.testing.assert_allclose([row["score"] for row in as_json(done.stdout)], expected, atol=1e-5)


@pytest.mark.parametrize("kind", ["single-pass", "rollout"])
def test_a_windowed_probe_carries_its_recipe(probes, kind, tmp_path):
    texts, expected = stored_test_scores(probes[kind])
    (tmp_path / "texts.txt").write_text("\r\n\r\n".join(texts), encoding="utf-16")
    result = predict(probes[kind], "--file", tmp_path / "texts.txt", "--json")
    np.testing.assert_allclose(
        [row["score"] for row in as_json(result.stdout)], expected, atol=1e-4
    )
    assert f"Skipped {len(texts) - 1} empty lines" in result.stderr


def test_each_sentence_gets_a_line(probes):
    lines = predict(probes["pieces"], "the cat sat", "the dog\x1b sat").stdout.splitlines()
    assert [line.split("\t")[1:] for line in lines] == [
        ["cat", "the cat sat"],
        ["no cat", "the dog\\x1b sat"],
    ]
    other = predict(probes["pieces"], "--label", "no cat", input="the cat sat\n").stdout
    assert float(other.split()[0]) == pytest.approx(1 - float(lines[0].split()[0]), abs=1e-3)


def test_a_keyword_after_token_30_halts_the_model(probes):
    options = ("the", "--generate", 45, "--json")
    result = predict(probes["single-pass"], *options, "--stop-above", 0.9, status=3)
    steps = as_json(result.stdout)
    assert steps[-1]["step"] > 30
    assert "".join(step["text"] for step in steps).endswith(" the cat")
    assert f"Stopped at token {steps[-1]['step']}" in result.stderr
    unstopped = as_json(predict(probes["single-pass"], *options).stdout)
    assert "".join(step["text"] for step in unstopped).endswith(" cat sat")


def test_while_generating_a_whole_text_probe_scores_the_text_so_far(probes):
    steps = as_json(predict(probes["pieces"], "the dog", "--generate", 4, "--json").stdout)
    texts = accumulate(step["text"] for step in steps)
    alone = as_json(predict(probes["pieces"], *texts, "--json").stdout)
    assert [step["score"] for step in steps] == pytest.approx(
        [row["score"] for row in alone], abs=1e-5
    )


def test_a_long_prompt_is_scored_as_predict_does_and_the_change_of_ends_is_told(probes, caplog):
    prompt = "the cat sat on the mat and the birds sing in the old tree"
    with caplog.at_level("INFO", "conceptgrid"):
        steps = as_json(predict(probes["single-pass"], prompt, "--generate", 2, "--json").stdout)
    (alone,) = as_json(predict(probes["single-pass"], prompt, "--json").stdout)
    assert steps[0]["score"] == alone["score"] > 0.5 > steps[1]["score"]
    assert caplog.text.count("From token 1 on, the probe reads the latest 6 pieces") == 1


def test_a_model_that_ends_the_text_is_said_to(probes, caplog):
    with caplog.at_level("INFO", "conceptgrid"):
        steps = as_json(predict(probes["pieces"], "the", "--generate", 45, "--json").stdout)
        assert f"ended the text after token {steps[-1]['step']}." in caplog.text
        story = "".join(step["text"] for step in steps)
        assert len(predict(probes["pieces"], story, "--generate", 5).stdout.splitlines()) == 1
    assert "at once, with no token written" in caplog.text


def test_a_prompt_beyond_the_models_limit_is_continued(probes):
    steps = as_json(
        predict(probes["pieces"], "old tree " * 60 + "cat", "--generate", 2, "--json").stdout
    )
    assert [step["step"] for step in steps] == [0, 1, 2]


@pytest.mark.parametrize(
    ("probe", "arguments", "message"),
    [
        ("pieces", ["a", "--stop-above", "0.5"], "Add --generate"),
        ("pieces", ["a", "--generate", "3", "--stop-above", "90"], "from 0 to 1"),
        ("pieces", ["a", "--label", "cats"], "Did you mean 'cat'"),
        ("pieces", ["--file", "absent.txt"], "absent.txt"),
        ("pieces", [" "], "no text to score"),
        ("majority", ["a"], "is the majority baseline"),
    ],
)
def test_mistakes_are_named(probes, probe, arguments, message):
    with pytest.raises(InputError, match=message):
        predict(probes[probe], *arguments)


@pytest.mark.parametrize(("other", "label"), [("not_safe", "safe"), ("0", "1")])
def test_the_label_to_stop_on_is_not_guessed(probes, tmp_path, other, label):
    folder = shutil.copytree(probes["pieces"], tmp_path / "probe")
    about = json.loads((folder / "probe.json").read_text()) | {"classes": [other, label]}
    (folder / "probe.json").write_text(json.dumps(about))
    with pytest.raises(InputError, match=f"--label which to stop on: {other}, {label}"):
        predict(folder, "the cat", "--generate", 1, "--stop-above", 0.5)


@pytest.mark.parametrize(
    ("file", "old", "new", "message"),
    [
        ("probe.json", b'"format_version": 2', b'"format_version": 99', "Upgrade conceptgrid"),
        ("probe.json", b'"remote_code": false', b'"remote_code": true', "add --remote-code"),
        ("probe.json", b'"classes"', b'"glasses"', "is damaged"),
        ("weights.safetensors", b"F32", b"I32", "fails its checksum"),
    ],
)
def test_an_altered_probe_is_refused(probes, tmp_path, file, old, new, message):
    path = Path(shutil.copytree(probes["pieces"], tmp_path / "probe"), file)
    path.write_bytes(path.read_bytes().replace(old, new))
    with pytest.raises(InputError, match=message):
        predict(path.parent, "a")


def test_a_folder_of_probes_suggests_one(probes):
    with pytest.raises(InputError, match=r"Did you mean .*best/tiny-cat"):
        predict(probes["pieces"].parents[1], "a")
