"""Finds the rows that two clusterings both hold, also where their models split text differently."""

import numpy as np
import pandas as pd

from conceptgrid.cluster.codes import Codes
from conceptgrid.concepts.dictionaries.stored import StoredClustering
from conceptgrid.corpus.words.table import Words


def shared_codes(first: StoredClustering, second: StoredClustering) -> tuple[Codes, Codes]:
    """Return two clusterings' codes of the rows of one task that both hold, in the same order."""
    rows, other_rows = shared_rows(first.words, second.words)
    return first.codes[rows], second.codes[other_rows]


def shared_rows(first: Words, second: Words) -> tuple[np.ndarray, np.ndarray]:
    """Return where the rows that two tables both hold stand in each."""
    keys, other_keys = _keys(first), _keys(second)
    if keys.equals(other_keys):
        return np.arange(len(keys)), np.arange(len(keys))
    both = keys.reset_index().merge(other_keys.reset_index(), on=list(keys.columns))
    rows, other_rows = both[["index_x", "index_y"]].to_numpy().T
    return rows, other_rows


def _keys(words: Words) -> pd.DataFrame:
    """Identify words by their positions. Tokenizers differ in those, so tokens go by characters."""
    if (spans := words.spans) is None or spans.piece is None:
        length = 1 if words.length is None else words.length
        return pd.DataFrame({"text": words.sentence, "position": words.position, "length": length})
    keys = pd.DataFrame({"passage": spans.passage, "start": spans.start, "end": spans.end})
    # The bytes of one character can be several tokens.
    return keys.assign(repeat=keys.groupby(list(keys.columns)).cumcount())
