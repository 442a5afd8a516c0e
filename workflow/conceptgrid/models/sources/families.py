"""The facts about architectures that cannot be found by trying. See docs/reference/models.md."""

from typing import Any

from conceptgrid.errors import InputError

# The other parts of these models need further libraries.
TEXT_PART_ONLY = ("gemma3n",)
# Planning cannot try a model. A family that is missing here is taken for a decoder, whose start
# token does nothing if the tokenizer adds its own, as those of encoders do.
_ENCODERS = """
    albert bart bert big_bird camembert convbert data2vec-text deberta deberta-v2 distilbert dpr
    electra ernie esm eurobert flaubert fnet ibert layoutlm longformer luke marian mbart
    megatron-bert mobilebert modernbert mpnet mra mt5 mvp nomic_bert nystromformer pegasus rembert
    roberta roberta-prelayernorm roc_bert roformer splinter squeezebert t5 tapas umt5 xlm
    xlm-roberta xlm-roberta-xl xlnet xmod yoso
"""
_REFUSED = {
    "canine": "shortens the text between its layers, so that a word has no state of its own",
    "funnel": "shortens the text between its layers, so that a word has no state of its own",
    "perceiver": "keeps its states in latents, which belong to no word",
    **dict.fromkeys(("whisper", "wav2vec2", "vit"), "reads no text"),
}


def is_encoder(settings: dict[str, Any]) -> bool:
    """Tell whether the model of this config.json is known to read in both directions."""
    listed = settings.get("model_type") in _ENCODERS.split() and not settings.get("is_decoder")
    return listed or bool(settings.get("is_encoder_decoder"))


def require_readable(family: str, name: str) -> None:
    if family in _REFUSED:
        raise InputError(f"Model {name!r} is of the family {family}, which {_REFUSED[family]}.")
