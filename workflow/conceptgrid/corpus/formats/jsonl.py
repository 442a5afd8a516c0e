"""JSON Lines, or one JSON array of the same objects."""

import json
import re
from collections.abc import Iterator
from itertools import chain, islice
from typing import Any

from conceptgrid.corpus import fields
from conceptgrid.corpus.datafile import DataFile, Format, mostly
from conceptgrid.corpus.fields import plain_name
from conceptgrid.corpus.records import Sentence, Text
from conceptgrid.corpus.sheets import SAMPLE_ROWS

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


def _objects(file: DataFile) -> Iterator[tuple[int, dict[str, Any]]]:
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


def _choose(file: DataFile, sample: list[dict[str, Any]]) -> tuple[list[str], fields.Choice]:
    if not sample:
        raise file.error(None, "holds no JSON object. Check the path.")
    names = list(sample[0])
    for found in sample:
        known = set(map(plain_name, names))
        names += (key for key in found if plain_name(key) not in known)
    rows = [[found.get(name) for name in names] for found in sample]
    choice = fields.choose(file, names, rows)
    first = rows[0][choice.text]
    lone_text = len(rows) == 1 and plain_name(names[choice.text]) in fields.TEXT_NAMES
    if lone_text and isinstance(first, list) and fields.is_wordy(first):
        raise file.error(None, "holds one list of all the texts. Write one object for each text.")
    return names, choice


def _read(file: DataFile) -> Iterator[Sentence | Text]:
    objects = _objects(file)
    sample = list(islice(objects, SAMPLE_ROWS))
    names, choice = _choose(file, [found for _, found in sample])
    wanted = [at for at in (choice.text, choice.labels) if at is not None]

    def row(number: int, found: dict[str, Any]) -> fields.Row:
        values = [found.get(name) for name in names]
        for at in wanted:
            if names[at] not in found:
                respelled = {plain_name(key): value for key, value in found.items()}
                if plain_name(names[at]) not in respelled:
                    raise file.error(number, f"has no {names[at]!r}. Add it, as null if unknown.")
                values[at] = respelled[plain_name(names[at])]
        return number, values

    return fields.records(file, choice, (row(*item) for item in chain(sample, objects)))


FORMAT = Format(
    "JSON Lines",
    _recognises,
    lambda file: _choose(file, [x for _, x in islice(_objects(file), SAMPLE_ROWS)])[1].layout,
    _read,
    (".jsonl", ".ndjson", ".json"),
)
