"""A model with the head that it was last trained with."""

from typing import Literal

from conceptgrid.concepts.held_out.loss import with_language_head
from conceptgrid.errors import InputError
from conceptgrid.models.runtime import Runtime
from conceptgrid.models.shape import read_settings
from conceptgrid.models.source import ModelSource
from conceptgrid.tuning.jobs import TAGGER_FILE
from conceptgrid.tuning.tagger import Tagger
from conceptgrid.tuning.texts import TextTagger

Objective = Literal["next piece", "masked piece", "tag", "label"]


def unread_head(source: ModelSource) -> str | None:
    """The end of a sentence about a model whose head we cannot take as a choice among answers."""
    if source.whole() is not source:
        task = read_settings(source.folder() / "adapter_config.json").get("task_type")
        if task in ("SEQ_CLS", "TOKEN_CLS"):
            return "is an adapter with its own head. Save its `merge_and_unload()`, and use that."
    config = read_settings(source.whole().config_file())
    if "Classification" in " ".join(config.get("architectures") or ()) and (
        len(config.get("id2label") or "01") == 1
        or config.get("problem_type") in ("regression", "multi_label_classification")
    ):
        return "gives a number, or several labels at once, and not one answer of several."
    return None


def load_classifier(source: ModelSource) -> Tagger | None:
    """None for a model that neither tags words nor labels texts."""
    if why := unread_head(source):
        raise InputError(f"Model {source.name!r} {why}")
    kinds = " ".join(read_settings(source.whole().config_file()).get("architectures") or ())
    record = source.folder() / TAGGER_FILE
    if "SequenceClassification" in kinds or (
        record.exists() and read_settings(record).get("texts")
    ):
        return TextTagger.saved(source)
    return Tagger.saved(source) if "TokenClassification" in kinds or record.exists() else None


def load_with_head(source: ModelSource) -> Runtime | None:
    """None for a model that has no head, or whose states cannot be edited."""
    runtime = load_classifier(source) or with_language_head(source)
    return runtime if runtime and runtime.traits.blocks is not None else None


def objective(runtime: Runtime) -> Objective:
    if isinstance(runtime, Tagger):
        return "label" if isinstance(runtime, TextTagger) else "tag"
    return "next piece" if runtime.traits.causal else "masked piece"
