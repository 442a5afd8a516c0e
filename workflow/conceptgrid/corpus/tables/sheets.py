"""Rows of cells, as in CSV or a spreadsheet: finds their header and reads what lies below it."""

import math
import re
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from itertools import pairwise
from typing import Any

from conceptgrid.corpus.files.datafile import DataFile, Layout, mostly
from conceptgrid.corpus.labels import looks_like_label, number_in
from conceptgrid.corpus.records import Sentence, Text
from conceptgrid.corpus.tables import fields
from conceptgrid.corpus.tables.choosing import choose
from conceptgrid.corpus.tables.fields import plain_name
from conceptgrid.corpus.tables.rows import group_of
from conceptgrid.corpus.tables.rows import records as text_records

Cells = list[str]

TITLE_ROWS = 30
_STRAY = "rows with cells in unnamed columns (kept)"
_NUMBER = r"[ _.]?(#|id|idx|index|no|nr|num|number)"
_SENTENCE_NUMBER = re.compile(f"sent(ence)?({_NUMBER})?")
_DOCUMENT_NUMBER = re.compile(f"doc(ument)?({_NUMBER})?|(file|article|par(agraph)?){_NUMBER}")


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
    marks: tuple[int, ...] = ()
    """The columns whose change starts a sentence. With none, a blank row does."""
    counts_words: bool = False
    """Whether the mark numbers each sentence's words, so that only its restart counts."""
    labels: frozenset[str | None] = frozenset()
    """Those of the first rows that end where the table does."""

    @property
    def settings(self) -> list[Any]:
        """All of it that decides what a row gives, as JSON."""
        choice = self.choice
        chosen = [choice.layout.kind, choice.text, choice.labels, choice.written, choice.more]
        return [self.header, self.width, chosen, self.by_word, self.marks, self.counts_words]


def is_filled(row: Cells) -> bool:
    return any(cell.strip() for cell in row)


def usual_width(rows: list[Cells]) -> int:
    widths = Counter(map(len, rows))
    return max(widths, key=lambda width: (widths[width], width), default=0)


def known_names(file: DataFile, row: Cells) -> int:
    """Count for how many of text and labels the row has the user's name, or a usual one."""
    names = set(map(plain_name, row))
    wanted = (
        {
            *fields.TEXT_NAMES,
            *fields.WORD_NAMES,
            *fields.CHAT_NAMES,
            plain_name(file.text or "text"),
        },
        {*fields.LABEL_NAMES, *fields.TAG_NAMES, plain_name(file.labels or "label")},
    )
    return sum(any(not name.isdigit() for name in names & group) for group in wanted)


def _find_header(file: DataFile, rows: list[Cells]) -> tuple[int, Cells | None]:
    width = usual_width(rows)
    filled = [sum(bool(cell.strip()) for cell in row) for row in rows]
    several = usual_width([[""] * count for count in filled]) > 1

    def is_label(cell: str, at: int) -> bool:
        """Say whether a cell is a label.

        Above a column of numbers, a word such as "spam" is the column's name.
        """
        numbers = (number_in(row[at]) is not None for row in rows[1:] if row[at:])
        return looks_like_label(cell) and not (cell.strip().isalpha() and mostly(numbers, 0.9))

    def is_data(row: Cells) -> bool:
        """Say whether a row is data.

        A header's names do not come again in their columns, but labels do.
        """
        return any(is_label(cell, at) for at, cell in enumerate(row)) or any(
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
    # pandas numbers the columns that have no names.
    numbered = ",".join(rows[0]).lstrip(",") == ",".join(map(str, range(max(filled[0], 2))))
    if numbered and any(map(fields.is_wordy, zip(*rows[1:], strict=False))):
        return 1, None
    # A table with one named column can have a nameless index beside it.
    if not starts or (known_names(file, rows[0]) and len(rows[0]) == width and not rows[0][0]):
        return 0, rows[0]
    first = next((at for at in starts if len(rows[at]) >= width), starts[0])
    named = width > 1 and all(len(cell.split()) <= 4 for cell in rows[first])
    return first, rows[first] if named and not is_data(rows[first]) else None


def survey(file: DataFile, sample: list[Cells]) -> Sheet:
    places = [at for at, row in enumerate(sample) if is_filled(row)]
    if not places:
        raise file.error(None, "has no rows. Check the path.")
    skipped, header = _find_header(file, [sample[at] for at in places])
    places = places[skipped + bool(header) :]
    body = [sample[at] for at in places]
    # Cells after the last name are padding or stray notes, unless most rows have them.
    names = [name.strip() for name in _trimmed(header or [])]
    width = usual_width([_trimmed(row) for row in body])
    names += map(str, range(len(names) + 1, min(width, len(header) if header else width) + 1))
    cells = [[cell.strip() or None for cell in (row + [""] * len(names))] for row in body]
    gaps = [after - at > 1 for at, after in pairwise(places)]
    word, marks, counts_words = (
        (None, (), False) if file.roles else _word_column(file, names, cells, gaps)
    )
    if word is not None:
        tags = next((x for x in fields.TAG_NAMES if x in map(plain_name, names)), None)
        file = replace(file, labels=file.labels or tags)
    choice = choose(file, names, cells, marks, word)
    if word is not None and choice.labels is not None:
        choice = replace(choice, layout=replace(choice.layout, kind="words"))
    elif choice.labels is not None and not file.text and _run_on([x[choice.text] for x in cells]):
        raise file.error(
            None,
            "has one word a row, but does not show where sentences end. Part them with blank rows, "
            "or number them in a column `sentence_id`. If each word is a text of its own, name its "
            "column in `text`.",
        )
    clean = (
        row for row, whole in zip(cells, body, strict=True) if not is_filled(whole[len(names) :])
    )
    labels = frozenset(row[choice.labels] for row in clean if choice.labels is not None)
    return Sheet(skipped, header, len(names), choice, word is not None, marks, counts_words, labels)


def _run_on(column: list[str | None]) -> bool:
    """Say whether single words look like running text, in which words and full stops come again."""
    if len(column) <= 20 or not _are_words(column):
        return False
    return len(set(column)) < 0.85 * len(column) or column.count(".") > 1


def _trimmed(row: Cells) -> Cells:
    return row[: max((at + 1 for at, cell in enumerate(row) if cell.strip()), default=0)]


def _are_words(column: Iterable[str | None]) -> bool:
    """Say whether the cells are single words.

    Ideographs need no spaces, and a list is written without them.
    """
    pattern = r"[^\s\[\u3000-\u9fff]{0,30}|\S{0,4}"
    return mostly((re.fullmatch(pattern, cell or "") for cell in column), 0.95)


def _word_column(
    file: DataFile, names: list[str], cells: list[list[Any]], gaps: list[bool]
) -> tuple[int | None, tuple[int, ...], bool]:
    """Find the column of words in a table of one word a row, and return it with a `Sheet`'s `marks`
    and `counts_words`.
    """
    plain = [plain_name(name) for name in names]
    columns = [[row[at] or "" for row in cells] for at in range(len(names))]
    steps = [fields.steps(column) for column in columns]
    brief = [at for at, column in enumerate(columns) if all(x.count(" ") < 2 for x in column)]
    marks = [at for at in brief if _SENTENCE_NUMBER.fullmatch(plain[at])]
    rest = [at for at in range(len(names)) if at not in marks]
    usual = [at for at in rest if plain[at] in ("word", "token", "form")]
    # Texts if there are any, or else words, which vary more than their tags.
    likely = [at for at in rest if plain[at] in fields.TEXT_NAMES] + usual
    likely += (at for at in rest if fields.is_wordy(columns[at]))
    likely += sorted(rest, key=lambda at: (bool(steps[at]), -len(set(columns[at]))))
    word = fields.named(file, names, file.text, "text") if file.text else [*likely, 0][0]
    counters: list[int] = []
    if marks := [at for at in marks if at != word]:
        marks += (at for at in brief if _DOCUMENT_NUMBER.fullmatch(plain[at]))
    elif not any(gaps):
        left = [at for at in range(word) if steps[at]]
        counters = [at for at in left if min(steps[at]) < 0 and mostly(n == 1 for n in steps[at])]
        # A year or an annotator's number repeats too, beside texts that are one word long.
        labelled = plain[word] in fields.TEXT_NAMES and {*plain} & {*fields.LABEL_NAMES}
        numbering = [at for at in left if not labelled and number_in(columns[at][0]) in (0, 1)]
        marks = counters[-1:] or [at for at in numbering if min(steps[at]) == 0 < max(steps[at])]
    # Under any other name, words show by standing in sentences inside which the tags vary.
    rows = list(pairwise(zip(*columns, strict=True)))
    starts = [_starts(marks, bool(counters), *pair) for pair in rows] if marks else gaps
    tags = [at for at in rest if at not in (word, *marks) and set(steps[at]) != {1}]
    inside = (pair for pair, start in zip(rows, starts, strict=True) if not start)
    varied = any(a[at] != b[at] for a, b in inside for at in tags)
    parted = marks or sum(gaps) >= max(2, len(gaps) / 100)
    if word in usual or (parted and varied and _are_words(columns[word])):
        return word, tuple(marks), bool(counters)
    return None, (), False


def _starts(marks: Sequence[int], counts: bool, before: Sequence[str], row: Sequence[str]) -> bool:
    """Say whether the marks start a sentence. An empty one is the same as that above it."""
    if counts:
        return (number_in(row[marks[0]]) or 0) <= (number_in(before[marks[0]]) or 0)
    return any(row[at].strip() not in ("", before[at].strip()) for at in marks)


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
    text, labels, more = sheet.choice.text, sheet.choice.labels, sheet.choice.more.items()
    chosen = (
        (number, row[text], None if labels is None else row[labels], {k: row[n] for k, n in more})
        for number, row in _without_total(file, body)
    )
    return text_records(file, sheet.choice, chosen, unit)


def starts(sheet: Sheet, rows: Iterable[tuple[int, Cells]]) -> Iterator[int]:
    """Yield the numbers of the rows from which `records` can go on without those above."""
    seen, after_blank, before = 0, False, [""] * sheet.width
    for number, row in rows:
        if not is_filled(row):
            after_blank = True
            continue
        seen += 1
        if seen <= sheet.skipped or row == sheet.header or len(row) < sheet.width:
            continue
        if not sheet.by_word:
            yield number
        elif sheet.marks:
            marks = [row[at].strip() for at in sheet.marks]
            if all(marks) and _starts(sheet.marks, sheet.counts_words, before, row):
                yield number
            for at, mark in zip(sheet.marks, marks, strict=True):
                before[at] = mark or before[at]
        elif after_blank:
            yield number
        after_blank = False


def _without_total(
    file: DataFile, body: Iterable[tuple[int, Cells]]
) -> Iterator[tuple[int, Cells]]:
    last = None
    for number, row in body:
        if row:
            if last:
                yield last
            last = number, row
    if last and file.at_end and last[1][0].strip() in ("Total", "TOTAL", "Totals", "Grand Total"):
        file.notes["rows of totals"] += 1
    elif last:
        yield last


def _body(
    file: DataFile, sheet: Sheet, rows: Iterable[tuple[int, Cells]], unit: str
) -> Iterator[tuple[int, Cells]]:
    """Yield the rows of data; an empty list for a blank one."""
    seen = 0 if file.at_start else sheet.skipped + 1
    # A workbook's cells cannot shift, and a header's empty cells are columns too.
    room = math.inf if unit == "row" else max(sheet.width, len(sheet.header or ()))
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
        elif len(row) < sheet.width or (len(row) > room and len(_trimmed(row)) > room):
            raise file.error(
                number,
                f"has {len(row)} cell{'s' * (len(row) > 1)} where the table has {sheet.width} "
                "columns. Complete the row, or put double quotes around a text that holds the "
                "separator or a line break.",
                unit,
            )
        else:
            if is_filled(row[sheet.width :]):
                _pass_stray_cells(file, sheet, number, row, unit)
            yield number, row


def _pass_stray_cells(file: DataFile, sheet: Sheet, number: int, row: Cells, unit: str) -> None:
    """Count a note beside the table. Refuse what may be a text that a bare separator has cut."""
    choice = sheet.choice
    if unit != "row" and row[sheet.width].strip():
        labels_follow = choice.labels is not None and choice.labels > choice.text
        if labels_follow and row[choice.labels or 0].strip() not in sheet.labels:
            raise file.error(
                number,
                "has cells after the last named column, and a label that the other rows lack. Put "
                "double quotes around a text that holds the separator, or give the column a name.",
            )
        if not labels_follow and not file.text:
            raise file.error(
                number,
                "has cells after the last named column. If they are the rest of the text, join "
                "them to it, in double quotes. If not, name the text's column in `text`.",
            )
    if not file.notes[_STRAY]:
        file.warn(f"cells after the last named column are not read, first on {unit} {number}.")
    file.notes[_STRAY] += 1


def _sentences(
    file: DataFile, sheet: Sheet, body: Iterable[tuple[int, Cells]], unit: str
) -> Iterator[Sentence]:
    """Yield the sentences of a table of one word a row.

    A new sentence number starts one, or else a blank row does.
    """
    words: list[str] = []
    tags: list[str] = []
    marks, before = sheet.marks, [""] * sheet.width
    grouped, group = sheet.choice.more.get("group"), None
    for number, row in body:
        if words and (
            row and _starts(marks, sheet.counts_words, before, row) if marks else not row
        ):
            yield replace(file.sentence(number, words, tags), group=group)
            words, tags = [], []
        for at in marks if row else ():
            before[at] = row[at].strip() or before[at]
        if row and not words and row[sheet.choice.text] == "-DOCSTART-":
            file.notes["-DOCSTART- lines"] += 1
        elif row:
            if not (word := row[sheet.choice.text].strip(" ")):
                raise file.error(number, "the word is empty. Fill it in or delete the row.", unit)
            if grouped is not None and not words:
                group = group_of(file, row[grouped])
            words.append(word)
            tags.append("" if sheet.choice.labels is None else row[sheet.choice.labels])
            file.check_length(number, len(words))
    if words:
        yield replace(file.sentence(0, words, tags), group=group)
