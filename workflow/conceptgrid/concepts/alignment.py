"""How well concepts align with tags. docs/methods.md gives the definitions."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from scipy import sparse

MATCHINGS = ("token", "type")
# A concept needs more word types than this to be eligible.
FEW_TYPES = 5
# A tag needs this many occurrences to count in coverage.
MIN_TAG_COUNT = 6


@dataclass(frozen=True)
class Scores:
    concepts: int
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


def _pairs(rows: np.ndarray, columns: np.ndarray, shape: tuple[int, int]) -> sparse.csr_array:
    """How often each (row, column) occurs, leaving out the columns numbered -1."""
    kept = columns >= 0
    return sparse.csr_array((np.ones(kept.sum(), np.int64), (rows[kept], columns[kept])), shape)


class TaggedCorpus:
    """A whole train split: what a clustering of any of its words is measured against."""

    def __init__(
        self, words: Sequence[str], tags: Sequence[str | None], lengths: np.ndarray | None = None
    ) -> None:
        """With `lengths`, the words that are longer than 1 are phrases."""
        self.types, self.spellings = numbered(words)
        self.tags, self.tag_names = numbered(tags)
        counts = _pairs(self.types, self.tags, (len(self.spellings), len(self.tag_names)))
        of_words = self.tags if lengths is None else self.tags[lengths == 1]
        occurrences = np.bincount(of_words[of_words >= 0], minlength=len(self.tag_names))
        self.counted: np.ndarray = occurrences >= MIN_TAG_COUNT
        """(tags,) whether the tag counts in coverage."""
        self.tags_of_type = (counts > 0).astype(np.int64)


class Overlap:
    """What each non-empty concept has in common with each tag."""

    def __init__(self, corpus: TaggedCorpus, rows: np.ndarray, concepts: np.ndarray) -> None:
        """`rows` (n,) are the clustered words' rows in the corpus, `concepts` (n,) their labels."""
        self.corpus = corpus
        self.concepts, members, self.sizes = np.unique(
            concepts, return_inverse=True, return_counts=True
        )
        n = len(self.concepts)
        self.words = _pairs(members, corpus.types[rows], (n, len(corpus.spellings)))
        """(concepts, word types) occurrences."""
        self.types: np.ndarray = np.diff(self.words.indptr)
        self.matches = {
            "token": _pairs(members, corpus.tags[rows], (n, len(corpus.tag_names))),
            "type": self.words @ corpus.tags_of_type,
        }
        """(concepts, tags) occurrences that match, for each matching."""

    def aligned_tags(self, matching: str, theta: float) -> np.ndarray:
        """(concepts,) the tag that each concept is aligned with, or -1."""
        matches = self.matches[matching].tocoo()
        concept, tag, count = matches.row, matches.col, matches.data
        passes = (count / self.sizes[concept] >= theta) & (self.types[concept] > FEW_TYPES)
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
        alignment, coverage = len(aligned) / len(chosen), covered / tags if tags else 0.0
        return Scores(
            concepts=len(chosen),
            eligible=int((self.types > FEW_TYPES).sum()),
            aligned=len(aligned),
            tags=tags,
            covered=covered,
            alignment=alignment,
            coverage=coverage,
            score=(alignment + coverage) / 2,
        )
