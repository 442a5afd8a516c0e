"""A block is a stretch of a data file that its reader can read without the rest."""

from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass
from typing import Any, NamedTuple


class Surveyed(NamedTuple):
    """What only a pass over the whole file can tell. All its blocks share it."""

    stop: int
    """Where its last block ends."""
    head: str
    """A hash of the first bytes, from which the layout is recognised."""
    encoding: str
    quoted: bool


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
    """A hash of its content, and then one of all else that decides how it is read."""
    file: Surveyed | None = None
    """None for a file that cannot be cut, and so is one block."""
    partner: "Block | None" = None
    """The same sentences in a parallel file of tags."""


class Stretch(NamedTuple):
    """A block whose content has been fetched and checked."""

    line: int
    is_last: bool
    file: Surveyed
    text: bytes = b""
    rows: tuple[dict[str, Any], ...] = ()
    partner: "Stretch | None" = None


@dataclass(frozen=True)
class Cutting:
    """Where a reader can start afresh in a file."""

    settings: Any = None
    """What it took from the first lines, as JSON. If that changes, so do all the digests."""
    starts: Callable[[Iterator[str]], Iterator[int]] | None = None
    """Takes the lines, and yields how many stand before each record. By default each is one."""
    quoted: bool = False
    """Whether quotes around a cell between tabs are no part of it."""


def after_blank_lines(lines: Iterable[str]) -> Iterator[int]:
    return (number for number, line in enumerate(lines, 1) if not line.strip())
