"""Short names for concepts, from their distinctive words and the traits that their words share."""

import hashlib
from collections import Counter, defaultdict
from collections.abc import Callable, Mapping, Sequence
from functools import partial
from itertools import filterfalse, islice

import numpy as np

from conceptgrid.concepts.profiles.contexts import Contexts
from conceptgrid.concepts.profiles.spelling import in_name
from conceptgrid.corpus.words.table import Words

# A trait or a tag is named when this share of a concept has it.
SHARED = 0.8
NAME_WORDS = 3
_LONGEST_SUFFIX = 5

SHAPES: dict[str, Callable[[str], bool]] = {
    "numbers": lambda word: any(map(str.isdigit, word)),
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
    folded = list(map(str.casefold, counts))
    if len(set(folded)) < NAME_WORDS:
        return []
    size, fewest = sum(counts.values()), max(NAME_WORDS, SHARED * len(counts))

    def shared(test: Callable[[str], bool]) -> bool:
        # Most concepts have no trait, which their first few exceptions show.
        allowed = int(len(counts) - fewest)
        exceptions = set(islice(filterfalse(test, counts), allowed + 1))
        if len(exceptions) > allowed:
            return False
        return sum(counts[word] for word in counts if word not in exceptions) >= SHARED * size

    traits = []
    end_alike = max(Counter([word[-1:] for word in folded]).values()) >= fewest
    for length in range(_LONGEST_SUFFIX, 0, -1) if end_alike else ():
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
    """Reads an automatic name literally, and finds the rows of a table that it describes.

    A name takes time for the rows that have its words or its spelling, and not for the others.
    """

    def __init__(self, words: Words) -> None:
        self._types, numbers = np.unique(np.array(words.word, object), return_inverse=True)
        ends = np.cumsum(np.bincount(numbers))
        self._rows = np.split(np.argsort(numbers, kind="stable"), ends[:-1])
        self._shown: dict[str, list[int]] = {}
        self._ending_in: dict[str, list[int]] = {}
        for number, word in enumerate(self._types):
            self._shown.setdefault(in_name(word).casefold(), []).append(number)
            for length in range(1, _LONGEST_SUFFIX + 1):
                if len(suffix := ending(word, length)) == length:
                    self._ending_in.setdefault(suffix, []).append(number)
        self._contexts = Contexts(words)
        self._spelled: dict[tuple[str, ...], tuple[set[int], np.ndarray]] = {
            (): (set(), np.zeros(0, np.int64))
        }

    def described(self, words: Sequence[str], traits: Sequence[str]) -> np.ndarray:
        """Return the ascending rows that a name's words and traits describe.

        Such a row is one of the words or has the stated spelling, and has any stated context.
        """
        spelling = tuple(each for each in traits if each in SHAPES or each.startswith("-"))
        types, rows = self._having(spelling)
        listed = {number for word in words for number in self._shown.get(word.casefold(), ())}
        rows = np.concatenate([rows, *(self._rows[number] for number in listed - types)])
        for trait in traits:
            if trait not in spelling:
                rows = rows[self._contexts.having(trait, rows)]
        return np.sort(rows, kind="stable")

    def _having(self, spelling: tuple[str, ...]) -> tuple[set[int], np.ndarray]:
        """Return the types that have all these traits of spelling, and their ascending rows."""
        if spelling not in self._spelled:
            suffixes = [self._ending_in.get(x[1:], []) for x in spelling if x not in SHAPES]
            types = set(suffixes[0] if suffixes else range(len(self._types)))
            types.intersection_update(*suffixes[1:])
            for test in (SHAPES[trait] for trait in spelling if trait in SHAPES):
                types = {number for number in types if test(self._types[number])}
            rows = np.concatenate([np.zeros(0, np.int64), *(self._rows[each] for each in types)])
            self._spelled[spelling] = types, np.sort(rows)
        return self._spelled[spelling]


def ending(word: str, length: int) -> str:
    """Return the last letters in lower case, or "" if they are no suffix."""
    letters = word[-length:].lower()
    return letters if len(word) > length + 1 and letters.isalpha() else ""


def _ends_in(suffix: str, word: str) -> bool:
    return ending(word, len(suffix)) == suffix
