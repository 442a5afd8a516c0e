"""A 2-D map of concepts: t-SNE of their centroids (van der Maaten and Hinton, 2008).

For the usual few hundred points, exact t-SNE in NumPy is over before scikit-learn is imported.
"""

import numpy as np

from conceptgrid.concepts.dictionaries.assignment import squared_distances

_MOST_EXACT = 1500
_EARLY_STEPS, _STEPS = 100, 350


def lay_out(centroids: np.ndarray) -> np.ndarray:
    """(concepts, 2) coordinates from -1 to 1. The same centroids give the same map."""
    points = centroids - centroids.mean(axis=0)
    if len(points) > _MOST_EXACT:
        from sklearn.manifold import TSNE

        places = TSNE(random_state=0).fit_transform(points)
    else:
        places = _principal_plane(points)
        if len(points) > 4 and places.any():
            places = _descend(_affinities(points), 1e-4 * places / places.std())
    places = places - (places.min(axis=0) + places.max(axis=0)) / 2
    return places / (np.abs(places).max() or 1)


def _principal_plane(points: np.ndarray) -> np.ndarray:
    values, vectors = np.linalg.eigh((points @ points.T).astype(np.float64))
    plane = np.zeros((len(points), 2), np.float32)
    plane[:, : len(points)] = (vectors * np.sqrt(np.maximum(values, 0)))[:, :-3:-1]
    return plane


def _affinities(points: np.ndarray) -> np.ndarray:
    """(n, n) joint probabilities, with each point's kernel width found by bisection."""
    count = len(points)
    others = ~np.eye(count, dtype=bool)
    squares = squared_distances(points, points)[others].reshape(count, -1)
    squares -= squares.min(axis=1, keepdims=True)
    squares /= np.median(squares, axis=1, keepdims=True) + 1e-12
    target = np.log(np.clip(count / 8, 2, 20))
    exponent = np.zeros((count, 1), np.float32)
    for step in 8 * 0.5 ** np.arange(14, dtype=np.float32):
        energy = np.minimum(squares * 2**exponent, 50)
        weights = np.exp(-energy)
        total = weights.sum(axis=1, keepdims=True)
        entropy = np.log(total) + (weights * energy).sum(axis=1, keepdims=True) / total
        exponent += np.where(entropy > target, step, -step)
    joint = np.zeros((count, count), np.float32)
    joint[others] = (weights / total).ravel()
    return (joint + joint.T) / (2 * count)


def _descend(affinities: np.ndarray, places: np.ndarray) -> np.ndarray:
    rate = max(len(places) / 4, 10)
    velocity = np.zeros_like(places)
    for step in range(_STEPS):
        exaggeration, momentum = (4, 0.5) if step < _EARLY_STEPS else (1, 0.8)
        kernel = 1 / (1 + squared_distances(places, places))
        np.fill_diagonal(kernel, 0)
        forces = (exaggeration * affinities - kernel / kernel.sum()) * kernel
        gradient = forces.sum(axis=1, keepdims=True) * places - forces @ places
        velocity = momentum * velocity - rate * (4 / exaggeration) * gradient
        places = places + velocity
    return places
