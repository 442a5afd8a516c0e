"""A model's inputs, and which of their positions are pooled into each row."""

import hashlib
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from itertools import pairwise
from typing import NamedTuple

import numpy as np

from conceptgrid.errors import InputError

# Running text often fills many windows, and each token that two of them share is paid for twice.
# A sentence that came as words seldom fills one.
TEXT_OVERLAP, SENTENCE_OVERLAP = 1 / 8, 1 / 2


def require_pooling(pooling: str) -> None:
    if pooling not in ("mean", "first", "last"):
        raise InputError(f"Unknown pooling {pooling!r}. Choose from: mean, first, last.")


@dataclass(frozen=True)
class ModelInput:
    """What the model reads at once: a passage, or a window of one that is too long."""

    ids: list[int]
    positions: Sequence[int]
    """The positions whose states are used, ascending. One that two words share comes twice."""
    pieces: Sequence[int]
    """For each of those, its number among the pieces of all the rows."""
    types: list[int] | None = None
    """For a pair, the token type of each of `ids`, where the model takes those."""


@dataclass(frozen=True)
class Encoded:
    """The inputs from which some rows get their vectors. Each piece comes from one input."""

    inputs: list[ModelInput]
    counts: np.ndarray
    """(rows,) how many pieces are pooled into each row, such as a word; never 0."""

    @property
    def rows(self) -> np.ndarray:
        """(pieces,) the row of each piece."""
        return np.repeat(np.arange(len(self.counts)), self.counts)

    def weights(self, pooling: str) -> np.ndarray:
        """(pieces,) each piece's share in the vector of its row."""
        if pooling == "mean":
            return np.repeat(1 / self.counts, self.counts).astype(np.float32)
        require_pooling(pooling)
        ends = np.cumsum(self.counts)
        weights = np.zeros(self.counts.sum(), np.float32)
        weights[ends - (self.counts if pooling == "first" else 1)] = 1
        return weights

    def by_piece(self) -> "Encoded":
        """Return the same inputs with a row for each piece."""
        return Encoded(self.inputs, np.ones(self.counts.sum(), np.int64))

    def part(self, rows: range) -> "Encoded":
        """Return some consecutive rows, with only the inputs that they need."""
        first, last = (int(self.counts[:row].sum()) for row in (rows.start, rows.stop))
        inputs = []
        for each in self.inputs:
            if each.pieces[0] < last and each.pieces[-1] >= first:
                start, stop = np.searchsorted(each.pieces, [first, last]).tolist()
                pieces = range(each.pieces[start] - first, each.pieces[stop - 1] + 1 - first)
                inputs.append(replace(each, positions=each.positions[start:stop], pieces=pieces))
        return Encoded(inputs, self.counts[rows.start : rows.stop])


def pool_pieces(states: np.ndarray, counts: np.ndarray, pooling: str) -> np.ndarray:
    """Return (rows, width) vectors from the (pieces, width) states of rows with `counts` pieces."""
    weighted = states * Encoded([], counts).weights(pooling)[:, None]
    return np.add.reduceat(weighted, np.cumsum(counts) - counts)


class Tokenised(NamedTuple):
    """A whole passage as the model's tokenizer gives it, however long it is."""

    ids: list[int]
    opening: int
    """How many of the first ids open every window, as a start token does."""
    closing: int
    """How many of the last ids close every window."""
    types: list[int] | None = None
    overlap: float = TEXT_OVERLAP
    """The share of a window that the next one has too."""

    def windows(
        self, wanted: Sequence[int], offset: int, limit: int, causal: bool, trim: bool = True
    ) -> Iterator[ModelInput]:
        """Yield the inputs that give the states at the `wanted` positions, which ascend.

        A passage of more than `limit` ids is read in overlapping windows of full length. A position
        comes from the one in which it has most context. The pieces are numbered from `offset`.
        With `trim`, a causal model's window ends with the last position that is wanted of it.
        """
        size, room = len(self.ids), max(1, limit - self.opening - self.closing)
        end = size - self.closing
        last = max(self.opening, end - room)
        starts = [*range(self.opening, last, max(1, int(room * (1 - self.overlap)))), last]
        edges = [
            start + room if causal else (following + start + room) // 2
            for start, following in pairwise(starts)
        ]
        cuts = [0, *np.searchsorted(wanted, edges).tolist()] if edges else [0]
        for start, first, after in zip(starts, cuts, [*cuts[1:], len(wanted)], strict=True):
            if after == first:
                continue
            stop, shift = min(start + room, end), start - self.opening
            if trim and causal and not self.closing:
                stop = min(stop, wanted[after - 1] + 1)
            yield ModelInput(
                self._window(self.ids, start, stop),
                [position - shift for position in wanted[first:after]],
                range(offset + first, offset + after),
                self.types and self._window(self.types, start, stop),
            )

    def digest(self) -> bytes:
        """Return a key that is equal for passages that give the model the same inputs."""
        numbers = [self.opening, self.closing, len(self.ids), *self.ids, *(self.types or ())]
        numbers.append(round(100 * self.overlap))
        return hashlib.blake2b(np.array(numbers, np.int64).tobytes(), digest_size=16).digest()

    def _window(self, values: list[int], start: int, stop: int) -> list[int]:
        return values[: self.opening] + values[start:stop] + values[len(values) - self.closing :]
