"""What fitting a classifier is expected to take."""

import math

from conceptgrid.activations.text_jobs import BYTES_IN_A_PIECE
from conceptgrid.engine.cost import PLAIN, WITH_TORCH, WORTH_A_GPU, Cost
from conceptgrid.probes.classifiers.config import NETWORKS, Classifier


def fitting(classifier: Classifier, size: int, texts: int, budget: int) -> Cost:
    """For `size` bytes of features, of which `budget` may be held."""
    values, held = size / 4, min(size, budget)
    width = values / max(texts, 1)
    if classifier.family in ("tree", "forest"):
        splits = classifier.trees * sum(classifier.depth) * len(classifier.max_features)
        tried = width if "all" in classifier.max_features else min(width, 122 + math.sqrt(width))
        return Cost(WITH_TORCH + 2 * held, 1000 * texts * tried * splits, size)
    if classifier.family not in NETWORKS:
        return Cost(WITH_TORCH + 3 * held, 1000 * values * len(classifier.c), size)
    epochs = classifier.epochs * len(classifier.learning_rate)
    weights = classifier.widths[0] * (width if classifier.family in ("dense", "residual") else 8192)
    # With small batches, Adam's updates take longer than the products.
    flops = 6 * values * classifier.widths[0] + 100 * weights * texts / classifier.batch_size
    reads = 1 if size <= budget else epochs
    memory = WITH_TORCH + 2 * held + 32 * weights
    return Cost(memory, epochs * flops, reads * size, gpu=epochs * flops >= WORTH_A_GPU)


def baseline(name: str | None, pieces: int) -> Cost:
    """One that reads only the texts."""
    if name == "majority":
        return Cost(PLAIN + BYTES_IN_A_PIECE * pieces, parallel=False)
    return Cost(WITH_TORCH + 2000 * pieces, flops=1e7 * pieces, parallel=False)
