"""Stored clusterings, and the dendrograms that Ward and Leaders cut them from."""

import json
import zipfile
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np

from conceptgrid.cluster.dendrogram import Dendrogram
from conceptgrid.corpus.words.stored import words_in, write_words
from conceptgrid.corpus.words.table import Words
from conceptgrid.store.atomic import atomic, damaged
from conceptgrid.store.formats import check_format, stamp
from conceptgrid.store.parquet import read_columns


@dataclass(frozen=True)
class StoredClustering:
    words: Words
    rows: np.ndarray
    """(words,) each word's row in the activation store; for a phrase, its first word's."""
    concepts: np.ndarray
    """(words,) each word's concept."""
    provenance: dict[str, Any]


def write_clustering(path: Path, clustering: StoredClustering) -> None:
    columns = {"row": clustering.rows, "concept": clustering.concepts.astype(np.int32)}
    write_words(path, clustering.words, "clustering", columns, clustering.provenance)


def read_clustering(path: Path) -> StoredClustering:
    table, provenance = read_columns(path, "clustering")
    rows, concepts = table["row"].to_numpy(), table["concept"].to_numpy()
    return StoredClustering(words_in(table), rows, concepts, provenance)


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
    """The dendrogram, the store's rows that it covers, and its provenance."""
    try:
        with np.load(path) as file:
            arrays = dict(file)
    except (OSError, ValueError, EOFError, zipfile.BadZipFile) as error:
        raise damaged(path, str(error).rstrip(".")) from None
    metadata = json.loads(str(arrays.get("metadata", "{}")))
    check_format("dendrogram", metadata, path)
    return Dendrogram(arrays["linkage"], arrays["leaves"]), arrays["rows"], metadata["provenance"]
