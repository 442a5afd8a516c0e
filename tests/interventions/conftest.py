import random

import pytest

from tests.explorer.conftest import finished_once
from tests.models.families import save_family
from tests.planning import brief_linear_probes
from tests.workflow.project import conllu, tagged_sentences

CONFIG = {
    "models": {"decoder": {"name": "llama", "start_token": True}, "encoder": "bert"},
    "tasks": {
        "pos": {"data": "words.conllu", "labels": "upos"},
        "cat": {"data": "texts.tsv", "text": "text", "labels": "label"},
    },
    "tuning": {"epochs": 6, "learning_rate": 0.004, "batch_pieces": 128},
    "changes": False,
    "concepts": {
        "tasks": ["pos", "cat"],
        "variants": ["base", "tuned"],
        "layers": [1],
        "clusters": 3,
        "held_out": False,
        "algorithms": [
            "kmeans",
            *({"name": name, "variants": "base"} for name in ("ward", "leaders")),
            {"name": "sae", "variants": "base", "active": 2, "epochs": 5},
        ],
    },
    "probes": {
        "tasks": "cat",
        "layers": 1,
        "features": "mean",
        "classifiers": "logistic",
        "baselines": [],
    },
    "interventions": {"words": 150},
    "report": {"paper": False},
}


@pytest.fixture(scope="session")
def study(tmp_path_factory):
    """Causal, masked and tuned models with every algorithm. Processes share it, so only read."""
    with brief_linear_probes():
        return finished_once(tmp_path_factory, "edited", write_inputs, CONFIG)


def write_inputs(folder):
    from transformers import AutoModelForMaskedLM, AutoTokenizer

    save_family("llama", folder / "llama")
    config = save_family("bert", folder / "bert", depth=2).config
    AutoModelForMaskedLM.from_config(config).save_pretrained(folder / "bert")
    AutoTokenizer.from_pretrained(folder / "bert", mask_token="<unk>").save_pretrained(
        folder / "bert"
    )
    (folder / "words.conllu").write_text(conllu(tagged_sentences()))
    rng, lines = random.Random(0), ["text\tlabel"]
    for number, sentence in enumerate(tagged_sentences(240, seed=1)):
        words = (
            [word for word, tag in sentence if tag != "NOUN"][:3] + ["old"] + ["cat"] * (number % 2)
        )
        rng.shuffle(words)
        lines.append(f"{' '.join(words)}\t{['none', 'some'][number % 2]}")
    (folder / "texts.tsv").write_text("\n".join(lines) + "\n")
