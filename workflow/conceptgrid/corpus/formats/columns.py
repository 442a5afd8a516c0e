"""One word a line with its tags beside it, and a blank line after each sentence."""

import re
from collections.abc import Callable, Iterator
from dataclasses import replace
from itertools import chain
from typing import NamedTuple

from conceptgrid.corpus.files.blocks import Cutting
from conceptgrid.corpus.files.datafile import (
    DataFile,
    Format,
    Layout,
    mostly,
    once,
    split_at_spaces,
)
from conceptgrid.corpus.formats import column_roles as roles
from conceptgrid.corpus.formats.column_shape import (
    DOCUMENT_START,
    FIXED_COLUMNS,
    Shape,
    has_late_quotes,
    shape_of,
)
from conceptgrid.corpus.labels import looks_like_tag, number_in
from conceptgrid.corpus.quoting import listed
from conceptgrid.corpus.records import Sentence
from conceptgrid.corpus.tables.fields import TAG_NAMES, WORD_NAMES, column_number

_COMMENT = re.compile(r"#+ +(?:[\w.:]+(?: id)? = |newdoc$|newpar$)|#(?:begin|end) document")
_NO_WORD = re.compile(r"[0-9]+([-.])[0-9]+")
_PROSE = re.compile(r"[A-Za-z][a-z]{2}")


def _recognises(file: DataFile) -> bool:
    shape = shape_of(file)
    if not shape.regular or shape.separator == "\t":
        return shape.regular
    # Short lines of prose can be equally long too, so look for a column of tags.
    columns = list(zip(*shape.rows, strict=True))
    if mostly(value.endswith((".", "!", "?")) for value in columns[-1]):
        return False
    if any(roles.tag_share(column) >= 0.6 and set(column) - {"I", "A"} for column in columns):
        return True
    in_blocks = 1 < len(file.head) - len(file.sample) < 0.45 * len(file.head)
    return in_blocks and len(shape.rows) >= 0.9 * len(file.sample)


@once
def _choose(file: DataFile) -> tuple[Shape, int, int, Layout]:
    shape = shape_of(file)
    if shape.width < 2:
        raise file.error(None, "has no line with both a word and a tag. Check it, or set `format`.")
    header = shape.rows[0] if shape.rows[1:] and _is_header(shape.rows[0]) else []
    columns = list(zip(*shape.rows[bool(header) :], strict=True))
    word = roles.word_column(file, columns)
    names, known_default = roles.known_layout(columns, word)
    for at, cell in enumerate(header):
        names = {cell.lower(): at} | names if at != word else names
    wanted = (file.labels or "").strip().lower()
    default = known_default or (shape.width - 1 if word < shape.width - 1 else 0)
    tag = names.get(wanted, column_number(wanted, shape.width)) if wanted else default
    usual = {column: name for name, column in reversed(names.items())}
    choices = listed([*map(usual.__getitem__, sorted(usual)), f"a column from 1 to {shape.width}"])
    if tag is None and shape.width == 2 and not wanted.lstrip("-").isdigit():
        tag, name = default, file.labels
    elif tag is None:
        raise file.error(None, f"has no column {file.labels!r}. Choose from: {choices}.")
    else:
        name = usual.get(tag, "tags" if shape.width == 2 else f"column-{tag + 1}")
    guessed = file.needs_labels and not wanted and not known_default
    if guessed and not roles.are_surely_the_tags(columns, word, tag):
        raise file.error(
            None,
            "it is unclear which column holds the tags. Give its number in `labels`: "
            f"{roles.shown(columns, word)}.",
        )
    if tag == word:
        raise file.error(
            None,
            f"column {tag + 1} seems to hold the words. Choose other `labels`, or give the words' "
            "column in `text`.",
        )
    details = {"columns": f"{shape.width}; words in {word + 1}, tags in {tag + 1}"}
    return shape, word, tag, Layout("words", name, details | {"can label": choices})


class _Rules(NamedTuple):
    """How a file's lines are read, beyond the choice of its columns."""

    shape: Shape
    is_foreign: Callable[[list[str]], bool]
    starts_sentence: Callable[[list[str], list[str]], bool] | None
    numbered: bool
    """Whether the first column numbers the words."""


@once
def _rules(file: DataFile, late_quotes: bool) -> _Rules:
    shape, word, tag, _ = _choose(file)
    shape = replace(shape, quoted=shape.quoted or late_quotes)
    is_foreign = _foreign_test(shape, word)
    starts_sentence = _numbering_test(file, shape, word)
    counter = roles.word_counter(list(zip(*shape.rows, strict=True)))
    if shape.ragged:  # A later sentence can have fewer columns than any in the sample.
        shape = replace(shape, width=max(word, tag, FIXED_COLUMNS - 1) + 1)
    return _Rules(shape, is_foreign, starts_sentence, counter == 0 and word > 0)


def _cutting(file: DataFile) -> Cutting:
    _, word, tag, _ = _choose(file)
    late_quotes = has_late_quotes(file, shape_of(file), file.unchecked_lines())
    shape, _, starts_sentence, numbered = _rules(file, late_quotes)
    spacing = f" \t{shape.separator}"

    def after_gaps(lines: Iterator[str]) -> Iterator[int]:
        return (number for number, line in enumerate(lines, 1) if not line.strip(spacing))

    def by_numbers(lines: Iterator[str]) -> Iterator[int]:
        assert starts_sentence
        before: list[str] = []
        for number, line in enumerate(lines):
            cells = shape.cells(line)
            if not line.strip(spacing):
                yield number
            elif len(cells) != shape.width or line[0] == "#":
                before = []
            elif not (numbered and _NO_WORD.fullmatch(cells[0]) and not number_in(cells[0])):
                if before and starts_sentence(before, cells):
                    yield number
                before = cells

    form = [shape.separator, shape_of(file).quoted, shape.width, shape.has_gaps, shape.ragged]
    settings = [form, word, tag, numbered, bool(starts_sentence)]
    return Cutting(settings, by_numbers if starts_sentence else after_gaps, late_quotes)


def _read(file: DataFile) -> Iterator[Sentence]:
    shape, word, tag, _ = _choose(file)
    quotes = (
        file.stretch.file.quoted if file.stretch else has_late_quotes(file, shape, file.lines())
    )
    shape, is_foreign, starts_sentence, numbered = _rules(file, quotes)
    words: list[str] = []
    tags: list[str] = []
    before: list[str] = []
    for number, line in chain(file.lines(), [(0, "")]):
        if line[:1] == "-" and DOCUMENT_START.match(line):
            file.notes["-DOCSTART- lines"] += 1
            line = ""
        cells = shape.cells(line)
        if not (line.strip() and any(cells)):
            if words:
                yield file.sentence(number, words, tags)
                words, tags = [], []
            continue
        if line[0] == "#" and not words and (_is_comment(line, cells, shape) or is_foreign(cells)):
            file.notes["comment lines"] += 1
            continue
        can_head = not before and file.at_start
        can_head = can_head and not (numbered and len(cells) == shape.width and cells[0] == "1")
        if can_head and (_is_title(cells, shape) or _is_header(cells) or is_foreign(cells)):
            file.notes["titles and headers"] += 1
            continue
        if len(cells) != shape.width and shape.separator == "\t" and "\t" not in line:
            # Typed with spaces in a file of tabs. A bare "New York" is not that.
            spaced = split_at_spaces(line)
            cells = spaced if len(spaced) == shape.width and looks_like_tag(spaced[tag]) else cells
        if len(cells) == shape.width and not cells[word]:
            raise file.error(number, "the word is empty. Fill it in or delete the line.")
        if len(cells) != shape.width:
            raise file.error(
                number,
                f"the file has {shape.width} columns, but this line has {len(cells)}. "
                "Give each line a word and its tags, with _ for a missing tag.",
            )
        if numbered and (other := _NO_WORD.fullmatch(cells[0])) and not number_in(cells[0]):
            file.notes["multiword ranges" if other[1] == "-" else "empty nodes"] += 1
            continue
        if starts_sentence and words and starts_sentence(before, cells):
            yield file.sentence(number, words, tags)
            words, tags = [], []
        before = cells
        words.append(cells[word])
        tags.append(cells[tag])
        file.check_length(number, len(words))


def _numbering_test(
    file: DataFile, shape: Shape, word: int
) -> Callable[[list[str], list[str]], bool] | None:
    """Return a test of whether a row's number starts a sentence, for files without blank lines."""
    if file.has_blocks:
        return None
    columns = list(zip(*shape.rows, strict=True))
    if (at := roles.word_counter(columns)) is not None and at < word:
        return lambda a, b: (number_in(b[at]) or 0) <= (number_in(a[at]) or 0)
    return (lambda a, b: a[0] != b[0]) if word and roles.counts_sentences(columns) else None


def _foreign_test(shape: Shape, word: int) -> Callable[[list[str]], bool]:
    """Return a test for a header or comment that is as wide as the rows.

    Such a line has prose where they have tags.
    """
    columns = enumerate(zip(*shape.rows[1:], strict=True))
    known = {at: set(tags) for at, tags in columns if at != word and roles.tag_share(tags) > 0.95}

    def is_foreign(cells: list[str]) -> bool:
        return len(cells) == shape.width and any(
            cells[at] not in tags and _PROSE.match(cells[at]) for at, tags in known.items()
        )

    return is_foreign


def _is_title(cells: list[str], shape: Shape) -> bool:
    return shape.separator != " " and " " in cells[0] and not any(cells[1:])


def _is_header(cells: list[str]) -> bool:
    names = {cell.lower() for cell in cells}
    return not (names.isdisjoint(WORD_NAMES) or names.isdisjoint(TAG_NAMES))


def _is_comment(line: str, cells: list[str], shape: Shape) -> bool:
    """Say whether a line is a comment.

    A word can start with # too, but then has its tags beside it.
    """
    if shape.separator == " ":
        return len(cells) != shape.width or _COMMENT.match(line) is not None
    return len(cells) != shape.width or cells[0].startswith("# tok:")


FORMAT = Format(
    "columns",
    _recognises,
    lambda file: _choose(file)[3],
    _read,
    (".conll", ".iob", ".bio"),
    cutting=_cutting,
)
