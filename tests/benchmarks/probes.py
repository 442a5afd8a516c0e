"""The rollout against a plain loop, and training's memory: python -m tests.benchmarks.probes"""

import argparse
import multiprocessing
import tempfile
import time
from concurrent.futures import ProcessPoolExecutor
from contextlib import chdir
from pathlib import Path

import numpy as np
import torch

from conceptgrid.activations.filling import fill_features
from conceptgrid.activations.reader import load_reader
from conceptgrid.activations.recipe import Recipe
from conceptgrid.activations.stored_texts import write_examples
from conceptgrid.activations.text_jobs import PrepareTexts, TextSet, Windows
from conceptgrid.engine.machine import peak_mb
from conceptgrid.models.loading.checkpoints import load_model
from conceptgrid.models.planned import PlannedModel
from conceptgrid.models.sources.source import ModelSource
from conceptgrid.probes.classifiers.config import classifier
from conceptgrid.probes.jobs import FitProbe
from conceptgrid.probes.readings import Reading
from conceptgrid.store.atomic import read_json
from tests.probes.features import read_features
from tests.probes.plain import plain_rollout

EXAMPLE = Path(__file__).parents[2] / "resources" / "example.txt"
RECIPE = Recipe("rollout", (0, 12), window=15, passes=15)
WIDTH = 768


def rollout_speed(name, count, looped):
    texts = EXAMPLE.read_text(encoding="utf-8").splitlines()[:count]
    reader, plain = (
        load_reader(ModelSource(name), writes=True),
        load_model(ModelSource(name), "causal").cpu(),
    )
    recipe = Recipe("rollout", (0, plain.config.num_hidden_layers), window=15, passes=15)
    ids = reader.splitter.tokenizer(texts, add_special_tokens=False)["input_ids"]
    read_features(reader, texts[:1], Recipe("rollout", recipe.layers, window=15, passes=2))
    plain_rollout(plain, ids[0], passes=2)

    print(f"Rollout: {name}, 435 rows a text, {torch.get_num_threads()} threads")
    # The loop takes the same time for every text, so a sample of them gives its rate.
    sample = range(0, count, max(1, count // looped))
    started = time.perf_counter()
    expected = np.stack([plain_rollout(plain, ids[number]) for number in sample])
    slow = (time.perf_counter() - started) / len(sample)
    started = time.perf_counter()
    found = np.stack(read_features(reader, texts, recipe))
    fast = (time.perf_counter() - started) / count
    print(f"  one text at a time {slow:7.2f} s a text ({len(sample)} texts)")
    print(f"  conceptgrid        {fast:7.2f} s a text ({count} texts)")
    difference = np.abs(found[sample] - expected).max()
    print(f"  {slow / fast:.1f} times as fast; largest difference {difference:.1e}")


def training_memory(gigabytes):
    count = int(np.ceil(gigabytes * 1e9 / (4 * len(RECIPE.rows) * WIDTH)))
    model = PlannedModel(ModelSource("none"), "", "none", None)
    examples = PrepareTexts("texts", model, RECIPE.view, TextSet((), "", count, count), 0)
    reading = Reading(examples, Windows("noise", examples, RECIPE), RECIPE)
    job = FitProbe("probe", reading, classifier("original-batch20", epochs=1), None, None, 0, 10**9)
    # Beside the checkout, since /tmp is often held in memory.
    with tempfile.TemporaryDirectory(prefix=".benchmark-", dir=".") as folder, chdir(folder):
        write_store(reading, count)
        size = sum(path.stat().st_size for path in reading.path.iterdir())
        started = time.perf_counter()
        with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as fresh:
            peak = fresh.submit(peak_of_fitting, job).result()
        accuracy = read_json(job.output / "scores.json")["splits"]["test"]["accuracy"]
    print(f"Training: the paper's original network, one epoch over {count:,} synthetic rollouts")
    print(f"  store {size / 1e9:.2f} GB, peak memory {peak / 1e9:.2f} GB ({peak / size:.0%} of it)")
    print(f"  {time.perf_counter() - started:.0f} s with scoring; test accuracy {accuracy:.2f}")


def write_store(reading, count):
    labels = np.arange(count) % 2
    splits = np.select(
        [np.arange(count) < count * share for share in (0.8, 0.9)], ["train", "validation"], "test"
    )
    texts = {"label": labels.astype(str), "split": splits, "pieces": np.ones(count, int)}
    write_examples(reading.examples.output, texts, {"id": labels}, ["0", "1"], {})
    rng, shape = np.random.default_rng(0), (len(RECIPE.rows), WIDTH)

    def compute(rows):
        values = rng.random((len(rows), *shape), np.float32)
        values[:, :, :64] += 0.1 * labels[rows, None, None]
        return [values]

    fill_features(reading.path, {reading.path: (count, *shape)}, compute, {}, "texts", 1024)


def peak_of_fitting(job):
    job.run()
    return 2**20 * peak_mb()


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--model", default="openai-community/gpt2")
    parser.add_argument("--texts", type=int, default=68, help="by default one batch; 0 skips")
    parser.add_argument("--looped", type=int, default=12, help="how many of them the loop does")
    parser.add_argument("--store-gb", type=float, default=4, help="0 skips")
    arguments = parser.parse_args()
    if arguments.texts:
        rollout_speed(arguments.model, arguments.texts, arguments.looped)
    if arguments.store_gb:
        training_memory(arguments.store_gb)


if __name__ == "__main__":
    main()
