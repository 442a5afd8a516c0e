"""Where Snakemake keeps its measurements of the jobs that take time."""

from collections.abc import Iterator
from pathlib import Path
from typing import Any

from conceptgrid.activations.stored import spell_layers
from conceptgrid.plan.clusterings import Fit, FitKMeans
from conceptgrid.plan.concepts import ConceptPlan
from conceptgrid.plan.probe_jobs import States, Window
from conceptgrid.plan.probes import ProbePlan
from conceptgrid.study.config import RESULTS

Place = dict[str, Any]
Measured = Iterator[tuple[str, str, Place]]
"""Each job's rule, the name of its benchmark file, and its place in the grid."""


def benchmark_files(concepts: ConceptPlan, probes: ProbePlan) -> dict[Path, Place]:
    """A job that several cells share is listed once, under the first."""
    files: dict[Path, Place] = {}
    for rule, name, place in (*_of_concepts(concepts), *_of_probes(probes)):
        files.setdefault(_benchmark(rule, name), place)
    return files


def clustering_benchmarks(fit: Fit) -> list[Path]:
    return [_benchmark(rule, name) for rule, name in _jobs_of(fit)]


def _benchmark(rule: str, name: str) -> Path:
    return RESULTS / "benchmarks" / rule / f"{name}.tsv"


def _place(step: str, columns: Place, *keys: str) -> Place:
    return {"step": step} | {key: columns[key] for key in ("model", "task", *keys)}


def _of_concepts(concepts: ConceptPlan) -> Measured:
    for tagger in concepts.taggers:
        yield "tune", tagger.folder.name, _place("tuning", tagger.columns)
    for cell in concepts.cells:
        fit = concepts.clustering_of(cell).fit
        name = f"{fit.extraction.name}-layers-{spell_layers(fit.extraction.layers)}"
        place = _place("word vectors", cell.columns, "variant")
        yield "extract", name, place
        for shard in fit.extraction.shards:
            yield "extract_shard", f"{name}-{shard.output.stem}", place
        keys = ("variant", "layer", "seed", *["clusters"] * isinstance(fit, FitKMeans))
        place = _place(f"clustering: {cell.columns['algorithm']}", cell.columns, *keys)
        for rule, name in _jobs_of(fit):
            yield rule, name, place


def _jobs_of(fit: Fit) -> list[tuple[str, str]]:
    if not isinstance(fit, FitKMeans):
        return [("dendrogram", fit.name)]
    return [("kmeans", fit.name), *(("kmeans_restart", each.name) for each in fit.restarts)]


def _of_probes(probes: ProbePlan) -> Measured:
    for cell in probes.cells:
        store, columns = probes.fits.jobs[cell.folder.name].reading.store, cell.columns
        if isinstance(store, States):
            name = f"{store.name}-layers-{spell_layers(store.layers)}"
            yield "probe_states", name, _place("text features", columns)
        elif store is not None:
            rule = "probe_window" if isinstance(store, Window) else "probe_sentences"
            yield rule, store.name, _place("text features", columns, "features")
        step = "baselines" if columns["baseline"] else f"probe: {columns['classifier']}"
        keys = ("features", "layer", "classifier", "seed")
        yield "probe_fit", cell.folder.name, _place(step, columns, *keys)
