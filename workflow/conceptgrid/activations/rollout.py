"""A window's hidden states while a causal model writes on (Fulda, Robinson, Brown and Sitze)."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import torch
from torch import Tensor

from conceptgrid.activations.recipe import Recipe
from conceptgrid.errors import InputError
from conceptgrid.models.batches import piece_budget, run_batches
from conceptgrid.models.forward import hidden_states, traits

# Transformers renamed its key-value cache during version 5.
_CACHE_NAMES = ("cache", "past_key_values")


def rollout(model: Any, texts: Sequence[Sequence[int]], recipe: Recipe) -> np.ndarray:
    """(texts, rows, width) for pieces that are already cut to the window. Rows: `recipe.rows`."""
    length = recipe.view.pieces
    assert length is not None
    size = max(1, piece_budget(model.device) // length)
    # Short texts share batches, so that most batches have nothing to extend.
    order = sorted(range(len(texts)), key=lambda index: len(texts[index]))
    batches = [order[start : start + size] for start in range(0, len(order), size)]

    def run(batch: list[int]) -> np.ndarray:
        with torch.no_grad():
            windows = _extend(model, [texts[index] for index in batch], length)
            return _roll(model, windows, recipe).cpu().numpy()

    features = np.empty(0, np.float32)
    for batch, values in run_batches(run, batches):
        if not features.size:
            features = np.empty((len(texts), *values.shape[1:]), np.float32)
        features[batch] = values
    return features


def require_causal(model: Any, name: str) -> None:
    if not traits(model).causal:
        raise InputError(
            f"Model {name!r} reads in both directions, so it cannot write. Windowed features and "
            "--generate need a causal model, such as GPT-2; mean and pieces work with any."
        )


class Writer:
    """Greedy continuation of rows that only ever grow, so earlier positions are cached."""

    def __init__(self, model: Any) -> None:
        self._model = model
        self._cache: dict[str, Any] = {}
        self._cached = 0

    def following(self, ids: Tensor) -> Tensor:
        """(batch,) the likeliest piece after `ids`, (batch, pieces)."""
        output = _last_logits(
            self._model,
            input_ids=ids[:, self._cached :],
            attention_mask=torch.ones_like(ids),
            use_cache=True,
            **self._cache,
        )
        # Models with another kind of cache are given the whole row again.
        self._cache = next(({name: output[name]} for name in _CACHE_NAMES if name in output), {})
        self._cached = ids.shape[1] if self._cache else 0
        return output.logits[:, -1].argmax(-1)


def _extend(model: Any, texts: list[Sequence[int]], length: int) -> Tensor:
    """(texts, length) each text, continued to that length. No padding, so no shifted positions."""
    ids = torch.tensor([[*text, *[-1] * (length - len(text))] for text in texts]).to(model.device)
    short = torch.nonzero(ids[:, -1] < 0)[:, 0]
    writer = Writer(model)
    for position in range(min(map(len, texts)), length):
        given = ids[short, position]
        ids[short, position] = given.where(given >= 0, writer.following(ids[short, :position]))
    return ids


def _roll(model: Any, ids: Tensor, recipe: Recipe) -> Tensor:
    mask = torch.ones_like(ids)
    rows = []
    for remaining in reversed(range(recipe.passes)):
        if remaining:
            output = _last_logits(
                model,
                input_ids=ids,
                attention_mask=mask,
                use_cache=False,
                output_hidden_states=True,
            )
            states = output.hidden_states
            ids = torch.cat([ids[:, 1:], output.logits[:, -1:].argmax(-1)], dim=1)
        else:  # Nothing follows the last pass, so it stops at the highest layer wanted.
            states = hidden_states(model, ids, mask, recipe.layers)
        rows += [states[layer][:, :count] for layer, count in recipe.positions.items()]
    if len({row.shape[-1] for row in rows}) > 1:
        raise InputError(f"Layers {recipe.layers} of this model differ in width. Choose others.")
    return torch.cat(rows, dim=1)


def _last_logits(model: Any, **inputs: Any) -> Any:
    """The model's output with the head, a third of GPT-2's work, run on the last position only."""

    def last_position(_head: torch.nn.Module, args: tuple) -> tuple:
        return (args[0][:, -1:], *args[1:])

    with torch.no_grad(), model.get_output_embeddings().register_forward_pre_hook(last_position):
        return model(**inputs)
