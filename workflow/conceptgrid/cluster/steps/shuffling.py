"""Random batches from rows that need not fit in memory."""

from collections.abc import Iterator
from typing import Any

import numpy as np

_CHUNK_ROWS, _CHUNKS_AT_ONCE = 1024, 24


def shuffled(
    X: Any, size: int, rng: np.random.Generator
) -> Iterator[tuple[np.ndarray, np.ndarray]]:
    """Yield every row once, in batches of the rows' numbers and their float32 values.

    Chunks of rows are drawn at random, and mixed in groups. `size` must divide 1,024, so that only
    the last chunk of the matrix makes a short batch.
    """
    count, width = X.shape
    starts = rng.permutation(np.arange(0, count, _CHUNK_ROWS)).tolist()
    groups = (starts[n : n + _CHUNKS_AT_ONCE] for n in range(0, len(starts), _CHUNKS_AT_ONCE))
    held = np.empty((min(count, _CHUNK_ROWS * _CHUNKS_AT_ONCE), width), np.float32)
    for group in groups:
        numbers: list[int] = []
        for start in group:
            stop = min(start + _CHUNK_ROWS, count)
            held[len(numbers) : len(numbers) + stop - start] = X[start:stop]
            numbers += range(start, stop)
        order, rows = rng.permutation(len(numbers)), np.array(numbers)
        for batch in np.split(order, range(size, len(order), size)):
            yield rows[batch], held[batch]
