"""Reads a sample of a probe's texts from its store, and encodes their words or tokens."""

from pathlib import Path
from typing import NamedTuple

import numpy as np
from scipy.sparse import block_diag, csr_array

from conceptgrid.activations.stored_texts import Examples
from conceptgrid.cluster.codes import as_codes
from conceptgrid.concepts.fitted import FittedConcepts
from conceptgrid.concepts.reliance.coded_texts import CodedTexts
from conceptgrid.corpus.content import Conversation, Pair, Passage, spelled
from conceptgrid.corpus.prose.segmenting import word_spans
from conceptgrid.corpus.splits.groups import numbered
from conceptgrid.models.text.inputs import pool_pieces
from conceptgrid.store.arrays import SelectedRows, StoredArray

MOST_TEXTS = 1000
LONGEST_TEXT = 2048
"""The most pieces of one text. It is scored again for each of its concepts, which is quadratic."""


class Sample(NamedTuple):
    texts: CodedTexts
    spellings: list[str]
    """The characters of each row."""
    far: float
    """The share of the rows that no concept is near."""
    cut: int
    """How many texts are so long that only their last pieces are taken."""


def read_sample(
    examples: Examples,
    store: Path,
    fitted: FittedConcepts,
    among: range,
    most_pieces: int,
    mean: np.ndarray | None = None,
) -> Sample:
    """Take the last texts `among` some. Splits come in a seeded order, so those are a sample.

    The `mean` of the states is that of the sample, unless it is given.
    """
    sizes = np.diff(examples.bounds).clip(max=LONGEST_TEXT)
    latest = np.array(among[::-1][:MOST_TEXTS])
    texts = latest[np.cumsum(sizes[latest]) <= max(most_pieces, LONGEST_TEXT)][::-1]
    stops = examples.bounds[texts + 1]
    own = [np.arange(stop - size, stop) for stop, size in zip(stops, sizes[texts], strict=True)]
    states = SelectedRows(StoredArray(store, "features", store.parent), np.concatenate(own))[:]

    spans = np.column_stack([examples.pieces[name].to_numpy() for name in ("start", "end")])
    is_token = fitted.reading.unit == "token" or fitted.dictionary.by_piece
    blocks, spellings = [], []
    for text, rows in zip(texts.tolist(), own, strict=True):
        block, words = rows_in(examples.content(text), spans[rows], is_token)
        blocks.append(block)
        spellings += words
    pieces = csr_array(block_diag(blocks))
    vectors = pool_pieces(states[pieces.indices], np.diff(pieces.indptr), fitted.about["pooling"])
    codes = fitted.dictionary.encode(vectors)
    far = fitted.assign(vectors, codes).far
    # A unit that was active in no fitted row has no name or page, so it counts as residual.
    codes = as_codes(codes * np.isin(np.arange(codes.shape[1]), fitted.concepts))
    coded = CodedTexts(
        states,
        np.concatenate([[0], np.cumsum(sizes[texts])]),
        pieces,
        codes,
        fitted.dictionary.directions.astype(np.float32, copy=False),
        states.mean(axis=0, dtype=np.float64).astype(np.float32) if mean is None else mean,
        examples.labels[texts],
        np.array(numbered([examples.groups[text] for text in texts])),
    )
    cut = int((stops - examples.bounds[texts] > LONGEST_TEXT).sum())
    return Sample(coded, spellings, float(far.sum() / max(len(far), 1)), cut)


def rows_in(content: Passage, spans: np.ndarray, is_token: bool) -> tuple[csr_array, list[str]]:
    """Return the (rows, pieces) incidence of a text's words or tokens, and their spellings.

    `spans` is (pieces, 2), the characters of the pieces that are read. As in a table of concepts,
    a word has every piece that covers any of its characters, and markers are in no row.
    """
    text, (starts, ends) = spelled(content), spans.T
    is_marker = (ends <= starts) | (np.isin(starts, _joints(content)) & (ends == starts + 1))
    pieces = np.flatnonzero(~is_marker)
    if is_token:
        rows, first, counts = spans[pieces], np.arange(len(pieces)), np.ones(len(pieces), np.int64)
    else:
        rows = np.array(word_spans(text), np.int64).reshape(-1, 2)
        first = np.searchsorted(ends[pieces], rows[:, 0], side="right")
        counts = np.searchsorted(starts[pieces], rows[:, 1]) - first
        rows, first, counts = rows[counts > 0], first[counts > 0], counts[counts > 0]
    bounds = np.concatenate([[0], np.cumsum(counts)])
    columns = pieces[np.arange(bounds[-1]) + np.repeat(first - bounds[:-1], counts)]
    incidence = csr_array(
        (np.ones(len(columns), np.float32), columns, bounds), (len(rows), len(spans))
    )
    return incidence, [text[start:end].strip() for start, end in rows.tolist()]


def _joints(content: Passage) -> list[int]:
    """Return where the line breaks stand that join turns or texts. Markers have those as spans."""
    if isinstance(content, Conversation):
        return [start - 1 for start in content.turn_starts[1:]]
    return [len(content.first)] if isinstance(content, Pair) else []
