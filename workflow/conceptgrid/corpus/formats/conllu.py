"""CoNLL-U, the format of Universal Dependencies, and CoNLL-X before it."""

import re
from collections.abc import Iterator
from itertools import chain

from conceptgrid.corpus.datafile import DataFile, Format, Layout, mostly, split_at_spaces
from conceptgrid.corpus.fields import column_number
from conceptgrid.corpus.records import Sentence
from conceptgrid.errors import suggest

COLUMNS = ("id", "form", "lemma", "upos", "xpos", "feats", "head", "deprel", "deps", "misc")
_FEATS, _MISC = COLUMNS.index("feats"), COLUMNS.index("misc")
_ID = re.compile(r"[0-9]+(?:([-.])[0-9]+)?")
_TEXT = re.compile(r"#\s*text\s*=(.*)")


def _cells(line: str) -> list[str]:
    cells = line.split("\t")
    if len(cells) == len(COLUMNS):
        return cells
    return line.strip(" \t").split("\t") if cells[1:] else split_at_spaces(line)


def _recognises(file: DataFile) -> bool:
    rows = [_cells(line) for line in file.sample if not line.startswith("#")]
    # Ten words of text can start with a number too, but have no number or blank for a head.
    return mostly(
        len(row) == len(COLUMNS) and _ID.fullmatch(row[0].strip()) and re.match(r"\d|_", row[6])
        for row in rows
    )


def _column(name: str) -> int | None:
    name = name.strip().lower()
    return COLUMNS.index(name) if name in COLUMNS else column_number(name, len(COLUMNS))


def _layout(file: DataFile) -> Layout:
    labels = file.labels or "upos"
    column = _column(labels)
    choices = "upos, xpos, lemma, feats, deprel, or a feature such as Number"
    return Layout("words", labels if column is None else COLUMNS[column], {"can label": choices})


def _read(file: DataFile) -> Iterator[Sentence]:
    word_column = _column(file.text or "form")
    if word_column is None:
        raise file.error(None, f"has no column {file.text!r}. {suggest(str(file.text), COLUMNS)}")
    labels = file.labels or "upos"
    column = _column(labels)
    features: set[str] = set()
    for number, rows, text in _blocks(file):
        words = [row[word_column].strip(" ") or row[word_column] for row in rows]
        if column is None:
            tags = [_feature(row, labels.lower(), features) for row in rows]
        else:
            tags = [row[column] for row in rows]
        yield file.sentence(number, words, tags, text if file.text is None else None)
    if column is None and labels.lower() not in {name.lower() for name in features}:
        known = {*COLUMNS, *features}
        raise file.error(None, f"has no column or feature {labels!r}. {suggest(labels, known)}")


def _feature(row: list[str], wanted: str, seen: set[str]) -> str:
    for pair in f"{row[_FEATS]}|{row[_MISC]}".split("|"):
        name, equals, value = pair.partition("=")
        if equals:
            seen.add(name)
            if name.lower() == wanted:
                return value
    return "_"


def _blocks(file: DataFile) -> Iterator[tuple[int, list[list[str]], str | None]]:
    """Each sentence's last line number, its words' rows, and its `# text`."""
    rows: list[list[str]] = []
    text = None
    for number, line in chain(file.lines(), [(0, "")]):
        blank = not line.strip()
        # Word 1 starts a sentence even where the blank line before it was lost.
        if rows and (blank or line.startswith(("1\t", "1-", "# sent_id", "# text ="))):
            yield number, rows, text
            rows, text = [], None
        if blank:
            continue
        if line.lstrip(" ")[0] == "#":
            if comment := _TEXT.match(line):
                text = comment[1].strip()
            continue
        row = _cells(line)
        if len(row) != len(COLUMNS):
            raise file.error(
                number, f"has {len(row)} columns where CoNLL-U has 10. Separate them with tabs."
            )
        if row[0].strip() == str(len(rows) + 1):
            if not row[1]:
                raise file.error(number, "the word is empty. Fill in the second column.")
            rows.append(row)
            file.check_length(number, len(rows))
        elif (other := _ID.fullmatch(row[0].strip())) and other[1]:
            file.notes["multiword ranges" if other[1] == "-" else "empty nodes"] += 1
        else:
            raise file.error(
                number,
                f"the id is {row[0][:20]!r} where {len(rows) + 1} is due. Look for a lost line or "
                "a stray blank one above it.",
            )


FORMAT = Format("CoNLL-U", _recognises, _layout, _read, (".conllu",))
