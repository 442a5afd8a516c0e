"""PEFT adapters, merged into their model's weights, which then runs as any other."""

from typing import Any

import peft
from torch import nn

from conceptgrid.errors import InputError
from conceptgrid.models.source import ModelSource


def merge_adapter(model: Any, source: ModelSource) -> None:
    """The adapter may have been trained with another head, with none, or with more blocks."""
    folder, prefix = str(source.folder()), model.base_model_prefix
    try:
        config: Any = peft.PeftConfig.from_pretrained(folder)
        if config.is_prompt_learning or config.is_adaption_prompt:
            raise ValueError(f"{config.peft_type.value} cannot be merged into weights, as LoRA can")
        weights = peft.load_peft_weights(folder, "cpu")
        # Its keys start from the model that it was trained on.
        root = model.base_model
        if any(key.startswith(f"base_model.model.{prefix}.") for key in weights):
            root = nn.ModuleDict({prefix: model}) if root is model else model
        config.task_type = None
        adapted = peft.get_peft_model(root, config)
        loaded: Any = peft.set_peft_model_state_dict(adapted, weights)
        if missing := [key for key in loaded.missing_keys if ".default" in key]:
            raise ValueError(f"it lacks {len(missing)} of its weights, such as {min(missing)}")
        adapted.merge_and_unload()
    except MemoryError:
        raise
    except Exception as error:  # Each kind of adapter fails in a way of its own.
        cause = " ".join(str(error).split())[:300]
        raise InputError(
            f"The adapter {source.name} cannot be put on {source.whole().name!r}: {cause}"
        ) from error
    model.requires_grad_()
