"""A 2-D map of concepts: t-SNE of their centroids (van der Maaten and Hinton, 2008)."""

import numpy as np
from threadpoolctl import threadpool_limits

# Fewer distinct points than this have no neighbourhoods to keep, and are only projected.
_FEWEST_FOR_TSNE = 5
# 100 steps follow scikit-learn's 250 with exaggeration. Maps of a few hundred points need no more.
_STEPS = 350
_MOST_POINTS_FOR_FEW_STEPS = 1500


def lay_out(centroids: np.ndarray) -> np.ndarray:
    """Map (concepts, width) centroids to (concepts, 2) coordinates from -1 to 1.

    The same centroids always give the same map.
    """
    if len(centroids) == 0:
        return np.zeros((0, 2), np.float32)
    few = len({row.tobytes() for row in centroids}) < _FEWEST_FOR_TSNE
    places = _principal_plane(centroids) if few or centroids.shape[1] < 2 else _tsne(centroids)
    places = places - (places.min(axis=0) + places.max(axis=0)) / 2
    return places / (np.abs(places).max() or 1)


def _tsne(points: np.ndarray) -> np.ndarray:
    from sklearn.manifold import TSNE

    tsne = TSNE(perplexity=float(np.clip(len(points) / 8, 2, 30)), random_state=0)
    if len(points) <= _MOST_POINTS_FOR_FEW_STEPS:
        tsne.set_params(max_iter=_STEPS)
    with threadpool_limits(1):  # Several threads would add up the gradient in a varying order.
        return tsne.fit_transform(points)


def _principal_plane(points: np.ndarray) -> np.ndarray:
    left, lengths, _ = np.linalg.svd(points - points.mean(axis=0), full_matrices=False)
    plane = (left * lengths)[:, :2]
    return np.pad(plane, ((0, 0), (0, 2 - plane.shape[1])))
