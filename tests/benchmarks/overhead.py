"""The time around a study's real work: python -m tests.benchmarks.overhead [small] [passes]

Both run the real command with default settings. The model must have been downloaded.

small: 24 clusterings over finished stores, with their held-out scores and all reports, against one
import of torch and scikit-learn.

passes: a whole study of three layers and 50,000 words of EWT, against the passes that it needs.
Those are made by transformers alone, over the same train, validation and test sentences. It gets
ready batches of sentences of like length, and stops after the deepest layer.
"""

import argparse
import compileall
import statistics
import subprocess
import sys
import time
from contextlib import chdir
from pathlib import Path
from tempfile import TemporaryDirectory

import pandas as pd

from conceptgrid.activations.jobs import Extract
from conceptgrid.corpus.words.stored import read_words
from conceptgrid.engine import machine
from conceptgrid.engine.job import MODELS
from conceptgrid.engine.reports import Report
from tests import planning
from tests.benchmarks.startup import grid
from tests.benchmarks.whole_runs import ROOT, run

BATCH_TOKENS = 1024


def import_seconds(*modules):
    started = time.perf_counter()
    subprocess.run([sys.executable, "-c", f"import {', '.join(modules)}"], check=True)
    return time.perf_counter() - started


def small(folder, _):
    layers = [1, 2, 3, 4, 5, 6]
    run(ROOT, folder, grid(layers, [10]))
    seconds = run(ROOT, folder, grid(layers, [20, 40, 60, 80]))[0]
    imports = statistics.median(import_seconds("torch", "sklearn") for _ in range(3))
    print(f"24 small clusterings {seconds:.1f} s, import {imports:.1f} s: {seconds / imports:.1f}")
    steps = show_steps(folder)
    real = steps[steps.index.str.startswith(("clustering", "loss"))].sum() / machine.cores()
    own = import_seconds(*MODELS, *Report.IMPORTS)
    print(f"  its floor: imports {own / imports:.1f}, fits and passes {real / imports:.1f}")
    print(f"nothing to do after them: {run(ROOT, folder, None)[0]:.1f} s")


def passes(folder, arguments):
    config = {
        "models": {"model": arguments.model},
        "tasks": {"pos": {"data": "ud-english-ewt", "labels": "xpos"}},
        "concepts": {"layers": arguments.layers, "words": arguments.words},
    }
    ours = run(ROOT, folder, config)[0]
    with chdir(folder):
        tables = [read_words(job.text.output) for job in planning.plan(config).jobs.of(Extract)]
    sentences = [each for words in tables for each in words.by_sentence(words.word)]
    start, bare = bare_seconds(arguments.model, max(arguments.layers), sentences)
    print(f"{arguments.model}: passes over {' + '.join(f'{len(x):,}' for x in tables)} words")
    print(f"the study {ours:.1f} s, the bare passes {bare:.1f} s: {ours / bare:.2f}")
    print(f"with the peer's imports, load and tokens, {start:.1f} s: {ours / (bare + start):.2f}")
    show_steps(folder)


def bare_seconds(name, depth, sentences):
    """Return the seconds that transformers takes to get ready, and those of its passes."""
    started = time.perf_counter()
    import torch
    from transformers import AutoModel, AutoTokenizer

    from conceptgrid.models.batches import length_batches

    model = AutoModel.from_pretrained(name, num_hidden_layers=depth, dtype=torch.float32)
    model.config.use_cache = False
    tokenizer = AutoTokenizer.from_pretrained(name, padding_side="right", add_prefix_space=True)
    tokenizer.pad_token = tokenizer.pad_token or tokenizer.eos_token
    ids = tokenizer(sentences, is_split_into_words=True)["input_ids"]
    batches = [
        tokenizer.pad({"input_ids": [ids[number] for number in batch]}, return_tensors="pt")
        for batch in length_batches([len(each) for each in ids], BATCH_TOKENS)
    ]
    ready = time.perf_counter()
    with torch.inference_mode():
        for batch in batches:
            model(**batch)
    return ready - started, time.perf_counter() - ready


def show_steps(folder):
    costs = pd.read_csv(folder / "results/tables/costs.tsv", sep="\t")
    steps = costs.groupby("step", sort=False)["cpu_seconds"].sum()
    print("  CPU seconds:", ", ".join(f"{step} {each:.0f}" for step, each in steps.items()))
    return steps


def main():
    known = {"small": small, "passes": passes}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("names", nargs="*", default=list(known), help=", ".join(known))
    parser.add_argument("--model", default="distilbert/distilbert-base-cased", help="for passes")
    parser.add_argument("--layers", type=int, nargs="+", default=[2, 4, 6], help="for passes")
    parser.add_argument("--words", type=int, default=50_000, help="for passes")
    arguments = parser.parse_args()
    compileall.compile_dir(ROOT / "workflow" / "conceptgrid", quiet=1)  # As pip does for a wheel.
    for name in arguments.names:
        with TemporaryDirectory() as folder:
            known[name](Path(folder), arguments)


if __name__ == "__main__":
    main()
