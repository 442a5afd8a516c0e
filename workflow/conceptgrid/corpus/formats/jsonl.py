"""JSON Lines, or one JSON array of the same objects, or a table as pandas writes it."""

import json
import re
from collections import Counter
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from functools import lru_cache
from itertools import chain, islice, zip_longest
from pathlib import Path
from typing import Any

from conceptgrid.corpus.files.blocks import Cutting
from conceptgrid.corpus.files.datafile import (
    SAMPLE_BYTES,
    SAMPLE_ROWS,
    DataFile,
    Format,
    mostly,
    once,
)
from conceptgrid.corpus.files.textfile import is_packed
from conceptgrid.corpus.records import Sentence, Text
from conceptgrid.corpus.tables import fields, objects
from conceptgrid.corpus.tables.messages import (
    OPTION_FIELDS,
    SYSTEM_FIELDS,
    Number,
    is_conversation,
    is_transcript,
)
from conceptgrid.corpus.tables.objects import Object
from conceptgrid.corpus.tables.rows import records
from conceptgrid.errors import InputError

_OBJECT = re.compile(r'\s*\{\s*"')
_ARRAY = re.compile(r'\s*\[\s*\{\s*"')
_LIST = re.compile(r'\s*\[+"[^"]*",.*\]\s*$')
# What lies between objects, an array's brackets and commas included, carries no data.
_VALUE = re.compile(r"[^\s,\[\]]")
# Every plan asks for a file's layout, so it cannot read all of a large one for that.
_MOST_SEARCHED_CHARACTERS = 20_000_000
_FEWEST_ROWS = 20


def _no_repeats(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
    found = dict(pairs)
    if len(found) < len(pairs):
        raise ValueError("a key is repeated")
    return found


# Numbers keep their spelling, since a word such as 1.50 may have been written without quotes.
_DECODER = json.JSONDecoder(
    parse_float=Number, parse_int=Number, object_pairs_hook=_no_repeats, strict=False
)


@once
def _spans_lines(file: DataFile) -> bool:
    return bool(file.sample) and (
        file.sample[0].strip() == "{" or _ARRAY.match(" ".join(file.sample[:3])) is not None
    )


def _recognises(file: DataFile) -> bool:
    lines = (_OBJECT.match(line) or _LIST.match(line) for line in file.sample)
    return _spans_lines(file) or mostly(lines, 0.5)


def _values(file: DataFile, pieces: Iterable[tuple[int, str]]) -> Iterator[tuple[int, Object]]:
    if whole := _spans_lines(file):
        pieces = [(1, "\n".join(line for _, line in file.lines()))]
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


def _objects(file: DataFile, lines: Iterable[tuple[int, str]]) -> Iterator[tuple[int, Object]]:
    values = _values(file, lines)
    first = list(islice(values, 2))
    if len(first) == 1:
        return ((first[0][0], row) for row in _unfolded(first[0][1]))
    return chain(first, values)


@dataclass
class _Rows:
    """A file's rows, whatever its size, and how many characters have been read for them."""

    file: DataFile
    characters: int = 0

    def __iter__(self) -> Iterator[Object]:
        return (row for _, row in _objects(self.file, self._lines()))

    def _lines(self) -> Iterator[tuple[int, str]]:
        for number, line in self.file.unchecked_lines():
            self.characters += len(line)
            yield number, line


@once
def _first_rows(file: DataFile) -> tuple[list[Object], bool]:
    """Return the sample, and whether more rows may follow."""
    sample = []
    for row in (rows := _Rows(file)):
        sample.append(row)
        is_long = rows.characters > SAMPLE_BYTES and len(sample) >= _FEWEST_ROWS
        if is_long or len(sample) == SAMPLE_ROWS:
            return sample, True
    return sample, False


@once
def _choose(file: DataFile, searches_all: bool = False) -> objects.Annotation:
    """Choose the fields by the first rows, and by later ones where those may not show them all."""
    sample, goes_on = _first_rows(file)
    if not goes_on:
        return objects.choose(file, sample)
    wanted = None if _shows_labels(file, sample) else file.labels
    if wanted or not (file.streamed or (_shows_labels(file, sample) and not _are_chats(sample))):
        status = file.path.stat()
        version = (status.st_size, status.st_mtime_ns)
        late = _late_rows(file.path.resolve(), file.encoding, wanted, searches_all, *version)
        sample = sample + late
    return objects.choose(file, sample)


def _are_chats(sample: list[Object]) -> bool:
    """Say whether the rows are conversations, whose `system` or `tools` may start in any row."""
    return any(is_conversation(cell) or is_transcript(cell) for cell in sample[0].values())


def _shows_labels(file: DataFile, sample: list[Object]) -> bool:
    names = [file.labels.partition(".")[0]] if file.labels else ["label", "labels", "tags"]
    return not file.needs_labels or not _filled(*sample).isdisjoint(map(fields.plain_name, names))


def _filled(*rows: Object) -> set[str]:
    keys = {key for row in rows for key, value in row.items() if value not in (None, "", [])}
    return set(map(fields.plain_name, keys))


@lru_cache(maxsize=64)
def _late_rows(
    path: Path, encoding: str | None, wanted: str | None, searches_all: bool, *version: int
) -> list[Object]:
    """Return the first rows of each field that the sample lacks. `version` tells a changed file.

    Unless it `searches_all`, the search ends soon after the start, or after the `wanted` field.
    """
    rows = _Rows(DataFile(path, encoding=encoding))

    def searched() -> Iterator[Object]:
        awaited = wanted and fields.plain_name(wanted.partition(".")[0])
        try:
            for row in rows:
                yield row
                if awaited and awaited in _filled(row):
                    awaited, rows.characters = None, 0
                if rows.characters > _MOST_SEARCHED_CHARACTERS and not (searches_all or awaited):
                    return
        except InputError:  # It is for whoever reads a damaged row to report it.
            if awaited:
                raise

    return _with_new_fields(searched(), _filled(*_first_rows(rows.file)[0]))


def _with_new_fields(rows: Iterable[Object], known: set[str]) -> list[Object]:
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
    if file.stretch is None:
        found = _objects(file, file.lines())
        is_long = is_packed(file.path) or file.path.stat().st_size > _MOST_SEARCHED_CHARACTERS
        chosen = _choose(file, True) if is_long else _choose(file)
    else:
        chosen, found = _choose(file), _values(file, file.lines())
        if "messages" in chosen.more:
            found = iter(own := list(found))
            chosen = _with_late_prompts(file, chosen, [row for _, row in own])
    return records(file, chosen.choice, objects.rows(file, chosen, found))


def _with_late_prompts(
    file: DataFile, chosen: objects.Annotation, rows: list[Object]
) -> objects.Annotation:
    """Add a block's system prompts and tools, where the file's first rows have none."""
    sample, beside = _first_rows(file)[0], {*SYSTEM_FIELDS, *OPTION_FIELDS}
    new = (_filled(*rows) & beside) - _filled(*sample)
    if not new:
        return chosen
    return objects.choose(file, sample + _with_new_fields(rows, _filled(*rows) - new))


def _cutting(file: DataFile) -> Cutting | None:
    """Return None for one array or object, which may be a whole table."""
    if _spans_lines(file) or len([*islice(_values(file, file.unchecked_lines()), 2)]) < 2:
        return None
    return Cutting(_choose(file).settings)


FORMAT = Format(
    "JSON Lines",
    _recognises,
    lambda file: _choose(file).choice.layout,
    _read,
    (".jsonl", ".ndjson", ".json"),
    is_table=True,
    cutting=_cutting,
)
