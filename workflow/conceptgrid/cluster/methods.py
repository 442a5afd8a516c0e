"""The clustering methods, with what planning must know of each. This imports no torch."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

from conceptgrid.engine.cost import MB, WITH_TORCH, WORTH_A_GPU, Cost

Settings = dict[str, Any]


def _passes(rows: int, width: int, settings: Settings) -> Cost:
    k, restarts = settings["n_clusters"], settings.get("restarts", 1)
    starts = restarts if isinstance(restarts, int) else len(restarts)
    vectors, one_pass = 4 * rows * width, 2 * rows * k * width
    if settings.get("backend") == "scikit-learn":
        return Cost(WITH_TORCH + 3 * vectors, 300 * one_pass * starts, vectors)
    # Rows above a gigabyte are read again for each pass; their projections stay.
    passes = 4 * max(1, settings.get("effort", 3)) ** 2 * starts
    memory = WITH_TORCH + min(vectors, 1024 * MB) + rows * 2000 + k * width * 200
    reads = 1 if vectors < 1024 * MB else passes
    return _dense(memory, passes * one_pass, reads * vectors)


def _pairs(rows: int, width: int, settings: Settings) -> Cost:
    vectors = 4 * rows * width
    if settings.get("backend") == "scikit-learn":
        memory = WITH_TORCH + 8 * rows**2 + 4 * vectors
        return Cost(memory, 10 * rows**2 * width, vectors, parallel=False)
    return _dense(WITH_TORCH + 2.5 * vectors + rows * 4000, 4 * rows**2 * width, vectors)


def _groups(rows: int, width: int, settings: Settings) -> Cost:
    vectors, groups = 4 * rows * width, settings["groups"]
    merging = _pairs(min(groups, rows), width, {})
    memory = merging.memory + min(vectors, 1024 * MB)
    if settings.get("backend") == "annoy":  # Its thousand trees take about 40 bytes a row each.
        return Cost(memory + vectors + rows * 40_000, merging.flops + 2e6 * rows * width, vectors)
    return _dense(memory, merging.flops + 12 * rows * groups * width, 10 * vectors)


def _epochs(rows: int, width: int, settings: Settings) -> Cost:
    start, epochs = _passes(rows, width, settings | {"effort": 1}), settings.get("epochs", 4)
    weights, codes = settings["n_clusters"] * width, rows * settings.get("n_active", 16)
    memory = start.memory + 8 * min(rows, 40_000) * width + 50 * codes
    return _dense(memory, start.flops + 6 * (epochs + 1) * rows * weights, epochs * start.disk)


def _dense(memory: float, flops: float, disk: float) -> Cost:
    return Cost(memory, flops, disk, gpu=flops >= WORTH_A_GPU)


@dataclass(frozen=True)
class Method:
    estimator: str
    """The class, in the module of the method's name."""
    cost: Callable[[int, int, Settings], Cost] = _passes
    backends: tuple[str, ...] = ()
    """Beside our own."""
    settings: tuple[str, ...] = ()
    """Those that only it has."""
    dendrogram: bool = False
    """Whether it sets `dendrogram_`, so that one fit is cut for every K."""
    seeded: bool = True
    sparse: bool = False
    """Whether a row has several units. It then sets `dictionary_` and `codes_`."""


METHODS = {
    "kmeans": Method("KMeans", _passes, ("scikit-learn",), ("restarts", "effort")),
    "ward": Method("Ward", _pairs, ("scikit-learn",), dendrogram=True, seeded=False),
    "leaders": Method("Leaders", _groups, ("annoy",), ("groups",), dendrogram=True),
    "sae": Method(
        "SparseAutoencoder", _epochs, settings=("active", "epochs", "weights"), sparse=True
    ),
}
