"""JSON Lines, or one JSON array of the same objects, or a table as pandas writes it."""

import json
import re
from collections import Counter
from collections.abc import Iterator
from functools import lru_cache
from itertools import chain, islice, zip_longest
from pathlib import Path
from typing import Any

from conceptgrid.corpus.files.datafile import SAMPLE_ROWS, DataFile, Format, mostly
from conceptgrid.corpus.records import Sentence, Text
from conceptgrid.corpus.tables import fields, objects
from conceptgrid.corpus.tables.messages import Number, is_conversation, is_transcript
from conceptgrid.corpus.tables.objects import Object
from conceptgrid.corpus.tables.rows import records

_OBJECT = re.compile(r'\s*\{\s*"')
_ARRAY = re.compile(r'\s*\[\s*\{\s*"')
_LIST = re.compile(r'\s*\[+"[^"]*",.*\]\s*$')
# What lies between objects, an array's brackets and commas included, carries no data.
_VALUE = re.compile(r"[^\s,\[\]]")


def _no_repeats(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
    found = dict(pairs)
    if len(found) < len(pairs):
        raise ValueError("a key is repeated")
    return found


# Numbers keep their spelling, since a word such as 1.50 may have been written without quotes.
_DECODER = json.JSONDecoder(
    parse_float=Number, parse_int=Number, object_pairs_hook=_no_repeats, strict=False
)


def _spans_lines(file: DataFile) -> bool:
    return bool(file.sample) and (
        file.sample[0].strip() == "{" or _ARRAY.match(" ".join(file.sample[:3])) is not None
    )


def _recognises(file: DataFile) -> bool:
    lines = (_OBJECT.match(line) or _LIST.match(line) for line in file.sample)
    return _spans_lines(file) or mostly(lines, 0.5)


def _values(file: DataFile) -> Iterator[tuple[int, Object]]:
    pieces = file.lines()
    if whole := _spans_lines(file):
        pieces = iter([(1, "\n".join(line for _, line in pieces))])
    for number, text in pieces:
        at = 0
        while value := _VALUE.search(text, at):
            start = value.start()
            number += text.count("\n", at, start)
            try:
                found, at = _DECODER.raw_decode(text, start)
            except (ValueError, RecursionError) as error:
                cause = getattr(error, "msg", None) or str(error)
                line = getattr(error, "lineno", number) if whole else number
                raise file.error(
                    line, f"not valid JSON ({cause[:60]}). Write one whole object a line."
                ) from None
            if not isinstance(found, dict):
                raise file.error(number, "not a JSON object. Write one {...} a line.")
            yield number, found
            number += text.count("\n", start, at)


def _unfolded(whole: Object) -> list[Object]:
    """Return the rows of a table that is one object: by column, by row, or under `data`."""
    data, names, parts = whole.get("data"), whole.get("columns"), list(whole.values())
    if isinstance(data, list) and isinstance(names, list):
        parts = [dict(zip(map(str, names), x, strict=False)) for x in data if isinstance(x, list)]
        return parts if len(parts) == len(data) else [whole]
    if isinstance(data, list) and all(isinstance(row, dict) for row in data):
        return data
    if parts and all(isinstance(part, dict) for part in parts):
        if all(map(str.isdecimal, whole)) and not all(map(str.isdecimal, parts[0])):
            return parts
        if all(part.keys() == parts[0].keys() for part in parts):
            return [{name: whole[name][row] for name in whole} for row in parts[0]]
    if all(isinstance(part, list) for part in parts) and any(
        fields.plain_name(name) in fields.TEXT_NAMES and fields.is_wordy(whole[name])
        for name in whole
    ):
        return [dict(zip(whole, row, strict=True)) for row in zip_longest(*parts)]
    return [whole]


def _objects(file: DataFile) -> Iterator[tuple[int, Object]]:
    values = _values(file)
    first = list(islice(values, 2))
    if len(first) == 1:
        return ((first[0][0], row) for row in _unfolded(first[0][1]))
    return chain(first, values)


def _choose(file: DataFile) -> objects.Annotation:
    sample = [row for _, row in islice(_objects(file), SAMPLE_ROWS)]
    if len(sample) == SAMPLE_ROWS and not _shows_all(file, sample):
        status = file.path.stat()
        sample += _late_rows(file.path.resolve(), file.encoding, status.st_size, status.st_mtime_ns)
    return objects.choose(file, sample)


def _shows_all(file: DataFile, sample: list[Object]) -> bool:
    """Say whether no field that starts later could matter: labels, or a conversation's `system`."""
    if any(is_conversation(cell) or is_transcript(cell) for cell in sample[0].values()):
        return False
    names = [file.labels.partition(".")[0]] if file.labels else ["label", "labels", "tags"]
    return not file.needs_labels or not _filled(*sample).isdisjoint(map(fields.plain_name, names))


def _filled(*rows: Object) -> set[str]:
    keys = {key for row in rows for key, value in row.items() if value not in (None, "", [])}
    return set(map(fields.plain_name, keys))


@lru_cache(maxsize=64)
def _late_rows(path: Path, encoding: str | None, *version: int) -> list[Object]:
    """Return the first rows of each field that the sample lacks. `version` tells a changed file."""
    rows = (row for _, row in _objects(DataFile(path, encoding=encoding)))
    known = _filled(*islice(rows, SAMPLE_ROWS))
    taken: Counter[str] = Counter()
    late: list[Object] = []
    for row in rows:
        if new := [name for name in _filled(row) - known if taken[name] < SAMPLE_ROWS // 5]:
            taken.update(new)
            late.append(row)
            if len(late) == 10 * SAMPLE_ROWS:
                break
    return late


def _read(file: DataFile) -> Iterator[Sentence | Text]:
    chosen = _choose(file)
    return records(file, chosen.choice, objects.rows(file, chosen, _objects(file)))


FORMAT = Format(
    "JSON Lines",
    _recognises,
    lambda file: _choose(file).choice.layout,
    _read,
    (".jsonl", ".ndjson", ".json"),
    is_table=True,
)
