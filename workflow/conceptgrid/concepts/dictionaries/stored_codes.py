"""Stored codes: a Parquet table with a list of units and a list of strengths for each row."""

import json
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import pyarrow as pa
import pyarrow.parquet as pq

from conceptgrid.cluster.codes import Codes, as_codes
from conceptgrid.store.atomic import atomic
from conceptgrid.store.formats import stamp


def write_codes(
    path: Path,
    codes: Codes,
    columns: Mapping[str, Any] | None = None,
    metadata: Mapping[str, Any] | None = None,
) -> None:
    """Write (rows, units) codes without loss, beside further `columns` of one value a row."""
    codes, columns = as_codes(codes), dict(columns or {})
    lists = {
        name: pa.LargeListArray.from_arrays(codes.indptr, pa.array(values, kind))
        for name, values, kind in (
            ("units", codes.indices, pa.int32()),
            ("strengths", codes.data, pa.float32()),
        )
    }
    about = {**(metadata or {}), **stamp("codes"), "n_units": codes.shape[1]}
    with atomic(path) as scratch:
        # The high bytes of units and strengths hardly vary, so they compress once they are apart.
        pq.write_table(
            pa.table(columns | lists, metadata={"conceptgrid": json.dumps(about)}),
            scratch,
            compression="zstd",
            use_dictionary=list(columns),
            column_encoding={f"{name}.list.element": "BYTE_STREAM_SPLIT" for name in lists},
            write_page_checksum=True,
        )


def codes_in(table: pa.Table, metadata: Mapping[str, Any]) -> Codes:
    """Give the codes of a table that `write_codes` wrote."""
    units, strengths = (table[name].combine_chunks() for name in ("units", "strengths"))
    parts = (strengths.values, units.values, units.offsets)
    return as_codes(tuple(each.to_numpy() for each in parts), (len(table), metadata["n_units"]))
