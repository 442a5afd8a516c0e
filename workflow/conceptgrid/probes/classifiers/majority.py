"""The baseline that reads nothing: every text gets the commonest training label."""

import numpy as np

from conceptgrid.probes.classifiers.config import Classifier
from conceptgrid.probes.classifiers.training import FittedClassifier, Scorer, Training


def fit(classifier: Classifier, training: Training) -> FittedClassifier:
    counts = np.bincount(training.labels, minlength=training.classes)
    return FittedClassifier({"shares": counts / counts.sum()})


def scorer(classifier: Classifier, arrays: dict[str, np.ndarray]) -> Scorer:
    return lambda texts: np.tile(arrays["shares"], (len(texts), 1))
