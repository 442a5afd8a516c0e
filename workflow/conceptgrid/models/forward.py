"""One forward pass that gives the wanted layers and stops at the highest of them.

Nothing here knows an architecture by name. What a model allows is found by trying it once.
"""

from collections.abc import Collection
from contextlib import ExitStack, suppress
from dataclasses import dataclass
from functools import partial
from typing import Any
from weakref import WeakKeyDictionary

import torch
from torch import Tensor, nn

from conceptgrid.models.products import fastest_products

# For models that state no limit of their own.
_LONGEST_INPUT = 8192


@dataclass(frozen=True)
class Traits:
    depth: int
    """The number of the last layer."""
    blocks: nn.ModuleList | None
    """The blocks whose inputs are layers 0 to depth - 1, if the model has such a list."""
    ignores_padding: bool
    """False if padding changes the other positions, as convolutions over positions do."""
    causal: bool
    """Whether a position sees only those before it."""


class _HighestLayerReached(Exception):
    pass


_traits: WeakKeyDictionary[nn.Module, Traits] = WeakKeyDictionary()


def hidden_states(
    model: Any, input_ids: Tensor, attention_mask: Tensor, layers: Collection[int]
) -> dict[int, Tensor]:
    """{layer: (batch, pieces, width)}, equal to transformers' `hidden_states[layer]`."""
    blocks = traits(model).blocks
    inputs = {"input_ids": input_ids, "attention_mask": attention_mask}
    inputs = {name: tensor.to(model.device) for name, tensor in inputs.items()}
    with torch.no_grad(), fastest_products():
        if blocks is not None:
            return _through_hooks(model.base_model, blocks, inputs, layers)
        states = model.base_model(**inputs, output_hidden_states=True).hidden_states
        return {layer: states[layer] for layer in layers}


def traits(model: Any) -> Traits:
    body = model.base_model
    if body not in _traits:
        with torch.no_grad():
            _traits[body] = _try_out(body)
    return _traits[body]


def input_limit(model: Any, tokenizer: Any) -> int:
    """How many pieces, special tokens included, the model takes at once."""
    positions = getattr(model.config.get_text_config(), "max_position_embeddings", None) or 0
    if positions <= 0:
        return min(tokenizer.model_max_length, _LONGEST_INPUT)
    for module in model.modules():
        # A position table with a padding row starts counting after that row.
        if (
            isinstance(module, nn.Embedding)
            and module is not model.get_input_embeddings()
            and module.num_embeddings == positions
            and module.padding_idx is not None
        ):
            return min(tokenizer.model_max_length, positions - module.padding_idx - 1)
    return min(tokenizer.model_max_length, positions)


def _through_hooks(
    body: Any, blocks: nn.ModuleList, inputs: dict[str, Tensor], layers: Collection[int]
) -> dict[int, Tensor]:
    states: dict[int, Tensor] = {}

    def keep(layer: int, _block: nn.Module, args: tuple, kwargs: dict[str, Any]) -> None:
        states[layer] = args[0] if args else kwargs["hidden_states"]
        if layer == max(layers):
            raise _HighestLayerReached

    with ExitStack() as hooks, suppress(_HighestLayerReached):
        for layer in set(layers) - {len(blocks)}:
            hooks.enter_context(
                blocks[layer].register_forward_pre_hook(partial(keep, layer), with_kwargs=True)
            )
        no_cache = {"use_cache": False} if getattr(body.config, "use_cache", False) else {}
        states[len(blocks)] = body(**inputs, **no_cache).last_hidden_state
    return {layer: states[layer] for layer in layers}


def _try_out(body: Any) -> Traits:
    ids = torch.arange(5, 11, device=body.device)[None] % body.get_input_embeddings().num_embeddings
    inputs = {"input_ids": ids, "attention_mask": torch.ones_like(ids)}
    expected = body(**inputs, output_hidden_states=True).hidden_states
    depth = len(expected) - 1

    def gives_the_layers(blocks: nn.ModuleList) -> bool:
        try:
            states = _through_hooks(body, blocks, inputs, range(depth + 1))
        except KeyError:  # These blocks are not all called, or not with the states.
            return False
        return all(_same(states[layer], expected[layer]) for layer in states)

    lists = (m for m in body.modules() if isinstance(m, nn.ModuleList) and len(m) == depth)
    half = body(input_ids=ids[:, :3], attention_mask=torch.ones_like(ids[:, :3])).last_hidden_state
    masked = body(input_ids=ids, attention_mask=(torch.arange(6) < 3).to(ids)[None])
    return Traits(
        depth=depth,
        blocks=next(filter(gives_the_layers, lists), None),
        ignores_padding=_same(masked.last_hidden_state[:, :3], half),
        causal=_same(expected[-1][:, :3], half),
    )


def _same(a: Any, b: Tensor) -> bool:
    """Equal but for rounding."""
    if not isinstance(a, Tensor) or a.shape != b.shape:
        return False
    return bool((a - b).abs().max() <= 2e-5 * b.abs().max())
