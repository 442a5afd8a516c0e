"""Parquet, with the class names that Hugging Face datasets keeps in its metadata."""

import json
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace
from typing import Any

from conceptgrid.corpus import fields
from conceptgrid.corpus.datafile import DataFile, Format, Layout
from conceptgrid.corpus.records import Sentence, Text
from conceptgrid.corpus.sheets import SAMPLE_ROWS
from conceptgrid.corpus.textfile import check_size, seekable
from conceptgrid.errors import InputError

_BATCH_ROWS = 1024


@contextmanager
def _open(file: DataFile) -> Iterator[Any]:
    import pyarrow as pa
    import pyarrow.parquet as pq

    try:
        with seekable(file.path) as stream, pq.ParquetFile(stream) as table:
            groups = map(table.metadata.row_group, range(table.metadata.num_row_groups))
            size = sum(group.total_byte_size for group in groups)
            check_size(file.path, max(size, table.metadata.num_rows))
            yield table
    except InputError:
        raise
    except (pa.ArrowException, OSError, ValueError, OverflowError) as error:
        cause = str(error).strip().partition("\n")[0][:100]
        raise file.error(None, f"not a whole Parquet file ({cause}). Export it again.") from None


def _choose(file: DataFile, table: Any) -> fields.Choice:
    batch = next(table.iter_batches(SAMPLE_ROWS), None)
    if batch is None:
        raise file.error(None, "has no rows. Check the path.")
    rows = zip(*(column.to_pylist() for column in batch.columns), strict=True)
    return fields.choose(file, batch.schema.names, list(rows))


def _layout(file: DataFile) -> Layout:
    with _open(file) as table:
        return _choose(file, table).layout


def _class_names(table: Any, column: str) -> dict[int, str | None]:
    try:
        feature = json.loads(table.schema_arrow.metadata[b"huggingface"])["info"]["features"][
            column
        ]
        feature = feature[0] if isinstance(feature, list) else feature.get("feature", feature)
        # -1 is how that library marks an example with no label.
        return {-1: None, **dict(enumerate(feature["names"]))}
    except (LookupError, TypeError, ValueError, AttributeError):
        return {}


def _rows(file: DataFile, table: Any, columns: list[str]) -> Iterator[fields.Row]:
    names = _class_names(table, columns[-1]) if columns[1:] else {}
    number = size = 0
    for batch in table.iter_batches(_BATCH_ROWS, columns=columns):
        # Repeated values are stored once, so the metadata can understate the unpacked size.
        size += batch.nbytes
        check_size(file.path, size)
        for row in zip(*(batch[column].to_pylist() for column in columns), strict=True):
            number += 1
            if names and isinstance(row[1], list):
                row = (row[0], [names.get(tag, tag) for tag in row[1]])
            elif names:
                row = (row[0], names.get(row[1], row[1]))
            yield number, row


def _read(file: DataFile) -> Iterator[Sentence | Text]:
    with _open(file) as table:
        choice = _choose(file, table)
        names = table.schema_arrow.names
        columns = [names[at] for at in (choice.text, choice.labels) if at is not None]
        narrowed = replace(choice, text=0, labels=None if choice.labels is None else 1)
        yield from fields.records(file, narrowed, _rows(file, table, columns), "row")


FORMAT = Format(
    "Parquet",
    lambda file: file.magic[:5] == b"PAR1\x15",
    _layout,
    _read,
    (".parquet",),
    is_text=False,
)
