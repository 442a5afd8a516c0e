import numpy as np
import pytest
from sklearn.metrics import accuracy_score, f1_score, roc_auc_score

from conceptgrid.probes.metrics import measure, weighted_measures


def scored(classes, count=300):
    rng = np.random.default_rng(0)
    labels = rng.integers(classes, size=count)
    votes = rng.integers(1, 5, size=(count, classes)) + 2 * np.eye(classes)[labels]  # Many ties.
    return labels, votes / votes.sum(axis=1, keepdims=True)


def by_scikit_learn(labels, scores):
    guesses, binary = scores.argmax(axis=1), scores.shape[1] == 2
    return [
        accuracy_score(labels, guesses),
        f1_score(labels, guesses, average="binary" if binary else "macro"),
        roc_auc_score(labels, scores[:, 1] if binary else scores, multi_class="ovr"),
    ]


@pytest.mark.parametrize("classes", [2, 5, 20])
def test_measures_and_resamples_equal_scikit_learns(classes):
    labels, scores = scored(classes)
    found = measure(labels, scores)
    expected = by_scikit_learn(labels, scores)
    assert [found["accuracy"], found["f1"], found["auroc"]] == pytest.approx(expected)

    draw = np.random.default_rng(1).integers(len(labels), size=len(labels))
    weights = np.bincount(draw, minlength=len(labels))[:, None].astype(float)
    expected = by_scikit_learn(labels[draw], scores[draw])
    assert weighted_measures(labels, scores, weights)[:, 0] == pytest.approx(expected)


def test_a_class_that_a_resample_lacks_is_left_out_of_its_mean():
    labels, scores = scored(3)
    kept = labels < 2
    expected = np.mean([roc_auc_score(labels[kept] == n, scores[kept, n]) for n in (0, 1)])
    assert weighted_measures(labels, scores, kept[:, None] * 1.0)[2, 0] == pytest.approx(expected)


def test_the_interval_is_as_wide_as_theory_says():
    found = measure(*scored(2, count=3000))
    half = 1.96 * np.sqrt(found["accuracy"] * (1 - found["accuracy"]) / 3000)
    assert found["accuracy"] - found["accuracy_low"] == pytest.approx(half, rel=0.15)
    assert found["accuracy_high"] - found["accuracy"] == pytest.approx(half, rel=0.15)


def test_auroc_of_a_single_class_is_missing():
    found = measure(np.ones(4, int), np.array([[0.2, 0.8]] * 3 + [[0.9, 0.1]]))
    assert (found["accuracy"], found["auroc"], found["auroc_low"]) == (0.75, None, None)
