"""What holds for all three algorithms."""

import warnings

import numpy as np
import pytest
import torch
import zarr
from sklearn.metrics import adjusted_rand_score
from sklearn.preprocessing import normalize, scale
from sklearn.utils.estimator_checks import check_estimator

from conceptgrid.cluster import KMeans, Leaders, Ward
from conceptgrid.errors import InputError


@pytest.fixture(params=[KMeans, Ward, Leaders])
def algorithm(request):
    return request.param


class SlicesOnly:
    """The least that an input must offer."""

    def __init__(self, X):
        self._X, self.shape, self.dtype, self.reads = X, X.shape, X.dtype, []

    def __getitem__(self, span):
        self.reads.append(span.stop - span.start)
        return self._X[span.start : span.stop]


@pytest.mark.filterwarnings("ignore")
def test_scikit_learns_estimator_checks(algorithm):
    check_estimator(algorithm(2))


def test_neither_the_container_nor_the_budget_changes_labels(algorithm, plain, tmp_path):
    X = plain(0, 2200, 16)
    X[500:1500:3] = X[7]
    untouched = X.copy()
    expected = algorithm(20).fit(X).labels_
    np.testing.assert_array_equal(X, untouched)
    np.save(tmp_path / "x.npy", X)
    view = SlicesOnly(X)
    for source, memory_mb in [
        (np.load(tmp_path / "x.npy", mmap_mode="r"), None),
        (zarr.create_array(tmp_path / "x.zarr", data=X, chunks=(1024, 16)), None),
        (view, 0.1),
    ]:
        labels = algorithm(20, memory_mb=memory_mb).fit(source).labels_
        np.testing.assert_array_equal(labels, expected)
    assert max(view.reads) == 1024


@pytest.mark.parametrize("dtype", [np.float16, np.float64, np.int32, ">f4"])
def test_the_type_of_the_numbers_does_not_matter(algorithm, plain, dtype):
    X = (plain(0, 200) * 10).round()
    expected = algorithm(25).fit(X).labels_
    assert adjusted_rand_score(algorithm(25).fit(X.astype(dtype)).labels_, expected) == 1


@pytest.mark.parametrize(("name", "scaler"), [("standard", scale), ("l2", normalize)])
def test_scaling_equals_scaling_beforehand(algorithm, plain, name, scaler):
    X = plain(0, 300).astype(float) * np.geomspace(1, 50, 24) + 9
    X[:, 3] = 4
    labels = algorithm(10, scale=name).fit(X).labels_
    assert adjusted_rand_score(labels, algorithm(10).fit(scaler(X)).labels_) == 1
    assert adjusted_rand_score(labels, algorithm(10).fit(X).labels_) < 1


@pytest.mark.parametrize("distinct", [1, 5])
def test_few_distinct_rows_give_few_clusters_and_a_warning(algorithm, distinct):
    which = np.arange(3000) % distinct
    X = np.eye(5)[which]
    X[::2][X[::2] == 0] = -0.0
    with pytest.warns(UserWarning, match=f"only {distinct} distinct"):
        np.testing.assert_array_equal(algorithm(8).fit(X).labels_, which)


@pytest.mark.parametrize(
    ("value", "name"), [(np.nan, "NaN"), (-np.inf, "infinity"), (1e30, r"1e\+30")]
)
def test_a_row_that_is_not_finite_is_named(algorithm, plain, value, name):
    X = plain(0, 2000)
    X[1500, 3] = value
    with pytest.raises(InputError, match=f"Row 1500 .* {name} in column 3"):
        algorithm(5).fit(X)


def test_outliers_are_warned_of_only_when_they_dominate(plain):
    X = plain(0, 200)
    with warnings.catch_warnings(action="error"):
        Ward(5).fit(X)
        X[[17, 90]] *= 100
        Ward(5, scale="l2").fit(X)
    with pytest.warns(UserWarning, match="2 of 200 rows are outliers"):
        Ward(5).fit(X)


@pytest.mark.parametrize(
    ("model", "message"),
    [
        (Ward(601), "601 clusters of 600 rows"),
        (Ward(0), "n_clusters is 0"),
        (Ward(2.5), "n_clusters is 2.5"),
        (Ward(backend="sklearn"), "Did you mean 'scikit-learn'"),
        (Ward(scale="standardize"), "Did you mean 'standard'"),
        (Ward(device="gpu"), "device 'gpu' is not available"),
        (Ward(memory_mb=-1), "memory_mb is -1"),
        (Ward(backend="scikit-learn", memory_mb=2), "needs about 3 MB, but has 2 MB"),
        (KMeans(backend="scikit-learn", memory_mb=0.01), "Use the conceptgrid backend"),
        (KMeans(effort=6), "effort is 6"),
        (KMeans(restarts=0), "restarts is 0"),
        (KMeans(restarts=[-1]), "restart is -1"),
        (Leaders(8, groups=7), "groups is 7.* at least 8"),
    ],
)
def test_bad_settings_are_refused_before_reading(plain, model, message):
    X = SlicesOnly(plain(0))
    with pytest.raises(InputError, match=message):
        model.fit(X)
    assert not X.reads


@pytest.mark.filterwarnings("ignore:.*outliers")
def test_the_accelerators_branches_agree_when_run_on_the_cpu(algorithm, plain, monkeypatch):
    X = plain(0, 400, 200)
    X[::20, :2] += 3000
    expected = algorithm(26, device="cpu").fit(X).labels_
    monkeypatch.setattr(torch.Tensor, "is_cpu", False)
    monkeypatch.setattr(torch.Tensor, "is_cuda", True)
    assert adjusted_rand_score(algorithm(26, device="cpu").fit(X).labels_, expected) == 1


@pytest.mark.skipif(not torch.cuda.is_available(), reason="needs a CUDA device")
def test_cuda_repeats_itself_and_agrees_with_the_cpu(algorithm, plain):
    X = plain(0, 3000, 256)
    first, second, cpu = (algorithm(25, device=d).fit(X).labels_ for d in ("cuda", "cuda", "cpu"))
    np.testing.assert_array_equal(first, second)
    assert adjusted_rand_score(first, cpu) > 0.99
