"""Translates the names that other tools give to places in a model into our layers and sites."""

import re
from pathlib import Path
from typing import TYPE_CHECKING, NamedTuple

if TYPE_CHECKING:
    from conceptgrid.models.runtime import Runtime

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
    """The layer's number, or -1 for the last layer, which comes after the final norm."""
    before_final_norm: bool = False
    """Whether it is a block's output, which in the last block comes before the final norm."""
    module: str | None = None
    """The module whose output it is. It is None where the name itself settles the site."""


def folder_hook(folder: Path) -> str:
    """Return the hook point after which sparsify named this folder, without any `/seedN`."""
    folder = folder.absolute()
    return _SEED.sub("", folder.name) or folder.parent.name


def in_a_block(name: str) -> bool:
    return _BLOCK.search(name) is not None


def hook_point(name: str) -> HookPoint | None:
    """Translate a name of TransformerLens or of a module. It is None if we have no such site."""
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


def matches_the_layer(runtime: "Runtime", name: str, layer: int) -> bool:
    """Whether the module that this name stands for gives what the runtime reads as that layer."""
    from conceptgrid.models import module_outputs  # Planning does without torch.

    if name == "hook_embed":
        modules = [module_outputs.token_embeddings(runtime)]
    elif name.endswith(".hook_out"):
        parts = [part for part in _PARTS[runtime.source.site] if part and not part.endswith("norm")]
        modules = module_outputs.parts_of_block(runtime, layer, parts)
    else:
        modules = module_outputs.modules_named(runtime, name)
    return module_outputs.gives_the_layer(runtime, modules, layer)
