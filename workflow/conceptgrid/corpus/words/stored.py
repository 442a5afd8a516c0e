"""Stored tables of words: corpora, the rows of activation stores, and clusterings."""

from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa

from conceptgrid.corpus.content import Passage, as_json, from_json
from conceptgrid.corpus.words.table import Spans, Words
from conceptgrid.store.parquet import read_columns, write_columns


def write_words(path: Path, words: Words) -> None:
    columns = word_columns(words)
    if words.spans:
        columns["content"] = _contents(words.spans)
    write_columns(path, "words", columns)


def word_columns(words: Words) -> dict[str, Any]:
    """Return the columns that say what each row is and where it stands, without the passages."""
    columns: dict[str, Any] = {"sentence": words.sentence, "position": words.position}
    columns["word"] = pa.array(words.word, pa.string())
    if words.tag is not None:
        columns["tag"] = pa.array(words.tag, pa.string())
    if words.length is not None:
        columns["length"] = words.length
    if spans := words.spans:
        columns |= {"passage": spans.passage, "start": spans.start, "end": spans.end}
        columns["role"] = pa.array(spans.role, pa.string())
        if spans.piece is not None:
            columns["piece"] = spans.piece
    return columns


def read_words(path: Path) -> Words:
    return words_in(read_columns(path, "words")[0])


def words_in(table: pa.Table, passages: Mapping[int, Passage] | None = None) -> Words:
    """Read a table. For a slice of one, give the `passages` of the whole."""
    names, spans = table.column_names, None
    if "passage" in names:
        spans = Spans(
            table["passage"].to_numpy(),
            table["start"].to_numpy(),
            table["end"].to_numpy(),
            np.array(table["role"].to_pylist(), object),
            StoredPassages(table) if passages is None else passages,
            table["piece"].to_numpy() if "piece" in names else None,
        )
    return Words(
        table["sentence"].to_numpy(),
        table["position"].to_numpy(),
        table["word"].to_pylist(),
        table["tag"].to_pylist() if "tag" in names else None,
        table["length"].to_numpy() if "length" in names else None,
        spans,
    )


class StoredPassages(Mapping[int, Passage]):
    """The passages of a table, each of which is parsed when it is asked for."""

    def __init__(self, table: pa.Table) -> None:
        self._places: dict[int, int] = {}
        if "content" in table.column_names:
            self._contents = table["content"].drop_null()
            numbers = table["passage"].filter(table["content"].is_valid()).to_pylist()
            self._places = {number: place for place, number in enumerate(numbers)}

    def __getitem__(self, number: int) -> Passage:
        return from_json(self._contents[self._places[number]].as_py())

    def __iter__(self) -> Iterator[int]:
        return iter(self._places)

    def __len__(self) -> int:
        return len(self._places)


def _contents(spans: Spans) -> pa.Array:
    """Return a column in which each passage stands once, in its first row."""
    contents = np.full(len(spans.passage), None)
    for row in spans.bounds[:-1].tolist():
        contents[row] = as_json(spans.passages[int(spans.passage[row])])
    return pa.array(contents, pa.large_string())
