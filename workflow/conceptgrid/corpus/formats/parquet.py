"""Parquet and Arrow, with the class names that Hugging Face datasets keeps in their metadata."""

import json
import re
import sys
from collections import deque
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from typing import Any

from conceptgrid.corpus.files.blocks import Cutting
from conceptgrid.corpus.files.datafile import SAMPLE_BYTES, SAMPLE_ROWS, DataFile, Format, once
from conceptgrid.corpus.files.textfile import check_size, is_packed, seekable
from conceptgrid.corpus.records import Sentence, Text
from conceptgrid.corpus.tables import objects
from conceptgrid.corpus.tables.objects import Object
from conceptgrid.corpus.tables.rows import records
from conceptgrid.errors import InputError

_ARROW_FILE, _ARROW_STREAM = b"ARROW1\0\0", b"\xff\xff\xff\xff"
_ALL = range(sys.maxsize)
_BULKY = re.compile(r"\A\w*binary|: \w*binary|list<\w+: (half)?(float|double)")


@contextmanager
def _opened(file: DataFile, mapped: bool = False) -> Iterator[Any]:
    """Open a `ParquetFile`, or a reader of Arrow. `mapped` lets that skip batches unread."""
    import pyarrow as pa
    import pyarrow.parquet as pq

    is_arrow = file.magic.startswith((_ARROW_STREAM, _ARROW_FILE))
    mapped = mapped and is_arrow and not is_packed(file.path)
    try:
        with pa.memory_map(str(file.path)) if mapped else seekable(file.path) as stream:
            if not is_arrow:
                # Without a buffer, each column of a row group is read whole.
                yield pq.ParquetFile(stream, buffer_size=2**20, pre_buffer=False)
            else:
                yield (pa.ipc.open_file if file.magic == _ARROW_FILE else pa.ipc.open_stream)(
                    stream
                )
    except InputError:
        raise
    except (pa.ArrowException, OSError, ValueError, OverflowError) as error:
        cause = str(error).strip().partition("\n")[0][:100]
        raise file.error(
            None, f"not a whole Parquet or Arrow file ({cause}). Export it again."
        ) from None


def _is_parquet(table: Any) -> bool:
    return hasattr(table, "schema_arrow")


def _batches(
    table: Any, columns: list[str] | None, wanted: Sequence[range] = (_ALL,)
) -> Iterator[Any]:
    """Yield the rows in some ascending ranges, in checked batches of at most `SAMPLE_ROWS`."""
    ranges = deque(wanted)
    for start, batch in _placed_batches(table, columns, ranges):
        stop = start + len(batch)
        while ranges and ranges[0].start < stop:
            end = min(stop, ranges[0].stop)
            for at in range(max(start, ranges[0].start), end, SAMPLE_ROWS):
                yield batch[at - start : min(at + SAMPLE_ROWS, end) - start]
            if ranges[0].stop > stop:
                break
            ranges.popleft()
        if not ranges:
            return


def _placed_batches(
    table: Any, columns: list[str] | None, ranges: deque[range]
) -> Iterator[tuple[int, Any]]:
    """Yield batches with their first rows. Row groups before the first range are skipped."""
    start = 0
    if not _is_parquet(table):
        is_file = hasattr(table, "get_batch")
        for batch in map(table.get_batch, range(table.num_record_batches)) if is_file else table:
            if ranges and ranges[0].start < start + len(batch):
                batch = batch.select(columns) if columns else batch
                batch.validate(full=True)
                yield start, batch
            start += len(batch)
        return
    for group in range(table.metadata.num_row_groups):
        about = table.metadata.row_group(group)
        stop, fitting = start + about.num_rows, SAMPLE_BYTES * about.num_rows
        size = min(SAMPLE_ROWS, 1 + fitting // max(1, about.total_byte_size))
        batches = table.iter_batches(size, [group], columns, use_threads=False)
        while ranges and max(start, ranges[0].start) < stop:
            if (batch := next(batches, None)) is None:
                raise ValueError("rows are missing")
            if ranges[0].start < start + len(batch):
                batch.validate(full=True)
                yield start, batch
            start += len(batch)
        start = stop


@once
def _schema(file: DataFile) -> Any:
    with _opened(file) as table:
        return table.schema_arrow if _is_parquet(table) else table.schema


def _objects(file: DataFile, columns: list[str]) -> Iterator[Object]:
    """Yield the rows of a file that is read whole."""
    size = 0
    with _opened(file) as table:
        if _is_parquet(table):
            groups = map(table.metadata.row_group, range(table.metadata.num_row_groups))
            stored = sum(group.total_byte_size for group in groups)
            check_size(file.path, max(stored, table.metadata.num_rows))
        for batch in _batches(table, columns):
            # Repeated values are stored once, so the metadata can understate the size.
            size += batch.nbytes
            check_size(file.path, size)
            yield from batch.to_pylist()


def _streamed_columns(file: DataFile) -> list[str]:
    """Return all the columns that could hold texts or labels: no images, sounds or vectors."""
    return [field.name for field in _schema(file) if not _BULKY.search(str(field.type))]


def _streamed_rows(file: DataFile, wanted: Sequence[range] | None) -> Iterator[Object]:
    columns = list(dict.fromkeys(_streamed_columns(file) + _chosen_columns(file)))
    with _opened(file, mapped=wanted is not None) as table:
        for batch in _batches(table, columns, [_ALL] if wanted is None else wanted):
            check_size(file.path, batch.nbytes)
            yield from batch.to_pylist()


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


@once
def _choose(file: DataFile) -> objects.Annotation:
    sample, size = [], 0
    with _opened(file) as table:
        for batch in _batches(table, None, [range(SAMPLE_ROWS)]):
            check_size(file.path, size := size + batch.nbytes)
            sample += batch.to_pylist()
            if size > 4 * SAMPLE_BYTES:
                break
    return objects.choose(file, sample)


def _chosen_columns(file: DataFile) -> list[str]:
    chosen = _choose(file)
    columns = [keys[0] for keys in (chosen.text, chosen.labels, *chosen.more.values()) if keys]
    return list(dict.fromkeys(columns))


def _read(file: DataFile) -> Iterator[Sentence | Text]:
    chosen, columns = _choose(file), _chosen_columns(file)
    if file.stretch:
        rows: Iterable[Object] = ({x: row[x] for x in columns} for row in file.stretch.rows)
    else:
        rows = _objects(file, columns)
    if chosen.labels and (names := _class_names(_schema(file), labels := chosen.labels[0])):
        rows = (row | {labels: _renamed(row[labels], names)} for row in rows)
    found = enumerate(rows, file.stretch.line if file.stretch else 1)
    return records(file, chosen.choice, objects.rows(file, chosen, found), "row")


def _cutting(file: DataFile) -> Cutting:
    columns = [(x, [*_class_names(_schema(file), x).values()]) for x in _streamed_columns(file)]
    return Cutting([_choose(file).settings, columns])


FORMAT = Format(
    "Parquet or Arrow",
    lambda file: file.magic.startswith((b"PAR1\x15", _ARROW_FILE, _ARROW_STREAM)),
    lambda file: _choose(file).choice.layout,
    _read,
    (".parquet", ".arrow", ".feather"),
    is_text=False,
    is_table=True,
    cutting=_cutting,
    rows=_streamed_rows,
)
