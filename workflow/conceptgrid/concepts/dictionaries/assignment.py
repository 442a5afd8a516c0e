"""Assigns any word vector to a concept of a finished clustering.

A concept is stood for by prototypes, and a vector goes to the concept of the nearest. K-Means has
one prototype for each concept, its centroid. The concepts of Ward and Leaders are not convex, so
they have several: the centroids of a deeper cut through the same dendrogram.
"""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np

# A vector is far when it lies further from its prototype than this share of the clustered words.
NEAR_SHARE = 0.99
# Without a start token, a decoder's first positions are tens of times longer than the median.
OUTSIZED = 5
_BLOCK_ROWS = 2048


def blocks(vectors: Any) -> Iterator[tuple[slice, np.ndarray]]:
    """One pass over (rows, width) vectors, which need only be sliceable."""
    for start in range(0, len(vectors), _BLOCK_ROWS):
        span = slice(start, min(start + _BLOCK_ROWS, len(vectors)))
        yield span, np.asarray(vectors[span], np.float32)


def unexplained(
    vectors: Any, rebuild: Callable[[slice, np.ndarray], np.ndarray], kept: np.ndarray | None = None
) -> float | None:
    """The squared error of the reconstruction, over the variance of the (words, width) vectors.

    Only those count that the (words,) mask `kept` marks.
    """
    kept = np.ones(len(vectors), bool) if kept is None else kept
    first = int(kept.argmax())
    origin = np.asarray(vectors[first : first + 1], np.float64)
    error, squares, sums = 0.0, 0.0, np.zeros_like(origin)
    for span, block in blocks(vectors):
        error += np.square((block - rebuild(span, block))[kept[span]], dtype=np.float64).sum()
        centred = block[kept[span]] - origin
        squares += np.square(centred).sum()
        sums += centred.sum(axis=0)
    variance = squares - np.square(sums).sum() / kept.sum()
    return float(error / variance) if variance > 0 else None


def squared_distances(a: np.ndarray, b: np.ndarray) -> np.ndarray:
    """(len(a), len(b))"""
    squares = a @ (-2 * b).T
    squares += np.einsum("ij,ij->i", a, a)[:, None]
    squares += np.einsum("ij,ij->i", b, b)
    return np.maximum(squares, 0, out=squares)


def group_sums(values: np.ndarray, groups: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The groups that occur, and the (groups, width) sums of their rows in float64."""
    order = np.argsort(groups, kind="stable")
    found, starts = np.unique(groups[order], return_index=True)
    parts = np.split(values[order], starts[1:])
    return found, np.stack([part.sum(axis=0, dtype=np.float64) for part in parts])


@dataclass(frozen=True)
class Space:
    """Where the clustering measured distances. It is centred, as short vectors round less."""

    unit_length: bool
    centre: np.ndarray
    deviation: np.ndarray

    def __call__(self, vectors: np.ndarray) -> np.ndarray:
        if self.unit_length:
            vectors = vectors / np.maximum(np.linalg.norm(vectors, axis=1, keepdims=True), 1e-30)
        return ((vectors - self.centre) / self.deviation).astype(np.float32, copy=False)

    def restore(self, scaled: np.ndarray, vectors: np.ndarray) -> np.ndarray:
        """Points of this space in the model's own. Under l2 they get the lengths of `vectors`."""
        lengths = np.linalg.norm(vectors, axis=1, keepdims=True) if self.unit_length else 1
        return (scaled * self.deviation + self.centre) * lengths


class Assignment(NamedTuple):
    """Each is (rows,)."""

    concept: np.ndarray
    confidence: np.ndarray
    """0 on the border with the next nearest concept, rising to 1 level with the prototype."""
    distance: np.ndarray
    far: np.ndarray


@dataclass(frozen=True)
class Assigner:
    space: Space
    prototypes: np.ndarray
    """(prototypes, width), in `space`."""
    sizes: np.ndarray
    """(prototypes,) how many words each is the mean of."""
    concepts: np.ndarray
    """(prototypes,) the concept that each stands for."""
    reach: float = np.inf
    """The distance beyond which a vector is far."""

    @classmethod
    def fit(
        cls, vectors: Any, concepts: np.ndarray, parts: np.ndarray, scale: str | None
    ) -> "Assigner":
        """`parts` (rows,) numbers each row's prototype from 0, and never spans two `concepts`."""
        width = vectors.shape[1]
        space = Space(scale == "l2", np.zeros(width, np.float32), np.ones(width, np.float32))
        space = replace(space, centre=space(np.asarray(vectors[:256], np.float32)).mean(axis=0))
        sizes = np.bincount(parts)
        sums, squares = np.zeros((len(sizes), width)), np.zeros(width)
        for span, block in blocks(vectors):
            block = space(block)
            found, found_sums = group_sums(block, parts[span])
            sums[found] += found_sums
            if scale == "standard":
                squares += np.square(block, dtype=np.float64).sum(axis=0)
        if scale == "standard":
            variance = squares / len(parts) - (sums.sum(axis=0) / len(parts)) ** 2
            deviation = np.sqrt(np.where(variance > 1e-24, variance, 1)).astype(np.float32)
            space = replace(space, deviation=deviation)
        owners = np.empty(len(sizes), np.int64)
        owners[parts] = concepts
        prototypes = (sums / sizes[:, None] / space.deviation).astype(np.float32)
        return cls(space, prototypes, sizes, owners)

    @cached_property
    def centroids(self) -> "Assigner":
        """The assigner with one prototype for each concept, in ascending order of concept."""
        concepts, sums = group_sums(self.prototypes * self.sizes[:, None], self.concepts)
        sizes = np.bincount(self.concepts, self.sizes)[concepts].astype(np.int64)
        return Assigner(self.space, (sums / sizes[:, None]).astype(np.float32), sizes, concepts)

    def assign(self, vectors: Any) -> Assignment:
        """`vectors` is (rows, width), as the model gives them."""
        return _joined([self._choose(*self._measure(block)) for _, block in blocks(vectors)])

    def rebuild(self, vectors: np.ndarray, concepts: np.ndarray | None = None) -> np.ndarray:
        """(rows, width) the centroid of each vector's concept."""
        concepts = self.assign(vectors).concept if concepts is None else concepts
        own = np.searchsorted(self.centroids.concepts, concepts)
        return self.space.restore(self.centroids.prototypes[own], vectors)

    def reassign(self, vectors: Any, parts: np.ndarray) -> tuple[Assignment, Assignment]:
        """Assign clustered words: as they are, and as if each had no part in its own prototype."""
        plain, left_out = [], []
        for span, block in blocks(vectors):
            scaled, squares = self._measure(block)
            plain.append(self._choose(scaled, squares.copy()))
            own, rows = parts[span], np.arange(len(block))
            sizes = self.sizes[own]
            # Without one of its n words, a mean is n / (n - 1) times as far from that word.
            stretched = squares[rows, own] * (sizes / np.maximum(sizes - 1, 1)) ** 2
            squares[rows, own] = np.where(sizes > 1, stretched, np.inf)
            left_out.append(self._choose(scaled, squares))
        return _joined(plain), _joined(left_out)

    def _measure(self, block: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        scaled = self.space(block)
        return scaled, squared_distances(scaled, self.prototypes)

    def _choose(self, scaled: np.ndarray, squares: np.ndarray) -> Assignment:
        """Overwrites `squares`."""
        rows, best = np.arange(len(squares)), squares.argmin(axis=1)
        nearest = squares[rows, best]
        np.copyto(squares, np.inf, where=self.concepts == self.concepts[best][:, None])
        rival = squares.argmin(axis=1)
        gap = np.square(self.prototypes[best] - self.prototypes[rival]).sum(axis=1)
        with np.errstate(divide="ignore", invalid="ignore"):
            confidence = np.nan_to_num((squares[rows, rival] - nearest) / gap).clip(0, 1)
        # A word that is its own prototype must not count as far through rounding alone.
        rounding = 1e-2 * np.linalg.norm(scaled, axis=1)
        distance = np.sqrt(nearest)
        far = distance > np.maximum(self.reach, rounding)
        return Assignment(self.concepts[best], confidence, distance, far)


def _joined(parts: list[Assignment]) -> Assignment:
    return Assignment(*map(np.concatenate, zip(*parts, strict=True)))


def calibrate(
    assigner: Assigner, vectors: Any, parts: np.ndarray
) -> tuple[Assigner, dict[str, Any]]:
    """Give the assigner its reach, and say how often it returns these clustered words' concepts."""
    plain, left_out = assigner.reassign(vectors, parts)
    truth = assigner.concepts[parts]
    reach = np.quantile(left_out.distance, NEAR_SHARE, method="higher")
    right, confident = left_out.concept == truth, left_out.confidence >= 0.5
    return replace(assigner, reach=float(reach)), {
        "prototypes": len(assigner.prototypes),
        "checked_words": len(truth),
        "agreement": float(np.mean(plain.concept == truth)),
        "left_out_agreement": float(right.mean()),
        "confident": float(confident.mean()),
        "confident_agreement": float(right[confident].mean()) if confident.any() else None,
    }
