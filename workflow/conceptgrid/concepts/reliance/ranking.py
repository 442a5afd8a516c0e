"""Finds which concepts a probe of whole texts relies on.

Concepts are ranked on some texts by how far each moves the score, and the ranking is checked on
other texts, against random concepts. Both only change states and score them again, so they suit
any classifier.
"""

from collections.abc import Sequence
from typing import Any

import numpy as np

from conceptgrid.concepts.reliance.coded_texts import CodedTexts, Scorer
from conceptgrid.concepts.verdicts import ABOVE, FEWEST_CASES, NOT_ABOVE, TOO_FEW

CHECKED = 15
"""How many of the best-ranked concepts are checked."""
DRAWS = 20
"""How many random sets of concepts each is compared with."""
# A drop that rounds to nothing beats other nothings by luck.
_LEAST_DROP = 0.0005


def rank_concepts(scorer: Scorer, texts: CodedTexts) -> list[dict[str, Any]]:
    """Return a record for each concept that occurs, the strongest first.

    Its `pull` is how much higher the score of `label` is with the concept than without, averaged
    over all the texts. Its `label` is the class that it pulls towards most.

    The other concepts stay. Alone among mean vectors, even a full stop decides an attention probe.
    """
    whole, ranked = texts.scores(scorer), []
    for concept, entries in texts.entries.items():
        changes = whole[texts.texts_of(entries)] - texts.scores_without(scorer, entries)
        pulls = changes.sum(axis=0) / len(whole)
        ranked.append({"concept": concept, "label": int(pulls.argmax()), "pull": pulls.max()})
    return sorted(ranked, key=lambda row: -row["pull"])


class Ablation:
    """Removes concepts from held-out texts, and compares that with removing random ones."""

    def __init__(self, scorer: Scorer, texts: CodedTexts, seed: int) -> None:
        self._scorer, self._texts, self._scores = scorer, texts, texts.scores(scorer)
        self._rng = np.random.default_rng(seed)

    def check(self, concepts: Sequence[int], label: int) -> dict[str, Any]:
        """Remove these concepts together, and return the measures of that.

        `drop` is the fall in the score of `label`, averaged over all the texts. `beaten` is the
        share of random draws that move it less, either way.
        """
        entries = np.flatnonzero(np.isin(self._texts.codes.indices, concepts))
        drop, accuracy = self._without(entries, label)
        texts = self._texts.texts_of(entries)
        found: dict[str, Any] = {
            "words": len(np.unique(self._texts.rows[entries])),
            "texts": len(texts),
            "drop": drop,
            "accuracy": self._accuracy(self._scores),
            "accuracy_without": accuracy,
        }
        if not 0 < len(entries) <= self._texts.codes.nnz / 2:  # No others can match its size.
            return found
        draws = np.array([self._without(self.matched(entries), label) for _ in range(DRAWS)])
        beaten = np.mean(np.abs(draws[:, 0]) < drop)
        # A concept like the random ones beats all the draws once in 21 times.
        verdict = ABOVE if beaten == 1 and drop >= _LEAST_DROP else NOT_ABOVE
        if len(np.unique(self._texts.groups[texts])) < FEWEST_CASES:
            verdict = TOO_FEW
        return found | {
            "random_drop": draws[:, 0].mean(),
            "random_drop_low": draws[:, 0].min(),
            "random_drop_high": draws[:, 0].max(),
            "random_accuracy": draws[:, 1].mean(),
            "beaten": beaten,
            "verdict": verdict,
        }

    def matched(self, entries: np.ndarray) -> np.ndarray:
        """Draw exactly as many other entries: whole random concepts, and a part of a last one."""
        own, drawn, left = set(self._texts.codes.indices[entries].tolist()), [], len(entries)
        for unit in self._rng.permutation(
            [each for each in self._texts.entries if each not in own]
        ):
            drawn.append(self._rng.permutation(self._texts.entries[unit])[:left])
            if not (left := left - len(drawn[-1])):
                break
        return np.concatenate(drawn)

    def _without(self, entries: np.ndarray, label: int) -> tuple[float, float]:
        scores = self._scores.copy()
        if len(entries):
            texts = self._texts.texts_of(entries)
            scores[texts] = self._texts.scores_without(self._scorer, entries)
        return float((self._scores - scores)[:, label].mean()), self._accuracy(scores)

    def _accuracy(self, scores: np.ndarray) -> float:
        return float(np.mean(scores.argmax(axis=1) == self._texts.labels))
