"""How well concepts align with tags. docs/methods.md gives the definitions."""

from collections.abc import Sequence
from copy import copy
from dataclasses import dataclass
from typing import Self

import numpy as np
from scipy import sparse

from conceptgrid.cluster.codes import Codes, one_hot
from conceptgrid.corpus.words.table import Words

MATCHINGS = ("token", "type")
# A concept needs more word types than this, among its tagged words, to be eligible.
FEW_TYPES = 5
# A tag needs this many occurrences to count in coverage.
MIN_TAG_COUNT = 6


@dataclass(frozen=True)
class Scores:
    concepts: int
    judged: int
    eligible: int
    aligned: int
    tags: int
    covered: int
    alignment: float
    coverage: float
    score: float


def numbered(values: Sequence[str | None]) -> tuple[np.ndarray, list[str]]:
    """Number the values by first appearance; None gets -1."""
    names = [value for value in dict.fromkeys(values) if value is not None]
    numbers: dict[str | None, int] = {name: number for number, name in enumerate(names)}
    return np.array([numbers.get(value, -1) for value in values], dtype=np.int64), names


def is_judged(sizes: np.ndarray, tagged: np.ndarray) -> np.ndarray:
    """Say whether concepts have enough tagged words: all of them, or enough to be eligible."""
    return (tagged == sizes) | (tagged > FEW_TYPES)


def by_concept(codes: Codes) -> tuple[np.ndarray, sparse.csr_array]:
    """Return the units that are active in some row, and their (concepts, rows) strengths."""
    strengths = sparse.csr_array(codes.T, dtype=np.float64)
    strengths.eliminate_zeros()
    concepts = np.flatnonzero(np.diff(strengths.indptr))
    return concepts, strengths[concepts]


def _indicator(values: np.ndarray, count: int) -> sparse.csr_array:
    """Return (len(values), count) whole numbers: 1 at each value, and an empty row for -1."""
    return one_hot(values, count).astype(np.int64)


class TaggedCorpus:
    """The tags of a whole train split, against which concepts of any of its rows are measured."""

    def __init__(
        self,
        words: Sequence[str],
        tags: Sequence[str | None],
        lengths: np.ndarray | None = None,
        complete: bool = False,
    ) -> None:
        """With `lengths`, the words that are longer than 1 are phrases.

        In a `complete` label set, such as suffixes, a word without a tag is known to have none.
        Otherwise nobody has tagged it, and it counts neither for nor against a tag.
        """
        self.types, self.spellings = numbered(words)
        self.tags, self.tag_names = numbered(tags)
        lengths = np.ones(len(words), np.int64) if lengths is None else lengths
        of_words = self.tags[lengths == 1]
        occurrences = np.bincount(of_words[of_words >= 0], minlength=len(self.tag_names))
        self.counted: np.ndarray = occurrences >= MIN_TAG_COUNT
        """(tags,) whether the tag counts in coverage."""
        # A phrase comes after its first word.
        untagged, first = np.r_[0, np.cumsum(of_words < 0)], np.cumsum(lengths == 1) - 1
        self.known: np.ndarray = (untagged[first + lengths] == untagged[first]) | complete
        """(rows,) whether it counts. A phrase of words with differing tags does, against both."""

    @classmethod
    def of(cls, words: Words, complete: bool) -> Self:
        if words.tag is None:
            return cls(words.word, [None] * len(words), words.length, complete=True)
        return cls(words.word, words.tag, words.length, complete)

    @property
    def tags_of_type(self) -> sparse.csr_array:
        """The (word types, tags) matrix that is 1 where the spelling has the tag anywhere."""
        types = _indicator(self.types, len(self.spellings))
        return (types.T @ _indicator(self.tags, len(self.tag_names)) > 0).astype(np.int64).tocsr()

    def retagged(self, tags: np.ndarray) -> Self:
        """Return a copy with other (rows,) tags. The same tags still count in coverage."""
        other = copy(self)
        other.tags = tags
        return other


class Overlap:
    """What each concept has in common with each tag.

    A concept is a unit that is active in some row, and all such rows are its members. In a share of
    a concept, each member counts by its strength, which in a clustering is always 1.
    """

    def __init__(self, corpus: TaggedCorpus, rows: np.ndarray, codes: Codes) -> None:
        """`rows` (n,) says where the fitted rows are in the corpus, and `codes` is (n, units)."""
        self.corpus, self.rows, self.codes = corpus, rows, codes
        self.concepts, strengths = by_concept(codes)
        self._strengths = strengths
        self.sizes: np.ndarray = np.diff(strengths.indptr)
        types, known = corpus.types[rows], corpus.known[rows]
        self.words = strengths @ _indicator(types, len(corpus.spellings))
        """(concepts, word types) the summed strengths, which for a clustering are occurrences."""
        self.types: np.ndarray = np.diff(self.words.indptr)
        tagged_types = _indicator(np.where(known, types, -1), len(corpus.spellings))
        self._tagged_words = strengths @ tagged_types
        self.tagged: np.ndarray = (strengths > 0) @ known.astype(np.int64)
        """(concepts,) how many of its members count for or against a tag."""
        self.tagged_strength: np.ndarray = strengths @ known
        """(concepts,) the summed strength of those members."""
        self.judged = is_judged(self.sizes, self.tagged)
        self.eligible: np.ndarray = np.diff(self._tagged_words.indptr) > FEW_TYPES
        self.matches = self._count_matches()
        """For each matching, the (concepts, tags) summed strengths of the members that match."""

    def retagged(self, tags: np.ndarray) -> Self:
        """Return the overlap of the same concepts with other (rows,) tags of the corpus."""
        other = copy(self)
        other.corpus = self.corpus.retagged(tags)
        other.matches = other._count_matches()
        return other

    def members_by_tag(self) -> sparse.csr_array:
        """Return the (concepts, tags) numbers of members, laid out as the `token` matches are."""
        return ((self._strengths > 0) @ self._tags()).sorted_indices()

    def _tags(self) -> sparse.csr_array:
        return _indicator(self.corpus.tags[self.rows], len(self.corpus.tag_names))

    def _count_matches(self) -> dict[str, sparse.csr_array]:
        return {
            "token": (self._strengths @ self._tags()).sorted_indices(),
            "type": self._tagged_words @ self.corpus.tags_of_type,
        }

    def aligned_tags(self, matching: str, theta: float) -> np.ndarray:
        """Return the (concepts,) tags that the concepts are aligned with, and -1 for none."""
        matches = self.matches[matching].tocoo()
        concept, tag, strength = matches.row, matches.col, matches.data
        # Two sums of the same strengths can differ by rounding.
        passes = strength / self.tagged_strength[concept] >= theta - 1e-12
        passes &= self.eligible[concept]
        if matching == "type":
            # As in the authors' scorer: rare tags never match, and the latest to appear wins.
            passes &= self.corpus.counted[tag]
            order = np.argsort(-tag)
        else:
            order = np.lexsort((tag, -strength))
        order = order[passes[order]]
        aligned, first = np.unique(concept[order], return_index=True)
        chosen = np.full(len(self.concepts), -1)
        chosen[aligned] = tag[order[first]]
        return chosen

    def scores(self, matching: str, theta: float) -> Scores:
        chosen = self.aligned_tags(matching, theta)
        aligned = chosen[chosen >= 0]
        tags = int(self.corpus.counted.sum())
        covered = int(self.corpus.counted[np.unique(aligned)].sum())
        judged = int(self.judged.sum())
        alignment, coverage = len(aligned) / max(judged, 1), covered / max(tags, 1)
        return Scores(
            concepts=len(chosen),
            judged=judged,
            eligible=int(self.eligible.sum()),
            aligned=len(aligned),
            tags=tags,
            covered=covered,
            alignment=alignment,
            coverage=coverage,
            score=(alignment + coverage) / 2,
        )
