"""Logistic regression on standardised features."""

import warnings
from collections.abc import Iterator, Sequence
from functools import partial
from typing import Any

import numpy as np

from conceptgrid.probes.classifiers.config import Classifier
from conceptgrid.probes.classifiers.training import (
    FittedClassifier,
    Scorer,
    Training,
    best_of,
    probabilities,
)
from conceptgrid.probes.features import Scaler, flatten


def fit(classifier: Classifier, training: Training) -> FittedClassifier:
    if training.texts_that_fit < len(training.train):
        from conceptgrid.probes.classifiers.networks import fit_linear

        return fit_linear(training)
    scaler = Scaler.fit(training.train)
    matrix = scaler.apply(training.train.matrix())
    candidates = (
        (settings, arrays | {"mean": scaler.mean, "scale": scaler.scale})
        for settings, arrays in regularisation_path(matrix, training.labels, classifier.c)
    )
    return best_of(candidates, training, partial(scorer, classifier))


def scorer(classifier: Classifier, arrays: dict[str, np.ndarray]) -> Scorer:
    scaler = Scaler(arrays["mean"], arrays["scale"])
    return lambda texts: probabilities(
        scaler.apply(flatten(texts)) @ arrays["weight"].T + arrays["bias"]
    )


def regularisation_path(
    matrix: Any, labels: np.ndarray, strengths: Sequence[float]
) -> Iterator[tuple[dict[str, Any], dict[str, np.ndarray]]]:
    """Yield a fit for each C. Each starts from the one before."""
    from sklearn.exceptions import ConvergenceWarning
    from sklearn.linear_model import LogisticRegression

    model = LogisticRegression(max_iter=200, warm_start=True)
    for c in sorted(strengths):
        with warnings.catch_warnings():
            # An unfinished fit is judged on validation like any other.
            warnings.simplefilter("ignore", ConvergenceWarning)
            model.set_params(C=c).fit(matrix, labels)
        yield {"c": c}, {"weight": model.coef_.copy(), "bias": model.intercept_.copy()}
