"""The codes of the rows of a table, for any dictionary."""

from typing import TYPE_CHECKING

import numpy as np

from conceptgrid.cluster.codes import Codes, as_codes, stacked
from conceptgrid.cluster.dictionary import FittedDictionary
from conceptgrid.corpus.words.table import Words

if TYPE_CHECKING:
    from conceptgrid.models.runtime import Runtime

_ROWS_AT_ONCE = 4096


def encode_rows(
    dictionary: FittedDictionary, runtime: "Runtime", words: Words, layer: int, pooling: str
) -> Codes:
    """Read the rows within their passages, a few thousand at a time, and encode them.

    A dictionary of tokens encodes each token, and a word's codes are pooled as its vector would be.
    """
    found = []
    for part in _parts(words):
        encoded = runtime.encode_rows(part)
        if dictionary.by_piece:
            states = runtime.vectors(encoded.by_piece(), [layer])[layer]
            shares = (encoded.weights(pooling), (encoded.rows, np.arange(len(states))))
            pool = as_codes(shares, (len(part), len(states)))
            found.append(as_codes(pool @ dictionary.encode(states)))
        else:
            found.append(dictionary.encode(runtime.vectors(encoded, [layer], pooling)[layer]))
    return stacked(found, dictionary.n_units)


def _parts(words: Words) -> list[Words]:
    """Cut a table into parts. One without passages can only be cut between its sentences."""
    cuts = np.arange(_ROWS_AT_ONCE, len(words), _ROWS_AT_ONCE)
    if words.spans is None:
        cuts = np.unique(words.bounds[np.searchsorted(words.bounds, cuts)])
    return [words.take(rows) for rows in np.split(np.arange(len(words)), cuts) if len(rows)]
