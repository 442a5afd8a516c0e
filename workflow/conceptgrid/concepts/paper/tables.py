"""Tables 1 to 5: tidy rows for the TSV, and the paper's layout for the Markdown."""

from typing import NamedTuple

import pandas as pd

from conceptgrid.concepts.alignment.overlap import MIN_TAG_COUNT
from conceptgrid.concepts.paper.grid import (
    LINE,
    Grid,
    name_layers,
    on_identical_data,
    require,
    within_budget,
)

_KEYS = [*LINE, "algorithm", "words"]
_MEASURES = ["alignment", "coverage", "score"]
_ALWAYS_SHOWN = ["model", "variant", "task", "algorithm", "words"]


class Table(NamedTuple):
    rows: pd.DataFrame
    views: dict[str, pd.DataFrame]
    """The tables that the Markdown shows, by their captions."""


def data(grid: Grid) -> Table:
    tags = grid.scores.groupby(["task", "labels"], as_index=False)["tags"].max()
    rows = grid.sentences.merge(tags, how="left", on=["task", "labels"]).astype({"tags": "Int64"})
    if grid.taggers is not None:
        rows = rows.merge(grid.taggers[["task", "model", "accuracy", "f1"]], how="left", on="task")
    shown = rows.assign(**{k: _digits(100 * rows[k], 2) for k in ("accuracy", "f1") if k in rows})
    caption = (
        "Sentences in each split (for running text: texts, or sections of prose), tags with at "
        f"least {MIN_TAG_COUNT} occurrences in train, and for tuned models accuracy and macro F1 "
        "on the test split in percent."
    )
    if grid.is_indexed:
        caption += " The sentences are those of the sample, and the tags those of the whole index."
    return Table(rows, {caption: shown})


def budget(grid: Grid) -> Table:
    return _scores(within_budget(grid.upper), grid.theta)


def identical_data(grid: Grid) -> Table:
    needs = f"two algorithms with the same word budget in {name_layers(grid.last)}"
    rows = require(on_identical_data(grid.last), needs)
    return _scores(rows.sort_values("words", kind="stable"), grid.theta)


def costs(grid: Grid) -> Table:
    keys = [key for key in _KEYS if key != "labels"]
    jobs = grid.upper.drop_duplicates([*keys, "clustering"]).dropna(subset="cpu_seconds")
    jobs = require(jobs, "the clustering jobs' files under results/benchmarks")
    rows = jobs.groupby(keys, sort=False, as_index=False).agg(
        jobs=("layer", "size"), cpu_seconds=("cpu_seconds", "mean"), memory_mb=("memory_mb", "mean")
    )
    shown = rows[_shown(rows, keys)].assign(
        **{"CPU seconds": _digits(rows["cpu_seconds"], 0)},
        **{"peak GB": _digits(rows["memory_mb"] / 1024, 2)},
    )
    caption = (
        f"Means over {name_layers(jobs)} and over the seeds. Each job's start-up is "
        "included, and so is Leaders' search for its threshold."
    )
    return Table(rows.round(1), {caption: shown})


def models(grid: Grid) -> Table:
    return _scores(within_budget(grid.last), grid.theta)


def _scores(scores: pd.DataFrame, theta: float) -> Table:
    keys = [*_KEYS, "layer", "matching", "theta"]
    # Ward has one clustering for all seeds.
    groups = scores.drop_duplicates([*keys, "clustering"]).groupby(keys, sort=False)
    rows = groups[_MEASURES].mean().assign(seeds=groups.size())
    for name in _MEASURES:
        rows[f"{name}_low"], rows[f"{name}_high"] = groups[name].min(), groups[name].max()
    rows["shuffled_alignment"] = groups["shuffled_alignment"].mean()
    rows["labels_of_texts"] = groups["shuffled_alignment_high"].count() > 0
    rows = _in_grid_order(rows.reset_index().round(6))
    views = {}
    for matching, own in rows.groupby("matching", sort=False):
        caption = (
            f"{str(matching).capitalize()} matching, θ = {theta:g}. Each cell is alignment %, "
            "coverage % and score."
        )
        if (own["unit"] == "token").any():
            caption += " The rows are the models' tokens, and `words` counts those."
        if own["seeds"].max() > 1:
            caption += " They are means over the seeds, with alignment's range in brackets."
        if own["labels_of_texts"].any():
            caption += " Labels of whole texts can align by chance, so that share is given too."
        views[caption] = _by_layer(own, _shown(rows, _KEYS))
    return Table(rows.drop(columns="labels_of_texts"), views)


def _in_grid_order(rows: pd.DataFrame) -> pd.DataFrame:
    return rows.iloc[rows.groupby(LINE, sort=False).ngroup().argsort(kind="stable")]


def _by_layer(rows: pd.DataFrame, keys: list[str]) -> pd.DataFrame:
    low, high = (_digits(100 * rows[f"alignment_{end}"], 1) for end in ("low", "high"))
    spread = (" (" + low + " to " + high + ")").where(rows["seeds"] > 1, "")
    cells = _digits(100 * rows["alignment"], 1) + spread
    cells += " / " + _digits(100 * rows["coverage"], 1) + " / " + _digits(rows["score"], 2)
    chance = ", by chance " + _digits(100 * rows["shuffled_alignment"], 1)
    cells += chance.where(rows["labels_of_texts"], "")
    wide = rows.assign(cell=cells).pivot_table("cell", keys, "layer", aggfunc="first", sort=False)
    return wide.sort_index(axis=1).add_prefix("layer ").reset_index()


def _shown(rows: pd.DataFrame, keys: list[str]) -> list[str]:
    """Return the columns to show, without the axes that have one value in each task."""
    varied = rows.groupby("task")[keys].nunique().max() > 1
    return [key for key in keys if key in _ALWAYS_SHOWN or varied[key]]


def _digits(values: pd.Series, digits: int) -> pd.Series:
    return values.map(lambda value: "" if pd.isna(value) else f"{value:,.{digits}f}").astype(str)
