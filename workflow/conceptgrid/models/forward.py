"""The one call of a model. It reads states, changes them, and stops after the deepest wanted.

Nothing here knows an architecture by name. What a model allows is found by trying it once.
"""

from collections.abc import Callable, Collection, Iterator, Mapping
from contextlib import ExitStack, contextmanager, suppress
from dataclasses import dataclass, field, replace
from functools import partial
from typing import Any

import torch
from torch import Tensor, nn

from conceptgrid.errors import InputError

Edit = Callable[[Tensor], Tensor]
"""From a layer's (batch, pieces, width) state to the one that the model goes on with."""

# Transformers renamed its key-value cache during version 5.
_CACHE_NAMES = ("cache", "past_key_values")


@dataclass(frozen=True)
class Traits:
    depth: int
    """The number of the last layer."""
    ignores_padding: bool
    """False if padding changes the other positions, as convolutions over positions do."""
    causal: bool
    """Whether a position sees only those before it."""
    blocks: nn.ModuleList | None = None
    """The blocks whose inputs are layers 0 to depth - 1, if the model has such a list."""
    top: Any = None
    """With `blocks`: the innermost module that returns the last layer."""


@dataclass
class Cache:
    """The keys and values of rows that only ever grow. A model without any reads them again."""

    length: int = 0
    inputs: dict[str, Any] = field(default_factory=dict)


class _DeepestReached(Exception):
    pass


def forward(
    model: Any,
    traits: Traits,
    ids: Tensor,
    mask: Tensor | None = None,
    layers: Collection[int] = (),
    head: bool = False,
    cache: Cache | None = None,
) -> tuple[dict[int, Tensor], Any]:
    """{layer: (batch, pieces, width)}, as transformers' `hidden_states`; and the head's logits.

    Both are on the model's device, and cover only the positions that are not in the cache yet.
    """
    mask = torch.ones_like(ids) if mask is None else mask
    inputs: dict[str, Any] = {
        "input_ids": ids[:, cache.length if cache else 0 :].to(model.device),
        "attention_mask": mask.to(model.device),
    }
    if cache or getattr(model.config, "use_cache", False):
        inputs |= {"use_cache": bool(cache), **(cache.inputs if cache else {})}
    states: dict[int, Tensor] = {}

    def keep(layer: int, state: Tensor) -> Tensor:
        states[layer] = state
        if layer == max(layers) and not (head or cache):
            raise _DeepestReached
        return state

    hooked = layers if traits.blocks is not None else ()
    if layers and not hooked:
        inputs["output_hidden_states"] = True
    output: Any = {}
    with editing(traits, {n: partial(keep, n) for n in hooked}), suppress(_DeepestReached):
        output = (model if head else model.base_model)(**inputs)
    if cache:
        cache.inputs = next(({name: output[name]} for name in _CACHE_NAMES if name in output), {})
        cache.length = ids.shape[1] if cache.inputs else 0
    found: Any = states if hooked else output.get("hidden_states")
    return {layer: found[layer] for layer in layers}, output.get("logits")


@contextmanager
def editing(traits: Traits, edits: Mapping[int, Edit]) -> Iterator[None]:
    """Meanwhile, every call of the model passes these layers' states through their edits."""

    def before(edit: Edit, _block: nn.Module, args: tuple, kwargs: dict[str, Any]) -> Any:
        if args:
            return (edit(args[0]), *args[1:]), kwargs
        return args, kwargs | {"hidden_states": edit(kwargs["hidden_states"])}

    def after(edit: Edit, _top: nn.Module, _args: tuple, output: Any) -> None:
        output.last_hidden_state = edit(output.last_hidden_state)

    with ExitStack() as hooks:
        for layer, edit in edits.items():
            if traits.blocks is None:
                raise InputError(
                    "This model has no list of blocks, so its states cannot be edited."
                )
            if layer == traits.depth:
                hook = traits.top.register_forward_hook(partial(after, edit))
            else:
                block = traits.blocks[layer]
                hook = block.register_forward_pre_hook(partial(before, edit), with_kwargs=True)
            hooks.enter_context(hook)
        yield


@torch.no_grad()
def try_out(model: Any) -> Traits:
    body = model.base_model
    ids = torch.arange(5, 11, device=body.device)[None] % body.get_input_embeddings().num_embeddings
    mask = torch.ones_like(ids)
    expected = body(input_ids=ids, attention_mask=mask, output_hidden_states=True).hidden_states
    half = body(input_ids=ids[:, :3], attention_mask=mask[:, :3]).last_hidden_state
    masked = body(input_ids=ids, attention_mask=(torch.arange(6) < 3).to(ids)[None])
    plain = Traits(
        depth=len(expected) - 1,
        ignores_padding=_same(masked.last_hidden_state[:, :3], half),
        causal=_same(expected[-1][:, :3], half),
    )

    def gives_the_layers(traits: Traits) -> bool:
        try:
            states, _ = forward(body, traits, ids, layers=range(len(expected)))
        except (KeyError, AttributeError):  # They are not all called, or not with the states.
            return False
        return all(_same(states[layer], expected[layer]) for layer in states)

    candidates = (
        replace(plain, blocks=blocks, top=body.get_submodule(".".join(name.split(".")[:-up])))
        for name, blocks in body.named_modules()
        if isinstance(blocks, nn.ModuleList) and len(blocks) == plain.depth
        for up in range(1, name.count(".") + 2)
    )
    return next(filter(gives_the_layers, candidates), plain)


def _same(a: Any, b: Tensor) -> bool:
    """Equal but for rounding."""
    if not isinstance(a, Tensor) or a.shape != b.shape:
        return False
    return bool((a - b).abs().max() <= 2e-5 * b.abs().max())
