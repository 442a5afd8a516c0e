"""The states of a window that slides while a model generates (Robinson, Brown, Sitze, Fulda)."""

from collections.abc import Sequence
from itertools import islice

import numpy as np
import torch
from torch import Tensor

from conceptgrid.activations.recipe import Recipe
from conceptgrid.errors import InputError
from conceptgrid.models.batches import pad, piece_budget, run_batches
from conceptgrid.models.generation.loop import SlidingWindow, generate
from conceptgrid.models.runtime import Runtime


def rollout(runtime: Runtime, texts: Sequence[Sequence[int]], recipe: Recipe) -> np.ndarray:
    """Return (texts, rows, width) features of texts that are cut to the window already.

    `recipe.rows` says which pass, layer and position each row is.
    """
    return with_ids(runtime, texts, recipe)[0]


def with_ids(
    runtime: Runtime, texts: Sequence[Sequence[int]], recipe: Recipe
) -> tuple[np.ndarray, np.ndarray]:
    """Return the features, and each text's tokens as the model continued them.

    The window of pass n starts at token n.
    """
    length = recipe.view.pieces
    assert length is not None
    size = max(1, piece_budget(runtime.model.device) // length)
    # Short texts share batches, so that most batches have nothing to extend.
    order = sorted(range(len(texts)), key=lambda index: len(texts[index]))
    batches = [order[start : start + size] for start in range(0, len(order), size)]

    def run(batch: list[int]) -> list[np.ndarray]:
        windows = _extend(runtime, [texts[index] for index in batch], length)
        return [each.cpu().numpy() for each in _roll(runtime, windows, recipe)]

    features = np.empty(0, np.float32)
    ids = np.empty((len(texts), length + recipe.passes - 1), np.int64)
    for batch, (values, pieces) in run_batches(run, batches):
        if not features.size:
            features = np.empty((len(texts), *values.shape[1:]), np.float32)
        features[batch], ids[batch] = values, pieces
    return features, ids


def _extend(runtime: Runtime, texts: list[Sequence[int]], length: int) -> Tensor:
    """Return (texts, length) tokens. The model continues the texts that are shorter than that."""
    ids = pad(texts, 0)[0].to(runtime.model.device)
    short = [number for number, text in enumerate(texts) if len(text) < length]
    if short:
        steps = generate(runtime, [texts[n] for n in short], window=SlidingWindow(length))
        ids = torch.nn.functional.pad(ids, (0, length - ids.shape[1]))
        ids[short] = next(step.ids for step in steps if step.ids.shape[1] == length)
    return ids


def _roll(runtime: Runtime, ids: Tensor, recipe: Recipe) -> tuple[Tensor, Tensor]:
    """Slide full windows on by a token a pass. Return the features and all the tokens."""
    length, passes = ids.shape[1], []
    steps = generate(runtime, ids.tolist(), recipe.layers, SlidingWindow(length))
    for step in islice(steps, recipe.passes - 1):
        ids = step.ids
        passes.append(step.states)
    # Nothing follows the last pass, so it stops at the highest layer wanted.
    passes.append(runtime.states(ids[:, -length:], None, recipe.layers))
    rows = [states[layer][:, :n] for states in passes for layer, n in recipe.positions.items()]
    if len({row.shape[-1] for row in rows}) > 1:
        raise InputError(f"Layers {recipe.layers} of this model differ in width. Choose others.")
    return torch.cat(rows, dim=1).float(), ids
