"""The texts that probes learn from, and the Zarr stores of their features.

A folder of examples holds texts.parquet, in the order train, validation, test, and pieces.parquet.
A store has a row for each piece (one layer of whole texts) or for each text (a window, a vector).
"""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa

from conceptgrid.models.text.inputs import Encoded
from conceptgrid.models.text.pieces import Splitter
from conceptgrid.models.text.views import Frame
from conceptgrid.store.atomic import atomic
from conceptgrid.store.parquet import read_columns, write_columns


@dataclass(frozen=True)
class Examples:
    folder: Path
    texts: pa.Table
    """text, seen (the part that the model reads), label, split, pieces (how many).

    With groups, also group. With more than plain texts, also content (JSON) and a `Frame`'s fields.
    """
    classes: list[str]
    notes: dict[str, int]
    """Texts that were left out or cut, by reason."""

    def __len__(self) -> int:
        return self.texts.num_rows

    def column(self, name: str) -> list[Any]:
        return self.texts[name].to_pylist()

    @cached_property
    def labels(self) -> np.ndarray:
        """(texts,) each text's place in `classes`."""
        numbers = {label: number for number, label in enumerate(self.classes)}
        return np.array([numbers[label] for label in self.column("label")])

    @cached_property
    def pieces(self) -> pa.Table:
        """text (its row in `texts`), id, start, end, word (its number in the text), spelling."""
        return read_columns(self.folder / "pieces.parquet", "features")[0]

    @cached_property
    def bounds(self) -> np.ndarray:
        """(texts + 1,) text n has the pieces from bounds[n] to bounds[n + 1]."""
        return np.concatenate([[0], np.cumsum(self.texts["pieces"].to_numpy())])

    def ids(self, rows: range) -> list[list[int]]:
        first, last = self.bounds[rows.start], self.bounds[rows.stop]
        ids = self.pieces["id"][first:last].to_numpy()
        ends = self.bounds[rows.start + 1 : rows.stop] - first
        return [text.tolist() for text in np.split(ids, ends)]

    def encoded(self, splitter: Splitter, rows: range) -> Encoded:
        """The model's inputs, with a row for each of these texts' pieces."""
        if "context" not in self.texts.column_names:
            return splitter.texts(self.ids(rows))
        frames = self.texts.select(Frame._fields)[rows.start : rows.stop].to_pylist()
        return splitter.texts(self.ids(rows), [Frame(**frame) for frame in frames])

    @cached_property
    def groups(self) -> list[str | None]:
        return self.column("group") if "group" in self.texts.column_names else [None] * len(self)

    def rows(self, split: str) -> range:
        found = np.flatnonzero(np.array(self.column("split")) == split)
        return range(found[0], found[-1] + 1) if found.size else range(0)


def write_examples(
    folder: Path,
    texts: Mapping[str, Sequence[Any]],
    pieces: Mapping[str, Any],
    classes: Sequence[str],
    notes: Mapping[str, int],
) -> None:
    with atomic(folder) as scratch:
        about = {"classes": list(classes), "notes": dict(notes)}
        write_columns(scratch / "texts.parquet", "features", texts, about)
        write_columns(scratch / "pieces.parquet", "features", pieces)


def read_examples(folder: Path, positive: str | None = None) -> Examples:
    """The classes are in alphabetical order, but for `positive`, which comes last."""
    texts, about = read_columns(folder / "texts.parquet", "features")
    classes = sorted(about["classes"], key=lambda label: label == positive)
    return Examples(folder, texts, classes, about["notes"])
