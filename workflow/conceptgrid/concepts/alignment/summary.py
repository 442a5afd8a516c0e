"""The facts about each concept that make its row of concepts.tsv."""

from typing import Any

import numpy as np
from scipy import sparse

from conceptgrid.concepts.alignment.overlap import Overlap
from conceptgrid.concepts.profiles.spelling import visible

TOP_WORDS = 10


def describe_concepts(overlap: Overlap, theta: float, between: str = " ") -> list[dict[str, Any]]:
    """Return a record for each concept. Its purity is its best tag's share of its strength."""
    corpus = overlap.corpus
    aligned = overlap.aligned_tags("token", theta) >= 0
    described = []
    for index, concept in enumerate(overlap.concepts.tolist()):
        tagged, strength = int(overlap.tagged[index]), float(overlap.tagged_strength[index])
        words = _most_frequent(overlap.words, index, TOP_WORDS)
        best = _most_frequent(overlap.matches["token"], index, 1) if overlap.judged[index] else []
        described.append(
            {
                "concept": concept,
                "size": int(overlap.sizes[index]),
                "types": int(overlap.types[index]),
                "top_words": between.join(visible(corpus.spellings[word]) for word, _ in words),
                "best_tag": corpus.tag_names[best[0][0]] if best else None,
                "purity": min(1.0, best[0][1] / strength) if best else None,
                "eligible": bool(overlap.eligible[index]),
                "aligned": bool(aligned[index]),
                "tagged_words": tagged if corpus.tag_names else None,
            }
        )
    return described


def _most_frequent(counts: sparse.csr_array, row: int, n: int) -> list[tuple[int, float]]:
    """Return the `n` highest (column, count) pairs. Ties go to what came first in the corpus."""
    span = slice(counts.indptr[row], counts.indptr[row + 1])
    columns, values = counts.indices[span], counts.data[span]
    order = np.lexsort((columns, -values))[:n]
    return list(zip(columns[order].tolist(), values[order].tolist(), strict=True))
