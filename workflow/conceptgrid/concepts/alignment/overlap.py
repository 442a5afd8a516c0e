"""How well concepts align with tags. docs/methods.md gives the definitions."""

from collections.abc import Sequence
from copy import copy
from dataclasses import dataclass
from typing import Self

import numpy as np
from scipy import sparse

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
    """Whether concepts have enough tagged words: all of them, or enough to be eligible."""
    return (tagged == sizes) | (tagged > FEW_TYPES)


def _pairs(rows: np.ndarray, columns: np.ndarray, shape: tuple[int, int]) -> sparse.csr_array:
    """How often each (row, column) occurs, leaving out the columns numbered -1."""
    kept = columns >= 0
    return sparse.csr_array((np.ones(kept.sum(), np.int64), (rows[kept], columns[kept])), shape)


class TaggedCorpus:
    """A whole train split: what a clustering of any of its words is measured against."""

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
        """(word types, tags) 1 where the spelling has the tag anywhere."""
        counts = _pairs(self.types, self.tags, (len(self.spellings), len(self.tag_names)))
        return (counts > 0).astype(np.int64)

    def retagged(self, tags: np.ndarray) -> Self:
        """With other (rows,) tags for the same tagged rows. The same tags count in coverage."""
        other = copy(self)
        other.tags = tags
        return other


class Overlap:
    """What each non-empty concept has in common with each tag."""

    def __init__(self, corpus: TaggedCorpus, rows: np.ndarray, concepts: np.ndarray) -> None:
        """`rows` (n,) are the clustered words' rows in the corpus, `concepts` (n,) their labels."""
        self.corpus, self.rows, self.labels = corpus, rows, concepts
        self.concepts, members, self.sizes = np.unique(
            concepts, return_inverse=True, return_counts=True
        )
        n, known = len(self.concepts), corpus.known[rows]
        self.words = _pairs(members, corpus.types[rows], (n, len(corpus.spellings)))
        """(concepts, word types) occurrences."""
        self.types: np.ndarray = np.diff(self.words.indptr)
        tagged_words = _pairs(members[known], corpus.types[rows[known]], self.words.shape)
        self.tagged: np.ndarray = np.bincount(members[known], minlength=n)
        """(concepts,) how many of its occurrences count for or against a tag."""
        self.judged = is_judged(self.sizes, self.tagged)
        self.eligible: np.ndarray = np.diff(tagged_words.indptr) > FEW_TYPES
        self.matches = {
            "token": _pairs(members, corpus.tags[rows], (n, len(corpus.tag_names))),
            "type": tagged_words @ corpus.tags_of_type,
        }
        """(concepts, tags) occurrences that match, for each matching."""

    def aligned_tags(self, matching: str, theta: float) -> np.ndarray:
        """(concepts,) the tag that each concept is aligned with, or -1."""
        matches = self.matches[matching].tocoo()
        concept, tag, count = matches.row, matches.col, matches.data
        passes = (count / self.tagged[concept] >= theta) & self.eligible[concept]
        if matching == "type":
            # As in the authors' scorer: rare tags never match, and the latest to appear wins.
            passes &= self.corpus.counted[tag]
            order = np.argsort(-tag)
        else:
            order = np.lexsort((tag, -count))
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
