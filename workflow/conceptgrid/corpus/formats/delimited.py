"""CSV and TSV, with any of the usual separators."""

import csv
import re
from collections.abc import Iterable, Iterator
from dataclasses import fields
from functools import cached_property
from itertools import islice
from typing import Any

from conceptgrid.corpus.files.blocks import Cutting
from conceptgrid.corpus.files.datafile import SAMPLE_ROWS, DataFile, Format, Layout, mostly, once
from conceptgrid.corpus.files.textfile import MAX_LINE_CHARACTERS
from conceptgrid.corpus.labels import looks_like_label, looks_like_tag
from conceptgrid.corpus.records import Sentence, Text
from conceptgrid.corpus.tables import sheets
from conceptgrid.corpus.tables.fields import is_wordy
from conceptgrid.corpus.tables.sheets import Cells

_SEPARATORS = {"\t": "tab", ";": "semicolon", ",": "comma", "|": "bar"}
_ROW_NAME = re.compile(r'"[0-9]+"([\t;, ])|[0-9]+([\t;,])')
_PADDED = re.compile(r'(?<!")" ++$')
_QUOTED = re.compile(r'"(?:[^"]|"")*+"')


def _parse(lines: Iterable[str], separator: str, quoted: bool, strict: bool) -> Any:
    csv.field_size_limit(max(csv.field_size_limit(), MAX_LINE_CHARACTERS))
    return csv.reader(
        ((_PADDED.sub('"', line) if line.endswith(" ") else line) + "\n" for line in lines),
        delimiter=separator,
        quoting=csv.QUOTE_MINIMAL if quoted else csv.QUOTE_NONE,
        skipinitialspace=True,
        strict=strict,
    )


def _has_quoting(lines: Iterable[str], width: int, lenient: bool = False) -> bool:
    """Say whether a TSV file's quotes are syntax, as spreadsheets write them, and not text.

    If `lenient`, a short row with no quote decides nothing, so that mending it changes no other.
    """
    started = needed = stray = left_open = False
    # Excel also quotes every cell that holds a comma. Pairs of (is quoted, holds a comma):
    commas: set[tuple[bool, bool]] = set()
    for line in lines:
        if not line.strip():
            continue
        cells = line.split("\t")
        if len(cells) < width and not started:
            continue
        if len(cells) < width and lenient and not (stray or '"' in line):
            continue
        if len(cells) < width or any(cell.strip() for cell in cells[width:]):
            # A tab or a line break inside quotes, unless quotes were seen to be plain text.
            return left_open or '"' in line or not stray
        left_open = False
        for cell in (cell.strip() for cell in cells if cell.lstrip().startswith('"')):
            left_open = not _QUOTED.fullmatch(cell)
            stray = stray or left_open
            needed = needed or not started or '"' in cell[1:-1] or cell == '""'
        commas.update((cell[:1] == '"', "," in cell) for cell in cells)
        started = True
    return not stray and (needed or commas - {(False, False)} == {(True, True)})


@once
def _tab_width(file: DataFile) -> int:
    rows = [line.split("\t") for line in file.sample if "\t" in line]
    headers = [row for row in rows[: sheets.TITLE_ROWS] if sheets.known_names(file, row) == 2]
    return sheets.usual_width(headers[:1] or rows)


@once
def _head(file: DataFile, separator: str) -> list[Cells]:
    """Return the first rows, with the blank ones among them."""
    quoted = separator != "\t" or _has_quoting(file.head, _tab_width(file))
    rows: list[Cells] = []
    filled = 0
    for row in _parse(file.head, separator, quoted, strict=False):
        if (filled := filled + sheets.is_filled(row)) > SAMPLE_ROWS:
            break
        rows.append(row)
    return rows


def _sample(file: DataFile, separator: str) -> list[Cells]:
    return list(filter(sheets.is_filled, _head(file, separator)))


def _fit(file: DataFile, separator: str) -> tuple[int, float]:
    """Return how many known names the best header has, and the share of rows of the usual width."""
    rows = _sample(file, separator)
    width = sheets.usual_width([row for row in rows if len(row) > 1])
    names = max(
        (sheets.known_names(file, row) for row in rows[: sheets.TITLE_ROWS] if len(row) > 1),
        default=0,
    )
    return names, sum(len(row) == width for row in rows) / max(len(rows), 1)


def _separator(file: DataFile) -> str:
    fits = {separator: _fit(file, separator) for separator in _SEPARATORS}
    best = max(fits, key=lambda separator: (fits[separator][0] == 2, fits[separator][1]))
    return best if fits[best][0] or fits[best][1] >= 0.5 else ","


def _is_chance_header(file: DataFile, rows: list[Cells]) -> bool:
    """Say whether "word POS" is a tagged word: the rows above it are then like those below."""
    at = next(at for at, row in enumerate(rows) if sheets.known_names(file, row) == 2)
    above = [row for row in rows[:at] if len(row) == len(rows[at]) and all(row)]
    return any(
        mostly(looks_like_tag(row[place]) for row in above)
        and mostly(looks_like_tag(row[place]) for row in rows[at + 1 :] if row[place:])
        for place in range(len(rows[at]))
    )


def _is_table(file: DataFile, separator: str) -> bool:
    names, regular = _fit(file, separator)
    if regular < (0.3 if names == 2 else 0.6 if separator == "\t" else 0.9):
        return False
    rows = _sample(file, separator)
    width = sheets.usual_width([row for row in rows if len(row) > 1])
    columns = list(zip(*(row for row in rows if len(row) == width), strict=True))
    wordy = any(is_wordy(column[1:] or column) for column in columns)
    if names == 2:
        return wordy or not _is_chance_header(file, rows)
    labelled = any(mostly(map(looks_like_label, column)) for column in columns)
    # A blank line every few rows marks sentences in a file of one word a line.
    in_blocks = file.has_blocks
    if separator == "\t":
        long = any(mostly((cell.count(" ") > 1 for cell in column), 0.3) for column in columns)
        return (wordy and (long or labelled or not in_blocks)) or (
            width == 2 and labelled and not in_blocks
        )
    # Prose has commas too, but a space follows them; tagged words have many bars in a line.
    spaced = all(f"{separator} " in line for line in file.sample[:50] if separator in line)
    repeats = any(len(set(column)) <= len(column) / 2 for column in columns)
    if separator == "|" and mostly(line.count("|") >= len(line.split()) for line in file.sample):
        return False
    return wordy and (labelled or (not spaced and bool(names or repeats)))


class _RTable(DataFile):
    """As R's write.table saves it: no name above the rows' names, and \\" for a quote."""

    @cached_property
    def head(self) -> list[str]:
        return [line for _, line in islice(self.unchecked_lines(), SAMPLE_ROWS)]

    def lines(self) -> Iterator[tuple[int, str]]:
        return self.mended(super().lines())

    def unchecked_lines(self) -> Iterator[tuple[int, str]]:
        return self.mended(super().unchecked_lines())

    def mended(self, lines: Iterable[tuple[int, str]]) -> Iterator[tuple[int, str]]:
        for number, line in lines:
            if number == 1:
                separator = _r_separator(DataFile(self.path, encoding=self.encoding))
                line = ('""' if line.startswith('"') else "") + f"{separator}{line}"
            yield number, line.replace('\\"', '""')


@once
def _r_separator(file: DataFile) -> str | None:
    if not (found := _ROW_NAME.match("".join(file.head[1:2]))):
        return None
    lines = (line.replace('\\"', '""') for line in file.head[:SAMPLE_ROWS])
    header, *rows = _parse(lines, found[1] or found[2], bool(found[1]), strict=False)
    rows = list(filter(sheets.is_filled, rows))
    named = len({row[0] for row in rows if row[0].isdecimal()}) == len(rows) > 1
    fits = mostly((len(row) == len(header) + 1 for row in rows), 0.95)
    return found[1] or found[2] if named and fits and (found[1] or header[1:]) else None


@once
def _survey(file: DataFile, separator: str | None) -> tuple[DataFile, str, sheets.Sheet]:
    if own := _r_separator(file):
        file = _RTable(**{key.name: getattr(file, key.name) for key in fields(file)})
    separator = own or separator or _separator(file)
    return file, separator, sheets.survey(file, _head(file, separator))


def _layout(file: DataFile, separator: str | None = None) -> Layout:
    _, separator, sheet = _survey(file, separator)
    return sheets.layout(sheet, {"separator": _SEPARATORS.get(separator, "space")})


def _numbered_rows(file: DataFile, reader: Any, first: int = 1) -> Iterator[tuple[int, Cells]]:
    start = first
    try:
        for row in reader:
            yield start, row
            start = first + reader.line_num
    except csv.Error:
        raise file.error(
            start,
            'a quoted text is not closed, or goes on after its closing quote. Write "" for a '
            "quote inside a quoted text.",
        ) from None


def _rows(file: DataFile, separator: str) -> Iterator[tuple[int, Cells]]:
    if separator != "\t":
        quoted = True
    elif file.stretch:
        quoted = file.stretch.file.quoted
    else:
        quoted = _has_quoting((line for _, line in file.lines()), _tab_width(file))
    reader = _parse((line for _, line in file.lines()), separator, quoted, strict=True)
    yield from _numbered_rows(file, reader, file.stretch.line if file.stretch else 1)


def _read(file: DataFile, separator: str | None = None) -> Iterator[Sentence | Text]:
    table, separator, sheet = _survey(file, separator)
    table = table.at(file.stretch)
    return sheets.records(table, sheet, _rows(table, separator))


def _cutting(file: DataFile, given: str | None = None) -> Cutting:
    table, separator, sheet = _survey(file, given)
    every = (line for _, line in table.unchecked_lines())
    quoted = separator == "\t" and _has_quoting(every, _tab_width(table), lenient=True)

    def starts(lines: Iterator[str]) -> Iterator[int]:
        if isinstance(table, _RTable):
            lines = (line for _, line in table.mended(enumerate(lines, 1)))
        reader = _parse(lines, separator, quoted or separator != "\t", strict=False)
        return (line - 1 for line in sheets.starts(sheet, _numbered_rows(table, reader)))

    return Cutting([separator, isinstance(table, _RTable), sheet.settings], starts, quoted)


def _is_csv(file: DataFile) -> bool:
    separator = _separator(file)
    return bool(_r_separator(file)) or (separator != "\t" and _is_table(file, separator))


TSV = Format(
    "TSV",
    lambda file: _r_separator(file) == "\t" or _is_table(file, "\t"),
    lambda file: _layout(file, "\t"),
    lambda file: _read(file, "\t"),
    (".tsv",),
    is_table=True,
    cutting=lambda file: _cutting(file, "\t"),
)
CSV = Format("CSV", _is_csv, _layout, _read, (".csv",), is_table=True, cutting=_cutting)
