"""Erasing a label set from a layer by LEACE (Belrose et al. 2023)."""

from dataclasses import dataclass
from functools import partial
from typing import Any, NamedTuple

import numpy as np
import torch
from concept_erasure import LeaceFitter
from torch import Tensor

from conceptgrid.cluster.vectors import blocks
from conceptgrid.concepts.alignment.chance import cases_of, shuffled_tags
from conceptgrid.concepts.held_out.baselines import LinearProbe, moments
from conceptgrid.concepts.held_out.measures import HeldOutScorer
from conceptgrid.corpus.words.table import Words
from conceptgrid.interventions.evaluator import Change, EditEvaluator, mean, own_loss, summary


@dataclass(frozen=True)
class Erased:
    """Vectors (words, width) that are erased as they are sliced."""

    vectors: Any
    parts: tuple[Tensor, ...]
    """The mean, and the two factors of what is taken away."""

    @classmethod
    def fit(cls, vectors: Any, tags: np.ndarray) -> "Erased":
        """`tags` is (words,), with -1 where a word has none."""
        count = int(tags.max()) + 1
        # The defaults would leave traces, and all of a rare tag.
        exact = {"shrinkage": False, "constrain_cov_trace": False, "svd_tol": 1e-6}
        fitter = LeaceFitter(vectors.shape[1], count, dtype=torch.float64, **exact)
        for span, block in blocks(vectors):
            if (tagged := tags[span] >= 0).any():
                wanted = tags[span][tagged, None] == np.arange(count)
                fitter.update(torch.from_numpy(block[tagged]), torch.from_numpy(wanted))
        own = fitter.eraser
        return cls(vectors, tuple(x.float() for x in (own.bias, own.proj_right.T, own.proj_left.T)))

    @property
    def shape(self) -> tuple[int, ...]:
        return self.vectors.shape

    def __len__(self) -> int:
        return len(self.vectors)

    def __getitem__(self, rows: slice) -> np.ndarray:
        return self.apply(torch.tensor(self.vectors[rows])).numpy()

    def apply(self, state: Tensor) -> Tensor:
        centre, right, left = (each.to(state) for each in self.parts)
        return state - (state - centre) @ right @ left


class Sample(NamedTuple):
    """The words that an eraser is fitted to, or those that it is tried on."""

    words: Words
    vectors: Any
    groups: Words | None = None
    """A table that holds these words, tagged with their groups."""


def erase(
    train: Sample, test: Sample, evaluator: EditEvaluator | None, seed: int
) -> list[dict[str, Any]]:
    """The control erases shuffled tags, which is a random subspace of the same rank."""
    scorer, rng = HeldOutScorer(train.words, test.words), np.random.default_rng(seed)
    cases = [cases_of(each.words, each.groups) for each in (train, test)]
    shuffled = shuffled_tags(scorer.train, train.words.sentence, cases[0], rng)
    erasers = [Erased.fit(train.vectors, tags) for tags in (scorer.train, shuffled)]
    probes = [
        LinearProbe(*moments(erased)[:2]).fit(erased, scorer.train[:, None], scorer.count, seed)
        for erased in erasers
    ]
    rows: list[dict[str, Any]] = []
    parts = {"fitted": (train, scorer.train, cases[0]), "held-out": (test, scorer.test, cases[1])}
    for name, (sample, truth, own_cases) in parts.items():
        total, gains = partial(np.bincount, cases_of(sample.words, None)), []
        for erased, probe in zip(erasers, probes, strict=True):
            guesses = probe.predict(Erased(sample.vectors, erased.parts))[:, 0]
            gains.append(total(guesses == truth) - total(truth == 0))  # 0 is the commonest tag.
        row = summary(gains[0], total(truth >= 0), gains[1:], own_cases[sample.words.bounds[:-1]])
        rows.append({"measure": f"probe's accuracy above chance, {name} words"} | row)
    if evaluator:
        own, control = evaluator.run([Change(each.apply) for each in erasers], own_loss)
        row = summary(own.rise[:, 0], own.places, [control.rise[:, 0]], evaluator.cases)
        rows.append({"measure": evaluator.loss, "kl": mean(own.kl, own.places)} | row)
    return rows
