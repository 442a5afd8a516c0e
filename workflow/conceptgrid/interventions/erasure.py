"""Erasing a label set from a layer by LEACE (Belrose et al. 2023)."""

from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np
import torch
from concept_erasure import LeaceFitter
from torch import Tensor

from conceptgrid.concepts.assignment import blocks
from conceptgrid.concepts.held_out.baselines import LinearProbe, moments
from conceptgrid.concepts.held_out.measures import Judge
from conceptgrid.interventions.bench import Bench, Change, mean, own_loss, summary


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


def erase(
    judge: Judge,
    train: Any,
    test: np.ndarray,
    sentences: np.ndarray,
    bench: Bench | None,
    seed: int,
) -> list[dict[str, Any]]:
    """The control erases shuffled tags, which is a random subspace of the same rank.

    `sentences` numbers those of the fitted words, and then those of the held-out ones.
    """
    tagged, shuffled = judge.train >= 0, judge.train.copy()
    shuffled[tagged] = np.random.default_rng(seed).permutation(judge.train[tagged])
    erasers = [Erased.fit(train, tags) for tags in (judge.train, shuffled)]
    truth, gains = np.concatenate([judge.train, judge.test]), []
    for erased in erasers:
        probe = LinearProbe(*moments(erased)[:2]).fit(
            erased, judge.train[:, None], judge.count, seed
        )
        guesses = np.concatenate([probe.predict(x) for x in (erased, Erased(test, erased.parts))])
        gains.append((guesses[:, 0] == truth).astype(int) - (truth == 0))  # 0 is the commonest tag.
    rows: list[dict[str, Any]] = []
    for name, part in (("fitted", slice(len(train))), ("held-out", slice(len(train), None))):
        total = partial(np.bincount, sentences[part])
        sizes = total(truth[part] >= 0)
        row = summary(total(gains[0][part]), sizes, [mean(gains[1][part], sizes)])
        rows.append({"measure": f"probe's accuracy above chance, {name} words"} | row)
    if bench:
        own, control = bench.run([Change(each.apply) for each in erasers], own_loss)
        row = summary(own.rise[:, 0], own.places, [mean(control.rise, control.places)])
        rows.append({"measure": bench.loss, "kl": mean(own.kl, own.places)} | row)
    return rows
