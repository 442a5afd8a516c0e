"""Fills stores part by part, so that an interrupted job goes on where it stopped."""

import logging
import math
from collections.abc import Callable, Iterable, Mapping, Sequence
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np
import pyarrow as pa

from conceptgrid.corpus.words.stored import StoredPassages, words_in
from conceptgrid.models.text.inputs import Encoded
from conceptgrid.progress import Progress
from conceptgrid.store.arrays import ArrayWriter
from conceptgrid.store.atomic import partial_path, require_space, resumable

if TYPE_CHECKING:
    from conceptgrid.models.runtime import Runtime

log = logging.getLogger(__name__)

_CHUNK_BYTES = 2_000_000
_PART_BYTES = 100_000_000
_LARGEST_PART_BYTES = 400_000_000
_FILES = 250


Compute = Callable[[range], Iterable[np.ndarray]]
"""From some rows to their values in each store."""


def fill(
    writers: Sequence[ArrayWriter], compute: Compute, unit: str, parts: range | None = None
) -> None:
    """Write those of the parts that no earlier attempt finished, to stores of equally many rows."""
    rows = writers[0].parts
    parts = parts or range(len(rows))
    left = [n for n in parts if not all(writer.has(n) for writer in writers)]
    count, row_bytes = sum(len(rows[n]) for n in left), sum(each.row_bytes for each in writers)
    if len(left) < len(parts):
        log.info(f"Resuming: {len(parts) - len(left)} of {len(parts)} parts are done")
    log.info(f"Extracting {count:,} {unit}: {count * row_bytes / 1e6:,.0f} MB")
    require_space(writers[0].path.parent, count * row_bytes)
    progress = Progress("Extracting", count, unit)
    for number in left:
        for writer, values in zip(writers, compute(rows[number]), strict=True):
            writer.write(number, values)
        progress.advance(len(rows[number]))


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

    `first` is the type of the first, and `then` may add to the folder before it gets its name.
    """
    if not partial_path(output).exists():  # So that a refusal leaves nothing behind.
        require_space(output, np.dtype(first).itemsize * sum(map(math.prod, stores.values())))
    layout = _layout(next(iter(stores.values())), most_rows)
    with resumable(output) as folder:
        writers = [
            ArrayWriter(
                folder / path.relative_to(output), shape, *layout, "float32" if n else first
            )
            for n, (path, shape) in enumerate(stores.items())
        ]
        fill(writers, compute, unit)
        for writer in writers:
            writer.finish("features", attributes)
        then(folder)


def encode_part(bounds: np.ndarray, encode: Callable[[range], Encoded], rows: range) -> Encoded:
    """Encode some rows of texts, of which number n has those from bounds[n] to bounds[n + 1]."""
    first, last = np.searchsorted(bounds, [rows.start, rows.stop - 1], side="right") - 1
    own = range(rows.start - bounds[first], rows.stop - bounds[first])
    return encode(range(first, last + 1)).part(own)


def table_encoder(runtime: "Runtime", table: pa.Table) -> Callable[[range], Encoded]:
    """Return what encodes some rows of a table of words, which stays in Arrow's form."""
    passages = StoredPassages(table)

    def encode(start: int, stop: int) -> Encoded:
        return runtime.encode_rows(words_in(table[start:stop], passages))

    if passages:
        return lambda rows: encode(rows.start, rows.stop)
    bounds = np.flatnonzero(np.diff(table["sentence"].to_numpy(), prepend=-1, append=-1))
    return partial(encode_part, bounds, lambda some: encode(bounds[some.start], bounds[some.stop]))


def vectors_of(
    runtime: "Runtime",
    encode: Callable[[range], Encoded],
    layers: Sequence[int],
    pooling: str = "mean",
) -> Compute:
    def compute(rows: range) -> Iterable[np.ndarray]:
        vectors = runtime.vectors(encode(rows), layers, pooling)
        return (vectors.pop(layer) for layer in layers)

    return compute


def _layout(shape: tuple[int, ...], most_rows: int) -> tuple[int, int]:
    """Rows of a part and of a chunk. Parts grow with the store, as clusters limit file counts."""
    row_bytes = 4 * math.prod(shape[1:])
    part_rows = min(most_rows, _PART_BYTES // row_bytes)
    part_rows = min(max(part_rows, shape[0] // _FILES), _LARGEST_PART_BYTES // row_bytes, shape[0])
    chunk_rows = max(1, min(_CHUNK_BYTES // row_bytes, part_rows))
    return max(1, math.ceil(part_rows / chunk_rows)) * chunk_rows, chunk_rows
