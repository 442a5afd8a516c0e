"""The words and the spelling of a unit's name, from its counts in a whole index.

The rules are those of `profiles/naming.py`. Here each word type is looked at only once.
"""

from collections.abc import Callable

import numpy as np
import pyarrow as pa

from conceptgrid.concepts.index.merging.word_counts import UnitWords
from conceptgrid.concepts.profiles.naming import (
    NAME_WORDS,
    SHAPES,
    SHARED,
    distinctive_words,
    ending,
)

# A name's words are among this many, even if its first words come in many casings.
_CANDIDATES = 40
_LONGEST_SUFFIX = 5
_SPELLINGS_AT_ONCE = 50_000


def highest(values: np.ndarray, count: int) -> np.ndarray:
    """Return the places of the highest values, from the highest on. The first wins a tie."""
    if len(values) <= count:
        return np.argsort(-values, kind="stable")
    least = np.partition(values, -count)[-count]
    above = np.flatnonzero(values > least)
    tied = np.flatnonzero(values == least)[: count - len(above)]
    return np.concatenate([above[np.argsort(-values[above], kind="stable")], tied])


def each_spelling(spellings: pa.Array, function: Callable[[str], object]) -> pa.DictionaryArray:
    """Apply a function to all the spellings, of which only some are Python objects at a time."""
    starts = range(0, len(spellings), _SPELLINGS_AT_ONCE)
    parts = (spellings[start : start + _SPELLINGS_AT_ONCE].to_pylist() for start in starts)
    results = [pa.array(list(map(function, part))) for part in parts]
    return pa.concat_arrays(results or [spellings]).dictionary_encode()


class UnitNamer:
    def __init__(self, spellings: pa.Array, totals: np.ndarray) -> None:
        """Both are (types,). `totals` says how often each type occurs in the index."""
        self._spellings, self._totals = spellings, totals
        self._folded = each_spelling(spellings, str.casefold).indices.to_numpy()
        self._shapes = {}
        for name, test in SHAPES.items():
            self._shapes[name] = np.asarray(each_spelling(spellings, test), bool)
        self._endings = []
        for length in range(1, _LONGEST_SUFFIX + 1):
            found = each_spelling(spellings, lambda word, n=length: ending(word, n))  # type: ignore[misc]
            self._endings.append((found.indices.to_numpy(), found.dictionary))

    def words(self, own: UnitWords) -> list[str]:
        """Return the words that are frequent in the unit and rare outside it."""
        totals = self._totals[own.types]
        best = highest(own.strengths * np.sqrt(own.strengths / totals), _CANDIDATES)
        spellings = self._spellings.take(own.types[best]).to_pylist()
        return distinctive_words(
            dict(zip(spellings, own.strengths[best].tolist(), strict=True)),
            dict(zip(spellings, totals[best].tolist(), strict=True)),
            own.strengths.sum(),
        )

    def traits(self, own: UnitWords) -> list[str]:
        """Return the suffix and the casing that most of the unit's words and types share."""
        if len(np.unique(self._folded[own.types[:_CANDIDATES]])) < NAME_WORDS:
            return []
        fewest, least = max(NAME_WORDS, SHARED * len(own.types)), SHARED * own.strengths.sum()

        def shared(having: np.ndarray) -> bool:
            return int(having.sum()) >= fewest and bool(own.strengths[having].sum() >= least)

        traits: list[str] = []
        for numbers, spelled in self._endings:
            endings = numbers[own.types]
            # What most of the types have is also their median.
            commonest = np.partition(endings, len(endings) // 2)[len(endings) // 2]
            if not (shared(endings == commonest) and (suffix := spelled[commonest].as_py())):
                break  # Nor can they share a longer one.
            if len(suffix) > 1 or suffix == "s":
                traits = [f"-{suffix}"]
        return traits + [name for name, has in self._shapes.items() if shared(has[own.types])][:1]
