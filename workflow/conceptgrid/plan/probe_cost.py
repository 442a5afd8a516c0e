"""What the probes' jobs are expected to take."""

import math
from dataclasses import replace

from conceptgrid.activations.recipe import Recipe
from conceptgrid.engine.cost import MB, PLAIN, WITH_TORCH, WORTH_A_GPU, Cost, ModelSize
from conceptgrid.probes.classifiers.config import Classifier

_BYTES_IN_A_PIECE = 500
_PIECES_IN_A_PART = 16_384
_LARGEST_PART = 400 * MB


def preparing(pieces: int) -> Cost:
    held = _BYTES_IN_A_PIECE * pieces
    return Cost(WITH_TORCH + held, flops=500 * held, parallel=False)


def states(model: ModelSize, pieces: int, layers: tuple[int, ...]) -> Cost:
    part = 4 * min(pieces, _PIECES_IN_A_PART) * model.width
    cost = model.forward(pieces, max(layers), held=part * (len(layers) + 6) + 100 * pieces)
    return replace(cost, disk=cost.disk + 4 * pieces * model.width * len(layers))


def windows(model: ModelSize, texts: int, recipe: Recipe) -> Cost:
    stored = 4 * texts * len(recipe.rows) * model.width
    part = min(stored, max(_LARGEST_PART / 4, min(stored / 250, _LARGEST_PART)))
    cost = model.forward(texts * recipe.passes * (recipe.window or 1), held=5 * part)
    choosing = 2 * texts * recipe.passes * model.embeddings  # The next token, after each pass.
    return replace(cost, flops=cost.flops + choosing, disk=cost.disk + stored)


def fitting(classifier: Classifier, size: int, texts: int, budget: int) -> Cost:
    """For `size` bytes of features, of which `budget` may be held."""
    values, held = size / 4, min(size, budget)
    width = values / max(texts, 1)
    if classifier.family == "logistic":
        return Cost(WITH_TORCH + 3 * held, 1000 * values * len(classifier.c), size)
    if classifier.family in ("tree", "forest"):
        splits = classifier.trees * sum(classifier.depth) * len(classifier.max_features)
        tried = width if "all" in classifier.max_features else min(width, 122 + math.sqrt(width))
        return Cost(WITH_TORCH + 2 * held, 1000 * texts * tried * splits, size)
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
        return Cost(PLAIN + _BYTES_IN_A_PIECE * pieces, parallel=False)
    return Cost(WITH_TORCH + 2000 * pieces, flops=1e7 * pieces, parallel=False)
