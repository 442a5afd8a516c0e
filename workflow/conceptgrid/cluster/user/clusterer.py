"""Any scikit-learn clusterer. Only its labels are kept, so its result needs none of its code."""

import warnings
from typing import Any

import numpy as np

from conceptgrid.cluster.codes import NO_UNIT
from conceptgrid.cluster.prototypes import PARTS
from conceptgrid.cluster.user.source import UserClass
from conceptgrid.errors import InputError

# A few large clusters need more than PARTS prototypes each to show their shapes.
_FEWEST_PROTOTYPES, _LEAST_PART = 256, 4


class AllNoiseError(InputError):
    """A clusterer has found no cluster."""


def cluster_rows(source: UserClass, arguments: dict[str, Any], scaled: np.ndarray) -> np.ndarray:
    """Give the (rows,) cluster of each of the (rows, width) vectors, or -1 for noise."""
    kind = source.load()
    with source.running("in its fit"):
        estimator = kind(**arguments)
        if hasattr(estimator, "fit_predict"):
            given = estimator.fit_predict(scaled)
        else:
            estimator.fit(scaled)
            if hasattr(estimator, "labels_"):
                given = estimator.labels_
            elif hasattr(estimator, "predict"):
                given = estimator.predict(scaled)
            else:
                raise InputError(
                    f"The method {source.method} is no clusterer: it has no `fit_predict`, "
                    "`labels_` or `predict`. Wrap a decomposition such as PCA or NMF in a class "
                    "with `encode`, as docs/reference/dictionaries.md shows."
                )
        labels = np.asarray(given)
    if labels.shape != (len(scaled),) or labels.dtype.kind not in "iub":
        raise InputError(
            f"The method {source.method} gave labels of shape {labels.shape} and type "
            f"{labels.dtype}. Give a whole number for each of the {len(scaled):,} rows."
        )
    labels = labels.astype(np.int64).clip(NO_UNIT)
    if labels.max() == NO_UNIT:
        raise AllNoiseError(
            f"The method {source.method} took all {len(scaled):,} rows for noise, so there are no "
            "concepts. Change its `settings` or its `scale`, or give it other `layers`."
        )
    if labels.max() >= len(labels):  # Each number up to the highest would be a unit.
        labels[labels >= 0] = np.unique(labels[labels >= 0], return_inverse=True)[1]
    return labels


def whole_clusters(labels: np.ndarray) -> np.ndarray:
    """Number the clusters from 0, as the parts that `Prototypes.of` takes."""
    parts = np.full(len(labels), NO_UNIT)
    parts[labels >= 0] = np.unique(labels[labels >= 0], return_inverse=True)[1]
    return parts


def split_clusters(scaled: np.ndarray, labels: np.ndarray) -> np.ndarray:
    """Split each cluster by K-Means into parts of about the same size, and number those from 0."""
    from sklearn.cluster import KMeans

    members = np.flatnonzero(labels >= 0)
    members = members[np.argsort(labels[members], kind="stable")]
    clusters = np.split(members, np.flatnonzero(np.diff(labels[members])) + 1)
    size = max(_LEAST_PART, len(members) / max(PARTS * len(clusters), _FEWEST_PROTOTYPES))
    parts, count = np.full(len(labels), NO_UNIT), 0
    for rows in clusters:
        with warnings.catch_warnings(action="ignore"):  # Equal rows leave some parts empty.
            model = KMeans(max(1, round(len(rows) / size)), n_init=1, max_iter=10, random_state=0)
            own = whole_clusters(model.fit_predict(scaled[rows]))
        parts[rows] = count + own
        count += own.max() + 1
    return parts
