import numpy as np
import pytest

from conceptgrid.cluster.kernels import distance


def blobs(rng, n, width):
    centres = rng.normal(size=(25, width)) * 2
    return centres[rng.integers(25, size=n)] + rng.normal(size=(n, width))


def outliers(rng, n, width):
    """As in GPT-2: a tight crowd of huge rows, whose distances float32 products cannot see."""
    X = blobs(rng, n, width)
    X[rng.random(n) < 0.09, :2] += 30_000
    return X


def duplicates(rng, n, width):
    """As in layer 0: a few rows make up much of the whole."""
    return blobs(rng, n, width)[np.minimum(rng.zipf(1.2, size=n), rng.integers(1, n, size=n))]


def near_duplicates(rng, n, width):
    """One large state, computed in many batches: the copies differ in their last bits."""
    X = blobs(rng, n, width)
    X[: n // 5] = 3000 * X[0] * (1 + 2e-7 * rng.normal(size=(n // 5, width)))
    return rng.permutation(X)


@pytest.fixture(params=[blobs, outliers, duplicates, near_duplicates])
def awkward(request):
    """(seed, n, width) -> float32 rows of each kind that real layers hold."""
    return lambda seed, n=600, width=24: request.param(
        np.random.default_rng(seed), n, width
    ).astype(np.float32)


@pytest.fixture
def plain():
    return lambda seed, n=600, width=24: blobs(np.random.default_rng(seed), n, width).astype(
        np.float32
    )


@pytest.fixture
def small_tiles(monkeypatch):
    """Makes a few hundred rows span several tiles."""
    monkeypatch.setattr(distance, "tile_rows", lambda device: 100)
