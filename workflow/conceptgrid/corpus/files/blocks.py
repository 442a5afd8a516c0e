"""A block is a stretch of a data file that its reader can read without the rest."""

from typing import NamedTuple


class Block(NamedTuple):
    start: int
    """Its first byte in the unpacked file, or its first row in a Parquet or Arrow file."""
    stop: int
    line: int
    """The number of its first line or row, from 1."""
    lines: int
    words: int
    """An estimate."""
    digest: str
    """A hash of its content, and of all else in the file that decides how it is read."""
