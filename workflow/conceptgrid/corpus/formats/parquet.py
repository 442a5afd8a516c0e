"""Parquet and Arrow, with the class names that Hugging Face datasets keeps in their metadata."""

import json
from collections.abc import Generator, Iterator
from contextlib import closing
from itertools import islice
from typing import Any

from conceptgrid.corpus.files.datafile import SAMPLE_ROWS, DataFile, Format
from conceptgrid.corpus.files.textfile import check_size, seekable
from conceptgrid.corpus.records import Sentence, Text
from conceptgrid.corpus.tables import objects
from conceptgrid.corpus.tables.objects import Object
from conceptgrid.corpus.tables.rows import records
from conceptgrid.errors import InputError

_ARROW_FILE, _ARROW_STREAM = b"ARROW1\0\0", b"\xff\xff\xff\xff"


def _batches(file: DataFile, stream: Any, columns: list[str] | None) -> Iterator[Any]:
    import pyarrow as pa
    import pyarrow.parquet as pq

    if file.magic.startswith(_ARROW_STREAM):
        return pa.ipc.open_stream(stream)
    if file.magic == _ARROW_FILE:
        reader = pa.ipc.open_file(stream)
        return map(reader.get_batch, range(reader.num_record_batches))
    table = pq.ParquetFile(stream)
    groups = map(table.metadata.row_group, range(table.metadata.num_row_groups))
    check_size(file.path, max(sum(x.total_byte_size for x in groups), table.metadata.num_rows))
    batches = table.iter_batches(SAMPLE_ROWS, columns=columns)
    return (batch.replace_schema_metadata(table.schema_arrow.metadata) for batch in batches)


def _objects(
    file: DataFile, columns: list[str] | None = None, labels: str = ""
) -> Generator[Object, None, None]:
    """Yield the rows. The column `labels` is given their names."""
    import pyarrow as pa

    size, names = 0, None
    try:
        with seekable(file.path) as stream:
            for batch in _batches(file, stream, columns):
                # Repeated values are stored once, so the metadata can understate the size.
                size += batch.nbytes
                check_size(file.path, size)
                batch.validate(full=True)
                if names is None:
                    names = _class_names(batch.schema, labels)
                for row in (batch.select(columns) if columns else batch[:SAMPLE_ROWS]).to_pylist():
                    if names:
                        row[labels] = _renamed(row[labels], names)
                    yield row
    except InputError:
        raise
    except (pa.ArrowException, OSError, ValueError, OverflowError) as error:
        cause = str(error).strip().partition("\n")[0][:100]
        raise file.error(
            None, f"not a whole Parquet or Arrow file ({cause}). Export it again."
        ) from None


def _class_names(schema: Any, column: str) -> dict[int, str | None]:
    try:
        feature = json.loads(schema.metadata[b"huggingface"])["info"]["features"][column]
        feature = feature[0] if isinstance(feature, list) else feature.get("feature", feature)
        # -1 is how that library marks an example with no label.
        return {-1: None, **dict(enumerate(feature["names"]))}
    except (LookupError, TypeError, ValueError, AttributeError):
        return {}


def _renamed(value: Any, names: dict[int, str | None]) -> Any:
    return [names.get(x, x) for x in value] if isinstance(value, list) else names.get(value, value)


def _choose(file: DataFile) -> objects.Annotation:
    with closing(_objects(file)) as rows:
        return objects.choose(file, list(islice(rows, SAMPLE_ROWS)))


def _read(file: DataFile) -> Iterator[Sentence | Text]:
    chosen = _choose(file)
    columns = [keys[0] for keys in (chosen.text, chosen.labels, *chosen.more.values()) if keys]
    found = enumerate(_objects(file, list(dict.fromkeys(columns)), *chosen.labels[:1]), 1)
    return records(file, chosen.choice, objects.rows(file, chosen, found), "row")


FORMAT = Format(
    "Parquet or Arrow",
    lambda file: file.magic.startswith((b"PAR1\x15", _ARROW_FILE, _ARROW_STREAM)),
    lambda file: _choose(file).choice.layout,
    _read,
    (".parquet", ".arrow", ".feather"),
    is_text=False,
    is_table=True,
)
