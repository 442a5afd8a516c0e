"""Whether `explain --why` names what matters: python -m tests.benchmarks.faithfulness FOLDER

It runs a study of a sentiment classifier in FOLDER, and explains 200 sentences of SST-2.
"""

import argparse
from contextlib import chdir
from pathlib import Path

import numpy as np

import conceptgrid
from conceptgrid.corpus.tasks import read_texts
from tests.planning import run

CLASSIFIER = "distilbert/distilbert-base-uncased-finetuned-sst-2-english"
CONFIG = {
    "study": "faithfulness",
    "models": {
        "bert": {"name": "distilbert/distilbert-base-uncased", "tuned": {"sst": CLASSIFIER}}
    },
    "tasks": {"sst": {"data": "sst2-sentences", "label_map": {0: "negative", 1: "positive"}}},
    "concepts": {
        "variants": "tuned",
        "layers": [3],
        "words": 20000,
        "clusters": 300,
        "algorithms": {"name": "kmeans", "scale": "standard"},
        "held_out": False,
    },
    "report": {"paper": False, "explorer": False},
}


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    parser.add_argument("--split", default="test")
    parser.add_argument("--sentences", type=int, default=200)
    arguments = parser.parse_args()
    arguments.folder.mkdir(parents=True, exist_ok=True)
    with chdir(arguments.folder):
        task = run(CONFIG).config.tasks["sst"]
    texts = [each.text for each in getattr(read_texts(task, 0), arguments.split)]
    results = conceptgrid.load(arguments.folder, CONFIG["study"])
    told = results.explain(texts[: arguments.sentences], tokenized=True, why=True)
    answers = [sentence["why"][0] for sentence in told["sentences"]]
    moves = {
        "log-odds": lambda why, each: each["drop"],
        "probability": lambda why, each: why["probability"] - each["probability"],
    }
    for name, move in moves.items():
        sizes = [np.abs([move(why, each) for each in why["concepts"]]) for why in answers]
        # The mean over a sentence's concepts is what a random one of them gives.
        top, random = np.array([(each[0], each.mean()) for each in sizes]).T
        drawn = np.random.default_rng(0).integers(len(top), size=(1000, len(top)))
        low, high = np.quantile(top[drawn].mean(1) / random[drawn].mean(1), [0.025, 0.975])
        top, random = top.mean(), random.mean()
        print(f"  {name}: the top concept moves it by {top:.3f}, a random one by {random:.3f}")
        print(f"    {top / random:.1f} times, from {low:.1f} to {high:.1f}")


if __name__ == "__main__":
    main()
