import numpy as np
import pytest
import torch
from scipy.spatial.distance import cdist
from sklearn import cluster

from conceptgrid.cluster import KMeans
from conceptgrid.cluster.kernels import sieve
from conceptgrid.cluster.methods import revision
from conceptgrid.cluster.rows import Rows
from conceptgrid.cluster.steps import efforts, lloyd, seeding
from conceptgrid.cluster.steps.regions import NearbyCentres
from conceptgrid.cluster.survey import first_copies

pytestmark = pytest.mark.filterwarnings("ignore:.*outliers", "ignore:Number of distinct clusters")


@pytest.fixture
def as_if_large(monkeypatch, small_tiles):
    """Without the closing iterations that only small problems get."""
    monkeypatch.setattr(lloyd, "SMALL_WORK", 0)


@pytest.fixture
def as_if_many(monkeypatch, as_if_large):
    """Makes a hundred clusters count as thousands, and a few thousand rows as millions."""
    for limit in ("MANY_CLUSTERS", "MANY_PAIRS", "LEAST_SAMPLE", "AMPLE_SAMPLE"):
        monkeypatch.setattr(efforts, limit, 0)
    monkeypatch.setattr(lloyd, "block_rows", lambda width: 1100)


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
    found = lloyd.assign(rows, centres)
    assert set(found.labels) == set(range(5))
    squared = cdist(rows.load(torch.float32), found.centres, "sqeuclidean")
    np.testing.assert_array_equal(found.labels, squared.argmin(axis=1))
    assert found.inertia == pytest.approx(squared.min(axis=1).sum())


def test_one_far_row_gets_its_own_cluster(plain, as_if_large):
    X = plain(0, 2000)
    X[1234] += 500
    labels = KMeans(30).fit(X).labels_
    assert (labels == labels[1234]).sum() == 1


def test_effort_0_fits_a_sample_that_keeps_frequent_rows_and_labels_all(plain, monkeypatch):
    monkeypatch.setattr(efforts, "LEAST_SAMPLE", 0)
    X = plain(0, 3000)
    X = np.concatenate([X, np.repeat(X[:3] + 3 * X.std(), 300, axis=0)])
    model = KMeans(20, effort=0).fit(X)
    assert (model.labels_ == cdist(X, model.cluster_centers_).argmin(axis=1)).all()
    assert model.inertia_ < 1.1 * KMeans(20).fit(X).inertia_
    some = Rows(X, None, torch.device("cpu"), None).sample(500)
    assert len(some) == 500 and some.weights[-3:].tolist() == [300] * 3
    assert some.weights.sum() == pytest.approx(len(X), rel=0.1)


def test_rough_merges_cost_little_more_than_wards(plain):
    X = plain(0, 400)
    rough = seeding.merge_roughly(torch.from_numpy(X), torch.ones(400), 200, 1 / 4, None)
    exact = cluster.AgglomerativeClustering(200).fit_predict(X)
    assert set(rough) == set(range(200))
    assert inertia(X, rough) < 1.1 * inertia(X, exact)


def inertia(X, labels):
    return sum(
        X[labels == n].var(axis=0, dtype=float).sum() * (labels == n).sum() for n in {*labels}
    )


def test_centres_around_a_row_are_few_and_mostly_hold_its_nearest(plain):
    X = torch.from_numpy(plain(0, 1400))
    centres, x = X[:900], X[900:]
    nearby, true = NearbyCentres(centres, reach=2), cdist(x, centres).argmin(axis=1)
    assert np.mean([len(each) for each in nearby.lists]) == 90
    found = nearby.nearest(x, torch.arange(len(x))).numpy()
    assert (found == true).mean() > 0.95
    np.testing.assert_array_equal(nearby.least_scores(x, 3)[1][:, 0], found)


@pytest.mark.parametrize("sifted", [False, True])
def test_with_all_centres_in_reach_the_search_is_exact(awkward, monkeypatch, sifted):
    monkeypatch.setattr(sieve, "LEAST_WIDTH", 1 if sifted else 1000)
    X = torch.from_numpy(awkward(0, 700, 40))
    centres, rows = X[:100], torch.arange(100, 700, 2)
    found = NearbyCentres(centres, reach=10).nearest(X, rows)
    np.testing.assert_array_equal(found, cdist(X[rows], centres).argmin(axis=1))


def test_many_clusters_have_exact_labels_at_the_default_effort(awkward, as_if_many, monkeypatch):
    X = awkward(0, 2000).astype(float)
    model = KMeans(200).fit(X)
    np.testing.assert_array_equal(model.predict(X), model.labels_)
    assert len(set(model.labels_)) == 200
    monkeypatch.setattr(efforts, "MANY_CLUSTERS", 200)
    assert model.inertia_ < 1.03 * KMeans(200).fit(X).inertia_


def test_many_clusters_at_effort_0_are_all_used_and_have_their_means_as_centres(
    awkward, as_if_many, monkeypatch
):
    X = awkward(0, 4000)
    model = KMeans(100, effort=0).fit(X)
    means = np.array([X[model.labels_ == n].mean(axis=0, dtype=float) for n in range(100)])
    np.testing.assert_allclose(model.cluster_centers_, means, rtol=1e-5, atol=1e-4)
    assert model.inertia_ == pytest.approx(inertia(X, model.labels_), rel=1e-4)
    monkeypatch.setattr(efforts, "MANY_CLUSTERS", 100)
    assert model.inertia_ < 1.03 * KMeans(100, effort=0).fit(X).inertia_


@pytest.mark.parametrize("rows", [1200, 4000])  # The sample is all of the fewer.
def test_many_clusters_depend_on_neither_budget_nor_sieve(plain, as_if_many, monkeypatch, rows):
    X = plain(0, rows)
    expected = KMeans(100, effort=0).fit_predict(X)
    monkeypatch.setattr(sieve, "LEAST_WIDTH", 1)
    np.testing.assert_array_equal(KMeans(100, effort=0, memory_mb=0.1).fit_predict(X), expected)


def test_only_effort_0_and_many_clusters_have_a_revised_fingerprint():
    changed = [{"effort": 0}, {"n_clusters": 2049}]
    kept = [{}, {"effort": 1}, {"n_clusters": 4096, "backend": "scikit-learn"}]
    found = [revision("kmeans", {"n_clusters": 2048} | each) for each in changed + kept]
    assert found == [1, 1, 0, 0, 0]


def test_digests_that_share_only_a_half_are_different_rows():
    digests = np.array([[7, 1], [3, 1], [7, 2], [3, 1], [5, 0], [3, 1]], np.uint64)
    assert first_copies(digests).tolist() == [0, 1, 2, 1, 4, 1]
