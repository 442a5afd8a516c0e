"""From words to a model's inputs, keeping track of which piece belongs to which word."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from itertools import chain
from typing import Any

import numpy as np

from conceptgrid.errors import InputError

Sentences = Sequence[Sequence[str]]


@dataclass(frozen=True)
class Window:
    """One input to the model: a sentence, or a stretch of one that is too long."""

    ids: list[int]
    positions: range
    """The positions whose states this window supplies. Each piece is supplied by one window."""
    pieces: range
    """The pieces at those positions, numbered through all the sentences."""


@dataclass(frozen=True)
class Encoded:
    windows: list[Window]
    counts: np.ndarray
    """(words,) how many pieces each word has; never 0."""

    @property
    def words(self) -> np.ndarray:
        """(pieces,) the word of each piece."""
        return np.repeat(np.arange(len(self.counts)), self.counts)

    def weights(self, pooling: str) -> np.ndarray:
        """(pieces,) each piece's share in the vector of its word."""
        if pooling == "mean":
            return np.repeat(1 / self.counts, self.counts).astype(np.float32)
        if pooling not in ("first", "last"):
            raise InputError(f"Unknown pooling {pooling!r}. Choose from: mean, first, last.")
        ends = np.cumsum(self.counts)
        weights = np.zeros(self.counts.sum(), np.float32)
        weights[ends - (self.counts if pooling == "first" else 1)] = 1
        return weights


class WordEncoder:
    """Encodes each word alone, as it is spelled in mid-sentence, so it splits alike anywhere."""

    def __init__(self, tokenizer: Any, limit: int, causal: bool) -> None:
        self.tokenizer, self._causal = tokenizer, causal
        self.pad_id: int = tokenizer.pad_token_id or 0
        unknown = (tokenizer.unk_token_id, tokenizer.eos_token_id, self.pad_id)
        self._unknown = [next(token for token in unknown if token is not None)]

        # Byte-level tokenizers need the leading space; some others add it and would double it.
        first, second, both = self._split(["a", " cat", "a cat"])
        self._space = " " if first + second == both else ""

        wrapped = tokenizer("a cat", return_special_tokens_mask=True)
        ids, special = wrapped["input_ids"], wrapped["special_tokens_mask"]
        start = special.index(0)
        self._before, self._after = ids[:start], ids[start + len(both) :]
        self._room = limit - len(self._before) - len(self._after)

    def encode(self, sentences: Sentences) -> Encoded:
        pieces = self._pieces(chain.from_iterable(sentences))
        windows: list[Window] = []
        offset = 0
        for sentence in sentences:
            ids = [piece for word in sentence for piece in pieces[word]]
            windows += self._windows(ids, offset)
            offset += len(ids)
        counts = [len(pieces[word]) for sentence in sentences for word in sentence]
        return Encoded(windows, np.array(counts, dtype=np.int64))

    def count_pieces(self, words: Sequence[str]) -> np.ndarray:
        pieces = self._pieces(words)
        return np.array([len(pieces[word]) for word in words], dtype=np.int32)

    def _pieces(self, words: Iterable[str]) -> dict[str, list[int]]:
        types = list(dict.fromkeys(words))
        split = self._split([self._space + word for word in types]) if types else []
        return {word: ids or self._unknown for word, ids in zip(types, split, strict=True)}

    def _split(self, texts: list[str]) -> list[list[int]]:
        return self.tokenizer(
            texts, add_special_tokens=False, split_special_tokens=True, verbose=False
        )["input_ids"]

    def _windows(self, ids: list[int], offset: int) -> Iterator[Window]:
        """Full windows that overlap by half. A piece comes from where it has most context."""
        room = self._room
        last = max(0, len(ids) - room)
        starts = [*range(0, last, max(1, room // 2)), last]
        done = 0
        for start, following in zip(starts, [*starts[1:], None], strict=True):
            stop = min(start + room, len(ids))
            supplied = stop if following is None or self._causal else (following + stop) // 2
            shift = len(self._before) - start
            if supplied > done:
                yield Window(
                    ids=self._before + ids[start:stop] + self._after,
                    positions=range(done + shift, supplied + shift),
                    pieces=range(offset + done, offset + supplied),
                )
            done = supplied
