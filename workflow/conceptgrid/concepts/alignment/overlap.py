"""How well concepts align with tags. docs/reference/methods.md gives the definitions."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import NamedTuple, Self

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


def indicator(values: np.ndarray, count: int) -> sparse.csr_array:
    """Return (len(values), count) whole numbers: 1 at each value, and an empty row for -1."""
    return one_hot(values, count).astype(np.int64)


def tags_of_types(types: np.ndarray, tags: np.ndarray, shape: tuple[int, int]) -> sparse.csr_array:
    """Return the (word types, tags) mask of the pairs that some rows have. Both are (rows,)."""
    tagged = tags >= 0
    return sparse.csr_array((tagged[tagged], (types[tagged], tags[tagged])), shape=shape)


def members_by_tag(strengths: sparse.csr_array, tags: np.ndarray, count: int) -> sparse.csr_array:
    """Count the (units, tags) members, from (units, rows) strengths and (rows,) tags."""
    return (strengths > 0) @ indicator(tags, count)


class TaggedRows(NamedTuple):
    """Each of these is (rows,)."""

    types: np.ndarray
    tags: np.ndarray
    """-1 for none."""
    known: np.ndarray
    """Whether the row counts for or against a tag."""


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

    @cached_property
    def tags_of_type(self) -> sparse.csr_array:
        """The (word types, tags) mask of the tags that a spelling has anywhere."""
        return tags_of_types(self.types, self.tags, (len(self.spellings), len(self.tag_names)))

    def take(self, rows: np.ndarray) -> TaggedRows:
        return TaggedRows(self.types[rows], self.tags[rows], self.known[rows])


@dataclass(frozen=True)
class UnitSums:
    """All that the scores need to know of some rows. The sums of a corpus's parts can be added."""

    sizes: np.ndarray
    """(units,) how many members each has."""
    tagged: np.ndarray
    """(units,) how many of those count for or against a tag."""
    tagged_strength: np.ndarray
    """(units,) the summed strength of those members."""
    tagged_words: sparse.csr_array
    """(units, word types) the same by spelling. Adding keeps only what eligibility needs."""
    matches: dict[str, sparse.csr_array]
    """For each matching, the (units, tags) summed strengths of the members that match."""

    @classmethod
    def of(
        cls, strengths: sparse.csr_array, rows: TaggedRows, tags_of_type: sparse.csr_array
    ) -> Self:
        """`strengths` is (units, rows), and `tags_of_type` is that of the whole corpus."""
        words = strengths @ indicator(np.where(rows.known, rows.types, -1), tags_of_type.shape[0])
        tagged = (strengths > 0) @ rows.known.astype(np.int64)
        sums = cls(np.diff(strengths.indptr), tagged, strengths @ rows.known, words, {})
        return sums.retagged(strengths, rows.tags, tags_of_type)

    @classmethod
    def without_tags(cls, sizes: np.ndarray, types: np.ndarray) -> Self:
        """Return the sums of units with these numbers of members and of word types."""
        words = sparse.csr_array(np.arange(FEW_TYPES + 1) < types[:, None])
        matches = dict.fromkeys(MATCHINGS, sparse.csr_array((len(sizes), 0)))
        return cls(sizes, sizes, np.zeros(len(sizes)), words, matches)

    def retagged(
        self, strengths: sparse.csr_array, tags: np.ndarray, tags_of_type: sparse.csr_array
    ) -> Self:
        """Return the sums of the same rows under other tags.

        `strengths` is (units, n) and `tags` is (n,), for the rows or for the texts that hold them.
        """
        by_token = strengths @ indicator(tags, tags_of_type.shape[1])
        return replace(self, matches={"token": by_token, "type": self.tagged_words @ tags_of_type})

    def __add__(self, other: Self) -> Self:
        return type(self)(
            self.sizes.astype(np.int64) + other.sizes,
            self.tagged + other.tagged,
            self.tagged_strength + other.tagged_strength,
            _first_few(self.tagged_words) + _first_few(other.tagged_words),
            {name: each + other.matches[name] for name, each in self.matches.items()},
        )


def _first_few(words: sparse.csr_array) -> sparse.csr_array:
    """Keep as many of each unit's word types as make it eligible."""
    counts = np.minimum(np.diff(words.indptr), FEW_TYPES + 1)
    bounds = np.r_[0, np.cumsum(counts)]
    kept = np.arange(bounds[-1]) + np.repeat(words.indptr[:-1] - bounds[:-1], counts)
    return sparse.csr_array((words.data[kept], words.indices[kept], bounds), shape=words.shape)


class Alignment:
    """The scores of some concepts, from their sums.

    A concept is a unit that is active in some row, and all such rows are its members. In a share of
    a concept, each member counts by its strength, which in a clustering is always 1.
    """

    def __init__(
        self, concepts: np.ndarray, sums: UnitSums, tag_names: Sequence[str], counted: np.ndarray
    ) -> None:
        """`sums` has a unit for each of `concepts`, and `counted` (tags,) marks the tags that
        count in coverage.
        """
        self.concepts, self.sums, self.tag_names, self.counted = concepts, sums, tag_names, counted
        self.judged = is_judged(sums.sizes, sums.tagged)
        self.eligible: np.ndarray = np.diff(sums.tagged_words.indptr) > FEW_TYPES

    def aligned_tags(self, matching: str, theta: float) -> np.ndarray:
        """Return the (concepts,) tags that the concepts are aligned with, and -1 for none."""
        matches = self.sums.matches[matching].tocoo()
        concept, tag, strength = matches.row, matches.col, matches.data
        # Two sums of the same strengths can differ by rounding.
        passes = strength / self.sums.tagged_strength[concept] >= theta - 1e-12
        passes &= self.eligible[concept]
        if matching == "type":
            # As in the authors' scorer: rare tags never match, and the latest to appear wins.
            passes &= self.counted[tag]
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
        tags = int(self.counted.sum())
        covered = int(self.counted[np.unique(aligned)].sum())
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


class Overlap(Alignment):
    """The alignment of rows that are all at hand."""

    def __init__(self, corpus: TaggedCorpus, rows: np.ndarray, codes: Codes) -> None:
        """`rows` (n,) says where the fitted rows are in the corpus, and `codes` is (n, units)."""
        self.corpus, self.rows, self.codes = corpus, rows, codes
        concepts, self.strengths = by_concept(codes)
        sums = UnitSums.of(self.strengths, corpus.take(rows), corpus.tags_of_type)
        super().__init__(concepts, sums, corpus.tag_names, corpus.counted)

    @property
    def words(self) -> sparse.csr_array:
        """(concepts, word types) the summed strengths, which for a clustering are occurrences."""
        return self.strengths @ indicator(self.corpus.types[self.rows], len(self.corpus.spellings))

    @property
    def members(self) -> sparse.csr_array:
        """(concepts, tags) the numbers of members."""
        return members_by_tag(self.strengths, self.corpus.tags[self.rows], len(self.tag_names))

    def retagged(self, tags: np.ndarray) -> Alignment:
        """Score the same concepts with other (rows,) tags of the corpus. The same ones count."""
        of_type = tags_of_types(self.corpus.types, tags, self.corpus.tags_of_type.shape)
        sums = self.sums.retagged(self.strengths, tags[self.rows], of_type)
        return Alignment(self.concepts, sums, self.tag_names, self.counted)
