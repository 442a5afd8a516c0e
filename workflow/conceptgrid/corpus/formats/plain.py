"""Text with no labels: one sentence a line, or running prose. Or a whole file as one text."""

import re
from collections.abc import Iterable, Iterator
from dataclasses import replace
from itertools import pairwise
from unicodedata import east_asian_width

from conceptgrid.corpus.files.blocks import Cutting
from conceptgrid.corpus.files.datafile import (
    DataFile,
    Format,
    Layout,
    mostly,
    once,
    split_at_spaces,
)
from conceptgrid.corpus.formats import markdown
from conceptgrid.corpus.labels import clean_label
from conceptgrid.corpus.prose.sentences import STOPS, split_sentences
from conceptgrid.corpus.records import Sentence, Text, Within

_BOOK_START = re.compile(r"\*\*\* ?START OF TH(?:E|IS) PROJECT GUTENBERG")
_BOOK_END = re.compile(r"\*\*\* ?END OF TH(?:E|IS) PROJECT GUTENBERG|End of (?:the )?Project Gut")
_STOP = re.compile(rf"[{STOPS}][\"'”’」』)\]_]{{0,3}}$")
# A longer file is several documents, so that a sample of its words needs only some tokenised.
_DOCUMENT_CHARACTERS = 100_000


def _layout(file: DataFile) -> Layout:
    if file.labels and file.needs_labels:
        raise file.error(
            None,
            f"is plain text, so it has no labels {file.labels!r}. Leave `labels` out, or set "
            "`format` if the file has labels: label-first, label-last, columns or csv.",
        )
    return Layout("plain")


def _is_markdown(file: DataFile) -> bool:
    return file.suffix in markdown.SUFFIXES


@once
def _is_book(file: DataFile) -> bool:
    return any(map(_BOOK_START.match, file.head))


@once
def _is_wrapped(file: DataFile) -> bool:
    """Say whether lines end where the next word would not fit, rather than where sentences do."""
    lines = [line.rstrip() for line in file.head]
    pairs = [(line, after.split()[0]) for line, after in pairwise(lines) if line and after]
    last = [line for line, after in pairwise([*lines, ""]) if line and not after]
    if not (
        mostly((not _STOP.search(line[-4:]) for line, _ in pairs), 0.5)
        and mostly((_can_go_on(word) for _, word in pairs), 0.25)
        and (len(pairs) > 20 or any(_STOP.search(line[-4:]) for line in last))
        and any(mark in line for line in lines for mark in STOPS)
    ):
        return False
    width = sorted(len(line) for line, _ in pairs)[len(pairs) * 9 // 10]
    filled = mostly((len(line) + len(word) >= 0.8 * width for line, word in pairs), 0.7)
    # Lines that were broken by hand are ragged, but sentences then start inside them.
    inner_starts = sum(len(split_sentences(line)) - 1 for line, _ in pairs)
    starts = sum(word[0].isalpha() and not word[0].islower() for _, word in pairs)
    return filled or inner_starts > starts + len(pairs) / 5


def _can_go_on(word: str) -> bool:
    """Say whether it can stand inside a sentence. Chinese and Japanese lines are not joined."""
    return word[0].isalpha() and not word[0].isupper() and east_asian_width(word[0]) != "W"


def _is_prose(file: DataFile) -> bool:
    several = (len(split_sentences(line)) > 1 for line in file.sample[:200])
    return _is_book(file) or _is_wrapped(file) or mostly(several, 0.4)


def _is_split(file: DataFile) -> bool:
    """Say whether someone has split the words already, as the full stops then stand apart."""
    return mostly(line.rstrip()[-2:] in (" .", " !", " ?") for line in file.sample)


def _read_tokens(file: DataFile) -> Iterator[Sentence]:
    for number, line in file.lines():
        if line.strip():
            words = split_at_spaces(line)
            yield file.sentence(number, words, ("",) * len(words), " ".join(words))


def _read_lines(file: DataFile) -> Iterator[Sentence]:
    for number, line in file.lines():
        if text := " ".join(split_at_spaces(line)).strip():
            yield file.running_text(number, text)


def _read_prose(file: DataFile) -> Iterator[Sentence]:
    return _sentences(file, _paragraphs(file), "\n\n" if file.has_blocks else "\n")


def _read_markdown(file: DataFile) -> Iterator[Sentence]:
    return _sentences(file, markdown.paragraphs(file), "\n\n")


def _sentences(
    file: DataFile, paragraphs: Iterable[tuple[int, str]], between: str
) -> Iterator[Sentence]:
    """Yield the sentences with their places in a document. `between` parts its paragraphs."""
    for batch in _documents(paragraphs):
        document, start = between.join(paragraph for _, paragraph in batch), 0
        for number, paragraph in batch:
            for text in split_sentences(paragraph):
                sentence, start = file.running_text(number, text), document.index(text, start)
                yield replace(sentence, within=Within(document, ((start, len(sentence.words)),)))
                start += len(text)


def _documents(paragraphs: Iterable[tuple[int, str]]) -> Iterator[list[tuple[int, str]]]:
    batch, size = [], 0
    for number, paragraph in paragraphs:
        batch.append((number, " ".join(split_at_spaces(paragraph))))
        size += len(paragraph)
        if size >= _DOCUMENT_CHARACTERS:
            yield batch
            batch, size = [], 0
    yield batch


def _paragraphs(file: DataFile) -> Iterator[tuple[int, str]]:
    book = _is_book(file)
    wrapped = book or _is_wrapped(file)
    inside = not (book and file.at_start)
    start = 0
    lines: list[str] = []
    for number, line in file.lines():
        line = line.strip()
        if book and line and (not inside or _BOOK_END.match(line)):
            inside = _BOOK_START.match(line) is not None
            file.notes["lines of Project Gutenberg's header and licence"] += 1
            line = ""
        if lines and not (line and (wrapped or line[0].islower())):
            yield start, " ".join(lines)
            lines = []
        if line:
            start = start if lines else number
            lines.append(line)
    if lines:
        yield start, " ".join(lines)


def _prose_cutting(file: DataFile) -> Cutting:
    book = _is_book(file)
    wrapped = book or _is_wrapped(file)

    def starts(lines: Iterator[str]) -> Iterator[int]:
        """Yield where `_paragraphs` ends one, but not in a book's header or licence."""
        inside = not book
        for number, line in enumerate(map(str.strip, lines)):
            if book and line and (not inside or _BOOK_END.match(line)):
                inside = _BOOK_START.match(line) is not None
            elif inside and not (line and (wrapped or line[0].islower() or line[0] == "\ufffd")):
                yield number

    return Cutting([book, wrapped, file.has_blocks], starts)


def _by_line(file: DataFile) -> Cutting:
    return Cutting()


def _read_document(file: DataFile) -> Iterator[Text]:
    lines = markdown.paragraphs(file) if _is_markdown(file) else file.lines()
    if text := "\n".join(line for _, line in lines).strip():
        yield Text(text, clean_label(file.path.absolute().parent.name))
    else:
        file.notes["empty texts"] += 1


DOCUMENTS = Format(
    "one text a file", lambda file: False, lambda file: Layout("texts", "folder"), _read_document
)
TOKENS = Format(
    "one sentence a line, split at spaces", _is_split, _layout, _read_tokens, cutting=_by_line
)
MARKDOWN = Format("Markdown", _is_markdown, _layout, _read_markdown, cutting=markdown.cutting)
PROSE = Format("running prose", _is_prose, _layout, _read_prose, cutting=_prose_cutting)
LINES = Format(
    "plain text, one sentence a line", lambda file: True, _layout, _read_lines, cutting=_by_line
)
