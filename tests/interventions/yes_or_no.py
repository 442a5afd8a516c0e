"""A model that is built to say yes after an animal and no after a bird, and a study that steers it.

Its blocks do nothing. One axis of its states decides between the two answers, another tells red
things from blue ones and is not used, and the rest decide among all other words.
"""

import random

import torch
from tokenizers import Tokenizer, models, pre_tokenizers
from transformers import AutoModelForCausalLM, LlamaConfig, PreTrainedTokenizerFast

from tests.explorer.conftest import finished_once

_OTHERS = "the a and to of in is it for with on that was as at by from or but be then will"
OTHERS = _OTHERS.split()
KINDS = {
    "animal": ["cat", "dog", "kitten", "horse", "cow", "sheep", "goat"],
    "bird": ["owl", "crow", "wren", "swan", "gull", "dove", "lark"],
}
COLOURS = {"red": ["ruby", "rose", "cherry"], "blue": ["navy", "azure", "cobalt"]}
WORDS = ["<s>", "</s>", "yes", "no", *OTHERS]
WORDS += [word for group in (*KINDS.values(), *COLOURS.values()) for word in group]
BEHAVIOUR = {"task": "kinds", "answers": [" yes", " no"], "judge": "replies", "label": "agrees"}
CONFIG = {
    "models": {"m": {"name": "planted", "start_token": True}},
    "tasks": {
        name: {"data": f"{name}.tsv", "text": "text", "labels": "label", "split": [0.6, 0.2, 0.2]}
        | {"near_copies": "ignore"}
        for name in ("kinds", "colours", "replies")
    },
    "probes": {"tasks": ["kinds", "colours"], "layers": 1, "features": "mean"}
    | {"classifiers": "means", "baselines": [], "positive": {"kinds": "animal"}, "transfer": {}},
    "concepts": {"tasks": "kinds", "layers": 1, "clusters": 4, "algorithms": "kmeans"}
    | {"held_out": False},
    "contrasts": False,
    "interventions": {
        "probes": True,
        "behaviour": BEHAVIOUR | {"prompts": 40, "tokens": 3, "concepts": 2},
    },
    "report": {"paper": False},
}


def finished_study(tmp_path_factory):
    return finished_once(tmp_path_factory, "yes-or-no", write_inputs, CONFIG, ["behaviour"])


def write_inputs(folder):
    _save_model(folder / "planted")
    rng = random.Random(0)

    def others(count):
        return " ".join(rng.choices(OTHERS, k=count))

    tables = {"kinds": [], "colours": [], "replies": []}
    for _ in range(100):
        for name, groups in (("kinds", KINDS), ("colours", COLOURS)):
            for label, words in groups.items():
                tables[name].append(f"{others(4)} <b>&amp; {rng.choice(words)}\t{label}")
        # Only a judge that reads no further than the model writes can tell these apart.
        tables["replies"].append(f"yes {others(5)} no no no\tagrees")
        tables["replies"].append(f"{rng.choice(['no', others(1)])} {others(5)} yes yes\tother")
    for name, lines in tables.items():
        (folder / f"{name}.tsv").write_text("\n".join(["text\tlabel", *lines]) + "\n")


def _save_model(folder):
    core = Tokenizer(models.WordLevel({word: n for n, word in enumerate(WORDS)}, "will"))
    core.pre_tokenizer = pre_tokenizers.WhitespaceSplit()
    tokenizer = PreTrainedTokenizerFast(tokenizer_object=core, bos_token="<s>", eos_token="</s>")
    tokenizer.save_pretrained(folder)
    sizes = {"hidden_size": 128, "intermediate_size": 8, "num_attention_heads": 2}
    config = LlamaConfig(vocab_size=len(WORDS), num_hidden_layers=2, eos_token_id=1, **sizes)
    torch.manual_seed(0)
    model = AutoModelForCausalLM.from_config(config).requires_grad_(False)
    for block in model.model.layers:
        block.self_attn.o_proj.weight.zero_()
        block.mlp.down_proj.weight.zero_()
    embeddings, head = model.model.embed_tokens.weight.normal_(0, 0.1), model.lm_head.weight.zero_()
    embeddings[:, :2] = 0
    for axis, groups in enumerate((KINDS, COLOURS)):
        for sign, words in zip((1, -1), groups.values(), strict=True):
            rows = [WORDS.index(word) for word in words]
            embeddings[rows] = embeddings[WORDS.index("the")] + 0.1 * embeddings[rows]
            embeddings[rows, axis] = 0.6 * sign
    head[[WORDS.index(word) for word in OTHERS], 2:] = 0.1 * torch.randn(len(OTHERS), 126)
    head[WORDS.index("yes"), 0], head[WORDS.index("no"), 0] = 1, -1
    model.save_pretrained(folder)
