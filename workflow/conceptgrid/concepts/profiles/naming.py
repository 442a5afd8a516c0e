"""Short names for concepts, from their distinctive words and the traits that their words share."""

import hashlib
from collections import defaultdict
from collections.abc import Callable, Mapping, Sequence
from functools import partial

import numpy as np

from conceptgrid.concepts.profiles.contexts import Contexts
from conceptgrid.concepts.profiles.spelling import in_name
from conceptgrid.corpus.words.table import Words

# A trait or a tag is named when this share of a concept has it.
SHARED = 0.8
NAME_WORDS = 3

SHAPES: dict[str, Callable[[str], bool]] = {
    "numbers": lambda word: any(letter.isdigit() for letter in word),
    "UPPER CASE": lambda word: word.isupper() and len(word) > 1,
    "Capitalised": lambda word: word[:1].isupper(),
}


def concept_key(text: str, rows: np.ndarray) -> str:
    """Identify a concept by some ascending `rows` of the table that is named `text`.

    Numbers change from one clustering to the next, so users' names are tied to this instead.
    """
    return hashlib.sha256(text.encode() + rows.astype("<i8").tobytes()).hexdigest()[:16]


def distinctive_words(
    counts: Mapping[str, float], totals: Mapping[str, int], size: float | None = None
) -> list[str]:
    """Return the words that are frequent in the concept and rare outside it.

    `counts` are the weighted occurrences in the concept, and `totals` those among all fitted rows.
    If `counts` has only the likeliest words, give the `size` that all of them add up to.
    """
    scores = {word: count * (count / totals[word]) ** 0.5 for word, count in counts.items()}
    chosen: dict[str, str] = {}
    best, size, covered = max(scores.values()), size or sum(counts.values()), 0.0
    for word in sorted(scores, key=scores.__getitem__, reverse=True):
        # A stray word must not share the title of a concept that the words before it fill.
        if len(chosen) == NAME_WORDS or (scores[word] < best / 10 and covered >= SHARED * size):
            break
        covered += counts[word]
        chosen.setdefault(word.casefold(), word)
    return [in_name(word) for word in chosen.values()]


def spelling_traits(counts: Mapping[str, float]) -> list[str]:
    """Return the suffix and the casing that most of a concept's words and types share."""
    if len({word.casefold() for word in counts}) < NAME_WORDS:
        return []
    size = sum(counts.values())

    def shared(test: Callable[[str], bool]) -> bool:
        having = [count for word, count in counts.items() if test(word)]
        return sum(having) >= SHARED * size and len(having) >= max(NAME_WORDS, SHARED * len(counts))

    traits = []
    for length in range(5, 0, -1):
        endings: dict[str, float] = defaultdict(float)
        for word, count in counts.items():
            endings[ending(word, length)] += count
        suffix = max(endings, key=endings.__getitem__)
        if (len(suffix) > 1 or suffix == "s") and shared(partial(_ends_in, suffix)):
            traits.append(f"-{suffix}")
            break
    return traits + [name for name, test in SHAPES.items() if shared(test)][:1]


def automatic_name(
    words: Sequence[str], traits: Sequence[str], tag: str | None, purity: float | None
) -> str:
    """Return a name such as `going · looking (-ing, VBG)`. Commas are words, hence the dots."""
    shared = [*traits, *named_tag(tag, purity)]
    return " · ".join(words) + (f" ({', '.join(shared)})" if shared else "")


def named_tag(tag: str | None, purity: float | None) -> list[str]:
    """Return the tag if a name states it. A tag that is itself a punctuation mark is not stated."""
    return [tag] if tag and purity and purity >= SHARED and any(map(str.isalnum, tag)) else []


class NameReader:
    """Reads an automatic name literally, and finds the rows of a table that it describes."""

    def __init__(self, words: Words) -> None:
        self._types, self._numbers = np.unique(np.array(words.word, object), return_inverse=True)
        self._shown: dict[str, list[int]] = {}
        for number, word in enumerate(self._types):
            self._shown.setdefault(in_name(word).casefold(), []).append(number)
        self._contexts = Contexts(words)
        self._spelled: dict[str, np.ndarray] = {}

    def described(self, words: Sequence[str], traits: Sequence[str]) -> np.ndarray:
        """Return the (rows,) mask of the rows that a name's words and traits describe.

        Such a row is one of the words or has the stated spelling, and has any stated context.
        """
        types = np.zeros(len(self._types), bool)
        for word in words:
            types[self._shown.get(word.casefold(), [])] = True
        spelling = [each for each in traits if each in SHAPES or each.startswith("-")]
        if spelling:
            types |= np.all([self._types_having(each) for each in spelling], axis=0)
        contexts = (self._contexts.having(each) for each in traits if each not in spelling)
        return np.all([types[self._numbers], *contexts], axis=0)

    def _types_having(self, trait: str) -> np.ndarray:
        if trait not in self._spelled:
            test = SHAPES.get(trait, partial(_ends_in, trait[1:]))
            self._spelled[trait] = np.array([test(each) for each in self._types])
        return self._spelled[trait]


def ending(word: str, length: int) -> str:
    """Return the last letters in lower case, or "" if they are no suffix."""
    letters = word[-length:].lower()
    return letters if len(word) > length + 1 and letters.isalpha() else ""


def _ends_in(suffix: str, word: str) -> bool:
    return ending(word, len(suffix)) == suffix
