"""Markdown, of which only the running text is read."""

import re
from collections.abc import Iterator
from itertools import islice
from typing import Any

from conceptgrid.corpus.files.blocks import Cutting
from conceptgrid.corpus.files.datafile import DataFile

SUFFIXES = (".md", ".markdown")
_FRONT_MATTER = re.compile(r"(---|\+\+\+)[ \t]*\n(?=[\w-]+ ?[:=]).*?\n\1[ \t]*$", re.S | re.M)
_DEFINITION = re.compile(r"[ >]*\[[^\]]+\]:")
_PARSED_LINES = 2_000
_NOT_TEXT = {"fence": "blocks of code", "code_block": "blocks of code", "html_block": "HTML blocks"}


def paragraphs(file: DataFile) -> Iterator[tuple[int, str]]:
    """Yield the first line and the text of each heading, paragraph, list item and table cell."""
    above = file.stretch.line - 1 if file.stretch else 0
    source = "\n".join(line for _, line in file.lines())
    if front := file.at_start and _FRONT_MATTER.match(source):
        file.notes["blocks of front matter"] += 1
        source = "\n" * front[0].count("\n") + source[front.end() :]
    for block in _parser().parse(source):
        if block.type in _NOT_TEXT:
            file.notes[_NOT_TEXT[block.type]] += 1
        pieces = []
        for token in block.children or ():
            if token.type in ("text", "code_inline"):
                pieces.append(token.content)
            elif token.type in ("softbreak", "hardbreak") or token.content.startswith("<br"):
                pieces.append(" ")
        if text := "".join(pieces).strip():
            yield above + (block.map[0] if block.map else 0) + 1, text


def cutting(file: DataFile) -> Cutting | None:
    """Return None for a file that defines links, since any part of it may use them."""
    if any(_DEFINITION.match(line) for _, line in file.unchecked_lines()):
        return None
    return Cutting(starts=_starts)


def _parser() -> Any:
    from markdown_it import MarkdownIt

    return MarkdownIt("commonmark").enable(["table", "strikethrough"])


def _starts(lines: Iterator[str]) -> Iterator[int]:
    """Yield the starts of the outermost paragraphs, lists and the like."""
    parser, done = _parser().disable("inline"), 0
    waiting: list[str] = []
    # The last one that was found may go on, and so is parsed again with the next lines.
    while more := [*islice(lines, max(_PARSED_LINES, len(waiting)))]:
        waiting += more
        source = "\n".join(waiting)
        front = _FRONT_MATTER.match(source) if not done else None
        if front:
            source = "\n" * front[0].count("\n") + source[front.end() :]
        starts = [each.map[0] for each in parser.parse(source) if each.map and not each.level]
        yield from (done + start for start in starts)
        if starts:
            done, waiting = done + starts[-1], waiting[starts[-1] :]
