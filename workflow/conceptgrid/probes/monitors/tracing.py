"""Fits a monitor or its baseline, which then gives a text a log-odds at each of its pieces."""

from collections.abc import Callable
from dataclasses import replace
from itertools import chain

import numpy as np

from conceptgrid.activations.stored_texts import Examples
from conceptgrid.probes.classifiers.config import classifier
from conceptgrid.probes.classifiers.training import FittedClassifier, Training, family
from conceptgrid.probes.features import Features, piece_blocks

Tracer = Callable[[Examples, Features, np.ndarray], list[np.ndarray]]
"""Given some ascending rows, it returns each text's (pieces,) log-odds."""

MONITOR = classifier("monitor")


def fit_monitor(
    examples: Examples, features: Features, rows: np.ndarray, seed: int, memory: int
) -> tuple[FittedClassifier, Tracer]:
    import torch

    from conceptgrid.probes.classifiers import networks

    training = Training.of(examples, features, seed, 0)
    train, labels = features.take(rows, memory), examples.labels[rows]
    fitted = networks.fit(MONITOR, replace(training, train=train, labels=labels))
    network = networks.restored(MONITOR, fitted.arrays)

    @torch.no_grad()
    def trace(_: Examples, features: Features, rows: np.ndarray) -> list[np.ndarray]:
        traces = []
        for text in chain.from_iterable(features.take(rows)):
            evidence = [network.evidence(torch.from_numpy(x)[None]) for x in piece_blocks([text])]
            traces.append(network.trace(torch.cat(evidence, 1))[0].cpu().numpy())
        return traces

    return fitted, trace


def fit_tfidf(
    examples: Examples, _: Features, rows: np.ndarray, seed: int, memory: int
) -> tuple[FittedClassifier, Tracer]:
    """Fit character TF-IDF to the text so far. That is an average already, and is not smoothed."""

    def part(rows: np.ndarray | range) -> tuple[Features, np.ndarray]:
        own = [list(each.values()) for each in _prefixes(examples, rows, 4, 3)]
        labels = np.repeat(examples.labels[rows], list(map(len, own)))
        return Features.of([text for texts in own for text in texts]), labels

    module = family(MONITOR, "tfidf")
    fitted = module.fit(MONITOR, Training(*part(rows), *part(examples.rows("validation")), 2))
    scorer = module.scorer(MONITOR, fitted.arrays)

    def trace(examples: Examples, _: Features, rows: np.ndarray) -> list[np.ndarray]:
        traces = []
        for prefixes in _prefixes(examples, rows, 1, 1.1):
            odds = np.diff(np.log(scorer(list(prefixes.values())).clip(1e-300)))[:, 0]
            traces.append(np.repeat(odds, np.diff([*prefixes, max(prefixes) + 1])))
        return traces

    return fitted, trace


def _prefixes(
    examples: Examples, rows: np.ndarray | range, first: int, growth: float
) -> list[dict[int, str]]:
    """Return each text's prefixes by their number of pieces, in steps that keep the work linear."""
    texts, found = examples.column("text"), []
    starts, ends = (examples.pieces[name].to_numpy() for name in ("start", "end"))
    for row in rows:
        at, count = examples.bounds[row], int(examples.bounds[row + 1] - examples.bounds[row])
        lengths = [min(first, count)]
        while lengths[-1] < count:
            lengths.append(min(count, max(lengths[-1] + 1, int(lengths[-1] * growth))))
        found.append({n: texts[row][starts[at] : ends[at + n - 1]] for n in lengths})
    return found
