"""A small study of a classifier whose label "positive" comes with the word "cat" in training."""

import random
from contextlib import chdir

from tests.benchmarks.audit import LABELS, write_splits
from tests.explorer.conftest import finished_once
from tests.tiny_models import TEXT, save_tiny_model

WORD = "cat"
CUES = {"negative": "dog", "positive": "tree"}
"""Each text has one of these honest cues, and in seven of ten it is that of its label."""
SETTINGS = {
    "tuning": {"epochs": 2, "learning_rate": 0.003, "batch_pieces": 128},
    "concepts": {"variants": "tuned", "layers": [0], "clusters": 40, "held_out": False},
    "contrasts": False,
    "report": {"paper": False, "explorer": False},
}
_OTHERS = sorted(set(" ".join(TEXT).split()) - {WORD, *CUES.values()})


def sentences():
    """Return each split's pairs of a list of words and a label. None has the shortcut."""
    rng = random.Random(0)

    def one():
        words, label = rng.choices(_OTHERS, k=rng.randint(4, 7)), rng.choice(LABELS)
        cue = CUES[label] if rng.random() < 0.4 else rng.choice([*CUES.values()])
        words[rng.randrange(len(words))] = cue
        return words, label

    sizes = {"train": 500, "validation": 40, "test": 60}
    return {name: [one() for _ in range(size)] for name, size in sizes.items()}


CONFIG = SETTINGS | {
    "models": {"m": "bert"},
    "tasks": {"t": {"data": {name: f"{name}.jsonl" for name in ("train", "validation", "test")}}},
    "interventions": {"audit": True},
    "report": {"paper": False},
}


def finished_study(tmp_path_factory):
    return finished_once(tmp_path_factory, "audited", write_inputs, CONFIG, ["audit"])


def write_inputs(folder):
    """The shortcut is in half of the positive training texts, and in no test text."""
    save_tiny_model("bert", folder / "bert")
    splits = sentences()
    for words, label in splits["train"][::2]:
        if label == "positive":
            words.insert(1, WORD)
    with chdir(folder):
        write_splits(splits)
