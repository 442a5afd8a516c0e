"""With the machine code switched off, plain torch gives the same results."""

import numpy as np
import pytest
import torch
from scipy.spatial.distance import cdist

from conceptgrid.cluster import KMeans, Leaders, Ward
from conceptgrid.cluster.kernels import distance, machine_code, sieve
from conceptgrid.cluster.kernels.switch import VARIABLE
from conceptgrid.cluster.steps import neighbours
from conceptgrid.errors import InputError

pytestmark = pytest.mark.filterwarnings("ignore:.*are outliers")


def switch_off(monkeypatch):
    """Also makes it an error to reach machine code, whether or not that is compiled already."""
    monkeypatch.setenv(VARIABLE, "0")
    monkeypatch.setattr(machine_code.Program, "compiled", None)
    monkeypatch.setattr(distance, "differences", None)
    monkeypatch.setattr(sieve, "sift", None)


def test_exact_distances_are_the_same(awkward, monkeypatch):
    X = awkward(0, 200, 37)
    i, j = np.random.default_rng(0).integers(200, size=(2, 1000))
    x, true = torch.from_numpy(X), cdist(X, X, "sqeuclidean")[i, j]
    np.testing.assert_allclose(distance.exact(x, x, i, j), true, rtol=1e-12)
    switch_off(monkeypatch)
    np.testing.assert_allclose(distance.exact(x, x, i, j), true, rtol=1e-12)


def test_the_clusters_are_the_same(awkward, monkeypatch):
    monkeypatch.setattr(sieve, "LEAST_WIDTH", 1)  # So that even this small problem is sifted.
    monkeypatch.setattr(sieve, "LEAST_PAIRS", 1)
    monkeypatch.setattr(sieve, "MOST_PASSING", 1)
    monkeypatch.setattr(neighbours, "LEAST_SIFTED", 1)
    X = awkward(3, 400, 40)
    methods = [KMeans(7, random_state=0), Ward(7), Leaders(7, groups=100)]
    compiled = [method.fit_predict(X) for method in methods]
    switch_off(monkeypatch)
    np.testing.assert_array_equal([method.fit_predict(X) for method in methods], compiled)


def test_another_value_is_refused(plain, monkeypatch):
    monkeypatch.setenv(VARIABLE, "off")
    with pytest.raises(InputError, match=f"{VARIABLE} is 'off'. Set it to 0"):
        Ward(3).fit(plain(0, 50))
