import numpy as np
import pytest
import torch
from scipy.spatial.distance import cdist

from conceptgrid.cluster.kernels import distance
from conceptgrid.models.devices import full_precision


@pytest.mark.parametrize("width", [2, 24, 768])
def test_floors_lie_just_under_the_true_distances(awkward, width):
    X = awkward(0, 200, width)
    x = torch.from_numpy(X)
    lost = cdist(X, X, "sqeuclidean") - distance.floors(x, x).numpy()
    squares = (X.astype(float) ** 2).sum(axis=1)
    assert (lost >= 0).all()
    assert (lost <= 2 * distance.rounding(x) * (squares[:, None] + squares)).all()


def test_nearest_is_the_nearest_in_float64(awkward):
    X = awkward(0)
    column, gap = distance.nearest(torch.from_numpy(X[100:]), torch.from_numpy(X[:100]))
    true = cdist(X[100:], X[:100], "sqeuclidean")
    np.testing.assert_allclose(true[np.arange(500), column], true.min(axis=1), rtol=1e-12)
    np.testing.assert_allclose(gap, true.min(axis=1), rtol=1e-5)


def test_plain_products_would_pick_wrongly_among_outliers(plain):
    X = plain(0) + np.float32(30_000)
    x, y = torch.from_numpy(X[100:]), torch.from_numpy(X[:100])
    true = cdist(X[100:], X[:100]).argmin(axis=1)
    assert (distance.scores(x, y, distance.squares(y)).argmin(dim=1).numpy() != true).mean() > 0.5
    np.testing.assert_array_equal(distance.nearest(x, y)[0], true)


@pytest.mark.parametrize("radius", [0.0, 0.01, 7.0])
def test_within_finds_exactly_the_close_pairs(awkward, radius):
    X = awkward(0, 300)
    found = distance.within(torch.from_numpy(X), torch.from_numpy(X[:200]), radius)
    np.testing.assert_array_equal(found, np.nonzero(cdist(X, X[:200]) <= radius))


def test_listed_scores_equal_those_of_the_whole_tile(plain):
    x, y = torch.from_numpy(plain(0)).split(500)
    whole = distance.scores(x, y, distance.squares(y))
    values, columns = distance.smallest(whole.clone(), 6)
    assert torch.equal(values, whole.topk(6, largest=False).values)
    listed = distance.scores(x, y, distance.squares(y), columns)
    torch.testing.assert_close(listed, values, atol=1e-3, rtol=0)


def test_reduced_precision_is_suspended_and_restored():
    matmul = torch.backends.cuda.matmul
    with full_precision():  # puts back what this test changes
        matmul.fp32_precision = "tf32"
        with full_precision():
            assert matmul.fp32_precision == "ieee"
        assert matmul.fp32_precision == "tf32"


def test_precision_stays_full_until_the_last_of_overlapping_fits_ends():
    matmul, first, second = torch.backends.cuda.matmul, full_precision(), full_precision()
    with full_precision():  # puts back what this test changes
        matmul.fp32_precision = "tf32"
        first.__enter__()
        second.__enter__()
        first.__exit__(None, None, None)
        meanwhile = matmul.fp32_precision
        second.__exit__(None, None, None)
        assert (meanwhile, matmul.fp32_precision) == ("ieee", "tf32")
