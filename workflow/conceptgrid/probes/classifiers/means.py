"""The difference of the classes' means: a text goes to the nearest, among standardised features."""

import numpy as np

from conceptgrid.probes.classifiers.config import Classifier
from conceptgrid.probes.classifiers.logistic import scorer
from conceptgrid.probes.classifiers.training import FittedClassifier, Training, best_of
from conceptgrid.probes.features import Scaler, flatten

__all__ = ["fit", "scorer"]


def fit(classifier: Classifier, training: Training) -> FittedClassifier:
    scaler, done = Scaler.fit(training.train), 0
    means = np.zeros((training.classes, scaler.mean.size), np.float32)
    for texts in training.train:
        np.add.at(means, training.labels[done : done + len(texts)], scaler.apply(flatten(texts)))
        done += len(texts)
    means /= np.bincount(training.labels, minlength=training.classes)[:, None]
    weight, bias = means, -np.square(means).sum(1) / 2
    if training.classes == 2:
        weight, bias = np.diff(weight, axis=0), np.diff(bias)
    # The temperature changes no answer. It only makes the scores probabilities.
    candidates = (
        ({"temperature": t}, {"weight": weight / t, "bias": bias / t} | vars(scaler))
        for t in (2**n for n in range(16))
    )
    return best_of(candidates, training, lambda arrays: scorer(classifier, arrays))
