"""One cell of the grid as files for other tools."""

import logging
import re
from dataclasses import replace
from pathlib import Path

import numpy as np
import pandas as pd

from conceptgrid.concepts.dictionaries.stored import StoredClustering
from conceptgrid.corpus.words.table import Words
from conceptgrid.exchange.conceptx import SEPARATOR, vocab_entries
from conceptgrid.store.arrays import SelectedRows

log = logging.getLogger(__name__)

_BLOCK = 8192
_SPACE = re.compile(r"\s")


def write_conceptx(
    folder: Path, corpus: Words, clustering: StoredClustering, vectors: SelectedRows
) -> None:
    """`corpus` is the tagged train split, and `vectors` are those of the clustered words."""
    rows = _first_rows(corpus, clustering.words)
    words = [_SPACE.sub("~", word) for word in corpus.word]
    tags = [_SPACE.sub("~", tag or "_") for tag in corpus.tag or [None] * len(corpus)]
    if changed := sum(a != b for a, b in zip(words, corpus.word, strict=True)):
        log.warning(
            f"{changed:,} words hold spaces, which ConceptX's files cannot: they have ~ instead. "
            "words.parquet has the exact words."
        )
    for name, column in (("corpus.word", words), ("corpus.label", tags)):
        lines = (" ".join(sentence) + "\n" for sentence in corpus.by_sentence(column))
        (folder / name).write_text("".join(lines), encoding="utf-8")

    # These files number sentences by their line.
    lines_of = np.unique(corpus.sentence, return_inverse=True)[1]
    spelled = [_SPACE.sub("~", word) for word in clustering.words.word]
    entries = list(vocab_entries(Words(lines_of[rows], clustering.words.position, spelled)))
    np.save(folder / "vocab.npy", np.array(entries))
    by_concept = np.argsort(clustering.concepts, kind="stable").tolist()
    lines = (f"{entries[i]}{SEPARATOR}{clustering.concepts[i]}\n" for i in by_concept)
    (folder / "clusters.txt").write_text("".join(lines), encoding="utf-8")

    with (folder / "points.npy").open("wb") as file:
        header = {"descr": "<f8", "fortran_order": False, "shape": vectors.shape}
        np.lib.format.write_array_header_1_0(file, header)
        for start in range(0, len(vectors), _BLOCK):
            file.write(vectors[start : start + _BLOCK].astype("<f8").tobytes())


def write_viewer_table(
    path: Path, corpus: Words, clustering: StoredClustering, coordinates: np.ndarray
) -> None:
    words, tags = clustering.words, corpus.tag or [None] * len(corpus)
    rows = _first_rows(corpus, words)
    lengths = np.ones_like(rows) if words.length is None else words.length
    own = (tags[row : row + length] for row, length in zip(rows, lengths, strict=True))
    texts = [" ".join(sentence) for sentence in corpus.by_sentence(corpus.word)]
    table = {
        "word": words.word,
        "concept": clustering.concepts,
        "tag": pd.array([each[0] if len(set(each)) == 1 else None for each in own], "string"),
        "x": coordinates[:, 0],
        "y": coordinates[:, 1],
        "sentence": words.sentence,
        "position": words.position,
        "text": [texts[n] for n in np.searchsorted(corpus.bounds, rows, side="right") - 1],
    }
    more = {} if words.length is None else {"length": words.length}
    pd.DataFrame(table | more).to_parquet(path, index=False)


def _first_rows(corpus: Words, units: Words) -> np.ndarray:
    """A phrase is where its first word is."""
    return corpus.rows_of(replace(units, length=None))


def project(vectors: SelectedRows, umap: bool) -> np.ndarray:
    """(words, 2): the first principal components, or UMAP of the first 50."""
    starts = range(0, len(vectors), _BLOCK)
    mean = sum(vectors[s : s + _BLOCK].sum(0, np.float64) for s in starts) / len(vectors)
    centred = (vectors[s : s + _BLOCK] - mean for s in starts)
    axes = np.linalg.eigh(sum(block.T @ block for block in centred))[1][:, ::-1]
    axes = axes[:, : 50 if umap else 2]
    reduced = np.concatenate([(vectors[s : s + _BLOCK] - mean) @ axes for s in starts])
    if umap:
        from umap import UMAP

        reduced = UMAP(random_state=0, n_jobs=1).fit_transform(reduced)
    return reduced.astype(np.float32)
