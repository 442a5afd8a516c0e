"""Layer numbers: 0 is the embeddings, negatives count from the end, and 50% is halfway."""

import re
from collections.abc import Sequence
from numbers import Integral
from typing import Any, Literal

from conceptgrid.errors import InputError

BEFORE_FINAL_NORM = "before_final_norm"
"""The site at which the last layer is the last block's output, without the model's final norm."""


def by_share(layer: Any, depth: int) -> Any:
    """Turn a share such as "50%" into the nearest layer, and leave any other value as it is.

    A share that lies halfway between two layers gives the deeper one.
    """
    share = isinstance(layer, str) and re.fullmatch(r"(\d+(\.\d+)?)%", layer)
    return int(float(share[1]) * depth / 100 + 0.5) if share else layer


def resolve_layers(
    layers: Sequence[int | str] | Literal["all"], depth: int, model: str
) -> tuple[int, ...]:
    """Return the distinct layers in ascending order, each as a number from 0 to `depth`."""
    if isinstance(layers, str) and layers == "all":
        return tuple(range(depth + 1))
    if not layers:
        raise InputError(f"Name at least one layer of model {model!r}, from 0 to {depth}.")
    layers = [by_share(layer, depth) for layer in layers]
    for layer in layers:
        whole = isinstance(layer, Integral) and not isinstance(layer, bool)
        if not whole or not -depth - 1 <= int(layer) <= depth:
            raise InputError(
                f"Model {model!r} has no layer {layer!r}. Its layers are 0 (the embeddings) "
                f"to {depth}, or -{depth + 1} to -1 from the end, or a share such as 50%."
            )
    return tuple(sorted({int(layer) % (depth + 1) for layer in layers}))
