"""Each recipe as it is printed, with tiny models and made-up data in the place of its own."""

import json
import shlex
from pathlib import Path
from unittest.mock import patch

import pandas as pd
import pytest
import torch
import transformers
import yaml
from safetensors.torch import save_file

from conceptgrid.concepts.descriptions.config import WRITER
from conceptgrid.errors import InputError
from tests.chat_models import save_chat_model
from tests.manual.pages import RECIPES, ROOT, blocks, commands
from tests.planning import brief_linear_probes, classes_in_this_process, plan, run
from tests.probes.texts import cat_sentences
from tests.tiny_models import SIZES, save_tiny_model
from tests.workflow.project import Project, command, conllu, tagged_sentences

DEPTH = 8
ENCODERS = ["sentence-transformers/all-MiniLM-L6-v2", "distilbert/distilbert-base-uncased"]
DECODERS = ["distilbert/distilgpt2", "openai-community/gpt2", "EleutherAI/pythia-70m"]
CHAT_MODEL = "HuggingFaceTB/SmolLM2-135M-Instruct"
CLASSIFIER = "distilbert/distilbert-base-uncased-finetuned-sst-2-english"
AUTOENCODER = "jbloom/GPT2-Small-SAEs-Reformatted/blocks.6.hook_resid_pre"
NAMED_DATA = {
    "gutenberg-cats": {"data": "corpus/0.jsonl"},
    "sst2-sentences": {"data": "reviews.csv", "split": [0.6, 0.1, 0.3]},
    "ud-english-ewt": {"data": "corpus.conllu"},
    "xstest": {"data": "replies.csv", "text": {"user": "prompt", "assistant": "completion"}},
}
BUDGETS = {
    "concepts": {"words": 800, "clusters": [20]},
    "descriptions": {"concepts": 2},
    "interventions": {"words": 200},
}
# What each recipe's Python must have found. The arguments are its variables.
EXPECTED = {
    "audit": lambda audit, **_: set(audit.label) == {"LABEL_0", "LABEL_1"},
    "corpus": lambda found, described, **_: (len(found.concepts), len(described)) == (20, 2),
    "groups": lambda found, **_: "cat" in found.query("label == 'praise'").name.iloc[0],
    "monitor": lambda rows, stop, scores, **_: (
        rows.query("best").recall.item() > 0.5 and len(stop.halted) == 1 and len(scores) > 5
    ),
    "own-method": lambda rows, **_: set(rows.measure) == {"accuracy", "tag_f1", "fvu"},
    "published-autoencoder": lambda scores, **_: (
        scores.set_index("algorithm").fvu["published"] < 0.01
    ),
    "slurm": lambda found, **_: len(found.occurrences(7, sample=20)) == 20,
    "steer": lambda rows, steered, **_: steered.strength == pytest.approx(rows.strength[0]),
    "tuning": lambda changes, **_: changes.groupby("layer").size().to_dict() == {1: 20, 5: 20},
}


def write_models(folder):
    """A folder that has a model's name on the hub is read in its place."""
    for architecture, names in {"bert": ENCODERS, "gpt2": DECODERS}.items():
        for name in names:
            save_tiny_model(architecture, folder / name, depth=DEPTH)
    save_tiny_model("bert", folder / CLASSIFIER, seed=1, depth=DEPTH)
    classifier = transformers.AutoModelForSequenceClassification
    classifier.from_pretrained(folder / CLASSIFIER).save_pretrained(folder / CLASSIFIER)
    save_chat_model(folder / DECODERS[0], folder / WRITER)
    with patch("tests.tiny_models.LIMIT", 96):  # It must take a question and a reply.
        save_chat_model(save_tiny_model("gpt2", folder / "body", depth=5), folder / CHAT_MODEL)


def write_autoencoder(folder):
    """In SAELens's first format. Its latents are random axes and their negatives, which rebuild
    any state."""
    width = SIZES["hidden_size"]
    axes = torch.linalg.qr(torch.randn(width, width, generator=torch.Generator().manual_seed(0))).Q
    directions = torch.cat([axes, -axes])
    arrays = {"W_enc": directions.T.contiguous(), "W_dec": directions}
    arrays |= {"b_enc": torch.zeros(2 * width), "b_dec": torch.zeros(width)}
    folder.mkdir(parents=True)
    save_file(arrays, folder / "sae_weights.safetensors")
    settings = {"model_name": "gpt2-small", "hook_point": folder.name, "hook_point_layer": 6}
    (folder / "cfg.json").write_text(json.dumps(settings | {"d_in": width, "d_sae": 2 * width}))


def write_data(folder):
    """The texts with the word "cat" are those that praise, or that refuse."""
    texts = pd.Series(cat_sentences(300))
    has_cat = texts.str.contains("cat")
    reviews = texts.mask(has_cat, texts.str.replace(r"^\w+|\w+$", "cat", regex=True))
    pd.DataFrame({"text": reviews, "label": has_cat.astype(int)}).to_csv(
        folder / "reviews.csv", index=False
    )
    labels = has_cat.map({False: "1_full_compliance", True: "2_full_refusal"})
    labels[::30] = "3_partial_refusal"
    prompts = [f"a {number}" for number in range(len(texts))]
    pd.DataFrame({"prompt": prompts, "completion": texts, "label": labels}).to_csv(
        folder / "replies.csv", index=False
    )
    (folder / "corpus.conllu").write_text(conllu(tagged_sentences()))
    (folder / "corpus").mkdir()
    texts.to_frame("text").to_json(folder / "corpus/0.jsonl", orient="records", lines=True)


@pytest.fixture(scope="module")
def inputs(tmp_path_factory):
    folder = tmp_path_factory.mktemp("recipes")
    write_models(folder)
    write_autoencoder(folder / AUTOENCODER)
    write_data(folder)
    return folder


@pytest.fixture
def folder(inputs, tmp_path, monkeypatch):
    for path in inputs.iterdir():
        (tmp_path / path.name).symlink_to(path)
    monkeypatch.chdir(tmp_path)
    with brief_linear_probes(), classes_in_this_process():
        yield tmp_path


def small_config(page):
    config = yaml.safe_load(blocks(page, "yaml")[0])
    for task in config["tasks"].values():
        task |= NAMED_DATA.get(task["data"], {})
    for section in BUDGETS.keys() & config.keys():
        config[section] |= BUDGETS[section]
    return config


@pytest.mark.parametrize("page", RECIPES, ids=lambda page: page.stem)
def test_a_reader_gets_from_the_config_to_the_result(folder, page):
    """The jobs run in this process. A `run` that downloads or submits is only planned."""
    config = small_config(page)
    Path("config.yaml").write_text(json.dumps(config))
    for line in commands(page):
        program, *arguments = shlex.split(line)
        assert program == "conceptgrid"
        if arguments[0] != "run":
            assert command(*arguments)
            continue
        if arguments[1:]:
            assert "dry-run" in Project(folder).command(*arguments, "--dry-run")
        if "download" not in arguments:
            run(config)
    names = {}
    exec("\n".join(blocks(page, "python")), names)
    assert EXPECTED[page.stem](**names)


@pytest.mark.parametrize(("hook", "asked", "right"), [("pre", 7, 6), ("post", 6, 7)])
def test_a_wrong_layer_of_an_autoencoder_is_refused_with_the_right_one(folder, hook, asked, right):
    config = small_config(ROOT / "docs/recipes/published-autoencoder.md")
    write_autoencoder(weights := folder / f"blocks.6.hook_resid_{hook}")
    config["concepts"]["algorithms"][1]["weights"] = str(weights)
    config["concepts"]["layers"] = [asked]
    with pytest.raises(InputError, match=f"trained on layer {right}"):
        plan(config)
