"""Shuffles words across all the shards of an index, without holding them all."""

from collections import Counter

import numpy as np

from conceptgrid.concepts.alignment.chance import words_by_size
from conceptgrid.concepts.alignment.overlap import TaggedRows

POOLED_ROWS = 2**18
"""The most rows that are kept of the words with one number of tokens."""


class WordPool:
    """An even sample of a corpus's tagged words, in a random order, for each number of tokens.

    All the shards are added first. If the pool can hold them, dealing it out is a permutation of
    the corpus. Otherwise it is dealt out several times.
    """

    def __init__(self, rng: np.random.Generator) -> None:
        self._rng, self._dealt = rng, Counter[int]()
        self._places: dict[int, np.ndarray] = {}
        self._words: dict[int, np.ndarray] = {}
        """(words, tokens, 2) the type and the tag of each token."""

    def add(self, rows: TaggedRows, owners: np.ndarray) -> None:
        """`owners` (rows,) numbers the rows' words."""
        for size, own in _known_words(rows, owners).items():
            words = np.stack([rows.types[own], rows.tags[own]], axis=-1)
            places = np.r_[self._places.get(size, []), self._rng.random(len(own))]
            kept = np.argsort(places)[: max(1, POOLED_ROWS // size)]
            self._words[size] = np.concatenate([self._words.get(size, words[:0]), words])[kept]
            self._places[size] = places[kept]

    def deal(self, rows: TaggedRows, owners: np.ndarray) -> TaggedRows:
        """Return the rows with each tagged word replaced by the next that has as many tokens."""
        types, tags = rows.types.copy(), rows.tags.copy()
        for size, own in _known_words(rows, owners).items():
            turns = self._dealt[size] + np.arange(len(own))
            words = self._words[size][turns % len(self._words[size])]
            types[own], tags[own] = words[..., 0], words[..., 1]
            self._dealt[size] += len(own)
        return TaggedRows(types, tags, rows.known)


def _known_words(rows: TaggedRows, owners: np.ndarray) -> dict[int, np.ndarray]:
    """Return the (words, tokens) rows of the words that count, by their numbers of tokens."""
    known = np.flatnonzero(rows.known)
    return {each.shape[1]: known[each] for each in words_by_size(owners[known])}
