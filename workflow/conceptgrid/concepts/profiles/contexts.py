"""Where each row of a table stands: in its text, in its sentence, and between which neighbours."""

from collections.abc import Iterator

import numpy as np

from conceptgrid.concepts.profiles.spelling import shortened
from conceptgrid.corpus.words.places import places_of
from conceptgrid.corpus.words.table import Words

FIRST_WORD, SENTENCE_START = "first word", "starts a sentence"
_FEWEST_MEMBERS = 3


class Contexts:
    """Finds the context that a concept's members share, and the rows that have such a context.

    A context is called by the trait that a concept's name shows, such as `after “the”`.
    """

    def __init__(self, words: Words) -> None:
        lengths = np.ones(len(words), np.int64) if words.length is None else words.length
        single = words.take(np.flatnonzero(lengths == 1))
        first = np.cumsum(lengths == 1) - 1  # A phrase comes after its first word.
        follows = (np.diff(single.sentence) == 0) & (np.diff(single.position) == 1)
        opens_text = opens_sentence = single.position == 0
        self._roles: dict[str, np.ndarray] = {}
        if single.spans:
            turns, opens_text, opens_sentence = places_of(single.spans)
            follows &= np.diff(turns) == 0
            roles = single.spans.role[first]
            self._roles = {f"{role} turns": roles == role for role in sorted({*roles} - {None})}
        self._role_shares = {trait: having.mean() for trait, having in self._roles.items()}
        self._openings = {FIRST_WORD: opens_text[first], SENTENCE_START: opens_sentence[first]}

        quotes = {word: f"“{shortened(word.lower())}”" for word in dict.fromkeys(single.word)}
        self._quotes = list(dict.fromkeys(quotes.values()))
        self._numbers = {quote: number for number, quote in enumerate(self._quotes)}
        spellings = np.array([self._numbers[quotes[word]] for word in single.word], np.int64)
        self._neighbours = {
            "after": np.r_[-1, np.where(follows, spellings[:-1], -1)][first],
            "before": np.r_[np.where(follows, spellings[1:], -1), -1][first + lengths - 1],
        }

    def shared(self, rows: np.ndarray, weights: np.ndarray, share: float) -> list[str]:
        """Return the place or the neighbour, and the role, that `share` of some rows have.

        `rows` and their `weights` are both (members,), and `share` is more than a half.
        """
        if len(rows) < _FEWEST_MEMBERS:
            return []
        traits = [*self._shared_places(rows, weights, share * weights.sum())][:1]
        for trait, having in self._roles.items():
            # If most rows have a role, so do most concepts. The exceptions must then be fewer.
            allowed = (1 - share) * (1 - self._role_shares[trait])
            if weights[~having[rows]].sum() < allowed * weights.sum():
                traits.append(trait)
        return traits

    def having(self, trait: str, rows: np.ndarray) -> np.ndarray:
        """Say for each of some rows whether it has a trait which `shared` gave."""
        if trait in self._openings:
            return self._openings[trait][rows]
        side, _, quote = trait.partition(" ")
        if side in self._neighbours and quote in self._numbers:
            return self._neighbours[side][rows] == self._numbers[quote]
        if trait in self._roles:
            return self._roles[trait][rows]
        return np.zeros(len(rows), bool)

    def _shared_places(self, rows: np.ndarray, weights: np.ndarray, least: float) -> Iterator[str]:
        for trait, having in self._openings.items():
            if weights[having[rows]].sum() >= least:
                yield trait
        for side, neighbours in self._neighbours.items():
            # A neighbour that most of the weight has is the weighted median of their numbers.
            own = neighbours[rows]
            order = own.argsort()
            sums = weights[order].cumsum()
            median = own[order[sums.searchsorted(sums[-1] / 2)]]
            if median >= 0 and weights[own == median].sum() >= least:
                yield f"{side} {self._quotes[median]}"
