"""From the names that other tools give to places in a model, to our layers and sites."""

import re
from contextlib import ExitStack
from pathlib import Path
from typing import Any, NamedTuple

# What TransformerLens calls each site.
SITE_HOOKS = {"residual": "hook_resid_post", "attention": "hook_attn_out", "mlp": "hook_mlp_out"}
# The parts of a block that can stand for a site. Which of them does depends on the model.
_PARTS = {
    "residual": (None, "hook_resid_post", "hook_out", "hook_resid_pre", "hook_in"),
    "attention": ("hook_attn_out", "self_attn", "attn", "attention", "self_attention"),
    "mlp": ("hook_mlp_out", "mlp", "feed_forward", "post_feedforward_layernorm"),
}
_EMBEDDINGS = ("hook_embed", "embeddings", "embed_tokens", "embed_in", "word_embeddings", "wte")
_FINAL_NORMS = ("norm", "ln_f", "final_layer_norm", "final_norm")
_BLOCK = re.compile(r"(?:^|\.)(blocks?|h|layers?)\.(\d+)(?:\.(.+))?$")
_SEED = re.compile(r"(?:^|[._-])seed[_=-]?\d+$")


class HookPoint(NamedTuple):
    site: str
    layer: int
    """-1 is the last, which comes after the final norm."""
    before_final_norm: bool = False
    """Whether it would come before such a norm, were it in the last block."""
    module: str | None = None
    """The module whose output it is, unless TransformerLens vouches for the site."""


def folder_hook(folder: Path) -> str:
    """Sparsify names a folder after its hook point, and with several seeds adds `/seedN`."""
    folder = folder.absolute()
    return _SEED.sub("", folder.name) or folder.parent.name


def in_a_block(name: str) -> bool:
    return _BLOCK.search(name) is not None


def hook_point(name: str) -> HookPoint | None:
    """None for a name that stands for none of our sites."""
    if not (found := _BLOCK.search(name)):
        last = name.rpartition(".")[2]
        if last not in (*_EMBEDDINGS, *_FINAL_NORMS):
            return None
        return HookPoint("residual", 0 if last in _EMBEDDINGS else -1, module=name)
    kind, block, part = found[1], int(found[2]), found[3]
    module = None if (part or "").startswith("hook_") else name
    if part in ("attn.hook_out", "mlp.hook_out"):  # TransformerLens's bridge hooks modules.
        part = part.removesuffix(".hook_out")
    site = next((site for site, parts in _PARTS.items() if part in parts), None)
    if part in ("hook_resid_pre", "hook_in"):
        return HookPoint("residual", block)
    if site is None:
        return None
    # Only BERT's kind, whose blocks are each called `layer`, has no norm after the last.
    return HookPoint(site, block + 1, site == "residual" and kind != "layer", module)


def gives_the_layer(runtime: Any, name: str, layer: int) -> bool:
    """Whether the output of the module `name` is what the runtime reads as that layer.

    Gemma 2 has a norm after its `mlp`, for one, and GPT-2 adds positions to its `wte`.
    """
    import torch

    outputs = []

    def note(_module: Any, _args: Any, output: Any) -> None:
        output = output[0] if isinstance(output, tuple) else output
        if isinstance(output, torch.Tensor):
            outputs.append(output.float().cpu().clone())

    with ExitStack() as hooks:
        for module in _modules(runtime, name, layer):
            hooks.enter_context(module.register_forward_hook(note))
        states = runtime.states(torch.arange(5, 11)[None], None, {layer, runtime.traits.depth})
    state = states[layer].float().cpu().flatten()
    return any(x.numel() == len(state) and torch.allclose(x.flatten(), state) for x in outputs)


def _modules(runtime: Any, name: str, layer: int) -> list[Any]:
    body = runtime.model.base_model
    if name == "hook_embed":
        return [body.get_input_embeddings()]
    if name.endswith(".hook_out"):
        own, parts = _PARTS[runtime.source.site], runtime.traits.blocks[layer - 1].named_children()
        return [module for part, module in parts if part in own and not part.endswith("norm")]
    # A name may start at the model with its head, or at a whole of which we read the encoder.
    names = [name, name.removeprefix(f"{body.base_model_prefix}."), name.removeprefix("encoder.")]
    endings = tuple(f".{each}" for each in names)
    return [module for own, module in body.named_modules() if f".{own}".endswith(endings)]
