"""Methods as a user would write them. Tests copy this file beside a config."""

import numpy as np
from scipy import sparse


class Signs:
    """A clusterer with only `fit_predict`, which takes neither K nor a seed."""

    def __init__(self, columns=2):
        self.columns = columns

    def fit_predict(self, X):
        return (X[:, : self.columns] > 0) @ 2 ** np.arange(self.columns)


class Axes:
    """A dictionary of principal axes. Those are active along which a row lies beyond `least`."""

    def __init__(self, n_clusters, least=0.5):
        self.n_clusters, self.least = n_clusters, least

    def fit(self, vectors):
        self.directions = np.linalg.svd(vectors, full_matrices=False)[2][: self.n_clusters]
        return self

    def encode(self, vectors):
        along = vectors @ self.directions.T
        return sparse.csr_array(np.where(along > self.least, along, 0))

    def decode(self, codes):
        return codes @ self.directions

    def save(self):
        return {"directions": self.directions, "least": self.least}

    @classmethod
    def load(cls, saved):
        loaded = cls(len(saved["directions"]), saved["least"])
        loaded.directions = saved["directions"]
        return loaded
