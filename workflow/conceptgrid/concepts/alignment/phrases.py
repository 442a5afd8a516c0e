"""What a clustering of words and phrases holds: its phrases, and each concept's polarity."""

from collections import Counter, defaultdict
from typing import Any

import numpy as np

from conceptgrid.concepts.alignment.overlap import Overlap
from conceptgrid.concepts.alignment.summary import TOP_WORDS
from conceptgrid.corpus.words.table import Words

# Sets the members of a list apart where they hold spaces.
BETWEEN = " | "
# A phrase tells of a tag if this share of its occurrences in the corpus has the tag.
_TELLING = 0.9


def describe_phrases(
    corpus: Words, units: Words, concepts: np.ndarray, best_tags: dict[int, str | None]
) -> list[dict[str, Any]]:
    """For each concept: how many members are phrases, and the most frequent that tell of its tag.

    The most frequent of all would be "of the" and the like, whatever the concept. `corpus` has
    only the rows that count for or against a tag.
    """
    assert units.length is not None
    found: dict[int, Counter[str]] = defaultdict(Counter)
    for row in np.flatnonzero(units.length > 1).tolist():
        found[int(concepts[row])][units.word[row]] += 1
    totals = Counter(corpus.word)
    tagged = Counter(zip(corpus.word, corpus.tag or [None] * len(corpus), strict=True))
    described = []
    for concept, tag in best_tags.items():
        ranked = found[concept].most_common()
        top = [each for each in ranked if tagged[each[0], tag] >= _TELLING * totals[each[0]] > 0]
        top = top[:TOP_WORDS]
        described.append(
            {
                "phrases": found[concept].total(),
                "top_phrases": BETWEEN.join(text for text, _ in top),
                "top_phrase_members": sum(count for _, count in top),
            }
        )
    return described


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
        | {"members": members, "share": members / int(overlap.tagged[index])}
        for index, tag, members in entries
    ]
