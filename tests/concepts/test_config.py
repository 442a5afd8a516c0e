"""What an algorithm's settings give its estimator, which is what its fingerprint holds."""

import pytest

from conceptgrid.concepts.config import Algorithm, Concepts


@pytest.mark.parametrize(
    ("given", "settings"),
    [
        ("kmeans", {"scale": "standard"}),
        ({"name": "sae", "active": 3}, {"scale": "standard", "n_active": 3}),
        ({"name": "ward", "scale": "l2"}, {"scale": "l2"}),
        ({"name": "ward", "scale": "none"}, {}),
        ({"name": "sae", "weights": "folder"}, {}),
    ],
)
def test_vectors_are_standardised_unless_the_config_says_otherwise(given, settings):
    algorithm = Algorithm.model_validate(given)
    assert algorithm.arguments == settings
    assert Algorithm.model_validate(algorithm.model_dump()) == algorithm
    assert Concepts().algorithms[0].arguments == {"scale": "standard"}


def test_a_trained_autoencoder_takes_no_scale():
    with pytest.raises(ValueError, match="Remove 'scale'"):
        Algorithm.model_validate({"name": "sae", "weights": "folder", "scale": "standard"})
