"""Writes one cell of the grid as files for other tools."""

import logging
import re
from dataclasses import replace
from itertools import pairwise
from pathlib import Path

import numpy as np
import pandas as pd
from scipy import sparse

from conceptgrid.concepts.dictionaries.stored import StoredClustering
from conceptgrid.concepts.profiles.spelling import visible
from conceptgrid.corpus.content import spelled
from conceptgrid.corpus.words.table import Spans, Words
from conceptgrid.exchange.conceptx import SEPARATOR, vocab_entries
from conceptgrid.store.arrays import SelectedRows

log = logging.getLogger(__name__)

_BLOCK = 8192
# A viewer shows a row with this much of its passage on each side.
_CHARACTERS_AROUND = 200
_SPACE = re.compile(r"\s")


def write_conceptx(
    folder: Path, corpus: Words, clustering: StoredClustering, vectors: SelectedRows
) -> None:
    """Write ConceptX's files. `corpus` is the tagged table that the rows were taken from.

    `vectors` (rows, width) are those of the clustered rows.
    """
    _write_corpus(folder, corpus)
    # These files count lines, and the words within a line. A sample may have gaps in both.
    rows, bounds = _first_rows(corpus, clustering.words), corpus.bounds
    line_numbers = np.searchsorted(bounds, rows, side="right") - 1
    spellings = [_without_spaces(word) for word in clustering.words.word]
    entries = list(vocab_entries(Words(line_numbers, rows - bounds[line_numbers], spellings)))
    np.save(folder / "vocab.npy", np.array(entries))

    concepts = clustering.concepts
    by_concept = np.argsort(concepts, kind="stable")
    listed = by_concept[concepts[by_concept] >= 0].tolist()
    lines = (f"{entries[row]}{SEPARATOR}{concepts[row]}\n" for row in listed)
    (folder / "clusters.txt").write_text("".join(lines), encoding="utf-8")
    if left_out := len(entries) - len(listed):
        log.warning(f"{left_out:,} rows are in no concept, so clusters.txt leaves them out.")

    with (folder / "points.npy").open("wb") as file:
        header = {"descr": "<f8", "fortran_order": False, "shape": vectors.shape}
        np.lib.format.write_array_header_1_0(file, header)
        for start in range(0, len(vectors), _BLOCK):
            file.write(vectors[start : start + _BLOCK].astype("<f8").tobytes())


def _write_corpus(folder: Path, corpus: Words) -> None:
    words = [_without_spaces(word) for word in corpus.word]
    tags = [_SPACE.sub("~", tag or "_") for tag in corpus.tag or [None] * len(corpus)]
    if changed := sum(a != b for a, b in zip(words, corpus.word, strict=True)):
        log.warning(
            f"{changed:,} words or tokens hold white space, which ConceptX's files cannot: they "
            "have ~, ↵, ⇥ or ␣ instead. words.parquet has the exact spellings."
        )
    for name, column in (("corpus.word", words), ("corpus.label", tags)):
        lines = (" ".join(sentence) + "\n" for sentence in corpus.by_sentence(column))
        (folder / name).write_text("".join(lines), encoding="utf-8")


def _without_spaces(word: str) -> str:
    return _SPACE.sub("~", visible(word))


def write_codes(path: Path, codes: sparse.csr_array) -> None:
    """Write all the active units, (rows, units), of which ConceptX's files hold only one a row."""
    sparse.save_npz(path, codes)
    if several := np.count_nonzero(np.diff(codes.indptr) > 1):
        log.warning(
            f"{several:,} rows have several concepts. clusters.txt and words.parquet give each "
            f"its strongest, and {path.name} has them all."
        )


def write_viewer_table(
    path: Path, corpus: Words, clustering: StoredClustering, coordinates: np.ndarray
) -> None:
    """Write a line for each clustered row, with its `coordinates` (rows, 2) and its context."""
    words, tags = clustering.words, corpus.tag or [None] * len(corpus)
    rows = _first_rows(corpus, words)
    lengths = np.ones_like(rows) if words.length is None else words.length
    own = (tags[row : row + length] for row, length in zip(rows, lengths, strict=True))
    table: dict[str, object] = {
        "word": words.word,
        "concept": clustering.concepts,
        "tag": pd.array([each[0] if len(set(each)) == 1 else None for each in own], "string"),
        "x": coordinates[:, 0],
        "y": coordinates[:, 1],
        "sentence": words.sentence,
        "position": words.position,
    }
    if words.spans and corpus.spans:
        table |= _in_passages(replace(words.spans, passages=corpus.spans.passages))
    else:
        texts = [" ".join(sentence) for sentence in corpus.by_sentence(corpus.word)]
        table["text"] = [texts[n] for n in np.searchsorted(corpus.bounds, rows, side="right") - 1]
    if words.length is not None:
        table["length"] = words.length
    pd.DataFrame(table).to_parquet(path, index=False)


def _in_passages(spans: Spans) -> dict[str, object]:
    """Return the columns that place rows in their passages.

    `text` begins at its passage's `offset`.
    """
    offsets = np.maximum(spans.start - _CHARACTERS_AROUND, 0)
    texts: list[str] = []
    for first, stop in pairwise(spans.bounds.tolist()):
        text = spelled(spans.passages[int(spans.passage[first])])
        ranges = zip(offsets[first:stop].tolist(), spans.end[first:stop].tolist(), strict=True)
        texts += (text[offset : end + _CHARACTERS_AROUND] for offset, end in ranges)
    place = {"passage": spans.passage, "start": spans.start, "end": spans.end}
    return {"text": texts, "offset": offsets, "role": pd.array(spans.role, "string"), **place}


def _first_rows(corpus: Words, units: Words) -> np.ndarray:
    """Find the rows in `corpus`, where a phrase stands at its first word."""
    return corpus.rows_of(replace(units, length=None))


def project(vectors: SelectedRows, umap: bool) -> np.ndarray:
    """Return the first two principal components, or a UMAP of the first 50, as (rows, 2)."""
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
