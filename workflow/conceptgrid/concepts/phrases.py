"""What a clustering of words and phrases holds: its phrases, and each concept's polarity."""

from collections import Counter, defaultdict
from typing import Any

import numpy as np

from conceptgrid.concepts.alignment import Overlap
from conceptgrid.concepts.summary import TOP_WORDS
from conceptgrid.corpus.word_table import Words

# Sets the members of a list apart where they hold spaces.
BETWEEN = " | "


def describe_phrases(units: Words, concepts: np.ndarray) -> list[dict[str, Any]]:
    """For each concept in ascending order: how many members are phrases, and the most frequent."""
    assert units.length is not None
    found: dict[int, Counter[str]] = defaultdict(Counter)
    for row in np.flatnonzero(units.length > 1).tolist():
        found[int(concepts[row])][units.word[row]] += 1
    return [
        {
            "phrases": found[concept].total(),
            "top_phrases": BETWEEN.join(text for text, _ in found[concept].most_common(TOP_WORDS)),
        }
        for concept in np.unique(concepts).tolist()
    ]


def count_by_length(
    units: Words, concepts: np.ndarray, aligned: np.ndarray, longest: int
) -> list[dict[str, int]]:
    """Occurrences and spellings of each length: in all, and in the concepts numbered `aligned`."""
    inside, counts = np.isin(concepts, aligned), []
    for length in range(1, longest + 1):
        own = units.length == length
        every, some = (units.take(np.flatnonzero(mask)).word for mask in (own, own & inside))
        counts.append(
            {"length": length, "occurrences": len(every), "types": len(set(every))}
            | {"aligned_occurrences": len(some), "aligned_types": len(set(some))}
        )
    return counts


def polarity(overlap: Overlap) -> list[dict[str, Any]]:
    """For each concept, how many of its members come from texts of each label that it has."""
    matches = overlap.matches["token"].tocoo()
    entries = zip(matches.row.tolist(), matches.col.tolist(), matches.data.tolist(), strict=True)
    return [
        {"concept": int(overlap.concepts[index]), "label": overlap.corpus.tag_names[tag]}
        | {"members": members, "share": members / int(overlap.sizes[index])}
        for index, tag, members in entries
    ]
