"""What a fit stores of its rows, and the dendrograms that Ward and Leaders are cut from."""

import json
import zipfile
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np

from conceptgrid.cluster.codes import Codes, as_codes, strongest
from conceptgrid.cluster.dendrogram import Dendrogram
from conceptgrid.concepts.dictionaries.stored_codes import codes_in, write_codes
from conceptgrid.corpus.words.stored import word_columns, words_in
from conceptgrid.corpus.words.table import Words
from conceptgrid.store.atomic import atomic, damaged
from conceptgrid.store.formats import check_format, stamp
from conceptgrid.store.older.dictionaries import is_clustering, read_older_clustering
from conceptgrid.store.parquet import read_columns


@dataclass(frozen=True)
class StoredClustering:
    """The rows that a dictionary was fitted to, with their codes."""

    words: Words
    """Their spans come without the passages, which are in the table beside the vectors."""
    rows: np.ndarray
    """(rows,) each one's row in the activation store. A phrase has that of its first word."""
    codes: Codes
    """(rows, units) every unit that is active in each row."""
    provenance: dict[str, Any]

    @cached_property
    def concepts(self) -> np.ndarray:
        """(rows,) each row's strongest unit, or -1 if it has none."""
        return strongest(self.codes).astype(np.int32)


def write_clustering(path: Path, clustering: StoredClustering) -> None:
    columns = word_columns(clustering.words)
    columns |= {"row": clustering.rows, "concept": clustering.concepts}
    write_codes(path, clustering.codes, columns, clustering.provenance)


def read_clustering(path: Path) -> StoredClustering:
    if is_clustering(path):
        table, provenance, sparse_rows = read_older_clustering(path)
        codes = as_codes(*sparse_rows)
    else:
        table, provenance = read_columns(path, "codes")
        codes = codes_in(table, provenance)
    return StoredClustering(words_in(table), table["row"].to_numpy(), codes, provenance)


def write_dendrogram(
    path: Path, dendrogram: Dendrogram, rows: np.ndarray, provenance: dict[str, Any]
) -> None:
    metadata = json.dumps({**stamp("dendrogram"), "provenance": provenance})
    with atomic(path) as scratch:
        np.savez(
            scratch,
            linkage=dendrogram.linkage,
            leaves=dendrogram.leaves,
            rows=rows,
            metadata=np.array(metadata),
        )


def read_dendrogram(path: Path) -> tuple[Dendrogram, np.ndarray, dict[str, Any]]:
    """Return the dendrogram, the store's rows that it covers, and its provenance."""
    try:
        with np.load(path) as file:
            arrays = dict(file)
    except (OSError, ValueError, EOFError, zipfile.BadZipFile) as error:
        raise damaged(path, str(error).rstrip(".")) from None
    metadata = json.loads(str(arrays.get("metadata", "{}")))
    check_format("dendrogram", metadata, path)
    return Dendrogram(arrays["linkage"], arrays["leaves"]), arrays["rows"], metadata["provenance"]
