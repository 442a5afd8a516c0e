"""Rows of cells, as in CSV or a spreadsheet: finds their header and reads what lies below it."""

import re
from collections import Counter
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, replace
from typing import Any

from conceptgrid.corpus import fields
from conceptgrid.corpus.datafile import DataFile, Layout
from conceptgrid.corpus.fields import plain_name
from conceptgrid.corpus.labels import looks_like_label
from conceptgrid.corpus.records import Sentence, Text

Cells = list[str]

SAMPLE_ROWS = 500
TITLE_ROWS = 30
_SENTENCE_NUMBER = re.compile(r"sent(ence)?[ _]?(#|id|idx|no|num|number)?")


@dataclass(frozen=True)
class Sheet:
    """How to read the rows."""

    skipped: int
    """The filled rows above the header, or above the data if there is no header."""
    header: Cells | None
    width: int
    choice: fields.Choice
    by_word: bool = False
    """Whether a row holds one word rather than one text."""
    sentence_column: int | None = None


def is_filled(row: Cells) -> bool:
    return any(cell.strip() for cell in row)


def usual_width(rows: list[Cells]) -> int:
    widths = Counter(map(len, rows))
    return max(widths, key=lambda width: (widths[width], width), default=0)


def known_names(file: DataFile, row: Cells) -> int:
    """For how many of text and labels the row has the user's name, or a usual one."""
    names = set(map(plain_name, row))
    wanted = (
        {*fields.TEXT_NAMES, *fields.WORD_NAMES, plain_name(file.text or "text")},
        {*fields.LABEL_NAMES, *fields.TAG_NAMES, plain_name(file.labels or "label")},
    )
    return sum(any(not name.isdigit() for name in names & group) for group in wanted)


def _find_header(file: DataFile, rows: list[Cells]) -> tuple[int, Cells | None]:
    width = usual_width(rows)
    filled = [sum(bool(cell.strip()) for cell in row) for row in rows]
    several = usual_width([[""] * count for count in filled]) > 1

    def is_data(row: Cells) -> bool:
        """A header's names do not come again in their columns, but labels do."""
        return any(map(looks_like_label, row)) or any(
            cell.strip() and cell == twin
            for other in rows
            if other != row
            for cell, twin in zip(row, other, strict=False)
        )

    starts = [at for at in range(min(len(rows), TITLE_ROWS)) if filled[at] > 1 or not several]
    known = {at: known_names(file, rows[at]) for at in starts}
    best = max(starts, key=known.__getitem__, default=0)
    if known.get(best) == 2 or (known.get(best) and not is_data(rows[best])):
        return best, rows[best]
    # A table with one named column can have a nameless index beside it.
    if not starts or (known_names(file, rows[0]) and len(rows[0]) == width and not rows[0][0]):
        return 0, rows[0]
    first = next((at for at in starts if len(rows[at]) >= width), starts[0])
    named = width > 1 and all(len(cell.split()) <= 4 for cell in rows[first])
    return first, rows[first] if named and not is_data(rows[first]) else None


def survey(file: DataFile, sample: Iterable[Cells]) -> Sheet:
    rows = [row for row in sample if is_filled(row)]
    if not rows:
        raise file.error(None, "has no rows. Check the path.")
    skipped, header = _find_header(file, rows)
    body = rows[skipped + bool(header) :]
    if header:
        # Empty cells after the last name are padding.
        names = header[: max(at for at, name in enumerate(header) if name.strip()) + 1]
    else:
        used = [row[: max(at for at, cell in enumerate(row) if cell.strip()) + 1] for row in body]
        names = [str(number + 1) for number in range(usual_width(used))]
    names = [name.strip() for name in names]
    cells = [[cell.strip() or None for cell in (row + [""] * len(names))] for row in body]
    return _by_word(file, skipped, header, names, cells) or Sheet(
        skipped, header, len(names), fields.choose(file, names, cells)
    )


def _by_word(
    file: DataFile, skipped: int, header: Cells | None, names: list[str], cells: list[Any]
) -> Sheet | None:
    """The sheet, if it has a column of single words and none of texts."""
    plain = [plain_name(name) for name in names]
    word = next((name for name in plain if name in ("word", "token", "form")), None)
    if word is None or plain_name(file.text or word) != word:
        return None
    numbers = [
        at
        for at, name in enumerate(plain)
        if _SENTENCE_NUMBER.fullmatch(name) and not any(str(r[at]).count(" ") > 1 for r in cells)
    ]
    texts = [at for at, name in enumerate(plain) if name in fields.TEXT_NAMES]
    if set(texts) - set(numbers) and not file.text:
        return None
    tags = next((name for name in fields.TAG_NAMES if name in plain), None)
    choice = fields.choose(replace(file, text=word, labels=file.labels or tags), names, cells)
    if choice.labels is not None:
        choice = replace(choice, layout=replace(choice.layout, kind="words"))
    return Sheet(skipped, header, len(names), choice, True, numbers[0] if numbers else None)


def layout(sheet: Sheet, details: dict[str, str]) -> Layout:
    found = sheet.choice.layout
    header = {} if sheet.header else {"header": "none"}
    return replace(found, details=details | header | found.details)


def records(
    file: DataFile, sheet: Sheet, rows: Iterable[tuple[int, Cells]], unit: str = "line"
) -> Iterator[Sentence | Text]:
    body = _body(file, sheet, rows, unit)
    if sheet.by_word:
        return _sentences(file, sheet, body, unit)
    return fields.records(file, sheet.choice, _without_total(file, body), unit)


def _without_total(file: DataFile, body: Iterable[tuple[int, Cells]]) -> Iterator[fields.Row]:
    last = None
    for number, row in body:
        if row:
            if last:
                yield last
            last = number, row
    if last and last[1][0].strip() in ("Total", "TOTAL", "Totals", "Grand Total"):
        file.notes["rows of totals"] += 1
    elif last:
        yield last


def _body(
    file: DataFile, sheet: Sheet, rows: Iterable[tuple[int, Cells]], unit: str
) -> Iterator[tuple[int, Cells]]:
    """The rows of data; an empty list for a blank one."""
    seen = 0
    for number, row in rows:
        if not is_filled(row):
            file.notes["empty rows"] += len(row) > 1 and not sheet.by_word
            yield number, []
            continue
        seen += 1
        if seen <= sheet.skipped:
            file.notes["rows above the table"] += 1
        elif row == sheet.header:
            if seen > sheet.skipped + 1:
                file.notes["repeated headers"] += 1
            elif not known_names(file, row):
                file.notes["first rows taken for a header"] += 1
        elif len(row) < sheet.width or is_filled(row[sheet.width :]):
            raise file.error(
                number,
                f"has {len(row)} cell{'s' * (len(row) > 1)} where the table has {sheet.width} "
                "columns. Complete the row, or put double quotes around a text that holds the "
                "separator or a line break.",
                unit,
            )
        else:
            yield number, row


def _sentences(
    file: DataFile, sheet: Sheet, body: Iterable[tuple[int, Cells]], unit: str
) -> Iterator[Sentence]:
    """One word a row. A new sentence number starts a sentence, or else a blank row does."""
    words: list[str] = []
    tags: list[str] = []
    column, current = sheet.sentence_column, ""
    for number, row in body:
        mark = (row[column].strip() if row and column is not None else "") or current
        if words and (not row if column is None else mark != current):
            yield file.sentence(number, words, tags)
            words, tags = [], []
        current = mark
        if row and not words and row[sheet.choice.text] == "-DOCSTART-":
            file.notes["-DOCSTART- lines"] += 1
        elif row:
            if not (word := row[sheet.choice.text].strip(" ")):
                raise file.error(number, "the word is empty. Fill it in or delete the row.", unit)
            words.append(word)
            tags.append("" if sheet.choice.labels is None else row[sheet.choice.labels])
            file.check_length(number, len(words))
    if words:
        yield file.sentence(0, words, tags)
