"""The held-out measures. docs/scoreboard.md defines them.

Tags are numbered from the commonest in training, so a tie goes to the commoner. -1 is no tag.
"""

import re
from collections import Counter
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np
from scipy import sparse

from conceptgrid.cluster.vectors import OUTSIZED, blocks, unexplained
from conceptgrid.concepts.alignment.chance import cases_of
from conceptgrid.concepts.verdicts import interval, resampled_means
from conceptgrid.corpus.words.table import Words

FOLDS = 5
TIED = 0.999
"""Equal vectors get strengths that differ by rounding, and must all reach their threshold."""
_SPAN_TAG = re.compile(r"O|[BIESLU]-.+")

Measures = dict[str, Any]


class HeldOutScorer:
    """The tags of the fitted words, and of the held-out ones."""

    def __init__(self, train: Words, test: Words, groups: Words | None = None) -> None:
        """`groups` holds the held-out words, tagged with their groups."""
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
        self._sentences, self._cases = test.sentence, cases_of(test, groups)
        self._first, self._folds = test.position == 0, cases_of(train, None) % FOLDS

    @property
    def has_tags(self) -> bool:
        return bool(self.count and (self.test >= 0).any())

    @property
    def scored(self) -> np.ndarray:
        """(words,) the held-out words that count: the tagged ones, where there are tags."""
        return self.test >= 0 if self.has_tags else np.ones(len(self.test), bool)

    def by_units(self, train: np.ndarray, test: np.ndarray) -> np.ndarray:
        """For each held-out word, its unit's commonest training tag, or else the commonest."""
        return self._commonest(train, self.train >= 0, max(train.max(), test.max()) + 1)[test]

    def cross_validated(self, units: np.ndarray) -> float:
        """The accuracy on the fitted words, when each fold's tags come from the other sentences."""
        tagged, guesses = self.train >= 0, np.zeros_like(self.train)
        for fold in range(FOLDS):
            own = self._folds == fold
            guesses[own] = self._commonest(units, tagged & ~own, units.max() + 1)[units[own]]
        return float(np.mean(guesses[tagged] == self.train[tagged]))

    def accuracy(self, guesses: np.ndarray, truth: np.ndarray | None = None) -> Measures:
        """Of the held-out words' guessed tags. `truth` stands in for their own, in a control.

        `resamples` has the accuracy in each resample, by which two results are compared in pairs.
        """
        found: Measures = {"span_f1": self._span_f1(guesses)} if truth is None else {}
        truth = self.test if truth is None else truth
        tagged, right = truth >= 0, guesses == truth
        found["accuracy"] = float(right[tagged].mean())
        found["unseen_accuracy"] = _mean(right[tagged & self._unseen])
        if (resamples := resampled_means(right, tagged, self._cases)) is not None:
            found["accuracy_low"], found["accuracy_high"] = interval(resamples)
            found["resamples"] = resamples.round(6).tolist()
        return found

    def fvu(self, vectors: Any, rebuild: Callable[[slice, np.ndarray], np.ndarray]) -> float | None:
        """Of the held-out vectors, but for outsized first words, which would be all it measures."""
        lengths = np.concatenate([np.linalg.norm(x, axis=1) for _, x in blocks(vectors)])
        outsized = self._first & (lengths > OUTSIZED * np.median(lengths))
        return unexplained(vectors, rebuild, ~outsized)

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

    def _commonest(self, units: np.ndarray, counted: np.ndarray, size: int) -> np.ndarray:
        """(size,) each unit's commonest tag among the fitted words that `counted` marks."""
        pairs = (np.ones(counted.sum()), (units[counted], self.train[counted]))
        return sparse.csr_array(pairs, shape=(size, self.count)).argmax(axis=1)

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
