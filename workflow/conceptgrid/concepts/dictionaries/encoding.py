"""The codes of the rows of a table, for any dictionary."""

from typing import TYPE_CHECKING

import numpy as np

from conceptgrid.cluster.codes import Codes, as_codes, stacked
from conceptgrid.cluster.dictionary import FittedDictionary, TensorEncoder
from conceptgrid.corpus.words.table import Words
from conceptgrid.models.text.inputs import Encoded

if TYPE_CHECKING:
    import torch

    from conceptgrid.models.runtime import Runtime

_ROWS_AT_ONCE = 4096


def quickest_encoder(dictionary: FittedDictionary, device: "torch.device") -> TensorEncoder:
    """Return the dictionary's twin in torch, or on one core its own quicker code in NumPy.

    With several cores, NumPy's threads would keep spinning while the model needs them.
    """
    import torch

    if device.type == "cpu" and torch.get_num_threads() == 1:
        return FittedDictionary.encoder_on(dictionary, device)
    return dictionary.encoder_on(device)


def encode_rows(
    dictionary: FittedDictionary, runtime: "Runtime", words: Words, layer: int, pooling: str
) -> Codes:
    """Read the rows within their passages, a few thousand at a time, and encode them.

    A dictionary of tokens encodes each token, and a word's codes are pooled as its vector would be.
    """
    encoder, found = quickest_encoder(dictionary, runtime.model.device), []
    for part in in_parts(words):
        encoded = runtime.encode_rows(part)
        rows = encoded.by_piece() if dictionary.by_piece else encoded
        codes = encoder(runtime.pooled(rows, [layer], pooling)[layer]).codes
        found.append(pool_codes(codes, encoded, pooling) if dictionary.by_piece else codes)
    return stacked(found, dictionary.n_units)


def pool_codes(codes: Codes, encoded: Encoded, pooling: str) -> Codes:
    """Pool the (pieces, units) codes of some rows' pieces, as their vectors would be."""
    shares = (encoded.weights(pooling), (encoded.rows, np.arange(codes.shape[0])))
    return as_codes(as_codes(shares, (len(encoded.counts), codes.shape[0])) @ codes)


def in_parts(words: Words, size: int | None = None) -> list[Words]:
    """Cut a table into parts of about `size` rows, by default a few thousand.

    A cut within a passage has the model read a window twice, so it moves to the passage's end if
    that is near. A table without passages can only be cut between its sentences.
    """
    size = size or _ROWS_AT_ONCE
    cuts, bounds = np.arange(size, len(words), size), (words.spans or words).bounds
    ends = bounds[np.searchsorted(bounds, cuts)]
    cuts = np.unique(ends if words.spans is None else np.where(ends < cuts + size // 2, ends, cuts))
    return [words.take(rows) for rows in np.split(np.arange(len(words)), cuts) if len(rows)]
