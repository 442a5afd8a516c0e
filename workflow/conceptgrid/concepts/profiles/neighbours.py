"""The nearest others of each of many points, in time that grows as points^1.5.

Many points are divided into groups by K-Means, and each is compared only with the members of the
groups that lie nearest to it, as in an inverted file. The neighbours of its neighbours then make up
for some that this misses, as in NN-descent.
"""

from collections.abc import Iterator
from math import isqrt

import numpy as np

from conceptgrid.cluster.vectors import (
    blocks,
    distance_scores,
    group_sums,
    narrow_blocks,
    squared_lengths,
    table_rows,
)

NEIGHBOURS = 6
MOST_POINTS_FOR_EXACT = 8192
_SEARCHED_GROUPS = 32
_SWEEPS, _SAMPLED_IN_A_GROUP = 4, 32
# A group may be this many times as large as the average.
_LARGEST_GROUP = 4
_POINTS_IN_CACHE = 32


def nearest_others(points: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Return the (points, few) indices and distances of each point's neighbours, nearest first.

    The same (points, width) values always give the same neighbours. Beyond MOST_POINTS_FOR_EXACT
    points, a true neighbour may be missed, and a further point is listed in its place.
    """
    count = max(0, min(NEIGHBOURS, len(points) - 1))
    found = np.zeros((len(points), count), np.int64)
    least, squares = np.full(found.shape, np.inf, np.float32), squared_lengths(points)
    for members, seekers in _comparisons(points):
        targets = points[members]
        for start in range(0, len(seekers), step := table_rows(len(members) + points.shape[1])):
            own = seekers[start : start + step]
            scores = distance_scores(points[own], targets, squares[members])
            places = np.searchsorted(members, own).clip(max=len(members) - 1)
            themselves = np.flatnonzero(members[places] == own)
            scores[themselves, places[themselves]] = np.inf
            gains = scores.min(axis=1) < least[own].max(axis=1, initial=-np.inf)
            own, (values, columns) = own[gains], _smallest(scores[gains], count)
            least[own], kept = _smallest(np.hstack([least[own], values]), count)
            found[own] = np.take_along_axis(np.hstack([found[own], members[columns]]), kept, axis=1)
    if len(points) > MOST_POINTS_FOR_EXACT:
        found = _through_neighbours(points, found)
    # Products lose small distances, so those that are shown come from differences.
    distances = np.empty(found.shape, np.float32)
    for span, block in blocks(points, _POINTS_IN_CACHE):
        distances[span] = np.linalg.norm(points[found[span]] - block[:, None], axis=2)
    order = np.lexsort((found, distances))
    return np.take_along_axis(found, order, axis=1), np.take_along_axis(distances, order, axis=1)


def grouped(points: np.ndarray, count: int) -> tuple[np.ndarray, np.ndarray]:
    """Return the centres of at most `count` groups, and the (points,) group of each point.

    A few of Lloyd's sweeps over a sample suffice. Our `KMeans` would bring torch into the job.
    """
    drawn = np.random.default_rng(0).permutation(len(points))
    sample, centres = points[drawn[: _SAMPLED_IN_A_GROUP * count]], points[drawn[:count]]
    for _ in range(_SWEEPS):
        centres = _means(sample, _nearest(sample, centres, 1)[:, 0])
    used, groups = np.unique(_nearest(points, centres, 1)[:, 0], return_inverse=True)
    return centres[used], groups


def _comparisons(points: np.ndarray) -> Iterator[tuple[np.ndarray, np.ndarray]]:
    """Yield the ascending members of each group, and the points that are compared with them."""
    if len(points) <= MOST_POINTS_FOR_EXACT:
        yield np.arange(len(points)), np.arange(len(points))
        return
    count = 2 * isqrt(len(points))
    # Many equal points would make one huge group, so large ones are cut into even pieces.
    members = [
        piece
        for own in _split_by(grouped(points, count)[1])
        for piece in np.array_split(own, 1 + len(own) * count // (_LARGEST_GROUP * len(points)))
    ]
    centres = np.stack([points[own].mean(axis=0) for own in members])
    searched = _nearest(points, centres, min(_SEARCHED_GROUPS, len(centres)))
    for own, places in zip(members, _split_by(searched.ravel()), strict=False):
        yield own, places // searched.shape[1]


def _through_neighbours(points: np.ndarray, found: np.ndarray) -> np.ndarray:
    """Choose (points, few) neighbours anew, among those of the points linked to each either way."""
    count, squares = found.shape[1], squared_lengths(points)
    # Each point is also linked to a few that list it, by preference those that list it early.
    listed = found.T.ravel()
    order = np.argsort(listed, kind="stable")
    listed, listing = listed[order], order % len(points)
    ranks = np.arange(len(listed)) - np.searchsorted(listed, listed)
    links, early = np.hstack([found, found]), ranks < count
    links[listed[early], count + ranks[early]] = listing[early]
    better = np.empty_like(found)
    for span, block in blocks(points, _POINTS_IN_CACHE):
        own = np.arange(span.start, span.stop)[:, None]
        others = np.sort(np.hstack([links[span], found[links[span]].reshape(len(own), -1)]))
        scores = squares[others] - 2 * (points[others] @ block[:, :, None])[:, :, 0]
        scores[(others == own) | (np.diff(others, prepend=-1) == 0)] = np.inf
        better[span] = np.take_along_axis(others, _smallest(scores, count)[1], axis=1)
    return better


def _split_by(groups: np.ndarray) -> list[np.ndarray]:
    """Return the ascending places of each group's number, from 0 to the highest."""
    return np.split(np.argsort(groups, kind="stable"), np.cumsum(np.bincount(groups))[:-1])


def _means(points: np.ndarray, groups: np.ndarray) -> np.ndarray:
    used, sums = group_sums(points, groups)
    return (sums / np.bincount(groups)[used, None]).astype(np.float32)


def _nearest(points: np.ndarray, centres: np.ndarray, count: int) -> np.ndarray:
    """Return the (points, count) nearest centres of each point."""
    squares, parts = squared_lengths(centres), narrow_blocks(points, len(centres))
    return np.vstack([_smallest(distance_scores(x, centres, squares), count)[1] for _, x in parts])


def _smallest(scores: np.ndarray, count: int) -> tuple[np.ndarray, np.ndarray]:
    """Return the (rows, count) values and columns of each row's least scores, and overwrite those.

    NumPy's `argmin` is vectorised, so a few of them are faster than one `argpartition`.
    """
    rows = np.arange(len(scores))
    values, columns = np.empty((len(rows), count), scores.dtype), np.empty((len(rows), count), int)
    for rank in range(count):
        columns[:, rank] = column = scores.argmin(axis=1)
        values[:, rank] = scores[rows, column]
        scores[rows, column] = np.inf
    return values, columns
