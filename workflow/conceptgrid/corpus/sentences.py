"""Splits a paragraph into sentences by rule, with no model to download."""

import re

_END = re.compile(
    r"""(?<![.!?…])[.!?…]++["'”’»)\]_]*+\s++(?=["'“‘«(\[_¿¡]{0,3}([^\W\d_]))|[。！？]++[”」]?"""
)
# Titles, initials and dotted abbreviations, after which a capital starts no sentence.
_ABBREVIATION = re.compile(
    r"(?<![^\W_])(?:Mrs?|Ms|Messrs|Mme|Mlle|Dr|Prof|Rev|Hon|St|Mt|Capt|Col|Gen|Gov|Sen|Lt|Sgt|Jr|Sr"
    r"|vs|cf|viz|Fig|Vol|[A-HJ-Z]|(?:[A-Za-z]\.)+[A-Za-z])$"
)


def split_sentences(paragraph: str) -> list[str]:
    """Cut after a full stop, ! or ? that is followed by a capital. No character is changed."""
    sentences = []
    start = 0
    for end in _END.finditer(paragraph):
        if end[1] and end[1].islower():
            continue
        at = end.start()
        if paragraph[at] == "." and _ABBREVIATION.search(paragraph, max(0, at - 8), at):
            continue
        sentences.append(paragraph[start : end.end()].strip())
        start = end.end()
    return [sentence for sentence in (*sentences, paragraph[start:].strip()) if sentence]
