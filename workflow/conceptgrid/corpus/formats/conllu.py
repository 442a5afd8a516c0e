"""CoNLL-U, the format of Universal Dependencies, with CoNLL-U Plus, and CoNLL-X before it."""

import re
from collections.abc import Iterator
from itertools import chain

from conceptgrid.corpus.files.blocks import Cutting
from conceptgrid.corpus.files.datafile import (
    DataFile,
    Format,
    Layout,
    mostly,
    split_at_spaces,
)
from conceptgrid.corpus.quoting import listed, offered, quoted
from conceptgrid.corpus.records import Sentence
from conceptgrid.corpus.tables.fields import column_number

COLUMNS = ("id", "form", "lemma", "upos", "xpos", "feats", "head", "deprel", "deps", "misc")
_DECLARED = re.compile(r"#\s*global\.columns\s*=\s*(ID\s(?:.*\s)?FORM(?:\s.*)?)")
_ID = re.compile(r"[0-9]+(?:([-.])[0-9]+)?")
_TEXT = re.compile(r"#\s*text\s*=(.*)")
_OPENINGS = ("1\t", "1-", "# sent_id", "# text =")


def _declared(file: DataFile) -> tuple[str, ...]:
    """Return the columns that a CoNLL-U Plus file names in its first line."""
    found = _DECLARED.fullmatch(file.sample[0]) if file.sample else None
    return tuple(found[1].lower().split()) if found else ()


def _cells(line: str, width: int = len(COLUMNS)) -> list[str]:
    cells = line.split("\t")
    if len(cells) == width:
        return cells
    return line.strip(" \t").split("\t") if cells[1:] else split_at_spaces(line)


def _recognises(file: DataFile) -> bool:
    rows = [_cells(line) for line in file.sample if not line.startswith("#")]
    # Ten words of text can start with a number too, but have no number or blank for a head.
    return bool(_declared(file)) or mostly(
        len(row) == len(COLUMNS)
        and _ID.fullmatch(row[0].strip())
        and re.fullmatch(r"\d+|_", row[6].strip())
        and not (row[3].isdecimal() or row[7].isdecimal())
        for row in rows
    )


def _column(name: str, names: tuple[str, ...]) -> int | None:
    name = name.strip().lower()
    return names.index(name) if name in names else column_number(name, len(names))


def _layout(file: DataFile) -> Layout:
    labels = file.labels or "upos"
    names = _declared(file) or COLUMNS
    column = _column(labels, names)
    tags = (name for name in names if name not in ("id", "form", "head", "deps", "misc"))
    choices = f"{listed(tags)}, or a feature such as Number"
    return Layout("words", labels if column is None else names[column], {"can label": choices})


def _read(file: DataFile) -> Iterator[Sentence]:
    names = _declared(file) or COLUMNS
    word_column = _column(file.text or "form", names)
    if word_column is None:
        raise file.error(None, f"has no column {file.text!r}. {offered(str(file.text), names)}")
    labels = file.labels or "upos"
    column = _column(labels, names)
    holders = [at for at, name in enumerate(names) if name in ("feats", "misc")]
    features: set[str] = set()
    for number, rows, text in _blocks(file, names):
        words = [row[word_column].strip(" ") or row[word_column] for row in rows]
        if column is None:
            tags = [_feature([row[at] for at in holders], labels.lower(), features) for row in rows]
        else:
            tags = [row[column] for row in rows]
        yield file.sentence(number, words, tags, text if file.text is None else None)
    # One block may well lack a rare feature.
    is_known = file.stretch or labels.lower() in {name.lower() for name in features}
    if column is None and not is_known:
        known = {*names, *features}
        raise file.error(None, f"has no column or feature {labels!r}. {offered(labels, known)}")


def _feature(cells: list[str], wanted: str, seen: set[str]) -> str:
    for pair in "|".join(cells).split("|"):
        name, equals, value = pair.partition("=")
        if equals:
            seen.add(name)
            if name.lower() == wanted:
                return value
    return "_"


def _blocks(
    file: DataFile, names: tuple[str, ...]
) -> Iterator[tuple[int, list[list[str]], str | None]]:
    """Yield each sentence's last line number, its words' rows, and its `# text`."""
    rows: list[list[str]] = []
    text = None
    width, form = len(names), names.index("form")
    for number, line in chain(file.lines(), [(0, "")]):
        blank = not line.strip()
        # Word 1 starts a sentence even where the blank line before it was lost.
        if rows and (blank or line.startswith(_OPENINGS)):
            yield number, rows, text
            rows, text = [], None
        if blank:
            continue
        if line.lstrip(" ")[0] == "#":
            if comment := _TEXT.match(line):
                text = comment[1].strip()
            continue
        row = _cells(line, width)
        if len(row) != width:
            raise file.error(
                number,
                f"has {len(row)} columns where CoNLL-U has {width}. Separate them with tabs.",
            )
        if row[0].strip() == str(len(rows) + 1):
            if not row[form]:
                raise file.error(number, "the word is empty. Fill in its FORM column.")
            rows.append(row)
            file.check_length(number, len(rows))
        elif (other := _ID.fullmatch(row[0].strip())) and other[1]:
            file.notes["multiword ranges" if other[1] == "-" else "empty nodes"] += 1
        else:
            raise file.error(
                number,
                f"the id is {quoted(row[0])} where {len(rows) + 1} is due. Look for a lost line or "
                "a stray blank one above it.",
            )


def _starts(lines: Iterator[str]) -> Iterator[int]:
    """Yield the ends of sentences. A blank line after comments leaves them to the next words."""
    has_words = False
    for number, line in enumerate(lines):
        if has_words and (not line.strip() or line.startswith(_OPENINGS)):
            has_words = False
            yield number
        has_words = has_words or line.startswith(("1\t", "1 "))


FORMAT = Format(
    "CoNLL-U",
    _recognises,
    _layout,
    _read,
    (".conllu",),
    cutting=lambda file: Cutting(_declared(file), _starts),
)
