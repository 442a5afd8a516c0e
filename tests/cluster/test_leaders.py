import annoy
import numpy as np
import pytest
from scipy.cluster import hierarchy
from scipy.spatial.distance import cdist
from sklearn.metrics import adjusted_rand_score

from conceptgrid.cluster import Leaders, Ward
from conceptgrid.cluster.budget import default_groups
from conceptgrid.cluster.steps import backends
from conceptgrid.errors import InputError

pytestmark = pytest.mark.filterwarnings("ignore:.*outliers")


def obvious_groups(X, threshold):
    close, group = cdist(X, X) <= threshold, np.full(len(X), -1)
    for row in range(len(X)):
        if group[row] < 0:
            group[close[row] & (group < 0)] = group.max() + 1
    return group


def centroids(X, group):
    return np.array([X[group == g].mean(axis=0, dtype=float) for g in range(group.max() + 1)])


@pytest.mark.parametrize("seed", range(2))
def test_it_is_the_obvious_pass_then_weighted_ward(awkward, small_tiles, seed):
    X = awkward(seed)
    model = Leaders(30, groups=120, random_state=seed).fit(X)
    group = obvious_groups(X, model.threshold_)
    np.testing.assert_array_equal(model.dendrogram_.leaves, group)
    assert 115 <= group.max() + 1 <= 120
    tree = hierarchy.ward(centroids(X, group)[group])
    assert adjusted_rand_score(model.labels_, hierarchy.fcluster(tree, 30, "maxclust")) == 1


def test_with_room_for_every_row_it_is_ward(plain):
    model = Leaders(20, groups=600).fit(plain(0))
    assert model.threshold_ == 0
    np.testing.assert_array_equal(model.labels_, Ward(20).fit(plain(0)).labels_)


def test_a_budget_that_no_threshold_meets_still_ends():
    with pytest.warns(UserWarning, match="only 1 distinct"):
        assert set(Leaders(2, groups=10).fit(np.eye(40)).labels_) == {0}


def test_annoy_weighs_all_groups_the_same(plain, monkeypatch):
    monkeypatch.setattr(backends, "ANNOY_TREES", 20)
    monkeypatch.setattr(backends, "ANNOY_FIRST_ASK", 8)
    X = plain(0)
    model = Leaders(40, groups=100, backend="annoy").fit(X)
    group = model.dendrogram_.leaves
    assert adjusted_rand_score(group, obvious_groups(X, model.threshold_)) > 0.9
    expected = hierarchy.ward(centroids(X, group))
    np.testing.assert_allclose(model.dendrogram_.linkage, expected, rtol=1e-5)


def test_a_broken_annoy_is_noticed(plain, monkeypatch):
    class Broken(annoy.AnnoyIndex):
        def get_nns_by_item(self, row, *args, **kwargs):
            return [row], [0.0]

    monkeypatch.setattr(annoy, "AnnoyIndex", Broken)
    with pytest.raises(InputError, match="This build of Annoy"):
        Leaders(5, backend="annoy").fit(plain(0, 100))


@pytest.mark.parametrize(("words", "groups"), [(20_000, 5_000), (906_000, 50_000), (3_000, 1_200)])
def test_the_default_budget(words, groups):
    assert default_groups(words, 600) == groups
