"""How much of a language model's own loss survives when a layer's states are rebuilt."""

import logging
from collections.abc import Callable, Sequence
from functools import partial

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional

from conceptgrid.models.batches import length_batches, pad
from conceptgrid.models.editing.resuming import Resumer
from conceptgrid.models.loading.checkpoints import NoHead
from conceptgrid.models.runtime import Runtime
from conceptgrid.models.sources.source import ModelSource
from conceptgrid.models.text.pieces import Sentences

log = logging.getLogger(__name__)

MASKED_SHARE = 0.15
# The logits of a batch, or of one long text, must not outgrow the model.
BATCH_PIECES, LONGEST = 1024, 200

Rebuild = Callable[[np.ndarray], np.ndarray]
"""From (pieces, width) states to those that take their place."""


def with_language_head(source: ModelSource) -> Runtime | None:
    """None for a model that has none, or whose states cannot be edited. A failure is raised."""
    body = Runtime.load(source)
    causal, masks = body.traits.causal, body.splitter.tokenizer.mask_token_id is not None
    if body.traits.blocks is None or not (causal or masks):
        return None
    del body
    try:
        return Runtime.load(source, "causal" if causal else "masked")
    except NoHead as cause:
        log.info(f"{cause} So it has no loss.")
        return None


def losses(
    runtime: Runtime, sentences: Sentences, layer: int, rebuilds: Sequence[Rebuild], seed: int = 0
) -> np.ndarray:
    """For each way of rebuilding, the summed loss on the next pieces, or on masked ones.

    Each piece of a word is rebuilt on its own, since a word's mean would tell its later pieces.
    So is a masked piece; the tokens around a sentence keep their states.
    """
    inputs, rng = (
        runtime.encode([each[:LONGEST] for each in sentences]).inputs,
        np.random.default_rng(seed),
    )
    lengths, found = [len(each.ids) for each in inputs], np.zeros(len(rebuilds))
    resumer = Resumer(runtime, layer)
    for batch in length_batches(lengths, BATCH_PIECES, not runtime.traits.ignores_padding):
        ids, mask = pad([inputs[n].ids for n in batch], runtime.splitter.pad_id)
        own = torch.zeros_like(ids, dtype=torch.bool)
        for row, number in zip(own, batch, strict=True):
            row[inputs[number].positions] = True
        if runtime.traits.causal:
            asked = functional.pad(own[:, 1:], (0, 1))
            targets = ids.roll(-1, 1)[asked]
        else:
            asked = own & torch.from_numpy(rng.random(ids.shape) < MASKED_SHARE)
            targets = ids[asked]
            ids = ids.masked_fill(asked, runtime.splitter.tokenizer.mask_token_id)
        below = resumer.below(ids, mask)
        for number, rebuild in enumerate(rebuilds):
            with resumer.resuming(below), runtime.editing({layer: partial(_replace, rebuild, own)}):
                logits = runtime.logits_at(ids, mask, asked)
            loss = functional.cross_entropy(logits, targets.to(logits.device), reduction="sum")
            found[number] += loss.item()
    return found


def _replace(rebuild: Rebuild, own: Tensor, state: Tensor) -> Tensor:
    state = state.clone()
    state[own] = torch.tensor(rebuild(state[own].cpu().numpy())).to(state)
    return state
