"""Parquet tables that are sorted by their first column, so that a part can be read alone."""

import json
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq

from conceptgrid.store.atomic import atomic, damaged
from conceptgrid.store.formats import check_format, stamp


def write_sorted(
    path: Path,
    kind: str,
    columns: Mapping[str, Any],
    group_rows: int,
    metadata: Mapping[str, Any] | None = None,
) -> None:
    """Write columns, of which the first ascends, in compressed groups of `group_rows`."""
    described = {"conceptgrid": json.dumps({**(metadata or {}), **stamp(kind)})}
    table = pa.table(dict(columns), metadata=described)
    encodings = {
        field.name: "BYTE_STREAM_SPLIT"
        if pa.types.is_floating(field.type)
        else "DELTA_BINARY_PACKED"
        for field in table.schema
        if pa.types.is_floating(field.type) or pa.types.is_integer(field.type)
    }
    with atomic(path) as scratch:
        pq.write_table(
            table,
            scratch,
            row_group_size=group_rows,
            compression="zstd",
            use_dictionary=[field.name for field in table.schema if field.type == pa.string()],
            column_encoding=encodings,
            write_statistics=table.column_names[:1],
            write_page_checksum=True,
        )


class SortedTable:
    """What `write_sorted` wrote. Only the row groups that hold the asked keys are read."""

    def __init__(self, path: Path, kind: str) -> None:
        self._path = path
        with self._checked():
            self._file = pq.ParquetFile(path, page_checksum_verification=True)
        stored = self._file.schema_arrow.metadata or {}
        self.metadata: dict[str, Any] = json.loads(stored.get(b"conceptgrid", b"{}"))
        check_format(kind, self.metadata, path)

    def __len__(self) -> int:
        return self._file.metadata.num_rows

    def read(self, *only: str) -> pa.Table:
        with self._checked():
            return self._file.read(list(only) or None, use_threads=False)

    def between(self, first: int, stop: int) -> pa.Table:
        """Read the rows whose key is at least `first` and below `stop`."""
        groups = [n for n, low, high in self._groups() if high >= first and low < stop]
        table = self._read_groups(groups)
        return table[slice(*np.searchsorted(table[0].to_numpy(), [first, stop]).tolist())]

    def batches(self, groups: int, keys: range | None = None) -> Iterator[pa.Table]:
        """Read all the rows, or those with a range of keys, some row groups at a time."""
        keys = range(-(2**31), 2**31) if keys is None else keys
        found = [n for n, low, high in self._groups() if high >= keys.start and low < keys.stop]
        for first in range(0, len(found), groups):
            table = self._read_groups(found[first : first + groups])
            start, stop = np.searchsorted(table[0].to_numpy(), [keys.start, keys.stop]).tolist()
            if start < stop:
                yield table[start:stop]

    def having(self, keys: np.ndarray) -> pa.Table:
        """Read the rows that have one of some ascending keys, one row group at a time."""
        found = [self._read_groups([])]
        for number, low, high in self._groups():
            if len(own := keys[np.searchsorted(keys, low) : np.searchsorted(keys, high, "right")]):
                table = self._read_groups([number])
                found.append(table.filter(np.isin(table[0].to_numpy(), own)))
        return pa.concat_tables(found)

    def _groups(self) -> Iterator[tuple[int, int, int]]:
        """Yield the number of each row group, with its lowest and its highest key."""
        for number in range(self._file.num_row_groups if len(self) else 0):
            keys = self._file.metadata.row_group(number).column(0).statistics
            yield number, keys.min, keys.max

    def _read_groups(self, numbers: Sequence[int]) -> pa.Table:
        with self._checked():
            return self._file.read_row_groups(numbers, use_threads=False)

    @contextmanager
    def _checked(self) -> Iterator[None]:
        try:
            yield
        except FileNotFoundError:
            raise damaged(self._path, "it is missing") from None
        except (OSError, pa.ArrowException) as error:
            raise damaged(self._path, str(error).rstrip(".")) from None
