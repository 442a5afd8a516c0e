"""Label sets that need no annotation, so that concepts of any corpus can be aligned."""

import re
from collections.abc import Callable, Sequence
from dataclasses import replace
from itertools import pairwise

import numpy as np

from conceptgrid.corpus.words.places import places_of
from conceptgrid.corpus.words.table import Words

# English endings. A word takes the longest that leaves a stem of three letters.
_SUFFIX = re.compile(
    r"...+?(able|al|ance|ant|ary|ate|ation|ed|en|ence|ent|er|ers|est|ful|ian|ible|ic|ies|ing|ion"
    r"|ise|ish|ism|ist|ity|ive|ize|less|ly|ment|ness|or|ous|s|ship|tion|ure|y)"
)


def casing(word: str) -> str | None:
    """Return a word's casing, or None if it has no cased letters."""
    if word.islower():
        return "lower"
    if word[:1].isupper() and word[1:] == word[1:].lower():
        return "title"
    if word.isupper():
        return "upper"
    return None if word.lower() == word.upper() else "mixed"


def suffix(word: str) -> str | None:
    found = _SUFFIX.fullmatch(word.lower()) if word.isalpha() else None
    return f"-{found[1]}" if found else None


def _positions(words: Sequence[str]) -> list[str | None]:
    last = len(words) - 1
    return ["first" if i == 0 else "last" if i == last else "inside" for i in range(len(words))]


# From a sentence's words to their tags. The set `pieces` needs a tokenizer, so it is read from
# the table of words that extraction writes.
DERIVED: dict[str, Callable[[Sequence[str]], list[str | None]]] = {
    "casing": lambda words: [casing(word) for word in words],
    "suffix": lambda words: [suffix(word) for word in words],
    "position": _positions,
}
PIECES = "pieces"


def with_derived_tags(words: Words, name: str) -> Words:
    """Tag a table of whole records, sentence by sentence. A text may hold many sentences."""
    opens = words.position == 0
    if words.spans:
        opens |= places_of(words.spans).opens_sentence
    bounds = pairwise([*np.flatnonzero(opens).tolist(), len(words)])
    tags = [tag for start, stop in bounds for tag in DERIVED[name](words.word[start:stop])]
    return replace(words, tag=tags)
