"""Markdown, of which only the running text is read."""

import re
from collections.abc import Iterator

from conceptgrid.corpus.files.datafile import DataFile

SUFFIXES = (".md", ".markdown")
_FRONT_MATTER = re.compile(r"(---|\+\+\+)[ \t]*\n(?=[\w-]+ ?[:=]).*?\n\1[ \t]*$", re.S | re.M)
_NOT_TEXT = {"fence": "blocks of code", "code_block": "blocks of code", "html_block": "HTML blocks"}


def paragraphs(file: DataFile) -> Iterator[tuple[int, str]]:
    """Yield the first line and the text of each heading, paragraph, list item and table cell."""
    from markdown_it import MarkdownIt

    source = "\n".join(line for _, line in file.lines())
    if front := _FRONT_MATTER.match(source):
        file.notes["blocks of front matter"] += 1
        source = "\n" * front[0].count("\n") + source[front.end() :]
    for block in MarkdownIt("commonmark").enable(["table", "strikethrough"]).parse(source):
        if block.type in _NOT_TEXT:
            file.notes[_NOT_TEXT[block.type]] += 1
        pieces = []
        for token in block.children or ():
            if token.type in ("text", "code_inline"):
                pieces.append(token.content)
            elif token.type in ("softbreak", "hardbreak") or token.content.startswith("<br"):
                pieces.append(" ")
        if text := "".join(pieces).strip():
            yield (block.map[0] if block.map else 0) + 1, text
