"""The held-out measures. docs/scoreboard.md defines them.

Tags are numbered from the commonest in training, so a tie goes to the commoner. -1 is no tag.
"""

import re
from collections import Counter
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np
from scipy import sparse

from conceptgrid.corpus.word_table import Words

RESAMPLES = 1000
TIED = 0.999
"""Equal vectors get strengths that differ by rounding, and must all reach their threshold."""
_SPAN_TAG = re.compile(r"O|[BIESLU]-.+")

Measures = dict[str, float | None]


class Judge:
    """The tags of the fitted words, and of the held-out ones."""

    def __init__(self, train: Words, test: Words) -> None:
        counts = Counter(tag for tag in train.tag or () if tag is not None)
        known = sorted(counts, key=lambda tag: (-counts[tag], tag))
        self.count = len(known)
        """How many tags training has. Those that only the held-out words have come after them."""
        self.names = known + sorted({tag for tag in test.tag or () if tag is not None} - {*known})
        numbers: dict[str | None, int] = {name: number for number, name in enumerate(self.names)}
        self.train, self.test = (
            np.array([numbers.get(tag, -1) for tag in each.tag or [None] * len(each)], np.int64)
            for each in (train, test)
        )
        seen = set(train.word)
        self._unseen = np.array([word not in seen for word in test.word], bool)
        self._sentences = np.unique(test.sentence, return_inverse=True)[1]

    @property
    def has_tags(self) -> bool:
        return bool(self.count and (self.test >= 0).any())

    def by_units(self, train: np.ndarray, test: np.ndarray) -> np.ndarray:
        """For each held-out word, its unit's commonest training tag, or else the commonest."""
        tagged, size = self.train >= 0, max(train.max(), test.max()) + 1
        pairs = (np.ones(tagged.sum()), (train[tagged], self.train[tagged]))
        return sparse.csr_array(pairs, shape=(size, self.count)).argmax(axis=1)[test]

    def accuracy(self, guesses: np.ndarray, truth: np.ndarray | None = None) -> Measures:
        """Of the held-out words' guessed tags. `truth` stands in for their own, in a control."""
        spans = {"span_f1": self._span_f1(guesses)} if truth is None else {}
        truth = self.test if truth is None else truth
        tagged, right = truth >= 0, guesses == truth
        sizes = np.bincount(self._sentences, tagged)
        hits, sizes = np.bincount(self._sentences, right)[sizes > 0], sizes[sizes > 0]
        rng = np.random.default_rng(0)
        draws = (rng.integers(len(sizes), size=len(sizes)) for _ in range(RESAMPLES))
        low, high = np.quantile([hits[n].sum() / sizes[n].sum() for n in draws], [0.025, 0.975])
        return spans | {
            "accuracy": float(right[tagged].mean()),
            "accuracy_low": float(low),
            "accuracy_high": float(high),
            "unseen_accuracy": _mean(right[tagged & self._unseen]),
        }

    def tag_f1(
        self, fires: Callable[[int], np.ndarray], truth: np.ndarray | None = None
    ) -> Measures:
        """The mean F1 over the tags of both splits. `fires(tag)` marks held-out words."""
        truth = self.test if truth is None else truth
        scores = []
        for tag in np.unique(truth[(truth >= 0) & (truth < self.count)]).tolist():
            fired, own = fires(tag) & (truth >= 0), truth == tag
            scores.append(2 * (fired & own).sum() / (fired.sum() + own.sum()))
        return {"tag_f1": _mean(np.array(scores))}

    def of_guesses(self, guesses: np.ndarray, truth: np.ndarray | None = None) -> Measures:
        """For what guesses tags, and has no units of its own."""
        return self.accuracy(guesses, truth) | self.tag_f1(lambda tag: guesses == tag, truth)

    def of_units(self, train: np.ndarray, test: np.ndarray, codes: Sequence[Any] = ()) -> Measures:
        """From each word's one unit, and for an autoencoder both splits' (words, units) codes."""
        size = max(train.max(), test.max()) + 1
        fitted, held = codes or (_one_hot(train, size), _one_hot(test, size))
        units, thresholds = best_units(fitted, self.train, self.count)
        chosen = held[:, units].tocsc()
        f1 = self.tag_f1(lambda tag: chosen[:, [tag]].toarray()[:, 0] >= TIED * thresholds[tag])
        return self.accuracy(self.by_units(train, test)) | f1

    def _span_f1(self, guesses: np.ndarray) -> float | None:
        if len(self.names) < 2 or not all(map(_SPAN_TAG.fullmatch, self.names)):
            return None
        names = np.array([*self.names, "O"])  # So -1 is outside every span.
        true, found = (
            spans(names[np.where(self.test >= 0, each, -1)], self._sentences)
            for each in (self.test, guesses)
        )
        return 2 * len(true & found) / (len(true) + len(found)) if true else None


def best_units(codes: Any, tags: np.ndarray, count: int) -> tuple[np.ndarray, np.ndarray]:
    """For each tag, the unit and the least strength that give the best F1 on these words."""
    entries = sparse.coo_array(codes[np.flatnonzero(tags >= 0)])
    tags = tags[tags >= 0]
    order = np.lexsort((-entries.data, entries.col))
    unit, strength, tag = entries.col[order], entries.data[order], tags[entries.row[order]]
    # With an entry's strength as the threshold, its unit fires up to the last entry as strong.
    last = np.flatnonzero(np.r_[(np.diff(unit) != 0) | (np.diff(strength) != 0), True])
    fired = last[np.searchsorted(last, np.arange(len(unit)))] + 1 - np.searchsorted(unit, unit)
    units, thresholds = np.zeros(count, np.int64), np.full(count, np.inf)
    for number, size in enumerate(np.bincount(tags, minlength=count)):
        if len(own := np.flatnonzero(tag == number)):
            hits = np.arange(1, len(own) + 1) - np.searchsorted(unit[own], unit[own])
            best = own[np.argmax(hits / (fired[own] + size))]
            units[number], thresholds[number] = unit[best], strength[best]
    return units, thresholds


def spans(tags: Sequence[str] | np.ndarray, sentences: np.ndarray) -> set[tuple[int, int, str]]:
    """(first word, last word, type), read as CoNLL's scorer does: a stray I- opens a span."""
    found: list[tuple[int, int, str]] = []
    for at, tag in enumerate(tags):
        inside = at and sentences[at] == sentences[at - 1] and tags[at - 1][0] in "BI"
        if inside and tag[0] in "IEL" and tag[2:] == tags[at - 1][2:]:
            found[-1] = (found[-1][0], at, tag[2:])
        elif tag != "O":
            found.append((at, at, tag[2:]))
    return set(found)


def _one_hot(units: np.ndarray, size: int) -> sparse.csr_array:
    return sparse.csr_array(
        (np.ones(len(units)), units, np.arange(len(units) + 1)), (len(units), size)
    )


def _mean(values: np.ndarray) -> float | None:
    return float(values.mean()) if len(values) else None
