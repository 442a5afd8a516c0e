"""The tables of what two clusterings share, and of what a task's sources do."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import asdict, fields
from functools import lru_cache
from itertools import combinations
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from conceptgrid.concepts.alignment.overlap import numbered
from conceptgrid.concepts.cells import Cell, Columns
from conceptgrid.concepts.dictionaries.stored import read_clustering
from conceptgrid.concepts.reports.rows import clusterings
from conceptgrid.concepts.reports.stability import Agreement, compare, overlap, shared_concepts
from conceptgrid.corpus.words.stored import read_words

_Entry = tuple[Columns, Cell]
# Two models need not have the same layers, nor two algorithms the same K. The nearest is taken.
_NEAREST: dict[str, tuple[str, Callable[[Cell], float]]] = {
    "model": ("layer", lambda cell: cell.depth),
    "algorithm": ("clusters", lambda cell: np.log(cell.columns["clusters"])),
}


def stability_table(cells: Sequence[Cell]) -> pd.DataFrame:
    """A row for each two clusterings that differ only in their seed, or in their algorithm."""
    rows = [
        place
        | {"comparison": f"{axis}s"}
        | {f"other_{key}": other[key] for key in ("algorithm", "seed")}
        | asdict(compare(*concepts))
        for axis in ("seed", "algorithm")
        for place, other, concepts in _pairs(cells, axis)
        if place["clusters"] == other["clusters"]
    ]
    measures = [each.name for each in fields(Agreement)]
    columns = [*clusterings(cells)[0][0], "comparison", "other_algorithm", "other_seed", *measures]
    return pd.DataFrame(rows, columns=columns).round(6)


def overlap_table(cells: Sequence[Cell]) -> pd.DataFrame:
    """A row for each two clusterings that differ in their seed, algorithm, variant or model."""
    keys, rows = list(clusterings(cells)[0][0]), []
    ceilings: dict[tuple[Any, ...], list[float]] = {}
    for axis in ("seed", "algorithm", "variant", "model"):
        for place, other, concepts in _pairs(cells, axis):
            found = overlap(*concepts)
            lines = [tuple((each | {"seed": None}).values()) for each in (place, other)]
            if axis == "seed":
                ceilings.setdefault(lines[0], []).append(found["ami"])
            elif known := [np.mean(ceilings[line]) for line in lines if line in ceilings]:
                found["ceiling"] = np.mean(known)
            others = {f"other_{key}": other[key] for key in keys}
            rows.append(
                place | others | {"comparison": f"{axis}s", "words": len(concepts[0])} | found
            )
    measures = ["ami", "matched", "comparison", "ceiling", "words"]
    table = pd.DataFrame(rows, columns=[*keys, *(f"other_{key}" for key in keys), *measures])
    return table.astype({"ceiling": float}).round(6)


def sources_table(cells: Sequence[Cell]) -> pd.DataFrame:
    rows, read = [], lru_cache(maxsize=1)(read_words)
    for place, cell in clusterings(cells):
        assert cell.sources
        clustering, corpus = (
            read_clustering(cell.align.clustering.output),
            read(cell.sources.output),
        )
        sources = numbered(corpus.take(corpus.rows_of(clustering.words)).tag or [])[0]
        names = set(cell.sources.excerpt.task.source_names)
        shared = shared_concepts(clustering.concepts, sources, len(names))
        rows.append(
            place | {"shared": shared.mean(), "concepts": len(shared), "sources": len(names)}
        )
    return pd.DataFrame(rows).round(6)


def _pairs(
    cells: Sequence[Cell], axis: str
) -> Iterator[tuple[Columns, Columns, tuple[np.ndarray, np.ndarray]]]:
    """Two places that differ on `axis`, and each one's concepts of the words that both hold."""
    free, position = _NEAREST.get(axis, (axis, lambda _: 0))
    groups: dict[tuple[Any, ...], dict[Any, list[_Entry]]] = {}
    for place, cell in clusterings(cells):
        others = tuple((place | {axis: None, free: None}).values())
        groups.setdefault(others, {}).setdefault(place[axis], []).append((place, cell))
    members = lru_cache(maxsize=16)(_members)
    for group in groups.values():
        for ones, twos in combinations(group.values(), 2):
            gaps = np.abs(
                np.subtract.outer(*([position(c) for _, c in each] for each in (ones, twos)))
            )
            nearest = {
                *enumerate(gaps.argmin(axis=1)),
                *((n, m) for m, n in enumerate(gaps.argmin(axis=0))),
            }
            for (place, first), (other, second) in ((ones[n], twos[m]) for n, m in sorted(nearest)):
                (keys_a, a), (keys_b, b) = (
                    members(c.align.clustering.output) for c in (first, second)
                )
                _, in_a, in_b = np.intersect1d(
                    keys_a, keys_b, assume_unique=True, return_indices=True
                )
                if len(in_a):
                    yield place, other, (a[in_a], b[in_b])


def _members(path: Path) -> tuple[np.ndarray, np.ndarray]:
    members = read_clustering(path)
    words = members.words
    lengths = 1 if words.length is None else words.length
    return (words.sentence << 32) + (words.position << 8) + lengths, members.concepts
