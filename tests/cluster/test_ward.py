import numpy as np
import pytest
from scipy.cluster import hierarchy
from sklearn.cluster import AgglomerativeClustering
from sklearn.metrics import adjusted_rand_score

from conceptgrid.cluster import Ward
from conceptgrid.cluster.steps import neighbours

pytestmark = pytest.mark.filterwarnings("ignore:.*outliers")


def assert_each_merge_is_a_cheapest(X, linkage):
    """Replays a tree in float64, which is the test that allows for ties."""
    clusters = {row: (x, 1) for row, x in enumerate(X.astype(float))}
    for step, (a, b, height, size) in enumerate(linkage):
        names = list(clusters)
        centroids, sizes = map(np.array, zip(*clusters.values(), strict=True))
        costs = ((centroids[:, None] - centroids) ** 2).sum(-1) / (1 / sizes[:, None] + 1 / sizes)
        np.fill_diagonal(costs, np.inf)
        cheapest = pytest.approx(costs.min(), rel=1e-7, abs=0)
        assert costs[names.index(a), names.index(b)] == cheapest
        assert height**2 / 2 == cheapest
        (p, m), (q, n) = clusters.pop(a), clusters.pop(b)
        assert size == m + n
        clusters[len(X) + step] = (p + (q - p) * n / size, size)


@pytest.mark.parametrize("seed", range(3))
def test_the_tree_is_scipys_in_float64(awkward, small_tiles, seed):
    X = awkward(seed, 800)
    ward = Ward(40).fit(X)
    reference = hierarchy.ward(X.astype(float))
    assert hierarchy.is_valid_linkage(ward.linkage_)
    np.testing.assert_allclose(ward.linkage_[:, 2], reference[:, 2], rtol=1e-6)
    for k in (2, 40, 100):
        expected = hierarchy.fcluster(reference, k, "maxclust")
        assert adjusted_rand_score(ward.dendrogram_.cut(k), expected) == 1
        assert adjusted_rand_score(hierarchy.fcluster(ward.linkage_, k, "maxclust"), expected) == 1


@pytest.mark.parametrize("backend", ["conceptgrid", "scikit-learn"])
def test_the_partition_is_scikit_learns(awkward, backend):
    X = awkward(3)
    expected = AgglomerativeClustering(60).fit(X).labels_
    assert adjusted_rand_score(Ward(60, backend=backend).fit(X).labels_, expected) == 1


@pytest.mark.parametrize("width", [1, 3, 300])
def test_short_candidate_lists_change_nothing(plain, small_tiles, monkeypatch, width):
    monkeypatch.setattr(neighbours, "NEIGHBOURS", 2)
    monkeypatch.setattr(neighbours, "TILES_HELD", 2)
    X = plain(4, 300, width).astype(float) + np.random.default_rng(0).random((300, width))
    np.testing.assert_allclose(Ward(2).fit(X).linkage_, hierarchy.ward(X), rtol=1e-8)


@pytest.mark.parametrize(
    "X",
    [
        np.indices((9, 9)).reshape(2, -1).T,
        np.eye(70),
        np.eye(71, 70),
        np.arange(80)[:, None] % 50,
        1.3 ** np.arange(60)[:, None],
        np.random.default_rng(0).random((60, 3)) * 1e-22,
    ],
    ids=["lattice", "equidistant", "star", "line", "chain", "tiny"],
)
def test_ties_and_chains_give_a_valid_ward_tree(X):
    assert_each_merge_is_a_cheapest(X, Ward(2).fit(X).linkage_)


@pytest.mark.parametrize("n", [1, 2, 3])
def test_the_fewest_rows(plain, n):
    ward = Ward(n).fit(plain(0, n))
    assert ward.labels_.tolist() == list(range(n))
    assert ward.linkage_.shape == (n - 1, 4)
