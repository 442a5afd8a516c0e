"""What the members of each concept have in common, apart from any tags."""

from collections import Counter
from collections.abc import Iterator
from typing import Any

import numpy as np

from conceptgrid.cluster.codes import NO_UNIT, Codes, rows_of_entries, strongest
from conceptgrid.cluster.dictionary import FittedDictionary
from conceptgrid.cluster.vectors import Vectors, blocks, squared_distances
from conceptgrid.concepts.profiles.contexts import Contexts
from conceptgrid.concepts.profiles.layout import lay_out
from conceptgrid.concepts.profiles.naming import (
    SHARED,
    concept_key,
    distinctive_words,
    spelling_traits,
)
from conceptgrid.concepts.profiles.spelling import visible
from conceptgrid.corpus.words.table import Words

_EXAMPLES = 6
_NEIGHBOURS = 6
_DISTANCES_AT_ONCE = 4_000_000


def profile_concepts(
    text: str,
    words: Words,
    rows: np.ndarray,
    codes: Codes,
    vectors: Vectors,
    dictionary: FittedDictionary,
) -> list[dict[str, Any]]:
    """Return a record for each unit that is active in some row, in ascending order.

    `words` is the whole table that is named `text`, and `rows` (n,) are the fitted ones of it, by
    which the records refer to them. `codes` is (n, units), and `vectors` (n, width). In a concept's
    words and traits, each member counts by its strength.
    """
    concepts, sizes = np.unique(codes.indices, return_counts=True)
    typicality, margins, rivals = dictionary.memberships(vectors, codes)
    positions = dictionary.positions[concepts]
    places, contexts = lay_out(positions), Contexts(words)
    spellings = list(dict.fromkeys(words.word))
    numbers = {word: number for number, word in enumerate(spellings)}
    types = np.array([numbers[word] for word in words.word])
    totals = Counter(words.word[row] for row in rows.tolist())

    # An entry is one value of the codes: one unit in one row.
    entry_rows = rows[rows_of_entries(codes)]
    entry_types = types[entry_rows]
    is_strongest = codes.indices == np.repeat(strongest(codes), np.diff(codes.indptr))
    by_concept = np.split(np.argsort(codes.indices, kind="stable"), np.cumsum(sizes)[:-1])
    records = []
    for index, nearest in enumerate(_nearest(positions)):
        concept, entries = int(concepts[index]), by_concept[index]
        weights = codes.data[entries].astype(np.float64)
        weights /= weights.max()
        counts = _weighted_counts(entry_types[entries], weights, spellings)
        context = contexts.shared(entry_rows[entries], weights, SHARED)
        central = entries[np.argsort(-typicality[entries], kind="stable")]
        typical = _varied(central[: (len(entries) + 1) // 2], entry_types)
        outer = entries[np.argsort(margins[entries], kind="stable")]
        outer = outer[~np.isin(outer, typical) & (rivals[outer] != NO_UNIT)]
        borderline = _varied(outer[: max(_EXAMPLES, len(entries) // 10)], entry_types)
        # Two units can have the same members, but no row has two strongest units.
        if len(led := entries[is_strongest[entries]]):
            key = concept_key(text, entry_rows[led])
        else:
            key = concept_key(f"{text} unit {concept}", entry_rows[entries])
        typical_words = (visible(spellings[each]) for each in entry_types[typical])
        records.append(
            {
                "concept": concept,
                "key": key,
                "words": distinctive_words(counts, totals),
                "traits": spelling_traits(counts) + context,
                "typical_words": list(dict.fromkeys(typical_words)),
                "typical": entry_rows[typical].tolist(),
                "borderline": [[int(entry_rows[each]), int(rivals[each])] for each in borderline],
                "nearest": [[int(concepts[other]), float(f"{gap:.3g}")] for other, gap in nearest],
                "place": places[index].astype(float).round(3).tolist(),
            }
        )
    return records


def _weighted_counts(
    types: np.ndarray, weights: np.ndarray, spellings: list[str]
) -> dict[str, float]:
    """Sum the weights of each spelling. The spellings keep the order in which they first occur."""
    found, firsts, numbers = np.unique(types, return_index=True, return_inverse=True)
    order = np.argsort(firsts)
    sums = np.bincount(numbers, weights)[order].tolist()
    return dict(zip((spellings[each] for each in found[order].tolist()), sums, strict=True))


def _varied(entries: np.ndarray, entry_types: np.ndarray) -> np.ndarray:
    """Return the first few entries, with each spelling once before any comes twice."""
    types = entry_types[entries]
    order = np.argsort(types, kind="stable")
    repeats = np.empty(len(entries), np.int64)
    repeats[order] = np.arange(len(order)) - np.searchsorted(types[order], types[order])
    return entries[np.argsort(repeats, kind="stable")[:_EXAMPLES]]


def _nearest(positions: np.ndarray) -> Iterator[list[tuple[int, float]]]:
    """Yield the numbers and distances of the few others that are nearest to each position."""
    count = min(_NEIGHBOURS, len(positions) - 1)
    for span, block in blocks(positions, max(1, _DISTANCES_AT_ONCE // max(1, len(positions)))):
        squares = squared_distances(block, positions)
        np.fill_diagonal(squares[:, span], np.inf)
        for own, others in zip(block, np.argpartition(squares, count)[:, :count], strict=True):
            gaps = np.linalg.norm(positions[others] - own, axis=1)
            order = np.lexsort((others, gaps))
            yield list(zip(others[order].tolist(), gaps[order].tolist(), strict=True))
