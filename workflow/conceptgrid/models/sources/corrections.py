"""Which models earlier releases read wrongly. Their results get other fingerprints."""

from pathlib import Path
from typing import Any

from conceptgrid.models.sources.families import is_encoder
from conceptgrid.models.sources.files import CONFIG, model_files
from conceptgrid.models.sources.shape import read_size
from conceptgrid.models.sources.source import ModelSource
from conceptgrid.models.sources.tekken import saved_with_wrong_pattern


def misread_tokenizer(source: ModelSource) -> bool:
    """Tekken's wrong pattern was mended only in a Mistral 3 that transformers 4 had saved."""
    config = source.read(CONFIG)
    if is_encoder(config):
        return False
    older = config.get("transformers_version", "4.").startswith("4.")
    mended = config.get("model_type") == "mistral3" and older
    return not mended and saved_with_wrong_pattern(source.read("tokenizer.json"))


def misread_weights(source: ModelSource) -> bool:
    """Quantised weights were not checked, and some lost their scales. bitsandbytes' did not."""
    if settings := _quantisation(source.read(CONFIG)):
        return settings.get("quant_method", "bitsandbytes") != "bitsandbytes"
    files = model_files(source.config_file().parent) if source.is_folder else []
    return any(_holds_fp8(path) for path in files if path.suffix == ".safetensors")


def base_facts(source: ModelSource) -> dict[str, bool]:
    """Whether an adapter could be merged into its blocks rightly, and whether its head is tied."""
    config = source.read(CONFIG)
    has_experts = read_size(source.config_file()).idle > 0 or "num_experts_per_tok" in config
    return {
        "plain": not (has_experts or "text_config" in config or _quantisation(config)),
        "tied": config.get("tie_word_embeddings", True),
    }


def merged_wrongly(adapter: dict[str, Any], base: dict[str, bool], dtype: str) -> bool:
    """Adapters used to be merged, which is exact only for plain layers in float32."""
    on_tied = adapter.get("on_vocabulary") and base.get("tied", True)
    return bool(on_tied or not base.get("plain", True) or dtype != "float32")


def _quantisation(config: dict[str, Any]) -> dict[str, Any] | None:
    text = config.get("text_config") or {}
    return config.get("quantization_config") or text.get("quantization_config")


def _holds_fp8(path: Path) -> bool:
    """By its header, whose length the first eight bytes give. Loading reports a damaged file."""
    with path.open("rb") as file:
        length = int.from_bytes(file.read(8), "little")
        return length < path.stat().st_size and b'"F8_E' in file.read(length)
