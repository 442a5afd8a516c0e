"""One word a line with its tags beside it, and a blank line after each sentence."""

import csv
import re
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import chain, pairwise

from conceptgrid.corpus.datafile import DataFile, Format, Layout, mostly, split_at_spaces
from conceptgrid.corpus.fields import TAG_NAMES, WORD_NAMES, column_number
from conceptgrid.corpus.labels import looks_like_tag
from conceptgrid.corpus.records import Sentence

_DOCUMENT_START = "-DOCSTART-"
_COMMENT = re.compile(r"#+ +(?:[\w.:]+(?: id)? = |newdoc$|newpar$)")
_QUOTED = re.compile(r'"(?:[^"]|"")*+"')
_MEANING_BANK = {"symbol": 2, "semtag": 3, "sem": 3, "supertag": 4, "ccg": 4, "cat": 4}
_MEANING_BANK |= {"sense": 5, "roles": 6}


@dataclass(frozen=True)
class _Shape:
    separator: str
    quoted: bool
    """Whether a spreadsheet saved the file, so that quotes around a cell are not part of it."""
    width: int = 0
    rows: tuple[list[str], ...] = ()
    """The sample's rows of that width."""
    regular: bool = False

    def cells(self, line: str) -> list[str]:
        if self.separator == " ":
            return split_at_spaces(line)
        cells = line.split(self.separator)
        if self.quoted and '"' in line and len(line) < csv.field_size_limit():
            cells = next(csv.reader([line], delimiter=self.separator))
        if " " in line:
            cells = [cell.strip(" ") for cell in cells]
        # Doubled and trailing tabs are padding, unless the row needs them to be complete.
        return cells if len(cells) == self.width else [cell for cell in cells if cell]


def _shape(file: DataFile) -> _Shape:
    lines = [line for line in file.sample if not line.startswith(_DOCUMENT_START)]
    lines = [line for line in lines if line[0] != "#"] or lines
    separator = next((x for x in "\t ;," if mostly((x in y.strip() for y in lines), 0.5)), " ")
    with_quotes = [cell for line in lines for cell in line.split(separator) if '"' in cell]
    quoted = separator in ";," or (
        all(map(_QUOTED.fullmatch, with_quotes))
        and (len(with_quotes) >= len(lines) or '""""' in with_quotes)
    )
    rows = [row for row in map(_Shape(separator, quoted).cells, lines) if row]
    widths = Counter(len(row) for row in rows if len(row) > 1)
    width = max(widths, key=widths.__getitem__, default=0)
    full = tuple(row for row in rows if len(row) == width)
    return _Shape(separator, quoted, width, full, len(full) >= 0.6 * len(rows) and width > 1)


def _recognises(file: DataFile) -> bool:
    shape = _shape(file)
    if not shape.regular or shape.separator == "\t":
        return shape.regular
    # Short lines of prose can be equally long too, so look for a column of tags.
    columns = list(zip(*shape.rows, strict=True))
    if mostly(value[-1] in ".!?" for value in columns[-1]):
        return False
    if any(_tag_share(column) >= 0.6 and set(column) - {"I", "A"} for column in columns):
        return True
    in_blocks = 1 < len(file.head) - len(file.sample) < 0.45 * len(file.head)
    return in_blocks and len(shape.rows) >= 0.9 * len(file.sample)


def _tag_share(column: Sequence[str]) -> float:
    spelled = [value for value in column if any(letter.isalpha() for letter in value)]
    return sum(map(looks_like_tag, spelled)) / len(spelled) if spelled else 0


def _is_index(column: Sequence[str]) -> bool:
    return (
        all(value.isdecimal() and len(value) < 9 for value in column)
        and len(set(column)) > 1
        and mostly(
            (int(after) in (0, 1, int(before) + 1) for before, after in pairwise(column)), 0.9
        )
    )


def _word_column(file: DataFile, columns: list[tuple[str, ...]]) -> int:
    """The first column or the last: tags repeat more than words, and are mostly capitals."""
    if file.text:
        if (chosen := column_number(file.text, len(columns))) is None:
            raise file.error(None, f"has no column {file.text!r}. Give 1 to {len(columns)}.")
        return chosen
    first, last = int(len(columns) > 2 and _is_index(columns[0])), len(columns) - 1
    variety = len(set(columns[first])) / len(set(columns[last]))
    capitals = _tag_share(columns[last]) - _tag_share(columns[first])
    inner = max((len(set(column)) for column in columns[first + 1 : last]), default=0)
    outer = max(len(set(columns[first])), len(set(columns[last])))
    if inner <= (outer if _tag_share(columns[first]) > 0.6 else 2 * max(outer, 10)):
        if variety > 2 or (capitals > 0.3 and variety > 0.5) or (capitals > -0.3 and variety >= 1):
            return first
        if variety <= 0.5 or capitals < -0.3:
            return last
    raise file.error(
        None,
        "it is unclear which column holds the words. Give its number in `text`: "
        f"the first row is {' | '.join(column[0][:20] for column in columns[:12])}.",
    )


def _names(columns: list[tuple[str, ...]], word: int) -> dict[str, int]:
    """The columns' names in the layouts that have them. A column's first name is its usual one."""
    if word != 0:
        return {}
    if len(columns) == 7 and mostly(roles.startswith("[") for roles in columns[6]):
        return _MEANING_BANK
    if len(columns) in (3, 4) and mostly(re.match(r"O$|[BI]-[A-Z]*P$", c) for c in columns[2]):
        return {"pos": 1, "chunk": 2} | ({"ner": 3} if len(columns) == 4 else {})
    return {}


def _choose(file: DataFile) -> tuple[_Shape, int, int, Layout]:
    shape = _shape(file)
    if shape.width < 2:
        raise file.error(None, "has no line with both a word and a tag. Check it, or set `format`.")
    columns = list(zip(*shape.rows, strict=True))
    word = _word_column(file, columns)
    names = _names(columns, word)
    wanted = (file.labels or "").strip().lower()
    default = names.get("semtag", shape.width - 1 if word < shape.width - 1 else 0)
    tag = names.get(wanted, column_number(wanted, shape.width)) if wanted else default
    usual = {column: name for name, column in reversed(names.items())}
    choices = ", ".join([*reversed(usual.values()), f"a column from 1 to {shape.width}"])
    if tag is None and shape.width == 2 and not wanted.lstrip("-").isdigit():
        tag, name = default, file.labels
    elif tag is None:
        raise file.error(None, f"has no column {file.labels!r}. Choose from: {choices}.")
    else:
        name = usual.get(tag, "tags" if shape.width == 2 else f"column-{tag + 1}")
    if tag == word:
        raise file.error(
            None,
            f"column {tag + 1} seems to hold the words. Choose other `labels`, or give the words' "
            "column in `text`.",
        )
    details = {"columns": f"{shape.width}; words in {word + 1}, tags in {tag + 1}"}
    return shape, word, tag, Layout("words", name, details | {"can label": choices})


def _read(file: DataFile) -> Iterator[Sentence]:
    shape, word, tag, _ = _choose(file)
    words: list[str] = []
    tags: list[str] = []
    at_start = True
    for number, line in chain(file.lines(), [(0, "")]):
        if line.startswith(_DOCUMENT_START):
            file.notes[f"{_DOCUMENT_START} lines"] += 1
            line = ""
        cells = shape.cells(line)
        if not (line.strip() and any(cells)):
            if words:
                yield file.sentence(number, words, tags)
                words, tags = [], []
            continue
        if line[0] == "#" and not words and _is_comment(line, cells, shape):
            file.notes["comment lines"] += 1
            continue
        if at_start and _is_heading(cells, shape):
            file.notes["titles and headers"] += 1
            continue
        at_start = False
        if len(cells) != shape.width and shape.separator == "\t" and "\t" not in line:
            # Typed with spaces in a file of tabs. A bare "New York" is not that.
            spaced = split_at_spaces(line)
            cells = spaced if len(spaced) == shape.width and looks_like_tag(spaced[tag]) else cells
        if len(cells) != shape.width or not cells[word]:
            raise file.error(
                number,
                f"the file has {shape.width} columns, but this line has {sum(map(bool, cells))}. "
                "Give each line a word and its tags, with _ for a missing tag.",
            )
        words.append(cells[word])
        tags.append(cells[tag])
        file.check_length(number, len(words))


def _is_heading(cells: list[str], shape: _Shape) -> bool:
    names = {cell.lower() for cell in cells if cell}
    if shape.separator != " " and len(names) == 1 and " " in cells[0] and not any(cells[1:]):
        return True
    return not (names.isdisjoint(WORD_NAMES) or names.isdisjoint(TAG_NAMES))


def _is_comment(line: str, cells: list[str], shape: _Shape) -> bool:
    """A word can start with # too, but then has its tags beside it."""
    if shape.separator == " ":
        return len(cells) != shape.width or _COMMENT.match(line) is not None
    return len(cells) != shape.width or cells[0].startswith("# tok:")


FORMAT = Format(
    "columns", _recognises, lambda file: _choose(file)[3], _read, (".conll", ".iob", ".bio")
)
