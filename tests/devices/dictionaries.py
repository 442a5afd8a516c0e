"""Random dictionaries of every kind that has a twin, and vectors for them."""

from dataclasses import replace

import numpy as np

from conceptgrid.cluster.coder import Coder
from conceptgrid.cluster.prototypes import Prototypes


def random_coder(latents, width, active, seed=0):
    rng = np.random.default_rng(seed)
    weights = rng.standard_normal((latents, width), np.float32) / np.float32(width**0.5)
    bias, centre = (rng.standard_normal(n, np.float32) / 10 for n in (latents, width))
    return Coder(weights, bias, weights, centre, np.zeros_like(bias), active)


def random_clusters(vectors, clusters, parts=1, scale=None, noise=False):
    """The prototypes lie around some of the vectors. Cluster 1 is empty."""
    seeds = vectors[: clusters * parts]
    nearest = (vectors @ seeds.T - np.square(seeds).sum(axis=1) / 2).argmax(axis=1)
    nearest[: len(seeds)] = np.arange(len(seeds))
    if noise:
        nearest[len(seeds) :][np.linalg.norm(vectors[len(seeds) :], axis=1) > 7] = -1
    concepts = nearest // parts
    found = Prototypes.of(vectors, concepts + (concepts > 0), nearest, scale)
    return found.with_noise(vectors, nearest) if noise else found


def every_kind():
    """Return (rows, width) vectors, and dictionaries for them by their names."""
    rng = np.random.default_rng(0)
    vectors = (rng.normal(0.3, 1, (700, 24)) * rng.uniform(0.5, 2, (700, 1))).astype(np.float32)
    vectors[-1] = 0
    topk = random_coder(512, 24, 4)
    jump = replace(topk, active=None, threshold=rng.uniform(1, 3, 512).astype(np.float32))
    return vectors, {
        "TopK": topk,
        "TopK, odd size": random_coder(101, 24, 4),
        "TopK of all": random_coder(8, 24, 8),
        "TopK with thresholds": replace(jump, active=4),
        "JumpReLU": jump,
        "centred": replace(topk, centred=True),
        "layer norm": replace(topk, scaling="layer_norm"),
        "constant norm": replace(jump, scaling="constant_norm_rescale"),
        "centred, constant norm": replace(topk, centred=True, scaling="constant_norm_rescale"),
        "centroids": random_clusters(vectors, 64),
        "one cluster": random_clusters(vectors, 1),
        "parts, standardised": random_clusters(vectors, 8, 8, "standard"),
        "unit length": random_clusters(vectors, 7, 3, "l2"),
        "noise": random_clusters(vectors, 8, 4, noise=True),
    }
