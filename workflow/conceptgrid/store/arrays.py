"""Zarr arrays that are written in resumable parts and never read back damaged.

Each part is one shard file of whole rows, so a store has few files and separate jobs can write
separate parts. Every chunk carries a checksum. Zarr reads an absent shard as zeros, so the reader
compares the shards it touches with the sizes recorded when the store was finished. It also
compares their seals, since a shard that was swapped or rewritten passes its own checksums.
"""

import math
import os
import zlib
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any, BinaryIO

import google_crc32c
import numpy as np
import zarr
from zarr.codecs import Crc32cCodec

from conceptgrid.errors import InputError
from conceptgrid.store.atomic import atomic, damaged, is_passing
from conceptgrid.store.formats import check_format, stamp


def _shard(path: Path, part: int, dimensions: int) -> Path:
    return path / ".".join(["c", str(part), *["0"] * (dimensions - 1)])


def _seal(path: Path, part: int, array: zarr.Array) -> int:
    """Combine the checksums of a shard's chunks into one number, without reading the chunks."""
    # Nothing is compressed, so the chunks are of one size. Each ends in its sum.
    size = math.prod(array.chunks) * array.dtype.itemsize + 4
    part_rows = (array.shards or array.chunks)[0]
    chunks = math.ceil(min(part_rows, array.shape[0] - part * part_rows) / array.chunks[0])
    with _shard(path, part, array.ndim).open("rb") as file:
        sums = [os.pread(file.fileno(), 4, (n + 1) * size - 4) for n in range(chunks)]
    return zlib.crc32(b"".join(sums))


def _checked(file: BinaryIO, start: int, size: int) -> memoryview:
    """Read and check these bytes of a shard, and return them without their final checksum."""
    data = os.pread(file.fileno(), size, start)
    body = np.frombuffer(data, np.uint8)[:-4]
    if len(data) < size or google_crc32c.value(body) != int.from_bytes(data[-4:], "little"):
        raise ValueError("The checksum differs.")
    return body.data


class ArrayWriter:
    """Writes, or goes on writing, an array of `shape` in parts of `part_rows` rows."""

    def __init__(
        self,
        path: Path,
        shape: tuple[int, ...],
        part_rows: int,
        chunk_rows: int,
        dtype: str = "float32",
        name: str | None = None,
    ) -> None:
        """`chunk_rows`, the least that a read can fetch, must divide `part_rows`.

        `name` is what errors call the array; by default, its path.
        """
        self.path, self._name = path, name or str(path)
        self.row_bytes = math.prod(shape[1:]) * np.dtype(dtype).itemsize
        self.parts = [
            range(start, min(start + part_rows, shape[0]))
            for start in range(0, shape[0], part_rows)
        ]
        if not (path / "zarr.json").exists():
            # Made aside and moved in, since another job may be creating the same array.
            with atomic(path / "zarr.json") as scratch:
                metadata: dict[str, Any] = {}
                zarr.create_array(
                    metadata,
                    shape=shape,
                    dtype=dtype,
                    shards=(part_rows, *shape[1:]),
                    chunks=(chunk_rows, *shape[1:]),
                    compressors=Crc32cCodec(),
                    chunk_key_encoding={"name": "default", "separator": "."},
                )
                scratch.write_bytes(metadata["zarr.json"].to_bytes())
        self._array = zarr.open_array(path, mode="r+").with_config({"write_empty_chunks": True})

    def has(self, part: int) -> bool:
        """Whether an earlier attempt finished this part."""
        shard, rows = _shard(self.path, part, self._array.ndim), self.parts[part]
        if not shard.exists():
            return False
        try:
            self._array[rows.start : rows.stop]
        except MemoryError:
            raise
        except Exception as error:  # Zarr has no one error type for a cut or altered shard.
            if is_passing(error) or isinstance(error, PermissionError):
                raise
            shard.unlink()
            return False
        return shard.stat().st_size > 0

    def write(self, part: int, values: np.ndarray) -> None:
        with np.errstate(over="ignore"):
            stored = values.astype(self._array.dtype, copy=False)
        if not np.isfinite(stored).all():
            if not np.isfinite(values).all():
                raise InputError(f"{self._name}: the model gave NaN or infinity.")
            raise InputError(
                f"{self._name}: a value of {np.abs(values).max():.3g} overflows {stored.dtype}. "
                "Set `storage: float32`."
            )
        rows = self.parts[part]
        self._array[rows.start : rows.stop] = stored

    def finish(self, kind: str, attributes: Mapping[str, Any]) -> None:
        """Mark the array as whole. It cannot be read before."""
        for leftover in self.path.glob("*.partial*"):
            leftover.unlink()
        shards = [_shard(self.path, part, self._array.ndim) for part in range(len(self.parts))]
        recorded = {
            "shard_bytes": [shard.stat().st_size for shard in shards],
            "shard_seals": [_seal(self.path, part, self._array) for part in range(len(shards))],
        }
        self._array.update_attributes({**stamp(kind), **attributes, **recorded})


class StoredArray:
    """A finished array. `array[a:b]` gives those rows in float32, or an error that names it."""

    dtype = np.dtype(np.float32)

    def __init__(self, path: Path, kind: str, output: Path | None = None) -> None:
        """`output` is the folder to remove for a rebuild, if that is more than `path`."""
        self.path, self._output = path, output or path
        if not self._output.exists():
            raise InputError(
                f"The store {self._output} was removed. To make it again, repeat your "
                "`conceptgrid run` command with that path as its first argument."
            )
        try:
            self._array = zarr.open_array(path, mode="r")
        except Exception as error:  # Zarr has no one error type for a damaged array.
            raise self._damaged(f"it does not open ({error})") from None
        self.attributes: dict[str, Any] = dict(self._array.attrs)
        check_format(kind, self.attributes, path)
        self.shape: tuple[int, ...] = self._array.shape
        self._part_rows = (self._array.shards or self._array.chunks)[0]
        self._check_shards(0, len(self))
        for part, seal in enumerate(self.attributes.get("shard_seals", ())):
            if _seal(path, part, self._array) != seal:
                raise self._damaged(
                    f"its shard {_shard(path, part, len(self.shape)).name} was altered"
                )

    def __len__(self) -> int:
        return self.shape[0]

    def __getitem__(self, rows: slice) -> np.ndarray:
        start, stop, step = rows.indices(len(self))
        self._check_shards(start, stop)
        values = np.empty((max(0, stop - start), *self.shape[1:]), self.dtype)
        try:
            for first, chunk in self._chunks(start, stop):
                low, high = max(start, first), min(stop, first + len(chunk))
                values[low - start : high - start] = chunk[low - first : high - first]
        except (OSError, ValueError) as error:
            raise self._damaged(f"rows {start} to {stop} fail their checksum") from error
        return values[::step]

    def _chunks(self, start: int, stop: int) -> Iterator[tuple[int, np.ndarray]]:
        """Yield each chunk's first row and values. Zarr's own reading is several times slower."""
        shape, dtype = self._array.chunks, self._array.dtype.newbyteorder("<")
        index_bytes = 16 * (self._part_rows // shape[0]) + 4  # Each chunk's start and size.
        for part in range(start // self._part_rows, math.ceil(stop / self._part_rows)):
            with _shard(self.path, part, len(shape)).open("rb") as file:
                end = self.attributes["shard_bytes"][part]
                index = np.frombuffer(_checked(file, end - index_bytes, index_bytes), "<u8")
                for number, place in enumerate(index.reshape(-1, 2).tolist()):
                    first = part * self._part_rows + number * shape[0]
                    if start - shape[0] < first < stop:
                        yield first, np.frombuffer(_checked(file, *place), dtype).reshape(shape)

    def _check_shards(self, start: int, stop: int) -> None:
        for part in range(start // self._part_rows, math.ceil(stop / self._part_rows)):
            shard = _shard(self.path, part, len(self.shape))
            if not shard.exists():
                raise self._damaged(f"its shard {shard.name} is missing")
            if shard.stat().st_size != self.attributes["shard_bytes"][part]:
                raise self._damaged(f"its shard {shard.name} has changed in size")

    def _damaged(self, cause: str) -> InputError:
        return damaged(
            self._output, cause if self._output == self.path else f"{self.path.name}: {cause}"
        )


class SelectedRows:
    """Some rows of a stored array, in ascending order, read only as they are sliced.

    With `lengths`, each is the mean of that many rows from there on: a phrase's vector.
    """

    _BLOCK = 8192

    def __init__(
        self, array: StoredArray, rows: np.ndarray, lengths: np.ndarray | None = None
    ) -> None:
        self._array, self._rows = array, rows
        self._lengths = np.ones_like(rows) if lengths is None else lengths
        self.shape, self.dtype = (len(rows), *array.shape[1:]), array.dtype

    def __len__(self) -> int:
        return self.shape[0]

    def __getitem__(self, selection: slice) -> np.ndarray:
        rows, lengths = self._rows[selection], self._lengths[selection]
        if len(rows) and (np.diff(rows) == 1).all() and (lengths == 1).all():
            return self._array[rows[0] : rows[-1] + 1]
        values = np.empty((len(rows), *self.shape[1:]), self.dtype)
        # Block by block, so that a sparse selection never holds all the rows that it spans.
        for block in np.unique(rows // self._BLOCK):
            first, last = np.searchsorted(rows, [block * self._BLOCK, (block + 1) * self._BLOCK])
            values[first:last] = self._means(rows[first:last], lengths[first:last])
        return values

    def _means(self, rows: np.ndarray, lengths: np.ndarray) -> np.ndarray:
        read, starts = self._array[rows[0] : (rows + lengths).max()], rows - rows[0]
        means = read[starts]
        for length in np.unique(lengths[lengths > 1]).tolist():
            phrases = lengths == length
            means[phrases] = sum(read[starts[phrases] + n] for n in range(length)) / length
        return means
