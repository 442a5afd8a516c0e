"""A 2-D map of concepts: t-SNE of their centroids (van der Maaten and Hinton, 2008).

t-SNE takes minutes for tens of thousands of points. So of a large dictionary it maps only groups
of units. Each unit starts at its group's place, and is then drawn to its neighbours and pushed from
random others, as in LargeVis and UMAP.
"""

import numpy as np

from conceptgrid.concepts.profiles.neighbours import grouped, nearest_others
from conceptgrid.engine.machine import thread_pools

# Fewer distinct points than this have no neighbourhoods to keep, and are only projected.
_FEWEST_FOR_TSNE = 5
# 100 steps follow scikit-learn's 250 with exaggeration. Maps of a few hundred points need no more.
_STEPS = 350
MOST_POINTS_FOR_TSNE = 1500
_GROUPS = 512
_SETTLING_STEPS, _PUSHES = 200, 5
# The groups' map is given this radius, in the lengths over which the forces act.
_RADIUS = 10


def lay_out(centroids: np.ndarray, neighbours: np.ndarray | None = None) -> np.ndarray:
    """Map (concepts, width) centroids to (concepts, 2) coordinates from -1 to 1.

    The same centroids always give the same map. `neighbours` are the indices that
    `nearest_others` gives for them, if those are at hand.
    """
    if len(centroids) == 0:
        return np.zeros((0, 2), np.float32)
    if len(centroids) > MOST_POINTS_FOR_TSNE:
        centres, groups = grouped(centroids, _GROUPS)
        neighbours = nearest_others(centroids)[0] if neighbours is None else neighbours
        places = _settled(_RADIUS * lay_out(centres)[groups], neighbours)
    elif len({row.tobytes() for row in centroids}) < _FEWEST_FOR_TSNE or centroids.shape[1] < 2:
        places = _principal_plane(centroids)
    else:
        places = _tsne(centroids)
    places = places - (places.min(axis=0) + places.max(axis=0)) / 2
    return places / (np.abs(places).max() or 1)


def _tsne(points: np.ndarray) -> np.ndarray:
    from sklearn.manifold import TSNE

    perplexity = float(np.clip(len(points) / 8, 2, 30))
    tsne = TSNE(perplexity=perplexity, max_iter=_STEPS, random_state=0)
    # Several threads would add up the gradient in a varying order.
    with thread_pools().limit(limits=1):
        return tsne.fit_transform(points)


def _settled(places: np.ndarray, neighbours: np.ndarray) -> np.ndarray:
    """Move (points, 2) places towards their (points, few) neighbours, and away from the rest."""
    count, rng = len(places), np.random.default_rng(0)
    own = np.repeat(np.arange(count), neighbours.shape[1])
    pairs = np.r_[own * count + neighbours.ravel(), neighbours.ravel() * count + own]
    heads, tails = np.divmod(np.unique(pairs), count)
    starts = np.searchsorted(heads, np.arange(count))
    links = np.bincount(heads).astype(np.float32)
    # As complex numbers, the two coordinates are fetched together.
    points = ((places + rng.normal(0, 0.1, places.shape)) @ [1, 1j]).astype(np.complex64)
    for rate in np.linspace(1, 0, _SETTLING_STEPS, endpoint=False).tolist():
        gaps = points[tails] - points[heads]
        pull = np.add.reduceat(gaps * (1 / (1 + gaps.real**2 + gaps.imag**2)), starts) / links
        gaps = points - points[rng.integers(count, size=(_PUSHES, count))]
        squares = gaps.real**2 + gaps.imag**2
        push = (gaps * (1 / ((0.01 + squares) * (1 + squares)))).sum(axis=0)
        points += rate * (pull + push)
    return np.column_stack([points.real, points.imag])


def _principal_plane(points: np.ndarray) -> np.ndarray:
    left, lengths, _ = np.linalg.svd(points - points.mean(axis=0), full_matrices=False)
    plane = (left * lengths)[:, :2]
    return np.pad(plane, ((0, 0), (0, 2 - plane.shape[1])))
