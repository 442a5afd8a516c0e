"""The features of many texts, read a block at a time so that they need not fit in memory."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from itertools import chain, groupby, pairwise
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np

from conceptgrid.activations.recipe import pool, pool_blocks
from conceptgrid.activations.stored_texts import Examples
from conceptgrid.store.atomic import damaged

if TYPE_CHECKING:
    from conceptgrid.store.arrays import StoredArray

Texts = Sequence[Any]
"""For each text, its features as a (rows, width) array or a `LongText`.

A baseline that reads no states gets the texts themselves.
"""

_BLOCK_BYTES = 16_000_000
_BLOCKS_SHUFFLED_TOGETHER = 8
_LONG_TEXT_PIECES, PIECES_AT_ONCE = 2048, 8192


@dataclass(frozen=True)
class LongText:
    """The (pieces, width) states of a long text, which stay in their store until it is sliced."""

    array: "StoredArray"
    rows: range

    def __len__(self) -> int:
        return len(self.rows)

    def __getitem__(self, pieces: slice) -> np.ndarray:
        rows = self.rows[pieces]
        return self.array[rows.start : rows.stop]

    @property
    def shape(self) -> tuple[int, ...]:
        return len(self), self.array.shape[1]

    def copy(self) -> "LongText":
        return self


Segment = tuple[int, slice]
"""The number of a text, and some of its pieces."""


def segments(texts: Texts) -> list[list[Segment]]:
    """Divide the pieces of some texts, in order, into groups of at most `PIECES_AT_ONCE`."""
    groups: list[list[Segment]] = []
    room = 0
    for number, text in enumerate(texts):
        for start in range(0, len(text), PIECES_AT_ONCE):
            size = min(PIECES_AT_ONCE, len(text) - start)
            if size > room:
                groups.append([])
                room = PIECES_AT_ONCE
            groups[-1].append((number, slice(start, start + size)))
            room -= size
    return groups


def piece_blocks(texts: Texts) -> Iterator[np.ndarray]:
    """Yield the pieces of some texts in order, as new (pieces, width) arrays of bounded size."""
    for group in segments(texts):
        yield np.concatenate([texts[number][pieces] for number, pieces in group])


class Features:
    """Consecutive texts. Whether they are held in memory never changes what is read, or when."""

    def __init__(
        self,
        read: Callable[[int, int], Texts],
        costs: np.ndarray,
        pooled_bytes: int | None = None,
        memory: int = 0,
    ) -> None:
        """`read(start, stop)` gives those texts, and reads `costs` bytes for each of them.

        If it pools them, each text then takes only `pooled_bytes`. What was read is held if all
        the texts fit in `memory`.
        """
        self._read, self._costs, self._pooled_bytes = read, costs, pooled_bytes
        size = pooled_bytes * len(costs) if pooled_bytes else int(costs.sum())
        self.held_bytes = size if size <= memory else 0
        starts = np.unique((np.cumsum(costs) - costs) // _BLOCK_BYTES, return_index=True)[1]
        self._blocks = [
            range(a, b) for a, b in zip(starts, [*starts[1:], len(costs)], strict=False)
        ]
        self._held: dict[int, Texts] = {}

    @classmethod
    def of(cls, texts: Texts | np.ndarray) -> "Features":
        costs = np.array([getattr(text, "nbytes", 0) for text in texts], dtype=np.int64)
        return cls(lambda start, stop: list(texts[start:stop]), costs)

    def __len__(self) -> int:
        return len(self._costs)

    def __iter__(self) -> Iterator[Texts]:
        return map(self._block, range(len(self._blocks)))

    def part(self, rows: range, memory: int = 0) -> "Features":
        return Features(
            lambda start, stop: self._read(rows.start + start, rows.start + stop),
            self._costs[rows.start : rows.stop],
            self._pooled_bytes,
            memory,
        )

    def take(self, rows: np.ndarray, memory: int = 0) -> "Features":
        """Return some of the texts. The `rows` must ascend."""
        blocks = np.cumsum(self._costs) // _BLOCK_BYTES

        def read(start: int, stop: int) -> Texts:
            some = rows[start:stop]
            runs = np.split(some, np.flatnonzero(np.diff(blocks[some])) + 1)
            found = ((run - run[0], self._read(run[0], run[-1] + 1)) for run in runs)
            return [texts[n].copy() for run, texts in found for n in run]

        return Features(read, self._costs[rows], self._pooled_bytes, memory)

    @property
    def shape(self) -> tuple[int, ...]:
        """(rows, width) of the first text."""
        return self._read(0, 1)[0].shape

    def shuffled(self, size: int, rng: np.random.Generator) -> Iterator[tuple[np.ndarray, Texts]]:
        """Yield the numbers and the features of random batches, which hold every text once."""
        order = rng.permutation(len(self._blocks))
        waiting: list[tuple[int, np.ndarray]] = []
        for start in range(0, len(order), _BLOCKS_SHUFFLED_TOGETHER):
            group = order[start : start + _BLOCKS_SHUFFLED_TOGETHER]
            texts = [
                pair for n in group for pair in zip(self._blocks[n], self._block(n), strict=True)
            ]
            waiting += [texts[index] for index in rng.permutation(len(texts))]
            last = start + len(group) == len(order)
            whole = len(waiting) if last else len(waiting) - len(waiting) % size
            for first in range(0, whole, size):
                numbers, values = zip(*waiting[first : first + size], strict=True)
                yield np.array(numbers), values
            # Copied, since a view would keep its whole block in memory.
            waiting = [(number, values.copy()) for number, values in waiting[whole:]]
            del texts

    def matrix(self, count: int | None = None) -> np.ndarray:
        """Return the first `count` texts as a new (texts, rows * width) array."""
        count = len(self) if count is None else min(count, len(self))
        matrix = np.empty((count, np.prod(self.shape)), np.float32)
        for number, rows in enumerate(self._blocks):
            if rows.start >= count:
                break
            for row, values in zip(matrix[rows.start :], self._block(number), strict=False):
                row[:] = values.ravel()
        return matrix

    def _block(self, number: int) -> Texts:
        if number in self._held:
            return self._held[number]
        texts = self._read(self._blocks[number].start, self._blocks[number].stop)
        if self.held_bytes:
            texts = [each[:] if isinstance(each, LongText) else each for each in texts]
            self._held[number] = texts
        return texts


def open_features(store: Path, examples: Examples, kind: str = "pieces") -> Features:
    """Open all the texts' features. A store of pieces is pooled as `kind` says when it is read."""
    # Not at the top: baselines that read only the texts need not wait for Zarr to load.
    from conceptgrid.activations import compact
    from conceptgrid.store.arrays import StoredArray

    output = store.parent if store.parent.name.startswith("layers-") else store
    whole = not (store / compact.EMBEDDINGS).exists()
    array = StoredArray(store, "features", output) if whole else compact.CompactWindows(store)
    by_text = len(array.shape) == 3
    bounds = np.arange(len(examples) + 1) if by_text else examples.bounds
    if len(array) != bounds[-1]:
        raise damaged(output, f"it has {len(array):,} rows where {bounds[-1]:,} belong")

    def read(start: int, stop: int) -> Texts:
        if isinstance(array, StoredArray) and not by_text:
            return _read_pieces(array, bounds[start : stop + 1], kind)
        return list(array[start:stop])

    row_bytes = 4 * int(np.prod(array.shape[1:]))
    pooled = not by_text and kind != "pieces"
    return Features(read, np.diff(bounds) * row_bytes, row_bytes if pooled else None)


def _read_pieces(array: "StoredArray", bounds: np.ndarray, kind: str) -> Texts:
    """Read consecutive texts. Short ones are read together, and a long one never all at once."""
    texts: list[Any] = []
    for is_long, run in groupby(
        pairwise(bounds.tolist()), lambda x: x[1] - x[0] > _LONG_TEXT_PIECES
    ):
        spans = list(run)
        if is_long:
            texts += (_pooled(LongText(array, range(*span)), kind) for span in spans)
        else:
            first, values = spans[0][0], array[spans[0][0] : spans[-1][1]]
            texts += (pool(values[start - first : stop - first], kind) for start, stop in spans)
    return texts


def _pooled(text: LongText, kind: str) -> LongText | np.ndarray:
    if kind == "pieces":
        return text
    return text[-1:] if kind == "last" else pool_blocks(piece_blocks([text]), kind)


def flatten(texts: Texts) -> np.ndarray:
    """Return the features as (texts, rows * width)."""
    return np.stack(texts).reshape(len(texts), -1)


@dataclass(frozen=True)
class Scaler:
    """Standardises features by their mean and standard deviation."""

    mean: np.ndarray
    scale: np.ndarray

    @classmethod
    def fit(cls, features: Features, per_piece: bool = False) -> "Scaler":
        """Find (rows, width) statistics over texts, or (width,) ones over all their pieces."""
        count, total, squares = 0, np.zeros(()), np.zeros(())
        origin = None
        blocks = (piece_blocks(texts) if per_piece else [np.stack(texts)] for texts in features)
        for values in chain.from_iterable(blocks):
            # Sums about a typical value, so that a large mean does not drown a small variance.
            origin = values.mean(axis=0) if origin is None else origin
            values -= origin
            count += len(values)
            total = total + values.sum(axis=0, dtype=np.float64)
            squares = squares + np.square(values, out=values).sum(axis=0, dtype=np.float64)
        assert origin is not None
        mean = origin + total / count
        scale = np.sqrt(np.maximum(squares / count - (total / count) ** 2, 0))
        # A feature that varies by rounding alone must not be blown up into noise.
        scale[scale <= 1e-5 * (np.abs(mean) + scale.mean())] = 1
        return cls(mean.astype(np.float32), scale.astype(np.float32))

    def apply(self, matrix: np.ndarray) -> np.ndarray:
        """Standardise (texts, rows * width) in place."""
        matrix -= self.mean.ravel()
        matrix /= self.scale.ravel()
        return matrix
