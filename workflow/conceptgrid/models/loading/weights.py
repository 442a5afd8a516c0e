"""Checks that no weight of a loaded model is made up, dropped or left unscaled."""

import re
from collections.abc import Collection
from typing import Any

from torch import nn
from transformers import PreTrainedConfig, PreTrainedModel
from transformers.quantizers import AutoHfQuantizer

from conceptgrid.errors import InputError

# transformers can turn these into plain weights. Otherwise it would fetch kernels for them.
_UNPACKED = ("fp8", "mxfp4", "compressed-tensors")
_NOT_WEIGHTS = re.compile(
    # Older versions saved their masks and tables of positions.
    r"(attn|attention)\.(masked_)?bias$|mask$|inv_freq$|_cached$|position_ids$|_extra_state$"
    # These only round the states while they pass, which plain weights have no need of.
    r"|\.(input|output|activation|kv?|v|q)_(global_)?(scale|zero_point)(_ub)?$"
    # No text reaches these parts.
    r"|vision|visual|audio|crossattention"
)


class NoHead(InputError):
    """The model is sound, but has no trained head of the kind that was asked for."""


def quantisation(config: PreTrainedConfig) -> dict[str, Any] | None:
    """Return the settings of a quantised checkpoint, or None for another."""
    found = (getattr(x, "quantization_config", None) for x in (config, config.get_text_config()))
    return next(filter(None, found), None)


def prepare_quantised(config: PreTrainedConfig, name: str) -> None:
    """Ask for plain weights where they can be had. transformers skips a method it does not know."""
    if not (settings := quantisation(config)):
        return
    named = settings.get("quant_method") or any(settings.get(f"load_in_{n}bit") for n in (4, 8))
    if not (named and AutoHfQuantizer.supports_quant_method(settings)):
        raise InputError(
            f"Model {name!r} is quantised by a method that transformers cannot read "
            f"({settings.get('quant_method', 'unnamed')}). Use the model that it was made from."
        )
    if settings.get("quant_method") in _UNPACKED:
        settings["dequantize"] = True


def in_body(model: PreTrainedModel, key: str) -> bool:
    """Tell whether the layers' states depend on a weight.

    They do not depend on the pooler or on an encoder-decoder's decoder, which only a head reads.
    """
    inside = "" if model.base_model is model else f"{model.base_model_prefix}."
    has_encoder = hasattr(model.base_model, "encoder")
    for_heads = ("pooler.", "decoder.") if has_encoder else ("pooler.",)
    return key.startswith(inside) and not key.removeprefix(inside).startswith(for_heads)


def require_none_missing(
    model: PreTrainedModel, name: str, head: str | None, keys: Collection[str]
) -> None:
    """Refuse a model whose files lack a weight, for which transformers takes random numbers."""
    if of_body := [key for key in keys if in_body(model, key)]:
        raise InputError(
            f"Model {name!r} lacks {len(of_body)} of its weights, such as {min(of_body)}, "
            "so its output would be random."
        )
    if head and keys:
        raise NoHead(f"Model {name!r} has no trained {head} head: it lacks {min(keys)}.")


def require_none_dropped(model: PreTrainedModel, name: str, keys: Collection[str]) -> None:
    """Refuse a model if a weight that found no place is of a loaded block or scales a matrix."""
    prefix = f"{model.base_model_prefix}."
    modules = {path.removeprefix(prefix): module for path, module in model.named_modules()}
    lists = [(path, each) for path, each in modules.items() if isinstance(each, nn.ModuleList)]
    blocks = tuple(f"{path}.{number}." for path, each in lists for number in range(len(each)))

    def matters(key: str) -> bool:
        owner, _, own = key.rpartition(".")
        return key.startswith(blocks) or (owner in modules and "scale" in own)

    keys = [key for key in keys if matters(key.removeprefix(prefix))]
    if dropped := [key for key in keys if not _NOT_WEIGHTS.search(key)]:
        raise InputError(
            f"Model {name!r} has {len(dropped)} weights that transformers would leave out, such as "
            f"{min(dropped)}, so its output would be wrong. If it is quantised, use the model that "
            "it was made from. If it comes with code of its own, set `remote_code: true`."
        )
