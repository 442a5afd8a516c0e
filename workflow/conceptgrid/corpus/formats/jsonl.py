"""JSON Lines, or one JSON array of the same objects, or a table as pandas writes it."""

import json
import re
from collections.abc import Iterator
from itertools import chain, islice, zip_longest
from typing import Any

from conceptgrid.corpus import fields, objects
from conceptgrid.corpus.datafile import SAMPLE_ROWS, DataFile, Format, mostly
from conceptgrid.corpus.objects import Object, key_in
from conceptgrid.corpus.records import Sentence, Text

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
    parse_float=str, parse_int=str, object_pairs_hook=_no_repeats, strict=False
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
    """The rows of a table that is written as one object, by column, by row, or under `data`."""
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
    found = (row for _, row in _objects(file))
    sample = list(islice(found, SAMPLE_ROWS))
    if (name := file.labels) and name[0].isalpha() and not any(key_in(x, name) for x in sample):
        # The labels may start late.
        sample += islice((x for x in found if key_in(x, name.partition(".")[0])), SAMPLE_ROWS)
    return objects.choose(file, sample)


def _watched(file: DataFile) -> Iterator[tuple[int, Object]]:
    """Warns of fields that the sample did not show."""
    known: set[str] = set()
    for count, (number, row) in enumerate(_objects(file)):
        for name in sorted(row.keys() - known):
            if count >= SAMPLE_ROWS and name.casefold() not in map(str.casefold, known):
                file.warn(
                    f"the field {name!r} starts only on line {number}, and is not read. If it "
                    f"holds the labels, set `labels: {name}`."
                )
            known.add(name)
        yield number, row


def _read(file: DataFile) -> Iterator[Sentence | Text]:
    chosen = _choose(file)
    found = _objects(file) if file.labels else _watched(file)
    return fields.records(file, chosen.choice, objects.rows(file, chosen, found))


FORMAT = Format(
    "JSON Lines",
    _recognises,
    lambda file: _choose(file).choice.layout,
    _read,
    (".jsonl", ".ndjson", ".json"),
    is_table=True,
)
