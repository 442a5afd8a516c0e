"""Fills stores part by part, so that an interrupted job goes on where it stopped."""

import logging
import math
from collections.abc import Callable, Iterable, Mapping, Sequence
from pathlib import Path
from typing import Any

import numpy as np

from conceptgrid.progress import Progress
from conceptgrid.store.arrays import ArrayWriter
from conceptgrid.store.atomic import partial_path, require_space, resumable

log = logging.getLogger(__name__)

_CHUNK_BYTES = 2_000_000
_PART_BYTES = 100_000_000
_LARGEST_PART_BYTES = 400_000_000
_FILES = 250


Compute = Callable[[range], Iterable[np.ndarray]]
"""Given some rows, it returns their values for each store."""


def fill(
    writers: Sequence[ArrayWriter], compute: Compute, unit: str, parts: range | None = None
) -> None:
    """Write those of the parts that no earlier attempt finished, to stores of equally many rows."""
    rows = writers[0].parts
    left, progress = _begin(writers, unit, parts or range(len(rows)))
    for number in left:
        for writer, values in zip(writers, compute(rows[number]), strict=True):
            writer.write(number, values)
        progress.advance(len(rows[number]))


class Appender:
    """Fills stores of equally many rows from blocks of any size, which come in order.

    It holds one part of each store, and skips the parts that an earlier attempt finished.
    """

    def __init__(self, writers: Sequence[ArrayWriter], unit: str) -> None:
        self._writers, self._parts = writers, writers[0].parts
        left, self._progress = _begin(writers, unit, range(len(self._parts)))
        self._left, self._row = set(left), 0
        self._held: list[np.ndarray] = []

    def lacks(self, count: int) -> bool:
        """Return whether any of the next `count` rows is still to be written."""
        return bool(self._unwritten(count))

    def append(self, count: int, blocks: Sequence[np.ndarray]) -> None:
        """Add a (count, width) block to each store. If it `lacks` none, no blocks are needed."""
        for number in self._unwritten(count):
            part, row = self._parts[number], self._row
            start, stop = max(row, part.start), min(row + count, part.stop)
            if start == part.start:
                self._held = [np.empty((len(part), each.shape[1]), each.dtype) for each in blocks]
            for held, block in zip(self._held, blocks, strict=True):
                held[start - part.start : stop - part.start] = block[start - row : stop - row]
            if stop == part.stop:
                for writer in self._writers:
                    writer.write(number, self._held.pop(0))
                self._progress.advance(len(part))
        self._row += count

    def _unwritten(self, count: int) -> list[int]:
        size = len(self._parts[0])
        touched = range(self._row // size, math.ceil((self._row + count) / size)) if count else ()
        return [number for number in touched if number in self._left]


def _begin(writers: Sequence[ArrayWriter], unit: str, parts: range) -> tuple[list[int], Progress]:
    """Return the parts that are still to be written, and check that the disk has room for them."""
    rows = writers[0].parts
    left = [n for n in parts if not all(writer.has(n) for writer in writers)]
    count, row_bytes = sum(len(rows[n]) for n in left), sum(each.row_bytes for each in writers)
    if len(left) < len(parts):
        log.info(f"Resuming: {len(parts) - len(left)} of {len(parts)} parts are done")
    log.info(f"Extracting {count:,} {unit}: {count * row_bytes / 1e6:,.0f} MB")
    require_space(writers[0].path.parent, count * row_bytes)
    return left, Progress("Extracting", count, unit)


def fill_features(
    output: Path,
    stores: Mapping[Path, tuple[int, ...]],
    compute: Compute,
    attributes: Mapping[str, Any],
    unit: str,
    most_rows: int,
    first: str = "float32",
    then: Callable[[Path], None] = lambda folder: None,
) -> None:
    """Write stores of these shapes at `output` or inside it, in parts of about `most_rows`.

    `first` is the dtype of the first store; the others have float32. `then` may add files to the
    folder before it gets its name.
    """
    if not partial_path(output).exists():  # So that a refusal leaves nothing behind.
        require_space(output, np.dtype(first).itemsize * sum(map(math.prod, stores.values())))
    sizes = layout(next(iter(stores.values())), most_rows)
    with resumable(output) as folder:
        writers = [
            ArrayWriter(folder / path.relative_to(output), shape, *sizes, "float32" if n else first)
            for n, (path, shape) in enumerate(stores.items())
        ]
        fill(writers, compute, unit)
        for writer in writers:
            writer.finish("features", attributes)
        then(folder)


def layout(shape: tuple[int, ...], most_rows: int) -> tuple[int, int]:
    """Return how many rows a part and a chunk have.

    Parts grow with the store, because clusters limit the number of files.
    """
    row_bytes = 4 * math.prod(shape[1:])
    part_rows = min(most_rows, _PART_BYTES // row_bytes)
    part_rows = min(max(part_rows, shape[0] // _FILES), _LARGEST_PART_BYTES // row_bytes, shape[0])
    chunk_rows = max(1, min(_CHUNK_BYTES // row_bytes, part_rows))
    return max(1, math.ceil(part_rows / chunk_rows)) * chunk_rows, chunk_rows
