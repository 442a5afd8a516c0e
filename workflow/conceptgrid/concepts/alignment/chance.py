"""Chance is the score that is left when the link between words and their labels is cut.

What is shuffled is what carries the label: a word for word tags, a text for a text's label, and a
group where there are groups.
"""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import asdict
from itertools import product
from typing import Any

import numpy as np

from conceptgrid.concepts.alignment.overlap import MATCHINGS, Alignment, Overlap, Scores, numbered
from conceptgrid.corpus.words.table import Words

TEXT_SHUFFLES = 20
"""Texts are far fewer than words, so one shuffle of them says little."""
_SHARES = ("score", "alignment", "coverage")


def cases_of(words: Words, groups: Words | None) -> np.ndarray:
    """Number each row's case from 0: its group, or else its sentence, text or section.

    `groups` holds these words, tagged with their groups.
    """
    cases = words.sentence
    if groups is not None:
        numbers = numbered(groups.tag or [])[0][groups.rows_of(words)]
        cases = np.where(numbers >= 0, -1 - numbers, cases)
    return np.unique(cases, return_inverse=True)[1]


def starts_word(words: Words) -> np.ndarray:
    """Return the (rows,) mask of the rows that carry a tag of their own.

    That is every row of a table of words. A token that touches the one before it and has the same
    tag is taken for a later part of the same word. White space belongs to the word after it.
    """
    starts, spans = np.ones(len(words), bool), words.spans
    if spans and spans.piece is not None:
        tags = numbered(words.tag or [None] * len(words))[0]
        touches = (np.diff(words.sentence) == 0) & (spans.start[1:] <= spans.end[:-1])
        is_space = np.array([word.isspace() for word in words.word[1:]], bool)
        starts[1:] = ~touches | (np.diff(tags) != 0) | is_space
    return starts


def labels_whole_texts(tags: np.ndarray, sentences: np.ndarray) -> bool:
    """Say whether all the rows of each text have one tag. Both are (rows,), in corpus order."""
    return not np.diff(tags)[np.diff(sentences) == 0].any()


def shuffled_tags(
    tags: np.ndarray, sentences: np.ndarray, cases: np.ndarray, rng: np.random.Generator
) -> np.ndarray:
    """Return the (rows,) tags after shuffling what carries them. An untagged row keeps its -1."""
    shuffled, tagged = tags.copy(), tags >= 0
    if not labels_whole_texts(tags, sentences):
        shuffled[tagged] = rng.permutation(tags[tagged])
        return shuffled
    _, firsts, text_of = np.unique(sentences[tagged], return_index=True, return_inverse=True)
    shuffled[tagged] = _between_groups(tags[tagged][firsts], cases[tagged][firsts], rng)[text_of]
    return shuffled


def scores_with_chance(
    found: Overlap, thetas: Sequence[float], words: Words, cases: np.ndarray, seed: int
) -> list[dict[str, Any]]:
    """Return a row of alignment.tsv for each matching and theta.

    `words` is the whole tagged corpus, and `cases` has an entry for each of its rows.
    """
    return score_rows(found, _shuffled_overlaps(found, words, cases, seed), thetas, len(found.rows))


def score_rows(
    found: Alignment, shuffles: Iterable[Alignment], thetas: Sequence[float], words: int
) -> list[dict[str, Any]]:
    """Return those rows from the alignment of so many words, and from the same by chance."""
    if not found.tag_names:  # Nothing to align with: no score, rather than one of 0.
        counts = {"concepts": len(found.concepts), "eligible": int(found.eligible.sum())}
        return [
            {"matching": matching, "theta": theta, "words": words} | counts
            for matching, theta in product(MATCHINGS, thetas)
        ]
    draws: dict[tuple[str, float], list[Scores]] = {key: [] for key in product(MATCHINGS, thetas)}
    for shuffled in shuffles:
        for key, scores in draws.items():
            scores.append(shuffled.scores(*key))
    rows = []
    for (matching, theta), chance in draws.items():
        row: dict[str, Any] = asdict(found.scores(matching, theta))
        row["tagged_words"] = int(found.sums.tagged.sum())
        for name in _SHARES:
            row[f"shuffled_{name}"] = float(np.mean([getattr(each, name) for each in chance]))
        if len(chance) > 1:
            row["shuffled_alignment_high"] = max(each.alignment for each in chance)
        rows.append({"matching": matching, "theta": theta, "words": words, **row})
    return rows


def _shuffled_overlaps(
    found: Overlap, words: Words, cases: np.ndarray, seed: int
) -> Iterator[Alignment]:
    corpus, rng = found.corpus, np.random.default_rng(seed)
    if labels_whole_texts(corpus.tags, words.sentence):
        for _ in range(TEXT_SHUFFLES):
            yield found.retagged(shuffled_tags(corpus.tags, words.sentence, cases, rng))
        return
    # A row's whole code moves, so each concept keeps its size and its overlap with the others.
    rows, known = found.rows.copy(), np.flatnonzero(corpus.known[found.rows])
    word_numbers = np.cumsum(starts_word(words))[rows[known]]
    rows[known[_between_words(word_numbers, rng)]] = rows[known]
    yield Overlap(corpus, rows, found.codes)


def words_by_size(word_numbers: np.ndarray) -> Iterator[np.ndarray]:
    """Yield, for each number of tokens, the (words, tokens) rows of the words that have so many.

    `word_numbers` (rows,) ascends, and is the same for the tokens of one word.
    """
    _, firsts, sizes = np.unique(word_numbers, return_index=True, return_counts=True)
    for size in np.unique(sizes).tolist():
        yield firsts[sizes == size, None] + np.arange(size)


def _between_words(word_numbers: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    """Return a permutation of the rows in which words with equally many tokens change places."""
    order = np.empty(len(word_numbers), np.int64)
    for rows in words_by_size(word_numbers):
        order[rows] = rows[rng.permutation(len(rows))]
    return order


def _between_groups(labels: np.ndarray, groups: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    """Return (texts,) labels in which each group's texts take those of another group, in turn.

    So a group with one label gets one label, and a mixed group hands on its mixture.
    """
    _, groups, sizes = np.unique(groups, return_inverse=True, return_counts=True)
    givers, takers = (np.lexsort((rng.random(len(groups)), groups)) for _ in range(2))
    own, starts = groups[takers], np.cumsum(sizes) - sizes
    turn, other = np.arange(len(takers)) - starts[own], rng.permutation(len(sizes))[own]
    shuffled = np.empty_like(labels)
    shuffled[takers] = labels[givers][starts[other] + turn % sizes[other]]
    return shuffled
