from dataclasses import replace

import numpy as np
import pytest
import torch
from sklearn.ensemble import RandomForestClassifier
from torch import nn

from conceptgrid.probes.classifiers.architectures import build
from conceptgrid.probes.classifiers.config import METHODS, classifier
from conceptgrid.probes.classifiers.training import Training, family, shuffle_labels
from conceptgrid.probes.features import Features


def texts_with_signal(count, classes, seed, ragged=False):
    """Far from standardised. A ragged text has its signal in a single piece."""
    rng = np.random.default_rng(seed)
    labels = np.arange(count) % classes
    texts = []
    for label in labels:
        text = rng.normal(size=(rng.integers(1, 12) if ragged else 3, 6))
        text[rng.integers(len(text)) if ragged else slice(None), label] += 7 if ragged else 4
        texts.append((500 + text * [1, 100, 0.1, 1, 10, 1]).astype(np.float32))
    return texts, labels


def training_for(method, classes=2):
    ragged = classifier(method).reads_pieces
    train, labels = texts_with_signal(180, classes, 0, ragged)
    validation, validation_labels = texts_with_signal(60, classes, 1, ragged)
    training = Training(
        Features.of(train), labels, Features.of(validation), validation_labels, classes
    )
    return training, *texts_with_signal(600, classes, 2, ragged)


def fit(each, training):
    fitted = family(each).fit(each, training)
    return fitted, family(each).scorer(each, fitted.arrays)


def quick(method):
    if "epochs" not in METHODS[method][1]:
        return classifier(method, **({"trees": 20} if "forest" in method else {}))
    return classifier(
        method,
        epochs={"attention": 10, "monitor": 30}.get(method, 5),
        batch_size=20,
        learning_rate=3e-3,
    )


@pytest.mark.parametrize(
    ("method", "classes"),
    [(method, 2) for method in METHODS]
    + [(method, 4) for method in ("logistic", "attention", "original", "cnn", "tree", "forest")],
)
def test_every_classifier_learns_a_signal(method, classes):
    training, texts, labels = training_for(method, classes)
    scores = fit(quick(method), training)[1](texts)
    assert np.mean(scores.argmax(axis=1) == labels) > 0.9
    np.testing.assert_allclose(scores.sum(axis=1), 1, atol=1e-5)


@pytest.mark.parametrize("method", ["logistic", "attention", "original", "forest"])
def test_shuffled_labels_give_chance(method):
    training, texts, labels = training_for(method)
    rng, accuracies = np.random.default_rng(0), []
    for _ in range(5):  # With so few features, one random direction can lie near the true one.
        shuffled = replace(
            training,
            labels=shuffle_labels(training.labels, rng),
            validation_labels=shuffle_labels(training.validation_labels, rng),
        )
        scores = fit(quick(method), shuffled)[1](texts)
        accuracies.append(np.mean(scores.argmax(axis=1) == labels))
    assert np.mean(accuracies) == pytest.approx(0.5, abs=0.08)


def test_shuffling_keeps_the_class_sizes_and_hides_the_class():
    labels = np.repeat([0, 1, 2], [600, 300, 100])
    shuffled = shuffle_labels(labels, np.random.default_rng(0))
    assert np.array_equal(np.sort(shuffled), labels)
    assert np.bincount(shuffled[labels == 2]) == pytest.approx([60, 30, 10], abs=1)


def test_a_network_stops_early_and_keeps_its_best_epoch():
    training, _, _ = training_for("original")
    noisy = replace(training, labels=np.random.default_rng(0).permutation(training.labels))
    fitted, scorer = fit(classifier("original", epochs=100), noisy)
    briers = [trial["validation_brier"] for trial in fitted.trials]
    assert fitted.chosen["epoch"] == np.argmin(briers) + 1 < len(briers) < 100
    assert noisy.validate(scorer)["validation_brier"] == pytest.approx(min(briers))


def test_a_network_finds_a_faint_signal_in_many_features():
    rng, labels = np.random.default_rng(0), np.arange(500) % 2
    values = rng.standard_normal((500, 1, 8000), np.float32)
    values[labels == 1, :, :400] += 0.7
    parts = (Features.of(values[:100]), labels[:100], Features.of(values[100:]), labels[100:])
    fitted, _ = fit(classifier("original", epochs=2), Training(*parts, classes=2))
    assert fitted.trials[-1]["validation_accuracy"] > 0.9


def test_the_kept_gradient_is_that_of_a_plain_layer():
    network = build(classifier("shallow"), (2, 3), 1)
    first, last = network.layers
    for values in torch.randn(2, 5, 2, 3):
        network.zero_grad()
        network(values).square().sum().backward()
        hidden = nn.functional.linear(values.flatten(1), first.weight, first.bias)
        (expected,) = torch.autograd.grad(last(hidden.relu()).square().sum(), first.weight)
        torch.testing.assert_close(first.weight.grad, expected)


def test_a_seed_decides_a_network():
    training, texts, _ = training_for("original")
    one, same, other = (
        fit(quick("original"), replace(training, seed=s))[1](texts) for s in (1, 1, 2)
    )
    assert np.array_equal(one, same)
    assert not np.allclose(one, other)


def test_attention_scores_a_text_alike_in_any_batch():
    training, texts, _ = training_for("attention")
    scorer = fit(quick("attention"), training)[1]
    alone = np.concatenate([scorer([text]) for text in texts[:20]])
    np.testing.assert_allclose(scorer(texts[:20]), alone, atol=1e-5)


def test_a_saved_forest_scores_as_scikit_learn_does():
    training, texts, _ = training_for("forest", classes=3)
    fitted, scorer = fit(classifier("forest", trees=30, depth=[1, 5], max_features=4), training)
    assert [trial["depth"] for trial in fitted.trials] == [1, 5]
    assert fitted.chosen["depth"] == 5
    forest = RandomForestClassifier(30, max_depth=5, max_features=4, random_state=0, oob_score=True)
    forest.fit(training.train.matrix(), training.labels)
    expected = forest.predict_proba(Features.of(texts).matrix())
    np.testing.assert_allclose(scorer(texts), expected, atol=1e-6)
    assert fitted.chosen["oob_accuracy"] == forest.oob_score_


@pytest.mark.parametrize(("method", "sign"), [("logistic", "epoch"), ("paper-forest", "texts")])
def test_features_that_do_not_fit_in_memory_still_train(method, sign):
    training, texts, labels = training_for(method)
    fitted, scorer = fit(quick(method), replace(training, memory=1000))
    assert fitted.chosen[sign] <= 100
    assert np.mean(scorer(texts).argmax(axis=1) == labels) > 0.9


@pytest.mark.parametrize(
    ("method", "layers", "neurons"),
    [
        ("original", 3, 112),
        ("wider", 3, 1792),
        ("shallow", 1, 64),
        ("deep", 7, 1016),
        ("residual", 13, 1071),
        ("deep-sigmoid", 6, 504),
    ],
)
def test_networks_have_the_papers_sizes(method, layers, neurons):
    hidden = build(classifier(method), (2, 3), 1).layers[:-1]
    assert (len(hidden), sum(layer.out_features for layer in hidden)) == (layers, neurons)


def test_the_cnn_has_nine_layers_and_seven_batch_norms():
    modules = list(build(classifier("cnn"), (435, 8), 1).modules())
    assert sum(isinstance(module, nn.Conv1d | nn.Linear) for module in modules) == 9
    assert sum(isinstance(module, nn.BatchNorm1d) for module in modules) == 7
