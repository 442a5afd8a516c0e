"""Cuts a data file into blocks, in one pass that parses no record."""

from conceptgrid.corpus import downloads
from conceptgrid.corpus.files.blocks import Block
from conceptgrid.corpus.sources import Part
from conceptgrid.engine.memo import Memo


def survey_file(part: Part, memo: Memo) -> list[Block]:
    """Return the file's blocks in order. Together they hold all its records."""
    size = part.path.stat().st_size
    return [Block(0, size, 1, 0, max(1, size // 6), downloads.content_hash(part.path))]
