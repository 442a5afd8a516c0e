"""How releases 0.1.0 and 0.2.0 described models, and which models they read wrongly.

A model that was read wrongly gets another fingerprint, so that its older results are not reused.
A `config` is the content of a model's config.json, and `settings` that of an adapter's.
"""

import re
from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import Any

from conceptgrid.fingerprint import fingerprint

# Release 0.1.0 numbered the layers of the recurrent ones wrongly, and misread Mistral 3's text.
_MISREAD_FAMILIES = ("mamba", "mamba2", "falcon_mamba", "rwkv", "mistral3")
_VOCABULARY = re.compile(r"embed|wte|head|(shared|decoder)$")


def upgraded_source(stored: Mapping[str, Any]) -> dict[str, Any]:
    """Return a stored `ModelSource` with today's keys.

    Release 0.1.0 stored no `dtype`, and numbered layers as transformers' `hidden_states` does.
    """
    source = dict(stored)
    source.setdefault("as_hidden_states", source.pop("first_release", "dtype" not in stored))
    return source


def pin_is_incomplete(pin: Mapping[str, Any]) -> bool:
    """Tell whether a hub model's pin was written by a release, which described less of it."""
    return "misread" not in pin


def corrected_fingerprint(key: str, description: Mapping[str, Any]) -> str:
    """Return another fingerprint for a model that a release read wrongly, and otherwise `key`."""
    if description.get("misread"):
        key = fingerprint(key, "read rightly")
    if description.get("family") in _MISREAD_FAMILIES:
        key = fingerprint(key, "corrected")
    return key


def corrected_adapter_fingerprint(
    key: str, adapter: Mapping[str, Any], base: Mapping[str, Any], dtype: str
) -> str:
    """Return another fingerprint for an adapter that 0.2.0 merged wrongly, and otherwise `key`.

    Merging is exact only for plain layers in float32. `adapter` and `base` are descriptions.
    """
    of_adapter, of_base = adapter.get("adapter", {}), base.get("as base", {})
    on_tied_head = of_adapter.get("on_vocabulary") and of_base.get("tied", True)
    if on_tied_head or not of_base.get("plain", True) or dtype != "float32":
        return fingerprint(key, "not merged")
    return key


def adapter_merging_facts(settings: Mapping[str, Any]) -> dict[str, bool]:
    """Say whether an adapter may act on the embeddings or the head."""
    targets = settings.get("target_modules") or []
    is_pattern = isinstance(targets, str) and targets != "all-linear"
    names = [
        *([] if isinstance(targets, str) else targets),
        *(settings.get("modules_to_save") or ()),
    ]
    on_tokens = (
        settings.get("trainable_token_indices") or settings.get("peft_type") == "TRAINABLE_TOKENS"
    )
    return {"on_vocabulary": bool(any(map(_VOCABULARY.search, names)) or is_pattern or on_tokens)}


def base_merging_facts(config: Mapping[str, Any], has_idle_weights: bool) -> dict[str, bool]:
    """Say whether an adapter was merged into this model rightly, and whether its head is tied."""
    has_experts = has_idle_weights or "num_experts_per_tok" in config
    return {
        "plain": not (has_experts or "text_config" in config or _quantisation(config)),
        "tied": config.get("tie_word_embeddings", True),
    }


def mended_tekken(config: Mapping[str, Any]) -> bool:
    """Tell whether 0.2.0 mended Tekken's pattern, as in a Mistral 3 that transformers 4 saved."""
    saved_by_4 = config.get("transformers_version", "4.").startswith("4.")
    return config.get("model_type") == "mistral3" and saved_by_4


def misread_weights(config: Mapping[str, Any], files: Iterable[Path]) -> bool:
    """Tell whether the releases dropped the scales of quantised weights. bitsandbytes kept its."""
    if settings := _quantisation(config):
        return settings.get("quant_method", "bitsandbytes") != "bitsandbytes"
    return any(_holds_fp8(path) for path in files if path.suffix == ".safetensors")


def _quantisation(config: Mapping[str, Any]) -> dict[str, Any] | None:
    text = config.get("text_config") or {}
    return config.get("quantization_config") or text.get("quantization_config")


def _holds_fp8(path: Path) -> bool:
    """Look at the header, whose length the first eight bytes give. Loading reports any damage."""
    with path.open("rb") as file:
        length = int.from_bytes(file.read(8), "little")
        return length < path.stat().st_size and b'"F8_E' in file.read(length)
