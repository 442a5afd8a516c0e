"""Makes a classifier's saved tokenizer give the ids that the classifier was tuned on.

We add two things that some decoders' tokenizers lack: a start token, and a line break between the
texts of a pair. Without them, plain transformers would give the saved model other inputs.
"""

from tokenizers.processors import TemplateProcessing

from conceptgrid.corpus.content import Pair
from conceptgrid.models.text.pieces import LocatedPieces, Splitter


def add_our_tokens(splitter: Splitter, pairs: bool) -> None:
    """Change the tokenizer, unless it already frames a text, and if asked a pair, as we do."""
    tokenizer = splitter.tokenizer
    text, pair = splitter.locate(["a", Pair("a", "a")])
    if tokenizer("a")["input_ids"] == text.tokens.ids and (
        not pairs or tokenizer("a", "a")["input_ids"] == pair.tokens.ids
    ):
        return
    ids = sorted({*text.tokens.ids, *pair.tokens.ids})
    added = [
        {"id": f"token{number}", "ids": [number], "tokens": [name]}
        for number, name in zip(ids, tokenizer.convert_ids_to_tokens(ids), strict=True)
    ]
    tokenizer.backend_tokenizer.post_processor = TemplateProcessing(
        single=_template(text), pair=_template(pair), special_tokens=added
    )


def _template(located: LocatedPieces) -> list[str]:
    """Spell the tokens of the text "a", or of a pair of those, as a template of `tokenizers`."""
    ids, parts = located.tokens.ids, list[str]()
    types = located.tokens.types or [0] * len(ids)
    for number, kind, (start, end) in zip(ids, types, located.spans.tolist(), strict=True):
        if end == start:
            parts.append(f"token{number}:{kind}")
        elif (text := f"${'B' if start else 'A'}:{kind}") not in parts:
            parts.append(text)
    return parts
