"""Every path that uses a GPU, there and on the CPU: python -m tests.devices.paths [--pretend]

It prints, for each, how far the results differ, and its seconds or the pretend device's counts.
"""

import json
import os
import sys
import tempfile
import time
from collections import Counter
from itertools import islice
from pathlib import Path

import numpy as np
import torch

from conceptgrid import cluster
from conceptgrid.activations.recipe import Recipe
from conceptgrid.activations.rollout import rollout
from conceptgrid.cluster.kernels import distance
from conceptgrid.concepts.held_out.loss import losses
from conceptgrid.corpus.records import Sentence
from conceptgrid.corpus.words.table import Words
from conceptgrid.engine.machine import GPUS_VARIABLE
from conceptgrid.models.devices import pick_device
from conceptgrid.models.editing.shifting import shifting
from conceptgrid.models.generation.loop import generate
from conceptgrid.models.runtime import Runtime
from conceptgrid.models.sources.source import ModelSource
from conceptgrid.probes.classifiers.config import classifier
from conceptgrid.tuning.config import Tuning
from conceptgrid.tuning.training import tune
from tests.models.families import save_family
from tests.models.test_tuning import TRAIN, VALIDATION
from tests.probes.test_classifiers import fit, training_for
from tests.tiny_models import TEXT

SENTENCES = [line.split()[n:] for line in TEXT for n in range(8)]
RNG = np.random.default_rng(0)
POINTS = (4 * RNG.normal(size=(8, 24)).repeat(150, 0) + RNG.normal(size=(1200, 24))).astype("f4")


def extract(folder, family="llama", **settings):
    runtime = Runtime.load(ModelSource(str(folder / family), **settings), deepest=2)
    return np.hstack([*runtime.vectors(runtime.encode(SENTENCES), [1, 2]).values()])


def roll(folder):
    runtime = Runtime.writer(ModelSource(str(folder / "llama")))
    return rollout(runtime, [[5, 6], [7, 8, 9, 10]], Recipe("rollout", (0, 2), window=4, passes=2))


def steered(folder):
    """Prompts of two lengths are continued beyond the model's context, with a shifted layer."""
    runtime = Runtime.writer(ModelSource(str(folder / "llama"), context=16))
    with shifting(runtime.traits, 1, torch.linspace(-0.1, 0.1, runtime.widths([1])[1])):
        steps = list(islice(generate(runtime, [range(5, 17), range(20, 34)], [2]), 7))
    states = torch.cat([step.states[2][:, -1] for step in steps], dim=1)
    return np.hstack([states.cpu().numpy(), steps[-1].ids.cpu().numpy() / 100])


def edit(folder):
    runtime = Runtime.writer(ModelSource(str(folder / "llama")))
    words = Words.of([Sentence(tuple(each), ()) for each in SENTENCES], tagged=False)
    return losses(runtime, words, 2, [np.copy, np.zeros_like])


def tuned(folder):
    with tempfile.TemporaryDirectory() as out:
        settings = Tuning(epochs=1, learning_rate=1e-3, batch_pieces=256)
        tune(ModelSource(str(folder / "llama")), TRAIN, VALIDATION, settings, Path(out))
        return extract(Path(out), "")


def together(estimator):
    labels = estimator.fit(POINTS).labels_
    return (labels[:, None] == labels).astype(float)


def autoencoder(_):
    fitted = cluster.SparseAutoencoder(16, n_active=2, epochs=4).fit(POINTS)
    return np.array([np.square(fitted.inverse_transform(fitted.transform(POINTS)) - POINTS).mean()])


def exact(_):
    points = torch.from_numpy(POINTS).to(pick_device())
    return distance.exact(points, points, *np.random.default_rng(0).integers(1200, size=(2, 8000)))


def probe(method):
    training, texts, _ = training_for(method)
    settings = classifier(method, epochs=2, batch_size=20, learning_rate=1e-3, dropout=0)
    return fit(settings, training)[1](texts)


PATHS = {
    "extract": extract,
    "extract, encoder": lambda folder: extract(folder, "bert"),
    "extract, bfloat16": lambda folder: extract(folder, dtype="bfloat16"),
    "extract, site": lambda folder: extract(folder, site="mlp"),
    "extract, two GPUs": lambda folder: extract(folder, gpus=2),
    "rollout": roll,
    "generate": steered,
    "edit": edit,
    "tune": tuned,
    "kmeans": lambda _: together(cluster.KMeans(8)),
    "ward": lambda _: together(cluster.Ward(8)),
    "leaders": lambda _: together(cluster.Leaders(8)),
    "sae": autoencoder,
    "probe": lambda _: probe("original"),
    "probe, attention": lambda _: probe("attention"),
    "probe, monitor": lambda _: probe("monitor"),
    "probe, cnn": lambda _: probe("cnn"),
    "exact distances": exact,
}


def main():
    counts = Counter()
    if "--pretend" in sys.argv:
        from tests.devices.pretend import counts
    with tempfile.TemporaryDirectory() as folder:
        for family in ("llama", "bert"):
            save_family(family, Path(folder, family))
        for name, path in PATHS.items():
            found, row = [], {"path": name}
            for gpus, place in enumerate(("cpu", "device")):
                os.environ[GPUS_VARIABLE] = str(gpus)
                counts.clear()
                start = time.perf_counter()
                found.append(path(Path(folder)))
                row[f"{place}_seconds"] = round(time.perf_counter() - start, 3)
                assert gpus or not counts, f"{name} used a GPU that it was not given"
            difference = np.linalg.norm(found[1] - found[0]) / np.linalg.norm(found[0])
            print(json.dumps(row | {"difference": float(difference)} | counts), flush=True)


if __name__ == "__main__":
    main()
