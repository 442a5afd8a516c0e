"""The features of new texts, as `predict` computes them."""

from conceptgrid.activations.reader import features_of


def read_features(runtime, texts, recipe):
    return features_of(runtime, runtime.splitter.cut(texts, recipe.view), recipe)
