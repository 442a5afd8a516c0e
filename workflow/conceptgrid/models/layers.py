"""Layer numbers: 0 is the embeddings, and negatives count from the end."""

from collections.abc import Sequence
from numbers import Integral
from typing import Literal

from conceptgrid.errors import InputError


def resolve_layers(
    layers: Sequence[int] | Literal["all"], depth: int, model: str
) -> tuple[int, ...]:
    """The distinct layers, ascending from 0 to `depth`."""
    if isinstance(layers, str) and layers == "all":
        return tuple(range(depth + 1))
    if not layers:
        raise InputError(f"Name at least one layer of model {model!r}, from 0 to {depth}.")
    for layer in layers:
        if not isinstance(layer, Integral) or not -depth - 1 <= layer <= depth:
            raise InputError(
                f"Model {model!r} has no layer {layer!r}. Its layers are 0 (the embeddings) "
                f"to {depth}, or -{depth + 1} to -1 from the end."
            )
    return tuple(sorted({int(layer) % (depth + 1) for layer in layers}))
