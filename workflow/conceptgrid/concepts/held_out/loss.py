"""How much of a language model's own loss survives when a layer's states are rebuilt."""

import logging
from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import partial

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

log = logging.getLogger(__name__)

MASKED_SHARE = 0.15
BATCH_PIECES = 1024
"""The most tokens in a batch of several inputs, and the most whose logits are held at once."""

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


def losses(
    runtime: Runtime, words: Words, layer: int, rebuilds: Sequence[Rebuild], seed: int = 0
) -> np.ndarray:
    """Return the summed loss on the tokens of some rows, for each way of rebuilding their states.

    The rows are read within their passages. A decoder predicts each token from those before it,
    and an encoder predicts some that are masked. Each token is rebuilt on its own, since a word's
    mean would give away its later tokens. Tokens that belong to no row keep their states.
    """
    inputs, rng = runtime.encode_rows(words).inputs, np.random.default_rng(seed)
    lengths, found = [len(each.ids) for each in inputs], np.zeros(len(rebuilds))
    resumer = Resumer(runtime, layer)
    for batch in length_batches(lengths, BATCH_PIECES, not runtime.traits.ignores_padding):
        ids, mask, types = runtime.padded([inputs[number] for number in batch])
        own = torch.zeros_like(ids, dtype=torch.bool)
        for row, number in zip(own, batch, strict=True):
            row[list(inputs[number].positions)] = True
        if runtime.traits.causal:
            asked, targets = functional.pad(own[:, 1:], (0, 1)), ids.roll(-1, 1)
        else:
            asked, targets = own & torch.from_numpy(rng.random(ids.shape) < MASKED_SHARE), ids
            ids = ids.masked_fill(asked, runtime.splitter.tokenizer.mask_token_id)
        below, parts = resumer.below(ids, mask, types), _in_parts(asked)
        for number, rebuild in enumerate(rebuilds):
            edits = {layer: partial(_replace, rebuild, own)}
            for part in parts:
                with resumer.resuming(below), runtime.editing(edits):
                    logits = runtime.logits_at(ids, mask, part, types)
                wanted = targets[part].to(logits.device)
                found[number] += functional.cross_entropy(logits, wanted, reduction="sum").item()
    return found


def _in_parts(asked: Tensor) -> list[Tensor]:
    """Split a (batch, tokens) mask into masks that each mark at most BATCH_PIECES tokens."""
    parts = (asked.flatten().cumsum(0).reshape(asked.shape) - 1) // BATCH_PIECES
    return [asked & (parts == number) for number in parts[asked].unique()]


def _replace(rebuild: Rebuild, own: Tensor, state: Tensor) -> Tensor:
    state = state.clone()
    state[own] = torch.tensor(rebuild(state[own].cpu().numpy())).to(state)
    return state
