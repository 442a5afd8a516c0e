"""Which concepts a whole-text probe relies on.

Concepts are ranked on some texts by how far each moves the score, and the ranking is checked on
other texts, against random concepts. Both work by putting the mean vector in place of a concept's
vectors, so they suit any classifier.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from conceptgrid.concepts.verdicts import ABOVE, FEWEST_CASES, NOT_ABOVE, TOO_FEW

CHECKED = 15
"""How many of the best-ranked concepts are checked."""
DRAWS = 20
"""How many random sets of concepts each is compared with."""
_PIECES_AT_ONCE = 4096
# A drop that rounds to nothing beats other nothings by luck.
_LEAST_DROP = 0.0005

Scorer = Callable[[Sequence[np.ndarray]], np.ndarray]
"""From each text's (pieces, width) vectors to (texts, classes) scores."""


@dataclass(frozen=True)
class Passages:
    """Texts, piece by piece."""

    vectors: np.ndarray
    """(pieces, width)"""
    bounds: np.ndarray
    """(texts + 1,) text n has the pieces from bounds[n] to bounds[n + 1]."""
    words: np.ndarray
    """(pieces,) each piece's word, numbered through all the texts."""
    concepts: np.ndarray
    """(words,) each word's concept."""
    labels: np.ndarray
    """(texts,)"""
    cases: np.ndarray
    """(texts,) the number of each text's group, or one of its own."""

    def texts_of(self, words: np.ndarray) -> np.ndarray:
        """The texts that hold any of the words that the (words,) mask marks."""
        pieces = np.flatnonzero(words[self.words])
        return np.unique(np.searchsorted(self.bounds, pieces, side="right") - 1)

    def scores(
        self, scorer: Scorer, texts: np.ndarray, replaced: np.ndarray, mean: np.ndarray
    ) -> np.ndarray:
        """(texts, classes), with `mean` in place of the words that `replaced` marks."""
        pieces = replaced[self.words]
        found, batch, size = [], [], 0
        for text in texts:
            span = slice(self.bounds[text], self.bounds[text + 1])
            vectors = self.vectors[span].copy()
            vectors[pieces[span]] = mean
            batch.append(vectors)
            size += len(vectors)
            if size >= _PIECES_AT_ONCE or text == texts[-1]:
                found.append(scorer(batch))
                batch, size = [], 0
        return np.concatenate(found)


def pool_words(pieces: np.ndarray, words: np.ndarray, pooling: str) -> np.ndarray:
    """(words, width) from (pieces, width), where `words` (pieces,) ascends from 0 without gaps."""
    counts = np.bincount(words)
    starts = np.cumsum(counts) - counts
    if pooling == "mean":
        return (np.add.reduceat(pieces, starts) / counts[:, None]).astype(np.float32)
    return pieces[starts if pooling == "first" else starts + counts - 1]


def rank_concepts(scorer: Scorer, passages: Passages, mean: np.ndarray) -> list[dict[str, Any]]:
    """Each concept that occurs, strongest first.

    Its `pull` is how much higher the score of `label` is with its words than without, averaged
    over all the texts. Its `label` is the class that it pulls towards most.

    The other words stay. Alone among mean vectors, even a full stop decides an attention probe.
    """
    count = len(passages.labels)
    whole = passages.scores(scorer, np.arange(count), np.zeros_like(passages.concepts, bool), mean)
    ranked = []
    for concept in np.unique(passages.concepts).tolist():
        members = passages.concepts == concept
        texts = passages.texts_of(members)
        moves = (whole[texts] - passages.scores(scorer, texts, members, mean)).sum(axis=0) / count
        ranked.append({"concept": concept, "label": int(moves.argmax()), "pull": moves.max()})
    return sorted(ranked, key=lambda row: -row["pull"])


class Ablation:
    """Replaces concepts in held-out texts, and compares that with replacing random ones."""

    def __init__(self, scorer: Scorer, passages: Passages, mean: np.ndarray, seed: int) -> None:
        self._scorer, self._passages, self._mean = scorer, passages, mean
        self._rng = np.random.default_rng(seed)
        everything, nothing = (
            np.arange(len(passages.labels)),
            np.zeros_like(passages.concepts, bool),
        )
        self._scores = passages.scores(scorer, everything, nothing, mean)

    def check(self, concepts: Sequence[int], label: int) -> dict[str, Any]:
        """`drop` is the fall in the score of `label`, averaged over all the texts.
        `beaten` is the share of random draws that move it less, either way."""
        members = np.isin(self._passages.concepts, concepts)
        drop, accuracy = self._without(members, label)
        texts = self._passages.texts_of(members)
        found: dict[str, Any] = {
            "words": int(members.sum()),
            "texts": len(texts),
            "drop": drop,
            "accuracy": self._accuracy(self._scores),
            "accuracy_without": accuracy,
        }
        if not 0 < members.sum() <= len(members) / 2:  # The other words cannot match its size.
            return found
        draws = np.array([self._without(self.matched(members), label) for _ in range(DRAWS)])
        beaten = np.mean(np.abs(draws[:, 0]) < drop)
        # A concept like the random ones beats all the draws once in 21 times.
        verdict = ABOVE if beaten == 1 and drop >= _LEAST_DROP else NOT_ABOVE
        if len(np.unique(self._passages.cases[texts])) < FEWEST_CASES:
            verdict = TOO_FEW
        return found | {
            "random_drop": draws[:, 0].mean(),
            "random_drop_low": draws[:, 0].min(),
            "random_drop_high": draws[:, 0].max(),
            "random_accuracy": draws[:, 1].mean(),
            "beaten": beaten,
            "verdict": verdict,
        }

    def matched(self, members: np.ndarray) -> np.ndarray:
        """A mask of exactly as many other words: whole random concepts, and part of a last one."""
        concepts = self._passages.concepts
        turn = self._rng.permutation(concepts.max() + 1)[concepts] + self._rng.random(len(concepts))
        turn[members] = np.inf
        chosen = np.zeros_like(members)
        chosen[np.argsort(turn)[: members.sum()]] = True
        return chosen

    def _without(self, words: np.ndarray, label: int) -> tuple[float, float]:
        scores = self._scores.copy()
        if len(texts := self._passages.texts_of(words)):
            scores[texts] = self._passages.scores(self._scorer, texts, words, self._mean)
        return float((self._scores - scores)[:, label].mean()), self._accuracy(scores)

    def _accuracy(self, scores: np.ndarray) -> float:
        return float(np.mean(scores.argmax(axis=1) == self._passages.labels))
