"""A window's hidden states while a causal model writes on (Robinson, Brown, Sitze and Fulda)."""

from collections.abc import Sequence

import numpy as np
import torch
from torch import Tensor

from conceptgrid.activations.recipe import Recipe
from conceptgrid.errors import InputError
from conceptgrid.models.batches import piece_budget, run_batches
from conceptgrid.models.forward import Cache
from conceptgrid.models.runtime import Runtime


def rollout(runtime: Runtime, texts: Sequence[Sequence[int]], recipe: Recipe) -> np.ndarray:
    """(texts, rows, width) for pieces that are already cut to the window. Rows: `recipe.rows`."""
    return with_ids(runtime, texts, recipe)[0]


def with_ids(
    runtime: Runtime, texts: Sequence[Sequence[int]], recipe: Recipe
) -> tuple[np.ndarray, np.ndarray]:
    """Also each text's pieces, as the model continued them. Pass n reads them from number n."""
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
    """(texts, length) each text, continued to that length. No padding, so no shifted positions."""
    rows = [[*text, *[-1] * (length - len(text))] for text in texts]
    ids, cache = torch.tensor(rows, device=runtime.model.device), Cache()
    short = torch.nonzero(ids[:, -1] < 0)[:, 0]
    for position in range(min(map(len, texts)), length):
        following, _ = runtime.following(ids[short, :position], cache=cache)
        ids[short, position] = ids[short, position].where(ids[short, position] >= 0, following)
    return ids


def _roll(runtime: Runtime, ids: Tensor, recipe: Recipe) -> tuple[Tensor, Tensor]:
    rows, pieces = [], [ids]
    for remaining in reversed(range(recipe.passes)):
        if remaining:
            following, states = runtime.following(ids, recipe.layers)
            pieces.append(following[:, None])
            ids = torch.cat([ids[:, 1:], pieces[-1]], dim=1)
        else:  # Nothing follows the last pass, so it stops at the highest layer wanted.
            states = runtime.states(ids, None, recipe.layers)
        rows += [states[layer][:, :count] for layer, count in recipe.positions.items()]
    if len({row.shape[-1] for row in rows}) > 1:
        raise InputError(f"Layers {recipe.layers} of this model differ in width. Choose others.")
    return torch.cat(rows, dim=1).float(), torch.cat(pieces, dim=1)
