"""What fitting a classifier is expected to take."""

import math
from dataclasses import replace

from conceptgrid.activations.text_jobs import BYTES_IN_A_PIECE
from conceptgrid.engine.cost import PLAIN, WITH_TORCH, WORTH_A_GPU, Cost
from conceptgrid.probes.classifiers.config import NETWORKS, Classifier

# L-BFGS keeps its last ten steps and gradients, in float64.
_BYTES_OF_A_WEIGHT = 280
_BYTES_OF_A_SCORE = 24
_LARGEST_BATCH = 1e9


def fitting(classifier: Classifier, size: int, texts: int, classes: int, budget: int) -> Cost:
    """Return the cost of fitting to `size` bytes of features, of which `budget` may be held."""
    values, held = size / 4, min(size, budget)
    width, outputs = values / max(texts, 1), _outputs(classes)
    if classifier.family in ("tree", "forest"):
        splits = classifier.trees * sum(classifier.depth) * len(classifier.max_features)
        tried = width if "all" in classifier.max_features else min(width, 122 + math.sqrt(width))
        nodes = 2 * classifier.trees * min(texts, 2 ** max(classifier.depth))
        memory: float = WITH_TORCH + 2 * held + 20 * nodes * classes
        return Cost(memory, (1000 + 10 * outputs) * texts * tried * splits, size)
    if classifier.family not in NETWORKS:
        memory = WITH_TORCH + 3 * held + _BYTES_OF_A_WEIGHT * width * outputs
        return Cost(memory, 1000 * values * outputs * len(classifier.c), size)
    epochs = classifier.epochs * len(classifier.learning_rate)
    weights = classifier.widths[0] * (width if classifier.family in ("dense", "residual") else 8192)
    weights += classifier.widths[-1] * outputs
    # With small batches, Adam's updates take longer than the products.
    flops = 6 * values * classifier.widths[0] + 100 * weights * texts / classifier.batch_size
    reads = 1 if size <= budget else epochs
    memory = WITH_TORCH + 2 * held + 32 * weights
    if classifier.reads_pieces:  # A batch of texts, of which the long ones stay in the store.
        memory += min(classifier.batch_size * size / max(texts, 1), _LARGEST_BATCH)
    return Cost(memory, epochs * flops, reads * size, gpu=epochs * flops >= WORTH_A_GPU)


def baseline(name: str | None, pieces: int, classes: int) -> Cost:
    """Return the cost of a baseline that reads only the texts."""
    if name == "majority":
        return Cost(PLAIN + BYTES_IN_A_PIECE * pieces, parallel=False)
    grams, outputs = 100 * math.sqrt(pieces), _outputs(classes)  # Heaps' law.
    memory = WITH_TORCH + 2000 * pieces + _BYTES_OF_A_WEIGHT * grams * outputs
    return Cost(memory, flops=1e7 * pieces + 1e5 * (pieces + grams) * outputs, parallel=False)


def with_scores(cost: Cost, scores: int) -> Cost:
    """Add the cost of holding, resampling and saving a score for each text and class."""
    memory, flops = _BYTES_OF_A_SCORE * scores, 5000 * scores
    return replace(cost, memory=cost.memory + memory, flops=cost.flops + flops)


def _outputs(classes: int) -> int:
    return 1 if classes == 2 else classes
