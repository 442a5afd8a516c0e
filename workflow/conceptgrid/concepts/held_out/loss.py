"""How much of a language model's own loss survives when a layer's states are rebuilt."""

import logging
from collections.abc import Callable, Sequence
from contextlib import AbstractContextManager, nullcontext
from dataclasses import replace
from functools import partial
from itertools import product
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional

from conceptgrid.corpus.words.table import Words
from conceptgrid.models.batches import length_batches
from conceptgrid.models.editing.resuming import Resumer
from conceptgrid.models.loading.checkpoints import NoHead
from conceptgrid.models.runtime import Runtime
from conceptgrid.models.sources.source import ModelSource
from conceptgrid.models.text.inputs import ModelInput

log = logging.getLogger(__name__)

MASKED_SHARE = 0.15
BATCH_PIECES = 1024
"""The most tokens in a batch of several inputs, and the most whose logits are held at once."""
KEPT_PIECES = 8192
"""The most tokens whose states are kept from one layer to the next."""

Rebuild = Callable[[np.ndarray], np.ndarray]
"""It takes (tokens, width) states, and gives those that take their place."""


def with_language_head(source: ModelSource) -> Runtime | None:
    """Load a model with its head. Return None if it has none, or if it cannot be edited."""
    body = Runtime.load(replace(source, site="residual"), deepest=0)
    causal, masks = body.traits.causal, body.splitter.tokenizer.mask_token_id is not None
    if body.traits.blocks is None or not (causal or masks):
        return None
    del body
    try:
        runtime = Runtime.load(source, "causal" if causal else "masked")
    except NoHead as cause:
        log.info(f"{cause} So it has no loss.")
        return None
    return None if runtime.traits.blocks is None else runtime


class _Batch(NamedTuple):
    """Some inputs. All are (inputs, tokens)."""

    ids: Tensor
    mask: Tensor
    types: Tensor | None
    own: Tensor
    """The tokens that belong to a row."""
    asked: Tensor
    """The places at which the model predicts the `targets`."""
    targets: Tensor


class LossMeter:
    """Measures the loss on the tokens of some rows, while a layer's states are rebuilt.

    The rows are read within their passages. A decoder predicts each token from those before it,
    and an encoder predicts some that are masked. Each token is rebuilt on its own, since a word's
    mean would give away its later tokens. Tokens that belong to no row keep their states.

    If layers are measured in ascending order, they share one pass through the layers below them.
    """

    def __init__(self, runtime: Runtime, words: Words, seed: int = 0) -> None:
        self._runtime = runtime
        inputs, rng = runtime.encode_rows(words).inputs, np.random.default_rng(seed)
        lengths, alike = [len(each.ids) for each in inputs], not runtime.traits.ignores_padding
        self._batches = [
            self._batch([inputs[number] for number in numbers], rng)
            for numbers in length_batches(lengths, BATCH_PIECES, alike)
        ]
        self._keeps = sum(lengths) <= KEPT_PIECES
        self._kept: dict[int, tuple[int, Resumer, Tensor]] = {}
        """For each batch's number: the last layer measured, and how to resume from that."""

    def losses(self, layer: int, rebuilds: Sequence[Rebuild]) -> np.ndarray:
        """Return the (rebuilds,) summed loss for each way of rebuilding the layer's states."""
        runtime, found = self._runtime, np.zeros(len(rebuilds))
        resumer = Resumer(runtime, layer)
        for place, (ids, mask, types, own, asked, targets) in enumerate(self._batches):
            with self._skipping(place, layer):
                below = resumer.below(ids, mask, types)
            if self._keeps:
                self._kept[place] = layer, resumer, below
            for (number, rebuild), part in product(enumerate(rebuilds), _in_parts(asked)):
                edits = {layer: partial(_replace, rebuild, own)}
                with resumer.resuming(below), runtime.editing(edits):
                    logits = runtime.logits_at(ids, mask, part, types)
                wanted = targets[part].to(logits.device)
                found[number] += functional.cross_entropy(logits, wanted, reduction="sum").item()
        return found

    def _skipping(self, place: int, layer: int) -> AbstractContextManager[None]:
        """Within it, a batch's pass starts at the state that is kept of a layer below this one."""
        if place in self._kept:
            last, resumer, state = self._kept.pop(place)
            if last < layer:
                return resumer.resuming(state)
        return nullcontext()

    def _batch(self, inputs: Sequence[ModelInput], rng: np.random.Generator) -> _Batch:
        ids, mask, types = self._runtime.padded(inputs)
        own = torch.zeros_like(ids, dtype=torch.bool)
        for row, each in zip(own, inputs, strict=True):
            row[list(each.positions)] = True
        if self._runtime.traits.causal:
            asked = functional.pad(own[:, 1:], (0, 1))
            return _Batch(ids, mask, types, own, asked, ids.roll(-1, 1))
        asked = own & torch.from_numpy(rng.random(ids.shape) < MASKED_SHARE)
        masked = ids.masked_fill(asked, self._runtime.splitter.tokenizer.mask_token_id)
        return _Batch(masked, mask, types, own, asked, ids)


def _in_parts(asked: Tensor) -> list[Tensor]:
    """Split a (batch, tokens) mask into masks that each mark at most BATCH_PIECES tokens."""
    parts = (asked.flatten().cumsum(0).reshape(asked.shape) - 1) // BATCH_PIECES
    return [asked & (parts == number) for number in parts[asked].unique()]


def _replace(rebuild: Rebuild, own: Tensor, state: Tensor) -> Tensor:
    state = state.clone()
    state[own] = torch.tensor(rebuild(state[own].cpu().numpy())).to(state)
    return state
