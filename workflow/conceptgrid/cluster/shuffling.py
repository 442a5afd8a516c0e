"""Random batches from rows that need not fit in memory."""

from collections.abc import Iterator
from typing import Any

import numpy as np

_CHUNK_ROWS, _CHUNKS_AT_ONCE = 1024, 24


def shuffled(
    X: Any, size: int, rng: np.random.Generator
) -> Iterator[tuple[np.ndarray, np.ndarray]]:
    """Every row once, as (numbers, float32 rows). Chunks are drawn at random, and mixed in groups.

    `size` divides 1,024, so that only the matrix's last chunk makes a short batch.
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
