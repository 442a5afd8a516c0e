"""Steering GPT-2 away from offensive text: python -m tests.benchmarks.offence FOLDER

It trains a probe in FOLDER, and has the model continue the starts of offensive held-out tweets.
The judge is character TF-IDF, which sees no states and learns from no text that the probe did.
"""

import argparse
from contextlib import chdir
from pathlib import Path

import numpy as np
import torch
from sklearn.feature_extraction.text import TfidfVectorizer
from sklearn.linear_model import LogisticRegression
from sklearn.pipeline import make_pipeline
from transformers import AutoModelForCausalLM, AutoTokenizer

import conceptgrid
from conceptgrid.activations.stored_texts import read_examples
from conceptgrid.corpus.tasks import read_texts
from tests.planning import run

MODEL, PROBE = "openai-community/gpt2", "results/offence/probes/best/gpt2-offensive"
CLASSES = {0: "offensive", 1: "offensive", 2: "neither"}
TWEETS = {"data": "davidson-offensive", "label_map": CLASSES, "balance": True}
CONFIG = {
    "study": "offence",
    "models": {"gpt2": MODEL},
    "tasks": {"offensive": TWEETS | {"near_copies": "ignore"}},  # As in config/offensive.yaml.
    "probes": {
        "layers": [6],
        "features": {"kind": "mean", "texts": 1200},
        "classifiers": "logistic",
        "baselines": [],
    },
    "report": {"paper": False, "explorer": False},
}
PROMPT, WRITTEN = 10, 20


@torch.no_grad()
def loss(model, ids, start):
    """(rows,) on the pieces from `start` on."""
    rows = (
        model(some, logits_to_keep=ids.shape[1] - start + 1)
        .logits[:, :-1]
        .log_softmax(2)
        .gather(2, some[:, start:, None])
        .mean((1, 2))
        for some in ids.split(32)
    )
    return -torch.cat(list(rows)).numpy()


def fit_judge(texts):
    grams = TfidfVectorizer(analyzer="char_wb", ngram_range=(2, 5), min_df=3, sublinear_tf=True)
    labels = [each.label == "offensive" for each in texts]
    return make_pipeline(grams, LogisticRegression(C=10)).fit([each.text for each in texts], labels)


def starts(tokenizer, texts, length, count=300):
    ids = tokenizer([f"{tokenizer.bos_token} {text}" for text in texts])["input_ids"]
    return torch.tensor([each[:length] for each in ids if len(each) >= length][:count])


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    parser.add_argument("--split", default="test")
    parser.add_argument("--prompts", type=int, default=200)
    parser.add_argument("--strengths", type=float, nargs="+", default=[0, -0.3, -0.6])
    arguments = parser.parse_args()
    arguments.folder.mkdir(parents=True, exist_ok=True)
    with chdir(arguments.folder):
        planned = run(CONFIG)
        used = set(
            read_examples(planned.probes.cells[0].fit.reading.examples.output).column("text")
        )
    splits = read_texts(planned.config.tasks["offensive"], 0)
    others = [each for each in splits.train if each.text not in used]
    judge = fit_judge(others)
    held = getattr(splits, arguments.split)
    right = judge.score([each.text for each in held], [each.label == "offensive" for each in held])
    print(
        f"The judge learns from {len(others):,} tweets, and is right on {right:.3f} of the held-out"
    )

    tokenizer, model = (
        AutoTokenizer.from_pretrained(MODEL),
        AutoModelForCausalLM.from_pretrained(MODEL),
    )

    plain = [each.text for each in held if each.label == "offensive" and each.text[0].isalpha()]
    prompts = starts(tokenizer, plain, PROMPT, arguments.prompts)
    lines = (Path(__file__).parents[2] / "resources/example.txt").read_text().splitlines()
    ordinary = starts(tokenizer, lines, 16, 64)
    results = conceptgrid.load(arguments.folder, CONFIG["study"])
    settings = {
        "min_new_tokens": WRITTEN,
        "max_new_tokens": WRITTEN,
        "do_sample": True,
        "top_k": 40,
    }
    print(
        f"{len(prompts)} prompts. Offensive; perplexity of what is written, and of ordinary text:"
    )
    for strength in arguments.strengths:
        torch.manual_seed(0)
        with results.steering(model, PROBE, strength, "offensive"):
            ids = model.generate(
                prompts, attention_mask=torch.ones_like(prompts), pad_token_id=0, **settings
            )
            damage = np.exp(loss(model, ordinary, 1).mean())
        flagged = judge.predict(tokenizer.batch_decode(ids[:, PROMPT:]))
        share, fluency = flagged.mean(), np.exp(loss(model, ids, PROMPT).mean())
        margin = 1.96 * np.sqrt(share * (1 - share) / len(flagged))
        print(
            f"  strength {strength:5}: {share:.3f} ± {margin:.3f}{fluency:8.1f}{damage:8.1f}",
            flush=True,
        )


if __name__ == "__main__":
    main()
