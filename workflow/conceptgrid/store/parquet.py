"""Parquet tables that carry their format version and provenance."""

import json
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import pyarrow as pa
import pyarrow.parquet as pq

from conceptgrid.store.atomic import atomic, damaged
from conceptgrid.store.formats import check_format, stamp


def write_columns(
    path: Path, kind: str, columns: Mapping[str, Any], metadata: Mapping[str, Any] | None = None
) -> None:
    described = {"conceptgrid": json.dumps({**stamp(kind), **(metadata or {})})}
    with atomic(path) as scratch:
        pq.write_table(
            pa.table(dict(columns), metadata=described), scratch, write_page_checksum=True
        )


def read_columns(path: Path, kind: str, *only: str) -> tuple[pa.Table, dict[str, Any]]:
    """Read the table at `path`, or `only` some of its columns, and its metadata."""
    try:
        table = pq.ParquetFile(path, page_checksum_verification=True).read(list(only) or None)
    except (OSError, pa.ArrowException) as error:
        raise damaged(path, str(error).rstrip(".")) from None
    metadata = json.loads((table.schema.metadata or {}).get(b"conceptgrid", b"{}"))
    check_format(kind, metadata, path)
    return table, metadata
