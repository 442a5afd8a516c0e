"""A clustering as a dictionary: a vector joins the cluster of its nearest prototype.

K-Means has one prototype for each cluster, its centroid. The clusters of other methods need not be
convex, so each has several, which are the centroids of its parts.
"""

from collections.abc import Iterator
from dataclasses import asdict, dataclass, fields, replace
from functools import cached_property
from typing import TYPE_CHECKING, Self

import numpy as np

from conceptgrid.cluster.codes import NO_UNIT, Codes, one_hot
from conceptgrid.cluster.dictionary import (
    SAMPLED_ROWS,
    Assignment,
    Background,
    FittedDictionary,
    Memberships,
    Saved,
    TensorEncoder,
)
from conceptgrid.cluster.space import Space, deviation_of
from conceptgrid.cluster.vectors import (
    OUTSIZED,
    Vectors,
    blocks,
    distance_scores,
    group_sums,
    narrow_blocks,
    squared_lengths,
)

if TYPE_CHECKING:
    import torch

PARTS = 8
"""How many prototypes a cluster has on average, if it need not be convex."""


@dataclass(frozen=True)
class Prototypes(FittedDictionary):
    KIND = "prototypes"

    space: Space
    """It is always centred, since the products of short vectors round less."""
    prototypes: np.ndarray
    """(prototypes, width), in `space`."""
    sizes: np.ndarray
    """(prototypes,) how many rows each is the mean of."""
    concepts: np.ndarray
    """(prototypes,) the cluster that each stands for."""
    radii: np.ndarray | None = None
    """(units,) for a method that finds noise: beyond this from its prototype, a vector is noise."""
    noise_mean: np.ndarray | None = None
    """(width,) the mean of the fitted rows that were noise, in `space`."""
    noise_size: int = 0

    @classmethod
    def of(
        cls, vectors: Vectors, concepts: np.ndarray, parts: np.ndarray, scale: str | None
    ) -> Self:
        """Average the parts of a clustering, in one pass over its (rows, width) vectors.

        `concepts` (rows,) gives each row's cluster. `parts` (rows,) numbers its prototype from 0,
        and a part never spans two clusters. Both are negative for a row that is noise.
        """
        width, member = vectors.shape[1], parts >= 0
        space = Space(scale == "l2", np.zeros(width, np.float32), np.ones(width, np.float32))
        first = np.asarray(vectors[: min(256, len(parts))], np.float32)
        space = replace(space, centre=space(first).mean(axis=0))
        sizes = np.bincount(parts[member])
        # The last row of `sums` is that of the noise.
        sums, squares = np.zeros((len(sizes) + 1, width)), np.zeros(width)
        for span, block in blocks(vectors):
            block = space(block)
            found, found_sums = group_sums(block, parts[span].clip(NO_UNIT))
            sums[found] += found_sums
            if scale == "standard":
                squares += np.square(block, dtype=np.float64).sum(axis=0)
        if scale == "standard":
            variance = squares / len(parts) - (sums.sum(axis=0) / len(parts)) ** 2
            space = replace(space, deviation=deviation_of(variance))
        owners = np.empty(len(sizes), np.int64)
        owners[parts[member]] = concepts[member]
        sums[:-1] /= sizes[:, None]
        sums[:-1] /= space.deviation
        prototypes = sums[:-1].astype(np.float32)
        noise = int((~member).sum())
        mean = (sums[-1] / noise / space.deviation).astype(np.float32) if noise else None
        return cls(space, prototypes, sizes, owners, noise_mean=mean, noise_size=noise)

    def with_noise(self, vectors: Vectors, parts: np.ndarray) -> Self:
        """Give each cluster the radius that best tells its fitted members from the noise.

        Of the rows that are nearest to its prototypes, as many as possible are then on the right
        side. The radius ends halfway between two rows, and at most a half beyond the last member.
        """
        nearest, distances = np.empty(len(parts), np.int64), np.empty(len(parts))
        for span, block in self._blocks(vectors):
            scaled, scores = self._measure_left_out(block, parts[span])
            best = scores.argmin(axis=1)
            nearest[span], distances[span] = self.concepts[best], _distances(scaled, scores, best)
        order = np.lexsort((distances, nearest))
        counts = np.bincount(nearest, minlength=self.n_units)
        radii = np.zeros(self.n_units, np.float32)
        for unit, rows in enumerate(np.split(order, np.cumsum(counts)[:-1])):
            gains = np.cumsum(np.where(parts[rows] >= 0, 1, -1))
            if len(rows) and gains.max() >= 0:
                last = len(rows) - 1 - gains[::-1].argmax()
                inner = distances[rows[last]]
                outer = distances[rows[last + 1]] if last + 1 < len(rows) else np.inf
                radii[unit] = (inner + min(outer, 2 * inner)) / 2
        return replace(self, radii=radii)

    @cached_property
    def centroids(self) -> "Prototypes":
        """The same clusters with one prototype each, in ascending order of cluster."""
        if (np.diff(self.concepts) > 0).all():
            return Prototypes(self.space, self.prototypes, self.sizes, self.concepts)
        concepts, owners = np.unique(self.concepts, return_inverse=True)
        sums = np.zeros((len(concepts), self.prototypes.shape[1]))
        for span, block in blocks(self.prototypes):
            found, found_sums = group_sums(block * self.sizes[span, None], owners[span])
            sums[found] += found_sums
        sizes = np.bincount(owners, self.sizes).astype(np.int64)
        return Prototypes(self.space, (sums / sizes[:, None]).astype(np.float32), sizes, concepts)

    @property
    def n_units(self) -> int:
        return int(self.concepts.max()) + 1

    @property
    def possible_units(self) -> np.ndarray:
        return np.unique(self.concepts)

    @cached_property
    def positions(self) -> np.ndarray:
        """(units, width) the centroids in `space`. A cluster with no rows lies at the mean."""
        positions = np.tile(self._mean, (self.n_units, 1))
        positions[self.centroids.concepts] = self.centroids.prototypes
        return positions

    @cached_property
    def directions(self) -> np.ndarray:
        """(units, width) from the mean of the rows to each centroid."""
        return (self.positions - self._mean) * self.space.deviation

    @cached_property
    def _usual(self) -> np.ndarray:
        """(centroids,) which clusters are not those of a decoder's outsized first positions."""
        lengths = np.linalg.norm(self.space.restore(self.centroids.prototypes), axis=1)
        median = np.median(np.repeat(lengths, self.centroids.sizes))
        return (lengths <= OUTSIZED * median) | self.space.unit_length

    @cached_property
    def _mean(self) -> np.ndarray:
        """(width,) the mean of the noise and the rows of the usual clusters, in `space`."""
        points, weights = self.centroids.prototypes, self.centroids.sizes * self._usual
        if self.noise_mean is not None:
            points = np.vstack([points, self.noise_mean])
            weights = np.append(weights, self.noise_size)
        return np.average(points, axis=0, weights=weights).astype(np.float32)

    def encode(self, vectors: Vectors) -> Codes:
        labels = np.empty(vectors.shape[0], np.int64)
        for span, block in self._blocks(vectors):
            scaled, scores = self._measure(block)
            best = scores.argmin(axis=1)
            labels[span] = self.concepts[best]
            if self.radii is not None:
                distance = _distances(scaled, scores, best)
                labels[span][_beyond(self.radii[labels[span]], distance, scaled)] = NO_UNIT
        return one_hot(labels, self.n_units)

    def encoder_on(self, device: "torch.device") -> TensorEncoder:
        from conceptgrid.cluster.twins.nearest import NearestPrototype
        from conceptgrid.cluster.twins.tiles import held

        return NearestPrototype(
            self.space.unit_length,
            held(self.space.centre, device),
            held(self.space.deviation, device),
            held(self.prototypes, device),
            held(self.concepts, device, np.int64),
            held(self.positions, device),
            None if self.radii is None else held(self.radii, device),
        )

    def decode(self, codes: Codes) -> np.ndarray:
        """Give each row the centroid of its cluster, and a row that has none the mean."""
        return codes @ self.directions + self.space.restore(self._mean)

    def rebuild(self, vectors: np.ndarray, codes: "Codes | None" = None) -> np.ndarray:
        return self.space.with_lengths(super().rebuild(vectors, codes), vectors)

    def save(self) -> Saved:
        saved = super().save()
        return asdict(saved.pop("space")) | saved

    @classmethod
    def load(cls, saved: Saved) -> Self:
        own = {field.name: saved[field.name] for field in fields(cls) if field.name in saved}
        return cls(Space.load(saved), **own)

    def assign(
        self,
        vectors: Vectors,
        codes: "Codes | None" = None,
        reach: float = np.inf,
        among: np.ndarray | None = None,
    ) -> Assignment:
        """Give each vector the cluster of its nearest prototype, and its distance from that.

        The confidence is 0 on the border with the next cluster, and 1 level with the prototype.
        The vectors alone decide, and only a cluster with fitted rows can be given.
        """
        return _joined([self._choose(*self._measure(x), reach) for _, x in self._blocks(vectors)])

    def assign_left_out(self, vectors: Vectors, parts: np.ndarray) -> Assignment:
        """Assign fitted rows as if each had had no part in its own prototype."""
        measured = (self._measure_left_out(x, parts[span]) for span, x in self._blocks(vectors))
        return _joined([self._choose(scaled, scores, np.inf) for scaled, scores in measured])

    def typicality(self, vectors: np.ndarray, codes: Codes) -> np.ndarray:
        members = vectors if codes.nnz == len(vectors) else vectors[np.diff(codes.indptr) > 0]
        gaps = self.space(members)
        gaps -= self.positions[codes.indices]
        return -np.sqrt(squared_lengths(gaps))

    def memberships(self, vectors: Vectors, codes: Codes) -> Memberships:
        """Rank the rows of each cluster by their distances from the centroids.

        The margin is by how much the nearest other centroid is further away than the row's own.
        """
        centroids, count = self.centroids, codes.nnz
        distances, margins, rivals = np.empty(count), np.empty(count), np.empty(count, np.int64)
        for span, block in centroids._blocks(vectors):
            starts = codes.indptr[span.start : span.stop + 1]
            entries = slice(starts[0], starts[-1])
            scaled, scores = centroids._measure(block[np.diff(starts) > 0])
            own = np.searchsorted(centroids.concepts, codes.indices[entries])
            distances[entries] = _distances(scaled, scores, own)
            scores[np.arange(len(own)), own] = np.inf
            other = scores.argmin(axis=1)
            margins[entries] = _distances(scaled, scores, other) - distances[entries]
            rivals[entries] = np.where(other == own, NO_UNIT, centroids.concepts[other])
        return Memberships(-distances, margins, rivals)

    def background(self, vectors: Vectors, codes: Codes) -> Background:
        mean = self.space.restore(self._mean)
        if self.space.unit_length:
            mean = mean * np.median(np.linalg.norm(vectors[:SAMPLED_ROWS], axis=1))
        return Background(mean, set(self.centroids.concepts[~self._usual].tolist()))

    @cached_property
    def _squares(self) -> np.ndarray:
        return squared_lengths(self.prototypes)

    def _blocks(self, vectors: Vectors) -> Iterator[tuple[slice, np.ndarray]]:
        return narrow_blocks(vectors, len(self.prototypes))

    def _measure(self, block: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Return the scaled rows, and their (rows, prototypes) `distance_scores`."""
        scaled = self.space(block)
        return scaled, distance_scores(scaled, self.prototypes, self._squares)

    def _measure_left_out(
        self, block: np.ndarray, parts: np.ndarray
    ) -> tuple[np.ndarray, np.ndarray]:
        """Measure fitted rows as if each were new, and had had no part in its own prototype."""
        scaled, scores = self._measure(block)
        rows = np.flatnonzero(parts >= 0)
        own, lengths = parts[rows], squared_lengths(scaled)[rows]
        sizes = self.sizes[own]
        # Without one of its n rows, a mean is n / (n - 1) times as far from that row.
        stretched = (scores[rows, own] + lengths).clip(0) * (sizes / np.maximum(sizes - 1, 1)) ** 2
        scores[rows, own] = np.where(sizes > 1, stretched - lengths, np.inf)
        return scaled, scores

    def _choose(self, scaled: np.ndarray, scores: np.ndarray, reach: float) -> Assignment:
        """Assign the rows that `_measure` measured. This overwrites `scores`."""
        rows, best = np.arange(len(scores)), scores.argmin(axis=1)
        nearest, distance = scores[rows, best], _distances(scaled, scores, best)
        concept = self.concepts[best]
        np.copyto(scores, np.inf, where=self.concepts == concept[:, None])
        rival = scores.argmin(axis=1)
        gap = squared_lengths(self.prototypes[best] - self.prototypes[rival])
        with np.errstate(divide="ignore", invalid="ignore"):
            confidence = np.nan_to_num((scores[rows, rival] - nearest) / gap).clip(0, 1)
        if self.radii is not None:
            noise = _beyond(self.radii[concept], distance, scaled)
            concept[noise], confidence[noise] = NO_UNIT, 0
        return Assignment(concept, confidence, distance, _beyond(reach, distance, scaled))


def _distances(scaled: np.ndarray, scores: np.ndarray, columns: np.ndarray) -> np.ndarray:
    """Return the (rows,) distances of the rows that `_measure` measured, to one prototype each."""
    return np.sqrt((scores[np.arange(len(columns)), columns] + squared_lengths(scaled)).clip(0))


def _beyond(limit: np.ndarray | float, distance: np.ndarray, scaled: np.ndarray) -> np.ndarray:
    """Mark the rows that lie too far. One that is its own prototype must not, through rounding."""
    return distance > np.maximum(limit, 1e-2 * np.sqrt(squared_lengths(scaled)))


def _joined(parts: list[Assignment]) -> Assignment:
    none = Assignment(*(np.zeros(0, kind) for kind in (np.int64, np.float32, np.float32, bool)))
    return Assignment(*map(np.concatenate, zip(none, *parts, strict=True)))
