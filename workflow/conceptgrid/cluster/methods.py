"""The clustering methods, with what planning must know of each. This imports no torch."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Any

from conceptgrid.cluster.steps.efforts import EFFORTS, SHORTLIST_SWEEPS
from conceptgrid.engine.cost import MB, WITH_TORCH, WORTH_A_GPU, Cost

Settings = dict[str, Any]


def comparison_flops(pairs: float, width: int) -> float:
    """Estimate the work of multiplying pairs of vectors, and of finding the best among them."""
    return pairs * (2 * width + 100)


def _kmeans_cost(rows: int, width: int, settings: Settings) -> Cost:
    k, restarts = settings["n_clusters"], settings.get("restarts", 1)
    starts = restarts if isinstance(restarts, int) else len(restarts)
    vectors, one_pass = 4 * rows * width, 2 * rows * k * width
    if settings.get("backend") == "scikit-learn":
        return Cost(WITH_TORCH + 3 * vectors, 300 * one_pass * starts, vectors)
    effort = EFFORTS[settings.get("effort", 3)]
    seen, reach = effort.fitted_rows(rows, k), effort.reach_among(k)
    cells, sketch = min(seen, effort.cells * k), min(width, effort.components)
    # The rows meet the cells' seeds, the cells are merged, and a shortlist is made of the centres.
    if reach:
        met = min(k, (2 + reach) * k**0.5)
        pairs = (2 * seen + 5 * cells) * (2 + reach // 4) * cells**0.5
    else:
        met, pairs = k, (seen + cells) * cells
    lists = -(-effort.sketch_sweeps // SHORTLIST_SWEEPS)
    flops = comparison_flops(pairs + lists * seen * met, sketch)
    flops += (1e6 if reach or effort.sample else 7e6) * cells
    lists = effort.full_sweeps // (2 * SHORTLIST_SWEEPS)
    last = k if effort.labels_exactly(rows, k) else met
    flops += comparison_flops(lists * seen * met + rows * last, width)
    flops += 250 * seen * (effort.sketch_sweeps * sketch + effort.full_sweeps * width)
    # Rows above a gigabyte are read again for each pass; their projections stay.
    memory = WITH_TORCH + min(4 * seen * width, 1024 * MB) + seen * 1900 + rows * 100
    memory += 6000 * cells + k * (24 * width + 5000)
    reads = 1 if vectors < 1024 * MB else 3 + (effort.full_sweeps + 2) * starts
    # A cost is a bound, and centres that are left empty call for further passes.
    return _of_products(memory, 2 * (starts * flops + 1500 * rows * width), reads * vectors)


def revision(method: str, settings: Settings) -> int:
    """Say what to add to a job's `VERSION`, where only some settings' results have changed."""
    if method != "kmeans" or settings.get("backend") == "scikit-learn":
        return 0
    effort = EFFORTS[settings.get("effort", 3)]
    return 1 if effort.sample or effort.reach_among(settings["n_clusters"]) else 0


def _ward_cost(rows: int, width: int, settings: Settings) -> Cost:
    vectors = 4 * rows * width
    if settings.get("backend") == "scikit-learn":
        memory = WITH_TORCH + 8 * rows**2 + 4 * vectors
        return Cost(memory, 10 * rows**2 * width, vectors, parallel=False)
    return _of_products(WITH_TORCH + 2.5 * vectors + rows * 4000, 4 * rows**2 * width, vectors)


def _leaders_cost(rows: int, width: int, settings: Settings) -> Cost:
    vectors, groups = 4 * rows * width, settings["groups"]
    merging = _ward_cost(min(groups, rows), width, {})
    memory = merging.memory + min(vectors, 1024 * MB)
    if settings.get("backend") == "annoy":  # Its thousand trees take about 40 bytes a row each.
        return Cost(memory + vectors + rows * 40_000, merging.flops + 2e6 * rows * width, vectors)
    return _of_products(memory, merging.flops + 12 * rows * groups * width, 10 * vectors)


def _autoencoder_cost(rows: int, width: int, settings: Settings) -> Cost:
    epochs = settings.get("epochs", 4)
    cost = autoencoder_cost(rows, width, settings, epochs * rows, batch=512)
    mixed = 4 * min(rows, 24_576) * width
    return replace(cost, memory=cost.memory + mixed, disk=cost.disk + 4 * epochs * rows * width)


def autoencoder_cost(rows: int, width: int, settings: Settings, seen: int, batch: int) -> Cost:
    """Estimate a start from `rows`, steps on `seen` rows in all, and the codes of the former."""
    latents, active = settings["n_clusters"], settings.get("n_active", 16)
    weights, sampled = latents * width, min(rows, 6 * latents, 32_768 + latents)
    # Two matrices have a gradient and two moments each. The sample is gone before those are made.
    memory = WITH_TORCH + max(38 * weights, 16 * weights + 12 * sampled * width)
    memory += 1200 * latents + 100 * rows + 24 * rows * active
    # These are twice the usual work, as a forecast expects of every method.
    ranking = 4 * weights + 400 * latents
    stepping = ranking + 200 * active * width + 800 * weights / batch
    swept = 2 * min(sampled, 49_152) if sampled > latents else 0
    flops = seen * stepping + (rows + swept) * ranking
    return _of_products(memory, flops, 12 * rows * width)


def _of_products(memory: float, flops: float, disk: float) -> Cost:
    """Give the cost of work that is mostly matrix products, which a GPU can take over."""
    return Cost(memory, flops, disk, gpu=flops >= WORTH_A_GPU)


@dataclass(frozen=True)
class Method:
    estimator: str
    """The name of its class, which lies in the module that has the method's name."""
    cost: Callable[[int, int, Settings], Cost] = _kmeans_cost
    """It estimates the cost from the number of rows, their width and the settings."""
    backends: tuple[str, ...] = ()
    """The libraries that can run it, beside our own code."""
    settings: tuple[str, ...] = ()
    """The keys of an algorithm that only this method has."""
    dendrogram: bool = False
    """Whether it sets `dendrogram_`, so that one fit is cut for every K."""
    seeded: bool = True
    """Whether it takes `random_state`."""
    sparse: bool = False
    """Whether a row has several units. It then sets `dictionary_` and `codes_`."""


METHODS = {
    "kmeans": Method("KMeans", _kmeans_cost, ("scikit-learn",), ("restarts", "effort")),
    "ward": Method("Ward", _ward_cost, ("scikit-learn",), dendrogram=True, seeded=False),
    "leaders": Method("Leaders", _leaders_cost, ("annoy",), ("groups",), dendrogram=True),
    "sae": Method(
        "SparseAutoencoder",
        _autoencoder_cost,
        settings=("active", "epochs", "weights"),
        sparse=True,
    ),
}
