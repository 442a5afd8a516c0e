"""Decides, without torch, whether `start_token: auto` gives a model a start token."""

from typing import Any

from conceptgrid.models.sources.families import is_encoder
from conceptgrid.models.sources.files import ADAPTER, CONFIG, MODULES, TAGGER_FILE
from conceptgrid.models.sources.source import ModelSource


def start_facts(source: ModelSource) -> dict[str, bool]:
    """Return what this folder's own files say. An adapter leaves the rest to its base.

    `trained` is whether a head or an encoder was trained with a start token, `decoder` whether the
    model reads from left to right, and `bare` whether its tokenizer adds no token to a text.
    """
    is_adapter = source.has(ADAPTER)
    settings, facts = source.read(ADAPTER if is_adapter else CONFIG), {}
    if not is_adapter:
        if is_encoder(settings):
            return {"decoder": False}
        facts["decoder"] = True
    if record := source.read(TAGGER_FILE):
        facts["trained"] = bool(record.get("start_token"))
    elif head_kind(settings) or source.has(MODULES):
        facts["trained"] = False
    if not is_adapter or source.has("tokenizer_config.json"):
        facts["bare"] = not _adds_tokens(source)
    return facts


def needs_start_token(facts: dict[str, bool]) -> bool:
    """Whether texts get a start token.

    A classifier is read as it was trained, to keep its answers.
    """
    return all(facts.get(key, True) for key in ("decoder", "bare", "trained"))


def head_kind(settings: dict[str, Any]) -> str | None:
    """Return "classifier" or "tagger" if the config of a model or adapter names such a head."""
    trained_as = (settings.get("auto_mapping") or {}).get("base_model_class", "")
    kinds = " ".join([trained_as, *(settings.get("architectures") or ())])
    if "SequenceClassification" in kinds or settings.get("task_type") == "SEQ_CLS":
        return "classifier"
    if "TokenClassification" in kinds or settings.get("task_type") == "TOKEN_CLS":
        return "tagger"
    return None


def _adds_tokens(source: ModelSource) -> bool:
    """Whether the tokenizer adds tokens itself, or False if in doubt.

    As in transformers, tokenizer.json overrules the settings.
    """
    if tokenizer := source.read("tokenizer.json"):
        return _processor_adds(tokenizer.get("post_processor") or {})
    settings = source.read("tokenizer_config.json")
    return bool(settings.get("add_bos_token") or settings.get("add_eos_token"))


def _processor_adds(processor: dict[str, Any]) -> bool:
    return (
        "cls" in processor
        or any("SpecialToken" in part for part in processor.get("single", ()))
        or any(map(_processor_adds, processor.get("processors", ())))
    )
