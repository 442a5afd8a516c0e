"""The few facts about architectures that cannot be found by trying. See docs/models.md."""

from conceptgrid.errors import InputError

# Their stores of conceptgrid 0.1.0 are wrong, so they get other fingerprints.
CORRECTED = ("mamba", "mamba2", "falcon_mamba", "rwkv", "mistral3")
# Its tokenizer was published with a wrong pattern, which transformers mends only when asked.
TOKENIZER_SETTINGS = {"mistral3": {"fix_mistral_regex": True}}
# Its other parts need further libraries.
TEXT_PART_ONLY = ("gemma3n",)
_REFUSED = {
    "canine": "shortens the text between its layers, so that a word has no state of its own",
    "funnel": "shortens the text between its layers, so that a word has no state of its own",
    "perceiver": "keeps its states in latents, which belong to no word",
    **dict.fromkeys(("whisper", "wav2vec2", "vit"), "reads no text"),
}


def require_readable(family: str, name: str) -> None:
    if family in _REFUSED:
        raise InputError(f"Model {name!r} is of the family {family}, which {_REFUSED[family]}.")
