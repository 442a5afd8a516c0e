"""The held-out measures, which docs/reference/scoreboard.md defines.

Tags are numbered from the commonest in training, so a tie goes to the commoner. -1 is no tag.
"""

import re
from collections import Counter
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np
from scipy import sparse

from conceptgrid.cluster.codes import Codes, one_hot
from conceptgrid.cluster.vectors import OUTSIZED, Vectors, blocks, squared_lengths
from conceptgrid.concepts.alignment.chance import cases_of, starts_word
from conceptgrid.concepts.verdicts import FEWEST_CASES, interval, resampled_means, resampled_totals
from conceptgrid.corpus.words.table import Words

FOLDS = 5
TIED = 0.999
"""Equal vectors get strengths that differ by rounding, and must all reach their threshold."""
COMPARED = ("accuracy", "tag_f1", "fvu")
"""Each of these comes with its value in every resample, under the key `NAME_resamples`."""
_VOTES_AT_ONCE, _TAGS_AT_ONCE = 2_000_000, 64
_SPAN_TAG = re.compile(r"O|[BIESLU]-.+")

Measures = dict[str, Any]


class HeldOutScorer:
    """Holds the tags of the fitted rows and of the held-out ones, and scores guesses of those."""

    def __init__(self, train: Words, test: Words, groups: Words | None = None) -> None:
        """`groups` holds the held-out words, tagged with their groups."""
        known = commonest_first(train)
        self.count = len(known)
        """How many tags training has. Those that only the held-out words have come after them."""
        self.names = known + sorted({tag for tag in test.tag or () if tag is not None} - {*known})
        self.train, self.test = (tag_numbers(each, self.names) for each in (train, test))
        seen = set(train.word)
        self.unseen = np.array([word not in seen for word in test.word], bool)
        """The (rows,) mask of the held-out rows whose spelling no fitted row has."""
        self._sentences, self._cases = test.sentence, cases_of(test, groups)
        self._case_names = _case_names(test, groups, self._cases)
        self._first, self._folds = test.position == 0, cases_of(train, None) % FOLDS
        self._starts_word = starts_word(test)

    @property
    def has_tags(self) -> bool:
        return bool(self.count and (self.test >= 0).any())

    @property
    def scored(self) -> np.ndarray:
        """The (rows,) mask of the held-out rows that count: the tagged ones, if there are tags."""
        return self.test >= 0 if self.has_tags else np.ones(len(self.test), bool)

    def guess_tags(self, fitted: Codes, held: Codes) -> np.ndarray:
        """Return the (rows,) tag that each held-out row's active units vote for.

        A row whose units have no tagged member, or that has no unit, gets the commonest tag.
        """
        return _vote(fitted, self.train, self.count, held)

    def cross_validated(self, fitted: Codes) -> float:
        """Return the accuracy on the fitted rows, when each fold's tags come from other texts."""
        guesses = np.zeros_like(self.train)
        for fold in range(FOLDS):
            own = self._folds == fold
            guesses[own] = _vote(fitted, np.where(own, -1, self.train), self.count, fitted[own])
        return float(np.mean((guesses == self.train)[self.train >= 0]))

    def accuracy(self, guesses: np.ndarray, truth: np.ndarray | None = None) -> Measures:
        """Score the held-out rows' guessed tags. In a control, `truth` stands in for their own."""
        found: Measures = {"span_f1": self._span_f1(guesses)} if truth is None else {}
        truth = self.test if truth is None else truth
        tagged, right = truth >= 0, guesses == truth
        for name, counted in (("accuracy", tagged), ("unseen_accuracy", tagged & self.unseen)):
            found |= self._share(name, right & counted, counted)
        return found

    def fvu(self, vectors: Vectors, rebuild: Callable[[slice, np.ndarray], np.ndarray]) -> Measures:
        """Measure the share of the held-out vectors' variance that is not rebuilt.

        Outsized first rows are left out, since they would be all that it measures.
        """
        lengths = np.concatenate([np.linalg.norm(x, axis=1) for _, x in blocks(vectors)])
        kept = ~(self._first & (lengths > OUTSIZED * np.median(lengths)))
        total = sum(x[kept[span]].sum(axis=0, dtype=np.float64) for span, x in blocks(vectors))
        mean, errors, squares = total / kept.sum(), np.zeros(len(kept)), np.zeros(len(kept))
        for span, x in blocks(vectors):
            errors[span] = squared_lengths((x - rebuild(span, x)).astype(np.float64))
            squares[span] = squared_lengths(x - mean)
        return self._share("fvu", np.where(kept, errors, 0), np.where(kept, squares, 0))

    def tag_f1(
        self, fires: Callable[[int], np.ndarray], truth: np.ndarray | None = None
    ) -> Measures:
        """Measure the mean F1 over the tags of both splits. `fires(tag)` marks held-out rows."""
        truth = self.test if truth is None else truth
        tagged, names = truth >= 0, self._case_names.tolist()
        if not (tags := np.unique(truth[tagged & (truth < self.count)]).tolist()):
            return {"tag_f1": None}

        def counts(tag: int) -> list[np.ndarray]:
            fired, own = fires(tag) & tagged, truth == tag
            masks = (fired & own, fired, own)
            return [np.bincount(self._cases[mask], minlength=len(names)) for mask in masks]

        whole, resampled = [], []
        for start in range(0, len(tags), _TAGS_AT_ONCE):
            by_case = np.stack([*map(counts, tags[start : start + _TAGS_AT_ONCE])], axis=1)
            whole.append(_summed_f1(*by_case.sum(axis=2)))
            resampled.append(_summed_f1(*resampled_totals(by_case, names)))
        value = float(np.divide(*np.sum(whole, axis=0)))
        if len(np.unique(self._cases[tagged])) < FEWEST_CASES:
            return {"tag_f1": value}
        # A resample's mean is over the tags that it has. If a missing tag kept its F1, one that
        # occurs once would be the same in every resample, and so seem certain.
        sums, present = np.sum(resampled, axis=0)
        drawn = np.divide(sums, present, out=np.full_like(sums, value), where=present > 0)
        # A rare tag's F1 is lower in a part of the cases, which would shift the whole interval.
        return _with_interval("tag_f1", value, (drawn - drawn.mean() + value).clip(0, 1))

    def score_guesses(self, guesses: np.ndarray, truth: np.ndarray | None = None) -> Measures:
        """Score a baseline that guesses tags, and has no units of its own."""
        return self.accuracy(guesses, truth) | self.tag_f1(lambda tag: guesses == tag, truth)

    def score_codes(self, fitted: Codes, held: Codes) -> Measures:
        """Score a dictionary by its (rows, units) codes of the fitted and the held-out rows."""
        units, thresholds = best_units(fitted, self.train, self.count)
        chosen = held[:, units].tocsc()
        f1 = self.tag_f1(lambda tag: chosen[:, [tag]].toarray()[:, 0] >= TIED * thresholds[tag])
        return self.accuracy(self.guess_tags(fitted, held)) | f1

    def _share(self, name: str, sums: np.ndarray, sizes: np.ndarray) -> Measures:
        """Measure the total of the (rows,) `sums` over that of the `sizes`."""
        if not sizes.any():
            return {name: None}
        resamples = resampled_means(sums, sizes, self._cases, self._case_names)
        return _with_interval(name, float(sums.sum() / sizes.sum()), resamples)

    def _span_f1(self, guesses: np.ndarray) -> float | None:
        """Compute the F1 of spans.

        A word's first token stands for it, or each would open a span.
        """
        if len(self.names) < 2 or not all(map(_SPAN_TAG.fullmatch, self.names)):
            return None
        names, kept = np.array([*self.names, "O"]), self._starts_word  # So -1 is outside all spans.
        true, found = (
            spans(names[np.where(self.test >= 0, each, -1)[kept]], self._sentences[kept])
            for each in (self.test, guesses)
        )
        return 2 * len(true & found) / (len(true) + len(found)) if true else None


def commonest_first(words: Words) -> list[str]:
    """List the tags of some words, in the order in which they are numbered."""
    counts = Counter(tag for tag in words.tag or () if tag is not None)
    return sorted(counts, key=lambda tag: (-counts[tag], tag))


def tag_numbers(words: Words, names: Sequence[str]) -> np.ndarray:
    """Return the (rows,) place of each word's tag among the `names`, or -1 if it has none there."""
    numbers: dict[str | None, int] = {name: number for number, name in enumerate(names)}
    return np.array([numbers.get(tag, -1) for tag in words.tag or [None] * len(words)], np.int64)


def _summed_f1(hits: np.ndarray, fired: np.ndarray, own: np.ndarray) -> np.ndarray:
    """From (tags, ...) counts, return (2, ...): the total F1 of the tags, and how many occur."""
    return np.stack([2 * hits / (fired + own).clip(1), own > 0]).sum(axis=1)


def _case_names(words: Words, groups: Words | None, cases: np.ndarray) -> np.ndarray:
    """Return the (cases,) names, which are the same in every table of the split's rows."""
    firsts = np.unique(cases, return_index=True)[1]
    names = words.sentence[firsts].astype(object)
    if groups is not None and groups.tag:
        for case, row in enumerate(groups.rows_of(words)[firsts].tolist()):
            if groups.tag[row] is not None:
                names[case] = f"group {groups.tag[row]}"
    return names


def _with_interval(name: str, value: float, resamples: np.ndarray | None) -> Measures:
    found: Measures = {name: value}
    if resamples is not None:
        found[f"{name}_low"], found[f"{name}_high"] = interval(resamples)
        if name in COMPARED:
            found[f"{name}_resamples"] = resamples.round(6).tolist()
    return found


def _vote(fitted: Codes, tags: np.ndarray, count: int, held: Codes) -> np.ndarray:
    """Return the (held rows,) tags with most votes, given the (fitted rows,) `tags` from 0.

    A unit shares its strength in a row among the tags as its strength in the fitted rows is shared.
    So a row of a clustering gets the commonest tag of its cluster.
    """
    totals = (fitted.T @ one_hot(tags, count).astype(np.float64)).tocsr()
    totals.data /= np.repeat(totals.sum(axis=1), np.diff(totals.indptr))
    guesses, step = np.zeros(held.shape[0], np.int64), max(1, _VOTES_AT_ONCE // count)
    for start in range(0, len(guesses), step):
        rows = slice(start, start + step)
        guesses[rows] = (held[rows] @ totals).toarray().argmax(axis=1)
    return guesses


def best_units(codes: Codes, tags: np.ndarray, count: int) -> tuple[np.ndarray, np.ndarray]:
    """Return each tag's unit and least strength that give the best F1 on these rows."""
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
    """Return each span's first word, last word and type. As in CoNLL, a stray I- opens one."""
    found: list[tuple[int, int, str]] = []
    for at, tag in enumerate(tags):
        inside = at and sentences[at] == sentences[at - 1] and tags[at - 1][0] in "BI"
        if inside and tag[0] in "IEL" and tag[2:] == tags[at - 1][2:]:
            found[-1] = (found[-1][0], at, tag[2:])
        elif tag != "O":
            found.append((at, at, tag[2:]))
    return set(found)
