"""What a clustering of words and phrases holds: its phrases, and each concept's polarity."""

from collections import Counter, defaultdict
from typing import Any

import numpy as np
from scipy import sparse

from conceptgrid.cluster.codes import Codes, rows_of_entries
from conceptgrid.concepts.alignment.overlap import Alignment
from conceptgrid.concepts.alignment.summary import TOP_WORDS
from conceptgrid.corpus.words.table import Words

# Sets the members of a list apart where they hold spaces.
BETWEEN = " | "
# A phrase tells of a tag if this share of its occurrences in the corpus has the tag.
_TELLING = 0.9


def describe_phrases(
    corpus: Words, units: Words, codes: Codes, best_tags: dict[int, str | None]
) -> list[dict[str, Any]]:
    """Count the phrases among each concept's members, and list those that tell of its tag.

    The most frequent of all would be "of the" and the like, whatever the concept. `corpus` has
    only the rows that count for or against a tag, and `codes` has a row for each of `units`.
    """
    assert units.length is not None
    found: dict[int, Counter[str]] = defaultdict(Counter)
    rows = rows_of_entries(codes)
    is_phrase = units.length[rows] > 1
    for row, unit in zip(rows[is_phrase].tolist(), codes.indices[is_phrase].tolist(), strict=True):
        found[unit][units.word[row]] += 1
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
    units: Words, codes: Codes, aligned: np.ndarray, longest: int
) -> list[dict[str, int]]:
    """Count the occurrences and spellings of each length: in all, and in any `aligned` concept."""
    inside, counts = np.zeros(len(units), bool), []
    inside[rows_of_entries(codes)[np.isin(codes.indices, aligned)]] = True
    for length in range(1, longest + 1):
        own = units.length == length
        every, some = (units.take(np.flatnonzero(mask)).word for mask in (own, own & inside))
        counts.append(
            {"length": length, "occurrences": len(every), "types": len(set(every))}
            | {"aligned_occurrences": len(some), "aligned_types": len(set(some))}
        )
    return counts


def polarity(found: Alignment, members: sparse.csr_array) -> list[dict[str, Any]]:
    """List each concept's members by the label of their texts. `members` is (concepts, tags)."""
    strengths, names = found.sums.matches["token"].sorted_indices().tocoo(), found.tag_names
    shares = strengths.data / found.sums.tagged_strength[strengths.row]
    columns = (found.concepts[strengths.row], strengths.col, members.sorted_indices().data, shares)
    return [
        {"concept": concept, "label": names[tag], "members": count, "share": share}
        for concept, tag, count, share in zip(*(each.tolist() for each in columns), strict=True)
    ]
