"""Fills feature stores, part by part, so that an interrupted job goes on where it stopped."""

import logging
import math
from collections.abc import Callable, Mapping, Sequence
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


def fill_stores(
    output: Path,
    stores: Mapping[Path, tuple[int, ...]],
    compute: Callable[[range], Sequence[np.ndarray]],
    attributes: Mapping[str, Any],
    unit: str,
    most_rows: int,
) -> None:
    """Write stores of these shapes, with equally many rows, at `output` or inside it.

    `compute(rows)` gives those rows of each store. A part has about `most_rows` rows at most.
    """
    rows = next(iter(stores.values()))[0]
    size = sum(map(math.prod, stores.values())) * 4
    log.info(f"Features of {rows:,} {unit} take {size / 1e6:,.0f} MB in {output}")
    written = sum(file.stat().st_size for file in partial_path(output).rglob("c.*"))
    require_space(output, size - written)

    part_rows, chunk_rows = _layout(next(iter(stores.values())), most_rows)
    with resumable(output) as folder:
        writers = [
            ArrayWriter(folder / path.relative_to(output), shape, part_rows, chunk_rows)
            for path, shape in stores.items()
        ]
        todo = [
            (number, part)
            for number, part in enumerate(writers[0].parts)
            if not all(writer.has(number) for writer in writers)
        ]
        if (done := len(writers[0].parts) - len(todo)) > 0:
            log.info(f"Resuming: {done} of {len(writers[0].parts)} parts are done")
        progress = Progress("Features", sum(len(part) for _, part in todo), unit)
        for number, part in todo:
            for writer, values in zip(writers, compute(part), strict=True):
                writer.write(number, values)
            progress.advance(len(part))
        for writer in writers:
            writer.finish("features", attributes)


def _layout(shape: tuple[int, ...], most_rows: int) -> tuple[int, int]:
    """Rows of a part and of a chunk. Parts grow with the store, as clusters limit file counts."""
    row_bytes = 4 * math.prod(shape[1:])
    part_rows = min(most_rows, _PART_BYTES // row_bytes)
    part_rows = min(max(part_rows, shape[0] // _FILES), _LARGEST_PART_BYTES // row_bytes, shape[0])
    chunk_rows = max(1, min(_CHUNK_BYTES // row_bytes, part_rows))
    return max(1, math.ceil(part_rows / chunk_rows)) * chunk_rows, chunk_rows
