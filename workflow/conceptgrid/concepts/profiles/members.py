"""What each concept of a clustering looks like, apart from any tags."""

from collections import Counter
from typing import Any

import numpy as np

from conceptgrid.cluster.prototypes import Prototypes
from conceptgrid.cluster.vectors import blocks, squared_distances
from conceptgrid.concepts.profiles.layout import lay_out
from conceptgrid.concepts.profiles.naming import (
    concept_key,
    context_traits,
    distinctive_words,
    spelling_traits,
)
from conceptgrid.corpus.words.table import Words

_EXAMPLES = 6
_NEIGHBOURS = 6


def profile_concepts(
    text: str, words: Words, rows: np.ndarray, concepts: np.ndarray, vectors: Any, by: Prototypes
) -> list[dict[str, Any]]:
    """A record for each concept, in ascending order.

    `words` is the whole corpus named `text`. `rows` (n,) are its clustered words, `concepts` (n,)
    their concepts and `vectors` (n, width) their vectors. Records refer to words by those rows.
    """
    centres = by.centroids
    own = np.searchsorted(centres.concepts, concepts)
    distances, margins, rivals = _positions(vectors, own, centres)
    places = lay_out(centres.prototypes)
    totals = Counter(words.word[row] for row in rows.tolist())
    before, after = _neighbours(words)
    groups = np.split(np.argsort(own, kind="stable"), np.cumsum(centres.sizes)[:-1])

    def varied(members: np.ndarray) -> np.ndarray:
        """The first few, with each spelling once before any comes twice."""
        seen: Counter[str] = Counter()
        repeats = []
        for row in rows[members].tolist():
            repeats.append(seen[words.word[row]])
            seen[words.word[row]] += 1
        return members[np.argsort(repeats, kind="stable")[:_EXAMPLES]]

    records = []
    for index, members in enumerate(groups):
        own_rows = rows[members].tolist()
        counts = Counter(words.word[row] for row in own_rows)
        context = context_traits(
            words.position[own_rows], [before[r] for r in own_rows], [after[r] for r in own_rows]
        )
        central = members[np.argsort(distances[members], kind="stable")]
        typical = varied(central[: (len(members) + 1) // 2])
        outer = members[np.argsort(margins[members], kind="stable")]
        outer = outer[~np.isin(outer, typical) & (rivals[outer] != index)]
        borderline = varied(outer[: max(_EXAMPLES, len(members) // 10)])
        gaps = np.linalg.norm(centres.prototypes - centres.prototypes[index], axis=1)
        nearest = [n for n in np.argsort(gaps)[: _NEIGHBOURS + 1] if n != index]
        records.append(
            {
                "concept": int(centres.concepts[index]),
                "key": concept_key(text, rows[members]),
                "words": distinctive_words(counts, totals),
                "traits": spelling_traits(counts) + context,
                "typical_words": list(dict.fromkeys(words.word[row] for row in rows[typical])),
                "typical": rows[typical].tolist(),
                "borderline": [
                    [int(rows[n]), int(centres.concepts[rivals[n]])] for n in borderline
                ],
                "nearest": [[int(centres.concepts[n]), float(f"{gaps[n]:.3g}")] for n in nearest],
                "place": places[index].astype(float).round(3).tolist(),
            }
        )
    return records


def _positions(
    vectors: Any, own: np.ndarray, centres: Prototypes
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """For each word: its squared distance from its centroid, by how much the nearest other
    centroid is further, and which one that is."""
    distances, margins, rivals = np.empty(len(own)), np.empty(len(own)), np.empty_like(own)
    for span, block in blocks(vectors):
        squares = squared_distances(centres.space(block), centres.prototypes)
        rows = np.arange(len(block))
        distances[span] = squares[rows, own[span]]
        squares[rows, own[span]] = np.inf
        rivals[span] = squares.argmin(axis=1)
        margins[span] = np.sqrt(squares[rows, rivals[span]]) - np.sqrt(distances[span])
    return distances, margins, rivals


def _neighbours(words: Words) -> tuple[list[str | None], list[str | None]]:
    """The word before and the word after each word or phrase, or None at the sentence's edge."""
    lengths = np.ones(len(words), int) if words.length is None else words.length
    single = words.take(np.flatnonzero(lengths == 1))
    before: list[str | None] = [None, *single.word[:-1]]
    after: list[str | None] = [*single.word[1:], None]
    for start in single.bounds[1:-1].tolist():
        before[start] = after[start - 1] = None
    first = np.cumsum(lengths == 1) - 1  # A phrase comes after its first word.
    return [before[n] for n in first.tolist()], [after[n] for n in (first + lengths - 1).tolist()]
