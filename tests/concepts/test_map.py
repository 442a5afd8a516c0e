"""The 2-D map of concepts."""

import numpy as np
import pytest

from conceptgrid.concepts.profiles.layout import lay_out


@pytest.mark.parametrize("count", [0, 1, 3, 5, 6, 40])
@pytest.mark.parametrize("width", [1, 8])
def test_any_number_of_centroids_gives_the_same_map_twice(count, width):
    centroids = np.random.default_rng(0).normal(size=(count, width)).astype(np.float32)
    places = lay_out(centroids)
    assert places.shape == (count, 2)
    assert np.abs(places).max(initial=0) == pytest.approx(1 if count > 1 else 0)
    np.testing.assert_array_equal(lay_out(centroids), places)


def test_three_centroids_keep_their_distances():
    places = lay_out(np.array([[0, 0, 0], [0, 3, 0], [0, 0, 4]], np.float32))
    sides = np.linalg.norm(places - np.roll(places, -1, axis=0), axis=1)
    np.testing.assert_allclose(sides / sides[0], [1, 5 / 3, 4 / 3], rtol=1e-5)
