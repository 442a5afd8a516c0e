"""What an adapter's config says of it. Planning asks, so nothing here loads torch or PEFT."""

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
    """Give its depth if it repeats layers, and say whether it can be loaded in part."""
    return {
        "depth": sum(end - start for start, end in settings.get("layer_replication") or ()),
        "in_part": loads_in_part(settings),
    }


def loads_in_part(settings: dict[str, Any]) -> bool:
    """Tell whether its first blocks work without the later ones. Some kinds share weights."""
    return settings.get("peft_type") == "LORA" and not settings.get("layer_replication")
