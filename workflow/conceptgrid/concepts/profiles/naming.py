"""Short names for concepts, from their distinctive words and the traits that their words share."""

import hashlib
import unicodedata
from collections import Counter
from collections.abc import Callable, Mapping, Sequence
from functools import partial

import numpy as np

from conceptgrid.corpus.words.table import Words

# A trait or a tag is named when this share of a concept has it.
SHARED = 0.8
_WORDS = 3
_LONGEST_WORD = 18

_SHAPES: dict[str, Callable[[str], bool]] = {
    "numbers": lambda word: any(letter.isdigit() for letter in word),
    "UPPER CASE": lambda word: word.isupper() and len(word) > 1,
    "Capitalised": lambda word: word[:1].isupper(),
}


def concept_key(text: str, rows: np.ndarray) -> str:
    """Identifies a concept by its members: the ascending `rows` of the corpus named `text`.

    Numbers change from one clustering to the next, so users' names are tied to this instead.
    """
    return hashlib.sha256(text.encode() + rows.astype("<i8").tobytes()).hexdigest()[:16]


def distinctive_words(counts: Mapping[str, int], totals: Mapping[str, int]) -> list[str]:
    """The words that are frequent in the concept and seldom outside it.

    `counts` are occurrences in the concept and `totals` among all the clustered words.
    """
    scores = {word: count * (count / totals[word]) ** 0.5 for word, count in counts.items()}
    chosen: dict[str, str] = {}
    best, size, covered = max(scores.values()), sum(counts.values()), 0
    for word in sorted(scores, key=scores.__getitem__, reverse=True):
        # A stray word must not share the title of a concept that the words before it fill.
        if len(chosen) == _WORDS or (scores[word] < best / 10 and covered >= SHARED * size):
            break
        covered += counts[word]
        chosen.setdefault(word.casefold(), word)
    return [_visible(_short(word)) for word in chosen.values()]


def spelling_traits(counts: Mapping[str, int]) -> list[str]:
    """The suffix and the casing that most of a concept's words, and most of its types, share."""
    if len({word.casefold() for word in counts}) < _WORDS:
        return []
    size = sum(counts.values())

    def shared(test: Callable[[str], bool]) -> bool:
        having = [count for word, count in counts.items() if test(word)]
        return sum(having) >= SHARED * size and len(having) >= max(_WORDS, SHARED * len(counts))

    traits = []
    for length in range(5, 0, -1):
        endings: Counter[str] = Counter()
        for word, count in counts.items():
            endings[_ending(word, length)] += count
        suffix = endings.most_common(1)[0][0]
        if (len(suffix) > 1 or suffix == "s") and shared(partial(_ends_in, suffix)):
            traits.append(f"-{suffix}")
            break
    return traits + [name for name, test in _SHAPES.items() if shared(test)][:1]


def context_traits(
    positions: np.ndarray, before: Sequence[str | None], after: Sequence[str | None]
) -> list[str]:
    """The place or the neighbour that the members share, which tells apart one word's concepts."""
    if len(positions) < _WORDS:
        return []
    if np.mean(positions == 0) >= SHARED:
        return ["first word"]
    for side, neighbours in (("after", before), ("before", after)):
        word, count = Counter(word and word.lower() for word in neighbours).most_common(1)[0]
        if word and count >= SHARED * len(positions):
            return [f"{side} “{_short(word)}”"]
    return []


def automatic_name(
    words: Sequence[str], traits: Sequence[str], tag: str | None, purity: float | None
) -> str:
    """Such as `going · looking · trying (-ing, VBG)`. Commas are words too, hence the dots."""
    shared = [*traits, *named_tag(tag, purity)]
    return " · ".join(words) + (f" ({', '.join(shared)})" if shared else "")


def named_tag(tag: str | None, purity: float | None) -> list[str]:
    """The tag, if a name states it. That of a punctuation mark is often the mark itself."""
    return [tag] if tag and purity and purity >= SHARED and any(map(str.isalnum, tag)) else []


class NameReader:
    """Takes an automatic name at its word, and finds the words of a text that it describes."""

    def __init__(self, text: Words) -> None:
        self._types, self._numbers = np.unique(np.array(text.word, object), return_inverse=True)
        self._shown = np.array([_visible(_short(word)).casefold() for word in self._types], object)
        self._first, self._last = text.position == 0, np.roll(text.position == 0, -1)
        self._quoted = np.array([f"“{_short(word.lower())}”" for word in self._types], object)
        self._found: dict[str, np.ndarray] = {"first word": self._first}

    def meant(self, words: Sequence[str], traits: Sequence[str]) -> np.ndarray:
        """(words,) those that it lists or whose spelling it gives, in any context that it gives."""
        listed = np.any([self._shown == word.casefold() for word in words], axis=0)[self._numbers]
        spelling = [each for each in traits if each in _SHAPES or each.startswith("-")]
        if spelling:
            listed |= np.all([self._having(each) for each in spelling], axis=0)
        return np.all([listed, *(self._having(t) for t in traits if t not in spelling)], axis=0)

    def _having(self, trait: str) -> np.ndarray:
        if trait not in self._found:
            side, _, word = trait.partition(" ")
            if side in ("after", "before"):
                there, edge = (
                    (self._quoted == word)[self._numbers],
                    self._first if side == "after" else self._last,
                )
                self._found[trait] = np.roll(there, 1 if side == "after" else -1) & ~edge
            else:
                test = _SHAPES.get(trait, partial(_ends_in, trait[1:]))
                self._found[trait] = np.array([test(each) for each in self._types])[self._numbers]
        return self._found[trait]


def _ending(word: str, length: int) -> str:
    ending = word[-length:].lower()
    return ending if len(word) > length + 1 and ending.isalpha() else ""


def _ends_in(suffix: str, word: str) -> bool:
    return _ending(word, len(suffix)) == suffix


def _visible(word: str) -> str:
    """A lone full stop or comma would pass for a speck."""
    return f"“{word}”" if len(word) == 1 and unicodedata.category(word)[0] == "P" else word


def _short(word: str) -> str:
    longest = _LONGEST_WORD * (2 if " " in word else 1)
    return word if len(word) <= longest else f"{word[: longest - 1]}…"
