import numpy as np
import pytest
from sklearn.metrics import euclidean_distances

from conceptgrid.cluster.codes import one_hot
from conceptgrid.cluster.prototypes import Prototypes
from conceptgrid.concepts.dictionaries.calibration import calibrate_clusters
from conceptgrid.concepts.profiles.layout import lay_out
from conceptgrid.concepts.profiles.members import profile_concepts
from conceptgrid.corpus.records import Sentence
from conceptgrid.corpus.words.table import Words


def line(*places):
    return np.array([[x, 0] for x in places], np.float32)


def test_confidence_runs_from_the_border_to_the_centre():
    labels = np.array([0, 0, 1, 1])
    vectors = line(-1, 1, 9, 11)
    fitted = calibrate_clusters(vectors, labels, labels, None)
    found = fitted.dictionary.assign(line(0, 2.5, 4.999, 9, 100), reach=fitted.reach)
    assert found.concept.tolist() == [0, 0, 0, 1, 1]
    assert found.confidence == pytest.approx([1, 0.5, 0, 0.8, 1], abs=1e-3)
    assert found.far.tolist() == [False, True, True, False, True]


def test_prototypes_follow_a_concept_that_is_not_convex():
    vectors, concepts = line(-10, -10, 10, 10, 1, 1), np.array([7, 7, 7, 7, 3, 3])
    assigner = Prototypes.of(vectors, concepts, np.array([0, 0, 1, 1, 2, 2]), None)
    assert assigner.assign(vectors).concept.tolist() == concepts.tolist()
    assert assigner.centroids.assign(vectors).concept.tolist() != concepts.tolist()


@pytest.mark.parametrize("scale", [None, "standard", "l2"])
def test_leaving_a_word_out_equals_fitting_without_it(scale):
    rng = np.random.default_rng(0)
    vectors = (100 + rng.normal(size=(2100, 5)) * [1, 2, 3, 4, 50]).astype(np.float32)
    parts = rng.permutation(np.arange(2100) % 700)
    assigner = Prototypes.of(vectors, parts // 2, parts, scale)
    left_out = assigner.assign_left_out(vectors, parts)
    scaled = vectors.astype(float)
    if scale is not None:
        scaled /= np.linalg.norm(scaled, axis=1)[:, None] if scale == "l2" else scaled.std(axis=0)
    for row in (0, 1000, 2099):
        others = np.arange(2100) != row
        means = np.array([scaled[others & (parts == part)].mean(axis=0) for part in range(700)])
        distances = np.linalg.norm(means - scaled[row], axis=1)
        assert left_out.concept[row] == distances.argmin() // 2
        assert left_out.distance[row] == pytest.approx(distances.min(), rel=1e-2)


def test_typical_words_are_central_and_borderline_ones_face_their_rival():
    places = [0, 1, -1, 4, -4, 10, 11, 9, -20, -21]
    words = Words.of([Sentence(tuple(f"w{x}" for x in places), (None,) * 10)])
    concepts, vectors = np.array([0] * 5 + [1] * 3 + [2] * 2), line(*places)
    assigner = Prototypes.of(vectors, concepts, concepts, None)
    first = profile_concepts("text", words, np.arange(10), one_hot(concepts), vectors, assigner)[0]
    assert first["typical_words"][0] == "w0"
    assert first["borderline"][0] == [3, 1]
    assert first["nearest"] == [[1, 10], [2, 20.5]]


def test_the_map_keeps_neighbours_together():
    rng = np.random.default_rng(0)
    groups = np.arange(120) % 12
    centroids = 3 * rng.normal(size=(12, 50))[groups] + rng.normal(size=(120, 50))
    places = lay_out(centroids.astype(np.float32))
    nearest = np.argsort(euclidean_distances(places, places), axis=1)[:, 1:6]
    assert (groups[nearest] == groups[:, None]).all()
    assert np.abs(places).max() == pytest.approx(1)


@pytest.mark.parametrize("count", [1, 2, 5])
def test_few_or_equal_centroids_have_a_map(count):
    for centroids in (np.eye(count, 8, dtype=np.float32), np.ones((count, 8), np.float32)):
        assert np.isfinite(lay_out(centroids)).all()
