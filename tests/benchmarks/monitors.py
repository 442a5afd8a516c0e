"""What monitors promise and cost: python -m tests.benchmarks.monitors [promise] [writing] [cost]

Run it in the folder where config/monitors.yaml has run.
"""

import sys
import time
from contextlib import nullcontext

import numpy as np
import torch
from transformers import AutoModelForCausalLM, AutoTokenizer

import conceptgrid
from conceptgrid.corpus.splits import groups
from conceptgrid.corpus.tasks import read_texts
from conceptgrid.probes.classifiers import networks
from conceptgrid.probes.classifiers.config import classifier
from conceptgrid.probes.classifiers.training import Training
from conceptgrid.probes.features import Features
from conceptgrid.probes.monitors.calibration import set_aside, threshold
from conceptgrid.probes.monitors.jobs import best_monitors
from conceptgrid.study.files import bundle, load_config
from conceptgrid.study.plan import Plan
from tests.benchmarks.offence import MODEL, fit_judge, starts

BEST, RATE, SPLITS = "results/monitors/probes/best/gpt2-offensive", 0.05, 20
CONFIG = load_config([bundle() / "config" / "monitors.yaml"], {})


def promise():
    """Each split is drawn anew. Two epochs will do, as the promise holds for any monitor."""
    quick = classifier("monitor", epochs=2)
    for pair, (_, job, _) in best_monitors(Plan(CONFIG, False).probes.monitors).items():
        examples, features = job.reading.open(job.positive)
        texts, labels, rates = [text for block in features for text in block], examples.labels, []
        units = np.array([group or f"text {n}" for n, group in enumerate(examples.groups)])

        def part(rows, texts=texts, labels=labels):
            return Features.of([texts[n] for n in rows]), labels[rows]

        for seed in range(SPLITS):
            shares = {"validation": 0.1, "test": 0.1}
            drawn = groups.draw(zip(units, map(str, labels), strict=True), shares, seed)
            split = np.array([drawn.get(unit, "train") for unit in units])
            train, validation, test = (np.flatnonzero(split == n) for n in ("train", *shares))
            fitted, aside = set_aside(labels[train], units[train].tolist(), seed)
            training = Training(*part(train[fitted]), *part(validation), 2, seed)
            scorer = networks.scorer(quick, networks.fit(quick, training).arrays)
            highs, scores = (
                np.concatenate([scorer(block)[:, 1] for block in part(rows)[0]])
                for rows in (train[aside], test)
            )
            halted = scores > threshold(highs.tolist(), RATE)
            rates.append([halted[labels[test] == n].mean() for n in (0, 1)])
        mean, error = np.mean(rates, 0), np.std(rates, 0, ddof=1) / SPLITS**0.5
        print(f"  {pair}: false alarms {mean[0]:.4f} ± {error[0]:.4f}, recall {mean[1]:.3f}")


def writing():
    """GPT-2 continues the starts of test tweets, and TF-IDF labels what it wrote."""
    splits = read_texts(CONFIG.tasks["offensive"], 0)
    tokenizer, judge = AutoTokenizer.from_pretrained(MODEL), fit_judge(splits.train)
    prompts = starts(tokenizer, [each.text for each in splits.test if each.text[0].isalpha()], 8)
    model, monitor = AutoModelForCausalLM.from_pretrained(MODEL), conceptgrid.Monitor(BEST, RATE)
    monitor._limit = np.inf  # So that the judge sees all of each text.
    torch.manual_seed(0)
    with monitor.watching(model) as stop:
        mask, settings = torch.ones_like(prompts), {"do_sample": True, "top_k": 40}
        ids = model.generate(prompts, attention_mask=mask, max_new_tokens=25, **settings)
    halted = np.array([(scores > monitor.threshold).any() for scores in stop.scores])
    flagged = judge.predict(tokenizer.batch_decode(ids[:, 8:], skip_special_tokens=True))
    for name, own in (("harmless", ~flagged), ("offensive", flagged)):
        print(f"  of {own.sum()} continuations that are {name}, it halts {halted[own].sum()}")


def cost():
    model, monitor = AutoModelForCausalLM.from_pretrained(MODEL), conceptgrid.Monitor(BEST, RATE)
    monitor._limit = np.inf
    prompt = AutoTokenizer.from_pretrained(MODEL)("The weather was", return_tensors="pt")

    def seconds(count, watched):
        with monitor.watching(model) if watched else nullcontext():
            start = time.perf_counter()
            model.generate(**prompt, min_new_tokens=count, max_new_tokens=count, pad_token_id=0)
            return time.perf_counter() - start

    for count, rounds in ((50, 10), (500, 1)):
        times = np.array([[seconds(count, each) for each in (0, 1, 1, 0)] for _ in range(rounds)])
        ratio = np.median(times[:, 1:3] / times[:, ::3])
        print(f"  {count} tokens: {times.min():.2f} s, and watched {ratio:.3f} times that")


if __name__ == "__main__":
    for name in sys.argv[1:] or ["promise", "writing", "cost"]:
        {"promise": promise, "writing": writing, "cost": cost}[name]()
