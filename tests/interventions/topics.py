"""A model that is built to use one topic of a text and to ignore another, with a task for each.

Its blocks do nothing. Dimension 0 tells animals from birds, and the head goes on with the same
kind. Dimension 1 tells warm colours from cool ones just as well, and the head does not read it.
"""

import random

import torch
from tokenizers import Tokenizer, models, pre_tokenizers
from transformers import AutoModelForCausalLM, LlamaConfig, PreTrainedTokenizerFast

from tests.explorer.conftest import finished_once

KINDS = {
    "animal": "cat dog horse cow sheep goat",
    "bird": "owl crow wren swan gull dove",
    "warm": "red pink brown orange gold rust",
    "cool": "blue green grey teal mint navy",
}
FILLERS = [f"w{number}" for number in range(40)]
TASKS = {"used": ("bird", "animal"), "ignored": ("cool", "warm")}
CONFIG = {
    "models": {"m": {"name": "topics", "start_token": True}},
    "tasks": {name: {"data": f"{name}.tsv", "text": "text", "labels": "label"} for name in TASKS},
    "probes": {
        "layers": [0, 1, 2, 3],
        "features": "mean",
        "classifiers": "logistic",
        "baselines": [],
        "positive": {name: labels[1] for name, labels in TASKS.items()},
    },
    "interventions": {"probes": True},
    "report": {"paper": False},
}


def finished_study(tmp_path_factory):
    return finished_once(tmp_path_factory, "directed", write_inputs, CONFIG, ["directions"])


def write_inputs(folder):
    words = ["<s>", *" ".join(KINDS.values()).split(), *FILLERS]
    core = Tokenizer(models.WordLevel({word: n for n, word in enumerate(words)}, "<s>"))
    core.pre_tokenizer = pre_tokenizers.WhitespaceSplit()
    tokenizer = PreTrainedTokenizerFast(tokenizer_object=core, bos_token="<s>")
    tokenizer.save_pretrained(folder / "topics")
    sizes = {"hidden_size": 64, "intermediate_size": 8, "num_attention_heads": 2}
    config = LlamaConfig(vocab_size=len(words), num_hidden_layers=3, eos_token_id=0, **sizes)
    torch.manual_seed(0)
    model = AutoModelForCausalLM.from_config(config).requires_grad_(False)
    for block in model.model.layers:
        block.self_attn.o_proj.weight.zero_()
        block.mlp.down_proj.weight.zero_()
    embeddings, head = model.model.embed_tokens.weight, model.lm_head.weight
    embeddings.normal_(0, 0.1)[:, :2] = 0
    embeddings[:, 2] = 4  # The final norm then treats all states alike.
    head.normal_(0, 0.3)[:, :3] = 0
    for kind, (axis, value) in zip(KINDS, [(0, 1), (0, -1), (1, 1), (1, -1)], strict=True):
        own = [words.index(word) for word in KINDS[kind].split()]
        embeddings[own, axis] = value
        head[own, 0] = value if axis == 0 else 0
    model.save_pretrained(folder / "topics")

    rng = random.Random(0)
    for name, labels in TASKS.items():
        lines = ["text\tlabel"]
        for label in labels * 200:
            text = rng.choices(KINDS[label].split(), k=5) + rng.choices(FILLERS, k=3)
            lines.append(f"{' '.join(rng.sample(text, len(text)))}\t{label}")
        (folder / f"{name}.tsv").write_text("\n".join(lines) + "\n")
