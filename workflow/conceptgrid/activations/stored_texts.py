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

from conceptgrid.corpus.content import Passage, from_json
from conceptgrid.models.text.inputs import Tokenised
from conceptgrid.models.text.pieces import Splitter
from conceptgrid.models.text.views import Frame
from conceptgrid.store.atomic import atomic
from conceptgrid.store.parquet import read_columns, write_columns


@dataclass(frozen=True)
class Examples:
    """The texts of one feature set, as one model's tokenizer has split them."""

    folder: Path
    texts: pa.Table
    """It has the columns text, seen (the part that is read), label, split and pieces (how many).

    If texts have groups, it also has group. Unless all the texts are plain, it also has content
    (as JSON) and the fields of a `Frame`.
    """
    classes: list[str]
    notes: dict[str, int]
    """How many texts were left out or cut, for each reason."""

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
        """A row for each piece, with the columns text (its row in `texts`), id, start, end, word
        (its number in the text) and spelling (that of the word)."""
        return read_columns(self.folder / "pieces.parquet", "features")[0]

    @cached_property
    def bounds(self) -> np.ndarray:
        """(texts + 1,) text n has the pieces from bounds[n] to bounds[n + 1]."""
        return np.concatenate([[0], np.cumsum(self.texts["pieces"].to_numpy())])

    def ids(self, rows: range) -> list[list[int]]:
        """Return the ids of the pieces that are read of each of these texts."""
        return [self._ids[self.bounds[n] : self.bounds[n + 1]].tolist() for n in rows]

    def content(self, text: int) -> Passage:
        """Return one text with its form, such as a conversation."""
        stored = "content" in self.texts.column_names and self.texts["content"][text].as_py()
        return from_json(stored) if stored else self.texts["text"][text].as_py()

    def passage(self, splitter: Splitter, text: int) -> tuple[Tokenised, range]:
        """Return the model's input for one text, and the positions of the pieces that are read."""
        frame = splitter.frame
        if "context" in self.texts.column_names:
            frame = Frame(*(self.texts[name][text].as_py() for name in Frame._fields))
        ids, first = self._ids[self.bounds[text] : self.bounds[text + 1]], len(frame.context)
        return splitter.tokenised(ids.tolist(), frame), range(first, first + len(ids))

    def context_sizes(self, texts: Sequence[int]) -> np.ndarray:
        """Return (texts,) how many ids precede the pieces of these conversations, and else 0."""
        sizes = np.zeros(len(self), np.int64)
        sizes[list(texts)] = [len(self.texts["context"][text]) for text in texts]
        return sizes

    @cached_property
    def _ids(self) -> np.ndarray:
        return read_columns(self.folder / "pieces.parquet", "features", "id")[0]["id"].to_numpy()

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
    """Open stored examples. Their classes are in alphabetical order, with `positive` last."""
    texts, about = read_columns(folder / "texts.parquet", "features")
    classes = sorted(about["classes"], key=lambda label: label == positive)
    return Examples(folder, texts, classes, about["notes"])
