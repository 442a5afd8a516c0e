"""A corpus as a table with one row per word."""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import pairwise
from typing import TypeVar

import numpy as np

from conceptgrid.corpus.records import Sentence
from conceptgrid.fingerprint import fingerprint

T = TypeVar("T")


@dataclass(frozen=True)
class Words:
    sentence: np.ndarray
    """(words,) the sentence's number in its split, from 0."""
    position: np.ndarray
    """(words,) the word's number in its sentence, from 0."""
    word: list[str]
    tag: list[str | None] | None = None
    """None for a table without tags; a word's None means that it is unlabelled."""
    length: np.ndarray | None = None
    """(words,) only in a table with phrases: how many words each row spans, from its position."""

    @classmethod
    def of(cls, sentences: Sequence[Sentence], tagged: bool = True) -> "Words":
        lengths = np.array([len(sentence.words) for sentence in sentences], dtype=np.int64)
        return cls(
            sentence=np.repeat(np.arange(len(lengths)), lengths),
            position=np.arange(lengths.sum()) - np.repeat(np.cumsum(lengths) - lengths, lengths),
            word=[word for sentence in sentences for word in sentence.words],
            tag=[tag for sentence in sentences for tag in sentence.tags] if tagged else None,
        )

    def __len__(self) -> int:
        return len(self.word)

    def take(self, rows: np.ndarray) -> "Words":
        indices = rows.tolist()
        return Words(
            self.sentence[rows],
            self.position[rows],
            [self.word[row] for row in indices],
            None if self.tag is None else [self.tag[row] for row in indices],
            None if self.length is None else self.length[rows],
        )

    def rows_of(self, other: "Words") -> np.ndarray:
        """Where the other table's words stand in this one, which must hold them in corpus order.

        In a table of single words, a phrase stands where its first word does.
        """

        def keys(words: "Words") -> np.ndarray:
            length = 1 if self.length is None or words.length is None else words.length
            return (words.sentence << 32) + (words.position << 8) + length

        return np.searchsorted(keys(self), keys(other))

    @property
    def bounds(self) -> np.ndarray:
        """(sentences + 1,) the first row of each sentence, and then the number of rows."""
        return np.append(np.flatnonzero(np.diff(self.sentence, prepend=-1)), len(self))

    def by_sentence(self, column: list[T]) -> list[list[T]]:
        return [column[start:stop] for start, stop in pairwise(self.bounds.tolist())]

    def fingerprint(self) -> str:
        bounds = self.bounds
        return fingerprint(
            self.sentence[bounds[:-1]].tolist(), bounds.tolist(), self.word, self.tag
        )
