"""Tells whether a module that another tool has named gives the states that we read."""

from collections.abc import Collection, Sequence
from contextlib import ExitStack
from typing import TYPE_CHECKING

import torch
from torch import Tensor, nn

if TYPE_CHECKING:
    from conceptgrid.models.runtime import Runtime


def gives_the_layer(runtime: "Runtime", modules: Sequence[nn.Module], layer: int) -> bool:
    """Whether the output of any of these modules is what the runtime reads as that layer.

    It may not be: Gemma 2 has a norm after its `mlp`, and GPT-2 adds positions to its `wte`.
    """
    outputs: list[Tensor] = []

    def record(_module: nn.Module, _args: tuple, output: object) -> None:
        output = output[0] if isinstance(output, tuple) else output
        if isinstance(output, Tensor):
            outputs.append(output.float().cpu().clone())

    with ExitStack() as hooks:
        for module in modules:
            hooks.enter_context(module.register_forward_hook(record))
        # Asking for the last layer too keeps the pass from stopping before a module has returned.
        states = runtime.states(torch.arange(5, 11)[None], None, {layer, runtime.traits.depth})
    state = states[layer].float().cpu().flatten()
    return any(x.numel() == len(state) and torch.allclose(x.flatten(), state) for x in outputs)


def modules_named(runtime: "Runtime", name: str) -> list[nn.Module]:
    """Return the modules whose dotted names end in `name`.

    The name may start at the model with its head, or at a whole of which we read the encoder.
    """
    body = runtime.model.base_model
    names = [name, name.removeprefix(f"{body.base_model_prefix}."), name.removeprefix("encoder.")]
    endings = tuple(f".{each}" for each in names)
    return [module for own, module in body.named_modules() if f".{own}".endswith(endings)]


def parts_of_block(runtime: "Runtime", layer: int, names: Collection[str]) -> list[nn.Module]:
    """Return the children with these names of the block that ends in this layer."""
    blocks = runtime.traits.blocks
    children = blocks[layer - 1].named_children() if blocks else ()
    return [module for name, module in children if name in names]


def token_embeddings(runtime: "Runtime") -> nn.Module:
    return runtime.model.base_model.get_input_embeddings()


def has_rms_norms(runtime: "Runtime") -> bool:
    return any("RMS" in type(module).__name__ for module in runtime.model.modules())
