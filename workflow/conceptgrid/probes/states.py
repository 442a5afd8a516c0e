"""Hidden states of whole texts, piece by piece."""

from collections.abc import Collection, Sequence
from typing import Any

import numpy as np

from conceptgrid.models.batches import length_batches, pad, piece_budget, run_batches
from conceptgrid.models.forward import hidden_states, traits
from conceptgrid.probes.pieces import TextEncoder


def piece_states(
    model: Any, encoder: TextEncoder, texts: Sequence[Sequence[int]], layers: Collection[int]
) -> dict[int, list[np.ndarray]]:
    """{layer: for each text, (pieces, width)}. Special tokens are read but get no row."""
    inputs = [[*encoder.before, *text, *encoder.after] for text in texts]
    batches = length_batches(
        [len(row) for row in inputs], piece_budget(model.device), not traits(model).ignores_padding
    )

    def run(batch: list[int]) -> dict[int, np.ndarray]:
        ids, mask = pad([inputs[index] for index in batch], encoder.pad_id)
        return {n: s.cpu().numpy() for n, s in hidden_states(model, ids, mask, layers).items()}

    first = len(encoder.before)
    found: dict[int, list[np.ndarray]] = {layer: [np.empty(0)] * len(texts) for layer in layers}
    for batch, states in run_batches(run, batches):
        for layer, values in states.items():
            for index, row in zip(batch, values, strict=True):
                found[layer][index] = row[first : first + len(texts[index])]
    return found
