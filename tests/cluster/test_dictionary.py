"""Every method meets the one protocol."""

from pathlib import Path
from typing import NamedTuple

import numpy as np
import pytest
from scipy import sparse

from conceptgrid.cluster import KMeans, Leaders, SparseAutoencoder, Ward
from conceptgrid.cluster.codes import as_codes, one_hot, strongest
from conceptgrid.cluster.dictionary import Dictionary, FittedDictionary
from conceptgrid.cluster.space import Space
from conceptgrid.cluster.user.clusterer import cluster_rows, split_clusters
from conceptgrid.cluster.user.dictionary import UserDictionary
from conceptgrid.cluster.user.source import UserClass
from conceptgrid.concepts.dictionaries.calibration import calibrate_clusters
from conceptgrid.concepts.dictionaries.stored_dictionary import read_dictionary, write_dictionary
from conceptgrid.concepts.published.finding import find_published
from conceptgrid.engine.memo import Memo

HERE = Path(__file__).parent
UNITS, WIDTH = 4, 4


def blobs(seed, rows=240):
    """Four clear clusters, away from the origin, in columns of unlike sizes."""
    noise = np.random.default_rng(seed).normal(size=(rows, WIDTH))
    return ((12 * np.eye(UNITS)[np.arange(rows) % UNITS] + noise / 2 + 2) * [1, 1, 2, 3]).astype(
        "f"
    )


X, NEW = blobs(0), blobs(1, 40)


class FittedClassifier(NamedTuple):
    method: Dictionary
    dictionary: FittedDictionary
    codes: sparse.csr_array
    most_error: float | None = 0.05
    """The share of the variance that it may leave unexplained."""


def ours(estimator):
    assert estimator.fit(X) is estimator
    codes = getattr(estimator, "codes_", one_hot(estimator.labels_))
    return FittedClassifier(estimator, estimator.dictionary_, codes)


def published():
    coder = find_published(str(HERE.parent / "concepts/examples/topk"), False).load()
    return FittedClassifier(coder.fit(X), coder, coder.encode(X), None)


def users_clusterer(method, **arguments):
    scaled = Space.of(X, "standard")(X)
    labels = cluster_rows(UserClass.find(method, [], Memo(False)), arguments, scaled)
    found = calibrate_clusters(X, labels, split_clusters(scaled, labels), "standard").dictionary
    return FittedClassifier(found, found, one_hot(labels))


def users_dictionary():
    source, space = UserClass.find("own_methods:Axes", [HERE], Memo(False)), Space.of(X, "standard")
    found = UserDictionary.train(source, {"n_clusters": WIDTH, "least": -99}, space, space(X))
    found, codes = found.with_fitted_codes(X)
    return FittedClassifier(found, found, codes, 1e-6)


def test_each_end_of_a_signed_unit_is_a_concept():
    _, found, codes, _ = users_dictionary()
    axes = found.scaled_directions
    along = found.space(X) @ axes.T
    np.testing.assert_allclose(codes.toarray(), np.c_[along, -along].clip(0), atol=1e-5)
    np.testing.assert_array_equal(found.directions[WIDTH:], -found.directions[:WIDTH])
    assert (strongest(codes) % WIDTH == np.abs(along).argmax(axis=1)).all()


METHODS = {
    "kmeans": lambda: ours(KMeans(UNITS)),
    "kmeans, standard": lambda: ours(KMeans(UNITS, scale="standard")),
    "kmeans, l2": lambda: ours(KMeans(UNITS, scale="l2")),
    "ward": lambda: ours(Ward(UNITS, scale="standard")),
    "leaders": lambda: ours(Leaders(UNITS, scale="l2")),
    "autoencoder": lambda: ours(SparseAutoencoder(8, 2, scale="standard")),
    "published": published,
    "bisecting": lambda: users_clusterer(
        "sklearn.cluster:BisectingKMeans", n_clusters=UNITS, random_state=0
    ),
    "hdbscan": lambda: users_clusterer("sklearn.cluster:HDBSCAN", copy=True),
    "own class": users_dictionary,
}


@pytest.mark.parametrize("name", METHODS)
def test_a_method_meets_the_protocol(name, tmp_path):
    method, dictionary, fitted, most_error = METHODS[name]()
    assert isinstance(method, Dictionary)
    units, codes = fitted.shape[1], method.encode(NEW)
    assert isinstance(codes, sparse.csr_array) and codes.shape == (len(NEW), units)
    assert method.directions.shape == dictionary.positions.shape == (units, WIDTH)
    assert method.decode(codes).shape == NEW.shape
    assert dictionary.encode(NEW[:0]).shape == (0, units)
    np.testing.assert_allclose(method.encode(X).toarray(), fitted.toarray(), rtol=1e-4, atol=1e-4)

    # A unit moves what is decoded along its direction.
    empty = method.decode(as_codes((1, units)))
    moved = method.decode(one_hot(np.arange(units))) - empty
    np.testing.assert_allclose(moved, method.directions, atol=1e-4)
    if most_error:
        error = np.square(dictionary.rebuild(NEW, codes) - NEW).sum()
        assert error / np.square(NEW - NEW.mean(axis=0)).sum() < most_error

    np.testing.assert_array_equal(dictionary.assign(NEW).concept, strongest(codes))
    assert {len(each) for each in dictionary.memberships(X, fitted)} == {fitted.nnz}

    write_dictionary(tmp_path / "stored", dictionary)
    loaded = type(method).load(method.save()).trusted(())
    for again in (loaded, read_dictionary(tmp_path / "stored", ())):
        np.testing.assert_array_equal(again.encode(NEW).toarray(), codes.toarray())
        np.testing.assert_array_equal(again.decode(codes), method.decode(codes))
        np.testing.assert_array_equal(again.directions, method.directions)


def test_the_strongest_unit_is_that_of_a_dense_search_or_none():
    rng = np.random.default_rng(0)
    dense = rng.integers(-2, 4, (300, 6)) * (rng.random((300, 6)) < 0.3)
    expected = np.where(dense.any(axis=1), np.where(dense, dense, -np.inf).argmax(axis=1), -1)
    assert (expected == -1).any()
    np.testing.assert_array_equal(strongest(as_codes(dense)), expected)
    assert strongest(as_codes((2, 3))).tolist() == [-1, -1]


def test_new_rows_are_noise_where_fitted_ones_were():
    def drawn(seed):
        rng = np.random.default_rng(seed)
        angle, radius = rng.uniform(0, 2 * np.pi, 900), np.repeat([3, 9], [300, 600])
        rings = np.c_[np.cos(angle), np.sin(angle)] * (radius + rng.normal(0, 0.1, 900))[:, None]
        between = np.c_[np.cos(angle), np.sin(angle)][:60] * rng.choice([0.5, 6, 13], 60)[:, None]
        return np.vstack([rings, between]).astype("f"), np.repeat([0, 1, -1], [300, 600, 60])

    (vectors, labels), (new, truth) = drawn(0), drawn(1)
    fitted = calibrate_clusters(vectors, labels, split_clusters(vectors, labels), None)
    found = strongest(fitted.dictionary.encode(new))
    assert (found[truth < 0] == -1).all()
    assert np.mean(found[truth >= 0] == truth[truth >= 0]) > 0.9
    assert fitted.check["left_out_agreement"] > 0.9


def test_a_row_without_a_unit_decodes_to_the_mean_of_all_rows(tmp_path):
    labels = np.where(np.arange(len(X)) % UNITS < 2, np.arange(len(X)) % UNITS, -1)
    write_dictionary(tmp_path / "d", calibrate_clusters(X, labels, labels, "standard").dictionary)
    decoded = read_dictionary(tmp_path / "d").decode(as_codes((1, 2)))
    np.testing.assert_allclose(decoded[0], X.mean(axis=0), rtol=1e-4)
