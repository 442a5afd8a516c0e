"""How the lines of a file with one word a line divide into cells."""

import csv
import re
from collections import Counter
from collections.abc import Iterable
from dataclasses import dataclass, replace
from itertools import islice

from conceptgrid.corpus.files.datafile import DataFile, mostly, once, split_at_spaces

DOCUMENT_START = re.compile(r"-DOCSTART-(?![^\s;,])")
_QUOTED = re.compile(r'"(?:[^"]|"")*+"')
# CoNLL-2008, 2009 and 2012 have at least these, and then one for each of a sentence's predicates.
FIXED_COLUMNS = 11


@dataclass(frozen=True)
class Shape:
    separator: str
    quoted: bool
    """Whether a spreadsheet saved the file, so that quotes around a cell are not part of it."""
    width: int = 0
    rows: tuple[list[str], ...] = ()
    """The sample's rows of that width."""
    regular: bool = False
    has_gaps: bool = False
    """Whether an empty cell is a column with no value. Otherwise doubled tabs are padding."""
    ragged: bool = False
    """Whether rows can go on after `width` cells."""

    def split(self, line: str) -> list[str]:
        if self.separator == " ":
            return split_at_spaces(line)
        cells = line.split(self.separator)
        if self.quoted and '"' in line and len(line) < csv.field_size_limit():
            cells = next(csv.reader([line], delimiter=self.separator))
        return [cell.strip(" ") for cell in cells] if " " in line else cells

    def cells(self, line: str) -> list[str]:
        cells = self.split(line)
        if len(cells) == self.width:
            return cells
        if self.ragged or not any(cells[self.width :]):
            return cells[: self.width]
        return cells if self.has_gaps else [cell for cell in cells if cell]


@once
def shape_of(file: DataFile) -> Shape:
    lines = [line for line in file.sample if not DOCUMENT_START.match(line)]
    lines = [line for line in lines if line[0] != "#"] or lines
    separator = next((x for x in "\t ;," if _separates(x, lines)), " ")
    with_quotes = [cell for line in lines for cell in line.split(separator) if '"' in cell]
    everywhere = sum(cell != '""' for cell in with_quotes) >= len(lines)
    quoted = separator in ";," or _are_quoted(with_quotes, everywhere)
    shape = Shape(separator, quoted)
    split = [row for row in map(shape.split, lines) if any(row)]
    whole, as_whole = _usual([len(row) for row in split])
    filled, as_filled = _usual([sum(map(bool, row)) for row in split])
    if as_whole < len(split) and (least := min(map(len, split))) >= FIXED_COLUMNS:
        shape = replace(shape, width=least, ragged=True)
    elif as_whole > as_filled or (as_whole == as_filled and whole != filled):
        # Tabs after the last column that holds anything are padding, unless `labels` names it.
        used = [at + 1 for row in split if len(row) == whole for at, x in enumerate(row) if x]
        named = [at for at in range(1, whole + 1) if str(at) == file.labels]
        shape = replace(shape, width=max(used + named), has_gaps=True)
    else:
        shape = replace(shape, width=filled)
    full = tuple(row for row in map(shape.cells, lines) if len(row) == shape.width and any(row))
    return replace(shape, rows=full, regular=len(full) >= 0.6 * len(split) and shape.width > 1)


def _separates(separator: str, lines: list[str]) -> bool:
    inside = [separator in line.strip() for line in lines]
    if separator != "\t" or not any(inside):
        return mostly(inside, 0.5)
    # A single word beside a tab is one with no tag.
    untagged = ["\t" in line and " " not in line.strip() for line in lines]
    return mostly(map(max, inside, untagged), 0.5)


def _usual(widths: list[int]) -> tuple[int, int]:
    """Return the commonest width above 1, and how many rows have it."""
    return max(Counter(x for x in widths if x > 1).items(), key=lambda x: x[1], default=(0, 0))


def _are_quoted(cells: list[str], everywhere: bool = False) -> bool:
    """Say whether these cells, which hold quotes, are spelled as a spreadsheet saves them."""
    telling = everywhere or not {'""""', '","', '";"'}.isdisjoint(cells)
    return telling and all(map(_QUOTED.fullmatch, cells))


def has_late_quotes(file: DataFile, shape: Shape, every: Iterable[tuple[int, str]]) -> bool:
    """Say whether a spreadsheet's quotes first show after the sample."""
    if shape.separator != "\t" or any('"' in line for line in file.sample):
        return False
    lines = (line for _, line in every if '"' in line and line[0] != "#")
    return _are_quoted([c for line in islice(lines, 1000) for c in line.split("\t") if '"' in c])
