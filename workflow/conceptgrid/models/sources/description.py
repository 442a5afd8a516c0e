"""What planning learns of a model from its small files, without torch or the weights."""

from dataclasses import asdict
from typing import Any

from conceptgrid.models.sources.adapter_kinds import adapter_facts, require_usable
from conceptgrid.models.sources.families import is_encoder
from conceptgrid.models.sources.files import ADAPTER, CONFIG, model_files
from conceptgrid.models.sources.shape import read_settings, read_shape, read_size
from conceptgrid.models.sources.source import ModelSource
from conceptgrid.models.sources.start import start_facts
from conceptgrid.models.sources.tekken import saved_with_wrong_pattern
from conceptgrid.store.older import models as older

Description = dict[str, Any]
"""The facts about a model or an adapter, as JSON. A hub model's pin holds them."""


def describe(source: ModelSource) -> Description:
    file = source.config_file()
    if (settings := source.read(ADAPTER)) and (base := source.named_base()):
        require_usable(settings, source.name)
        return {
            "family": "adapter",
            "base": [base.name, base.commit],
            "adapter": adapter_facts(settings) | older.adapter_merging_facts(settings),
            "start": start_facts(source),
            "misread": _tokenizer_was_misread(source),
        }
    config, size = read_settings(file), read_size(file)
    files = model_files(file.parent) if source.is_folder else []
    return {
        "family": config.get("model_type", "model"),
        "shape": asdict(read_shape(file)),
        "size": asdict(size),
        "code": source.code_elsewhere(),
        "start": start_facts(source),
        "misread": _tokenizer_was_misread(source) or older.misread_weights(config, files),
        "as base": older.base_merging_facts(config, size.idle > 0),
    }


def _tokenizer_was_misread(source: ModelSource) -> bool:
    config = source.read(CONFIG)
    if is_encoder(config) or older.mended_tekken(config):
        return False
    return saved_with_wrong_pattern(source.read("tokenizer.json"))
