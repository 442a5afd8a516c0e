"""A corpus as a table with one row for each word or token."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from itertools import pairwise
from typing import TypeVar

import numpy as np

from conceptgrid.corpus.content import Conversation, Passage, Presplit, as_json, spelled
from conceptgrid.corpus.records import Sentence
from conceptgrid.fingerprint import fingerprint

T = TypeVar("T")


@dataclass(frozen=True)
class Spans:
    """Where the rows of a table stand in their passages."""

    passage: np.ndarray
    """(rows,) the passage's number in its split, ascending from 0."""
    start: np.ndarray
    """(rows,) the first character in the passage's text."""
    end: np.ndarray
    role: np.ndarray
    """(rows,) of objects: the role of the conversation's turn, or None."""
    passages: Mapping[int, Passage]
    """By their numbers. A stored clustering leaves them to the table beside its vectors."""
    piece: np.ndarray | None = None
    """(rows,) only in a table of tokens: the token's position in the passage's pieces."""

    @classmethod
    def of(cls, sentences: Sequence[Sentence]) -> "Spans":
        passages: list[Passage] = []
        numbers, starts, roles = [], list[int](), list[str | None]()
        for sentence in sentences:
            whole = (Presplit(sentence.words), ((0, len(sentence.words)),))
            passage, parts = sentence.within or whole
            # Only a later part of a document goes on with it. Equal short texts can be one object.
            if not (passages and passage is passages[-1] and parts and parts[0][0]):
                passages.append(passage)
            numbers.append(len(passages) - 1)
            first, text, done = len(starts), spelled(passage), 0
            for at, count in parts:
                for word in sentence.words[done : done + count]:
                    starts.append(at := text.index(word, at))
                    at += len(word)
                done += count
            roles += roles_at(passage, starts[first:])
        start = np.array(starts, np.int32)
        sizes = np.array([len(word) for each in sentences for word in each.words], np.int32)
        numbered = np.repeat(np.array(numbers, np.int64), [len(each.words) for each in sentences])
        return cls(
            numbered, start, start + sizes, np.array(roles, object), dict(enumerate(passages))
        )

    @classmethod
    def of_sentences(cls, words: "Words") -> "Spans":
        """Make each sentence of a table without passages one of its own, under its number."""
        spans = cls.of([Sentence(tuple(each), ()) for each in words.by_sentence(words.word)])
        numbers = words.sentence[words.bounds[:-1]].tolist()
        passages = dict(zip(numbers, spans.passages.values(), strict=True))
        return replace(spans, passage=words.sentence, passages=passages)

    @property
    def bounds(self) -> np.ndarray:
        """(passages + 1,) the first row of each passage, and then the number of rows."""
        return np.append(np.flatnonzero(np.diff(self.passage, prepend=-1)), len(self.passage))

    def take(self, rows: np.ndarray) -> "Spans":
        return replace(
            self,
            passage=self.passage[rows],
            start=self.start[rows],
            end=self.end[rows],
            role=self.role[rows],
            piece=None if self.piece is None else self.piece[rows],
        )


def roles_at(passage: Passage, starts: Sequence[int] | np.ndarray) -> list[str | None]:
    """Return the role of the turn at each of these characters. Only conversations have roles."""
    if not isinstance(passage, Conversation):
        return [None] * len(starts)
    turns = np.searchsorted(passage.turn_starts, starts, side="right") - 1
    return [passage.turns[turn].role for turn in turns.tolist()]


@dataclass(frozen=True)
class Words:
    sentence: np.ndarray
    """(words,) the number in its split, from 0, of the sentence, text or section."""
    position: np.ndarray
    """(words,) the word's number in its sentence, from 0."""
    word: list[str]
    tag: list[str | None] | None = None
    """None for a table without tags; a word's None means that it is unlabelled."""
    length: np.ndarray | None = None
    """(words,) only in a table with phrases: how many words each row spans, from its position."""
    spans: Spans | None = None
    """None where all the sentences came as words, and so are their own passages."""

    @classmethod
    def of(
        cls, sentences: Sequence[Sentence], tagged: bool = True, spans: Spans | None = None
    ) -> "Words":
        """Give the `spans` of an earlier table of the same words, to save finding them again."""
        if spans is None and any(each.within for each in sentences):
            spans = Spans.of(sentences)
        lengths = np.array([len(sentence.words) for sentence in sentences], dtype=np.int64)
        return cls(
            sentence=np.repeat(np.arange(len(lengths)), lengths),
            position=np.arange(lengths.sum()) - np.repeat(np.cumsum(lengths) - lengths, lengths),
            word=[word for sentence in sentences for word in sentence.words],
            tag=[tag for sentence in sentences for tag in sentence.tags] if tagged else None,
            spans=spans,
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
            self.spans and self.spans.take(rows),
        )

    def without_passages(self) -> "Words":
        """Return the same words, as if they had come one by one."""
        return replace(self, spans=None)

    def rows_of(self, other: "Words") -> np.ndarray:
        """Return where the other table's words stand in this one, which must hold them in corpus
        order.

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
        parts = [self.sentence[bounds[:-1]].tolist(), bounds.tolist(), self.word, self.tag]
        if spans := self.spans:
            numbers = spans.passage[spans.bounds[:-1]].tolist()
            parts.append([as_json(spans.passages[number]) for number in numbers])
            parts += (column[bounds[:-1]].tolist() for column in (spans.passage, spans.start))
        return fingerprint(*parts)
