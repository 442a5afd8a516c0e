"""The facts about each concept that make its row of concepts.tsv."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from scipy import sparse

from conceptgrid.concepts.alignment.overlap import Alignment, Overlap
from conceptgrid.concepts.profiles.spelling import visible

TOP_WORDS, _TOP_TAGS = 10, 20


def describe_concepts(overlap: Overlap, theta: float, between: str = " ") -> list[dict[str, Any]]:
    """Return a record for each concept."""
    words, spellings, summaries = overlap.words, overlap.corpus.spellings, []
    for index, concept in enumerate(overlap.concepts.tolist()):
        top = _most_frequent(words, index, TOP_WORDS)
        summaries.append(
            {
                "concept": concept,
                "size": int(overlap.sums.sizes[index]),
                "types": int(words.indptr[index + 1] - words.indptr[index]),
                "top_words": between.join(visible(spellings[word]) for word, _ in top),
            }
        )
    return with_tags(summaries, overlap, theta)


def with_tags(
    summaries: Sequence[dict[str, Any]], found: Alignment, theta: float
) -> list[dict[str, Any]]:
    """Add what its tags say to each concept's record. Purity is the best tag's share."""
    sums, aligned = found.sums, found.aligned_tags("token", theta) >= 0
    described = []
    for index, summary in enumerate(summaries):
        best = _most_frequent(sums.matches["token"], index, 1) if found.judged[index] else []
        strength = float(sums.tagged_strength[index])
        facts = {
            "best_tag": found.tag_names[best[0][0]] if best else None,
            "purity": min(1.0, best[0][1] / strength) if best else None,
            "eligible": bool(found.eligible[index]),
            "aligned": bool(aligned[index]),
            "tagged_words": int(sums.tagged[index]) if found.tag_names else None,
        }
        described.append(summary | facts)
    return described


def top_tags(members: sparse.csr_array, names: Sequence[str]) -> list[list[tuple[str, float]]]:
    """List each concept's commonest tags with their counts, from (concepts, tags) members."""
    return [
        [(names[tag], count) for tag, count in _most_frequent(members, index, _TOP_TAGS)]
        for index in range(members.shape[0])
    ]


def _most_frequent(counts: sparse.csr_array, row: int, n: int) -> list[tuple[int, float]]:
    """Return the `n` highest (column, count) pairs. Ties go to what came first in the corpus."""
    span = slice(counts.indptr[row], counts.indptr[row + 1])
    columns, values = counts.indices[span], counts.data[span]
    order = np.lexsort((columns, -values))[:n]
    return list(zip(columns[order].tolist(), values[order].tolist(), strict=True))
