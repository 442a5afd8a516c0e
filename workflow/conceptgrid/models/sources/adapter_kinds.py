"""What an adapter's config says of it. Planning asks, so nothing here loads torch or PEFT."""

import re
from typing import Any

from conceptgrid.errors import InputError

# These do their work in PEFT's own call of the model, and not in its layers.
_VIRTUAL_TOKENS = "adds virtual tokens to the input, which belong to no word"
_REFUSED_TYPES = {
    **dict.fromkeys(("PROMPT_TUNING", "MULTITASK_PROMPT_TUNING", "P_TUNING"), _VIRTUAL_TOKENS),
    **dict.fromkeys(("PREFIX_TUNING", "CPT", "CARTRIDGE", "ADAPTION_PROMPT"), _VIRTUAL_TOKENS),
    "POLY": "needs to be told a task for each text",
    "XLORA": "runs the model twice, to mix several adapters",
    "SHADOW": "runs a second model beside it",
}
_REFUSED_SETTINGS = {
    "alora_invocation_tokens": "is an activated LoRA, which acts only after certain tokens",
    "arrow_config": "mixes several adapters",
}
_VOCABULARY = re.compile(r"embed|wte|head|(shared|decoder)$")


def require_usable(settings: dict[str, Any], name: str) -> None:
    kind = settings.get("peft_type")
    causes = [why for key, why in _REFUSED_SETTINGS.items() if settings.get(key)]
    if kind in _REFUSED_TYPES:
        causes.append(f"is of the kind {kind}, which {_REFUSED_TYPES[kind]}")
    if causes:
        raise InputError(
            f"The adapter {name} {causes[0]}. Only adapters that change the model's layers for all "
            "input can be read, such as LoRA."
        )


def adapter_facts(settings: dict[str, Any]) -> dict[str, Any]:
    """Its depth if it repeats layers, and whether it may act on the embeddings or the head."""
    targets = settings.get("target_modules") or []
    is_pattern = isinstance(targets, str) and targets != "all-linear"
    names = [
        *([] if isinstance(targets, str) else targets),
        *(settings.get("modules_to_save") or ()),
    ]
    by_name = any(map(_VOCABULARY.search, names)) or settings.get("trainable_token_indices")
    return {
        "depth": sum(end - start for start, end in settings.get("layer_replication") or ()),
        "in_part": loads_in_part(settings),
        "on_vocabulary": bool(
            by_name or is_pattern or settings.get("peft_type") == "TRAINABLE_TOKENS"
        ),
    }


def loads_in_part(settings: dict[str, Any]) -> bool:
    """Whether its first blocks are the same without the later ones. Some kinds share weights."""
    return settings.get("peft_type") == "LORA" and not settings.get("layer_replication")
