"""A model with the head that it was last trained with."""

from typing import Literal

from conceptgrid.concepts.held_out.loss import with_language_head
from conceptgrid.models.runtime import Runtime
from conceptgrid.models.shape import read_settings
from conceptgrid.models.source import ModelSource
from conceptgrid.tuning.jobs import TAGGER_FILE
from conceptgrid.tuning.tagger import Tagger
from conceptgrid.tuning.texts import TextTagger

Objective = Literal["next piece", "masked piece", "tag", "label"]


def load_classifier(source: ModelSource) -> Tagger | None:
    """None for a model that neither tags words nor labels texts."""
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
