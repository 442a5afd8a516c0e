"""What a clustering has to beat. Vectors are (words, width), and need only be sliceable."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from conceptgrid.cluster.prototypes import Prototypes
from conceptgrid.cluster.space import Space
from conceptgrid.cluster.steps.shuffling import shuffled
from conceptgrid.cluster.vectors import blocks, squared_distances
from conceptgrid.concepts.alignment.overlap import numbered
from conceptgrid.concepts.held_out.measures import HeldOutScorer, Measures

COMPONENTS = 16
"""What `pca` rebuilds a vector from: as many as an autoencoder has active, by default."""
STEP, LEVELS = 0.25, 64
"""An axis's thresholds: this many, this share of its standard deviation apart."""
BATCH, EPOCHS, FEWEST_STEPS, RATE, DECAY = 256, 6, 500, 0.2, 1e-3


@dataclass(frozen=True)
class _Scaled:
    """Vectors that are put into a space as they are sliced."""

    vectors: Any
    space: Space

    @property
    def shape(self) -> tuple[int, ...]:
        return self.vectors.shape

    def __len__(self) -> int:
        return len(self.vectors)

    def __getitem__(self, rows: slice) -> np.ndarray:
        return self.space(np.asarray(self.vectors[rows], np.float32))


def space_of(vectors: Any, scale: str | None) -> Space:
    """Where a clustering of these vectors with this `scale` measures its distances."""
    together = np.zeros(len(vectors), np.int64)
    return Prototypes.of(vectors, together, together, scale).space


def of_words(
    scorer: HeldOutScorer,
    words: Sequence[str],
    train: Any,
    test: Any,
    seed: int,
    scale: str | None = None,
) -> dict[str, Measures]:
    """Every baseline but `random`. `words` spells the fitted words, and then the held-out ones."""
    pca = of_components(scorer, train, test, space_of(train, scale))
    if not scorer.has_tags:
        return {"pca": pca}
    mean, deviation, _ = moments(train)
    spellings = numbered(words)[0]
    seen, unseen = np.split(spellings, [len(train)])
    shares = np.bincount(scorer.train[scorer.train >= 0]) / (scorer.train >= 0).sum()
    drawn = np.random.default_rng(seed).choice(len(shares), spellings.max() + 1, p=shares)
    control = (
        np.where(scorer.train >= 0, drawn[seen], -1),
        np.where(scorer.test >= 0, drawn[unseen], -1),
    )
    targets = np.stack([scorer.train, control[0]], axis=1)
    guesses = LinearProbe(mean, deviation).fit(train, targets, scorer.count, seed).predict(test)
    return {
        "majority": scorer.of_guesses(np.zeros(len(test), np.int64)),
        "word-identity": scorer.of_guesses(scorer.by_units(seen, unseen)),
        "linear-probe": scorer.of_guesses(guesses[:, 0]),
        "control-task": scorer.of_guesses(guesses[:, 1], control[1]),
        "neurons": of_axes(scorer, train, test, lambda x: (x - mean) / deviation, np.float32(1)),
        "pca": pca,
    }


def of_components(scorer: HeldOutScorer, train: Any, test: Any, space: Space) -> Measures:
    mean, _, covariance = moments(_Scaled(train, space))
    variances, components = np.linalg.eigh(covariance)
    # Rounding leaves small variances along directions that the vectors do not span.
    kept = np.flatnonzero(variances >= 1e-6 * variances[-1])[::-1]
    components, spread = components[:, kept].astype(np.float32), _deviations(variances[kept])
    first = components[:, :COMPONENTS]
    fvu = scorer.fvu(
        test, lambda _, x: space.restore((space(x) - mean) @ first @ first.T + mean, x)
    )
    if not scorer.has_tags:
        return {"fvu": fvu}
    found = of_axes(scorer, train, test, lambda x: (space(x) - mean) @ components, spread)
    return found | {"fvu": fvu}


def of_random_centres(
    scorer: HeldOutScorer, train: Any, test: Any, count: int, seed: int, space: Space
) -> Measures:
    drawn = np.sort(np.random.default_rng(seed).permutation(len(train))[:count])
    centres = np.concatenate(
        [
            x[drawn[(span.start <= drawn) & (drawn < span.stop)] - span.start]
            for span, x in blocks(_Scaled(train, space))
        ]
    )
    origin = np.median(centres, axis=0)  # Short vectors round less.

    def nearest(vectors: Any) -> np.ndarray:
        squares = (
            squared_distances(space(x) - origin, centres - origin) for _, x in blocks(vectors)
        )
        return np.concatenate([each.argmin(axis=1) for each in squares])

    held = nearest(test)
    scores = scorer.of_units(nearest(train), held) if scorer.has_tags else {}
    return scores | {"fvu": scorer.fvu(test, lambda span, x: space.restore(centres[held[span]], x))}


def of_axes(scorer: HeldOutScorer, train: Any, test: Any, project: Any, spread: Any) -> Measures:
    """Each axis of `project(vectors)` is a unit for each sign. `spread` is its deviation."""

    def levels(values: np.ndarray) -> np.ndarray:
        return (
            (np.floor(values / (STEP * spread)) + LEVELS // 2).clip(0, LEVELS - 1).astype(np.intp)
        )

    def strongest(values: np.ndarray) -> np.ndarray:
        axis = np.abs(values).argmax(axis=1)
        return 2 * axis + (values[np.arange(len(axis)), axis] < 0)

    width = project(train[:1]).shape[1]
    counts, fitted = np.zeros((scorer.count, width, LEVELS), np.int32), []
    for span, block in blocks(train):
        values, tags = project(block), scorer.train[span]
        fitted.append(strongest(values))
        cells = (tags[tags >= 0, None] * width + np.arange(width)) * LEVELS + levels(
            values[tags >= 0]
        )
        np.add.at(counts.reshape(-1), cells.ravel(), np.int32(1))

    def sides(counts: np.ndarray) -> np.ndarray:
        """(2, width, levels) how many words lie at or below each level, and how many above."""
        below = counts.cumsum(axis=1)
        return np.stack([below, below[:, -1:] - below])

    fired = sides(counts.sum(axis=0))
    best = [np.argmax(sides(own) / (fired + own[0].sum())) for own in counts]
    above, axis, level = np.unravel_index(best, fired.shape)
    held, fires = [], []
    for _, block in blocks(test):
        held.append(strongest(values := project(block)))
        fires.append((levels(values)[:, axis] > level) == above)
    guesses, firing = (
        scorer.by_units(np.concatenate(fitted), np.concatenate(held)),
        np.vstack(fires),
    )
    return scorer.accuracy(guesses) | scorer.tag_f1(lambda tag: firing[:, tag])


class LinearProbe:
    """Softmax regression on standardised vectors, by Adam, for several sets of targets at once."""

    def __init__(self, mean: np.ndarray, deviation: np.ndarray) -> None:
        self._mean, self._deviation = mean, deviation

    def fit(self, vectors: Any, targets: np.ndarray, classes: int, seed: int) -> "LinearProbe":
        """`targets` is (words, sets), with -1 where a word has none."""
        rng, width, sets = np.random.default_rng(seed), len(self._mean), targets.shape[1]
        self._weights, mean, square = np.zeros((3, width + 1, sets * classes), np.float32)
        self._shape, count = (-1, sets, classes), math.ceil(len(targets) / BATCH)
        epochs = max(EPOCHS, math.ceil(FEWEST_STEPS / count))
        batches = (batch for _ in range(epochs) for batch in shuffled(vectors, BATCH, rng))
        # Untagged words must not weaken the gradient against the decay.
        tagged = BATCH * float(np.mean(targets >= 0))
        for step, (rows, block) in enumerate(batches, 1):
            x, wanted = self._inputs(block), targets[rows, :, None]
            logits = (x @ self._weights).reshape(self._shape)
            odds = np.exp((logits - logits.max(axis=2, keepdims=True)).clip(-30))
            errors = odds / odds.sum(axis=2, keepdims=True) - (wanted == np.arange(classes))
            gradient = x.T @ (errors * (wanted >= 0)).reshape(len(x), -1) / tagged
            gradient[:-1] += DECAY * self._weights[:-1]
            mean += 0.1 * (gradient - mean)
            square += 0.01 * (np.square(gradient) - square)
            rate = RATE / math.sqrt(width) * (1 - step / (epochs * count + 1))
            rate *= math.sqrt(1 - 0.99**step) / (1 - 0.9**step)
            self._weights -= rate * mean / (np.sqrt(square) + 1e-8)
        return self

    def predict(self, vectors: Any) -> np.ndarray:
        """(words, sets)"""
        logits = (self._inputs(block) @ self._weights for _, block in blocks(vectors))
        return np.concatenate([each.reshape(self._shape).argmax(axis=2) for each in logits])

    def _inputs(self, block: np.ndarray) -> np.ndarray:
        return np.c_[(block - self._mean) / self._deviation, np.ones(len(block), np.float32)]


def moments(vectors: Any) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """The mean, the standard deviations and the covariance."""
    origin = np.asarray(vectors[:256], np.float32).mean(axis=0)
    sums, products = np.zeros(len(origin)), np.zeros((len(origin), len(origin)))
    for _, block in blocks(vectors):
        block = block - origin
        sums += block.sum(axis=0, dtype=np.float64)
        products += block.T @ block
    shift = sums / len(vectors)
    covariance = products / len(vectors) - np.outer(shift, shift)
    return (origin + shift).astype(np.float32), _deviations(covariance.diagonal()), covariance


def _deviations(variances: np.ndarray) -> np.ndarray:
    return np.sqrt(np.where(variances > 1e-24, variances, 1)).astype(np.float32)
