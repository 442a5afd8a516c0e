import numpy as np
import pytest
import torch
from scipy.spatial.distance import cdist
from sklearn import cluster

from conceptgrid.cluster import KMeans
from conceptgrid.cluster.rows import Rows
from conceptgrid.cluster.steps import lloyd

pytestmark = pytest.mark.filterwarnings("ignore:.*outliers", "ignore:Number of distinct clusters")


@pytest.fixture
def as_if_large(monkeypatch, small_tiles):
    """Without the closing iterations that only small problems get."""
    monkeypatch.setattr(lloyd, "SMALL_WORK", 0)


@pytest.mark.parametrize(
    "settings", [{"effort": 0}, {"effort": 1}, {}, {"backend": "scikit-learn"}]
)
def test_every_label_is_the_nearest_centre(awkward, as_if_large, settings):
    X = awkward(0, 600, 200)
    model = KMeans(30, **settings).fit(X)
    true = cdist(X, model.cluster_centers_)
    # Centring in float32 moves a row by up to its own last bit.
    last_bit = np.finfo(np.float32).eps * np.linalg.norm(X - np.median(X, axis=0), axis=1)
    assert (true[np.arange(len(X)), model.labels_] <= true.min(axis=1) + last_bit).all()
    assert model.inertia_ == pytest.approx((true.min(axis=1) ** 2).sum(), rel=1e-4)
    assert len(set(model.labels_)) == 30
    np.testing.assert_array_equal(model.predict(X), model.labels_)


@pytest.mark.parametrize("seed", range(2))
def test_inertia_is_as_low_as_scikit_learns(awkward, as_if_large, seed):
    X = awkward(seed, 1000, 200)
    peer = cluster.KMeans(40, random_state=seed).fit(X.astype(float))
    assert KMeans(40, random_state=seed).fit(X).inertia_ < 1.002 * peer.inertia_


def test_more_effort_lowers_inertia(plain, as_if_large):
    X = plain(0, 1500)
    low, middle, high = (KMeans(60, effort=effort).fit(X).inertia_ for effort in (1, 3, 5))
    assert low > middle > high


def test_a_small_problem_converges(plain):
    X = plain(0)
    model = KMeans(30).fit(X)
    means = [X[model.labels_ == label].mean(axis=0) for label in range(30)]
    np.testing.assert_allclose(model.cluster_centers_, means, atol=1e-4)


@pytest.mark.parametrize("backend", ["conceptgrid", "scikit-learn"])
def test_restarts_run_alone_give_the_same_best(plain, backend):
    X = plain(0)
    alone = [KMeans(40, restarts=[i], random_state=5, backend=backend).fit(X) for i in range(3)]
    together = KMeans(40, restarts=3, random_state=5, backend=backend).fit(X)
    assert len({model.inertia_ for model in alone}) == 3
    best = min(alone, key=lambda model: model.inertia_)
    assert together.inertia_ == best.inertia_
    np.testing.assert_array_equal(together.labels_, best.labels_)


def test_a_centre_without_rows_is_moved(plain):
    rows = Rows(plain(0), None, torch.device("cpu"), None)
    centres = torch.cat([rows.take(np.arange(3)), torch.full((2, rows.width), 1e3)])
    assert set(lloyd.assign(rows, centres).labels) == set(range(5))


def test_one_far_row_gets_its_own_cluster(plain, as_if_large):
    X = plain(0, 2000)
    X[1234] += 500
    labels = KMeans(30).fit(X).labels_
    assert (labels == labels[1234]).sum() == 1


def test_effort_0_fits_a_sample_that_keeps_frequent_rows_and_labels_all(plain, monkeypatch):
    monkeypatch.setattr(lloyd, "LEAST_SAMPLE", 0)
    X = plain(0, 3000)
    X = np.concatenate([X, np.repeat(X[:3] + 3 * X.std(), 300, axis=0)])
    model = KMeans(20, effort=0).fit(X)
    assert (model.labels_ == cdist(X, model.cluster_centers_).argmin(axis=1)).all()
    assert model.inertia_ < 1.1 * KMeans(20).fit(X).inertia_
    some = Rows(X, None, torch.device("cpu"), None).sample(500)
    assert len(some) == 500 and some.weights[-3:].tolist() == [300] * 3
    assert some.weights.sum() == pytest.approx(len(X), rel=0.1)
