"""Chance: what is left when the link between words and their labels is cut.

What is shuffled is what carries the label: a word for word tags, a text for a text's label, and a
group where there are groups.
"""

from collections.abc import Iterator, Sequence
from dataclasses import asdict
from itertools import product
from typing import Any

import numpy as np

from conceptgrid.concepts.alignment.overlap import MATCHINGS, Overlap, Scores, numbered
from conceptgrid.corpus.words.table import Words

TEXT_SHUFFLES = 20
"""Texts are far fewer than words, so one shuffle of them says little."""
_SHARES = ("score", "alignment", "coverage")


def cases_of(words: Words, groups: Words | None) -> np.ndarray:
    """(words,) from 0, the number of each word's group, or of its sentence if it has none.

    `groups` holds these words, tagged with their groups.
    """
    cases = words.sentence
    if groups is not None:
        numbers = numbered(groups.tag or [])[0][groups.rows_of(words)]
        cases = np.where(numbers >= 0, -1 - numbers, cases)
    return np.unique(cases, return_inverse=True)[1]


def labels_whole_texts(tags: np.ndarray, sentences: np.ndarray) -> bool:
    """Whether all the words of each sentence have one tag. Both are (words,), in corpus order."""
    return not np.diff(tags)[np.diff(sentences) == 0].any()


def shuffled_tags(
    tags: np.ndarray, sentences: np.ndarray, cases: np.ndarray, rng: np.random.Generator
) -> np.ndarray:
    """(words,) the tags after shuffling what carries them. An untagged word keeps its -1."""
    shuffled, tagged = tags.copy(), tags >= 0
    if not labels_whole_texts(tags, sentences):
        shuffled[tagged] = rng.permutation(tags[tagged])
        return shuffled
    _, firsts, text_of = np.unique(sentences[tagged], return_index=True, return_inverse=True)
    shuffled[tagged] = _between_groups(tags[tagged][firsts], cases[tagged][firsts], rng)[text_of]
    return shuffled


def scores_with_chance(
    found: Overlap, thetas: Sequence[float], sentences: np.ndarray, cases: np.ndarray, seed: int
) -> list[dict[str, Any]]:
    """A row of alignment.tsv for each matching and theta.

    `sentences` and `cases` have an entry for each row of the corpus.
    """
    if not found.corpus.tag_names:  # Nothing to align with: no score, rather than one of 0.
        counts = {"concepts": len(found.concepts), "eligible": int(found.eligible.sum())}
        return [
            {"matching": matching, "theta": theta, "words": len(found.rows)} | counts
            for matching, theta in product(MATCHINGS, thetas)
        ]
    draws: dict[tuple[str, float], list[Scores]] = {key: [] for key in product(MATCHINGS, thetas)}
    for shuffled in _shuffled_overlaps(found, sentences, cases, seed):
        for key, scores in draws.items():
            scores.append(shuffled.scores(*key))
    rows = []
    for (matching, theta), chance in draws.items():
        row: dict[str, Any] = asdict(found.scores(matching, theta))
        row["tagged_words"] = int(found.tagged.sum())
        for name in _SHARES:
            row[f"shuffled_{name}"] = float(np.mean([getattr(each, name) for each in chance]))
        if len(chance) > 1:
            row["shuffled_alignment_high"] = max(each.alignment for each in chance)
        rows.append({"matching": matching, "theta": theta, "words": len(found.rows), **row})
    return rows


def _shuffled_overlaps(
    found: Overlap, sentences: np.ndarray, cases: np.ndarray, seed: int
) -> Iterator[Overlap]:
    corpus, rng = found.corpus, np.random.default_rng(seed)
    if labels_whole_texts(corpus.tags, sentences):
        for _ in range(TEXT_SHUFFLES):
            tags = shuffled_tags(corpus.tags, sentences, cases, rng)
            yield Overlap(corpus.retagged(tags), found.rows, found.labels)
    else:
        dealt, known = found.labels.copy(), corpus.known[found.rows]
        dealt[known] = rng.permutation(dealt[known])
        yield Overlap(corpus, found.rows, dealt)


def _between_groups(labels: np.ndarray, groups: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    """(texts,) each group's texts take the labels of another group's, in turn.

    So a group with one label gets one label, and a mixed group hands on its mixture.
    """
    _, groups, sizes = np.unique(groups, return_inverse=True, return_counts=True)
    givers, takers = (np.lexsort((rng.random(len(groups)), groups)) for _ in range(2))
    own, starts = groups[takers], np.cumsum(sizes) - sizes
    turn, other = np.arange(len(takers)) - starts[own], rng.permutation(len(sizes))[own]
    shuffled = np.empty_like(labels)
    shuffled[takers] = labels[givers][starts[other] + turn % sizes[other]]
    return shuffled
