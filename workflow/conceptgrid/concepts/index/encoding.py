"""One pass of a model over a table, which gives the codes of several dictionaries."""

from collections.abc import Iterator, Sequence
from typing import TYPE_CHECKING, NamedTuple

import numpy as np

from conceptgrid.cluster.codes import Codes, stacked
from conceptgrid.cluster.dictionary import FittedDictionary
from conceptgrid.concepts.dictionaries.encoding import in_parts, pool_codes
from conceptgrid.corpus.words.table import Words
from conceptgrid.models.text.inputs import Encoded, pool_pieces
from conceptgrid.progress import Progress

if TYPE_CHECKING:
    from conceptgrid.models.runtime import Runtime


class LayerDictionary(NamedTuple):
    dictionary: FittedDictionary
    layer: int
    pooling: str


class RankedCodes(NamedTuple):
    codes: Codes
    typicality: np.ndarray
    """It lines up with `codes.data`. Within a unit, the most typical rows have the highest."""


def encode_table(
    runtime: "Runtime", rows: Words, dictionaries: Sequence[LayerDictionary]
) -> tuple[np.ndarray, Iterator[RankedCodes]]:
    """Return the (rows,) numbers of pieces, and the codes of all the rows for each dictionary.

    Only a few states are held at a time.
    """
    pieces = [np.zeros(0, np.int64)]
    found: list[list[RankedCodes]] = [[] for _ in dictionaries]
    progress = Progress("Indexing", len(rows), "rows")
    for part in in_parts(rows):
        encoded = runtime.encode_rows(part)
        pieces.append(encoded.counts)
        for own, codes in zip(found, _encode(runtime, encoded, dictionaries), strict=True):
            own.append(codes)
        progress.advance(len(part))
    return np.concatenate(pieces), _joined(found, dictionaries)


def _joined(
    found: list[list[RankedCodes]], dictionaries: Sequence[LayerDictionary]
) -> Iterator[RankedCodes]:
    """Join the parts of one dictionary at a time, and let go of them."""
    for each in dictionaries:
        own = found.pop(0)
        typicality = np.concatenate([np.zeros(0, np.float32), *(x.typicality for x in own)])
        yield RankedCodes(stacked((x.codes for x in own), each.dictionary.n_units), typicality)


def _encode(
    runtime: "Runtime", encoded: Encoded, dictionaries: Sequence[LayerDictionary]
) -> Iterator[RankedCodes]:
    layers, poolings = {each.layer for each in dictionaries}, {x.pooling for x in dictionaries}
    keeps_pieces = len(poolings) > 1 or any(each.dictionary.by_piece for each in dictionaries)
    if keeps_pieces:
        states = runtime.vectors(encoded.by_piece(), layers)
    else:
        states = runtime.vectors(encoded, layers, *poolings)
    for dictionary, layer, pooling in dictionaries:
        vectors = states[layer]
        if dictionary.by_piece:
            codes = pool_codes(dictionary.encode(vectors), encoded, pooling)
            yield RankedCodes(codes, codes.data)
            continue
        vectors = pool_pieces(vectors, encoded.counts, pooling) if keeps_pieces else vectors
        codes = dictionary.encode(vectors)
        yield RankedCodes(codes, dictionary.typicality(vectors, codes))
