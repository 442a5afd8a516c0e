"""Stored tables of words: corpora, the rows of activation stores, and clusterings."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa

from conceptgrid.corpus.words.table import Words
from conceptgrid.store.parquet import read_columns, write_columns


def write_words(
    path: Path,
    words: Words,
    kind: str = "words",
    columns: Mapping[str, np.ndarray] | None = None,
    metadata: Mapping[str, Any] | None = None,
) -> None:
    """Write the words, with further `columns` of one value a word."""
    table = {
        "sentence": words.sentence,
        "position": words.position,
        "word": pa.array(words.word, pa.string()),
        **({} if words.tag is None else {"tag": pa.array(words.tag, pa.string())}),
        **({} if words.length is None else {"length": words.length}),
        **(columns or {}),
    }
    write_columns(path, kind, table, metadata)


def read_words(path: Path) -> Words:
    return words_in(read_columns(path, "words")[0])


def words_in(table: pa.Table) -> Words:
    return Words(
        table["sentence"].to_numpy(),
        table["position"].to_numpy(),
        table["word"].to_pylist(),
        table["tag"].to_pylist() if "tag" in table.column_names else None,
        table["length"].to_numpy() if "length" in table.column_names else None,
    )
