"""The scoreboard's figure: each measure by layer, for the clusterings and the baselines."""

from pathlib import Path
from typing import Any

import pandas as pd
from matplotlib.axes import Axes
from matplotlib.lines import Line2D

from conceptgrid.concepts.reports.alignment_figure import VARIANTS, looks_of, mark_layers, reading
from conceptgrid.engine.coordinates import concept_axes_but
from conceptgrid.store.figures import GREY, figure

_PANEL = concept_axes_but("variant", "unit", "layer", "algorithm", "clusters", "seed")
_MEASURES = {
    "accuracy": "Accuracy",
    "unseen_accuracy": "Accuracy on new spellings",
    "tag_f1": "F1 of each tag's best unit",
    "fvu": "Variance unexplained",
}
_BASELINES: dict[str, dict[str, Any]] = {
    "linear-probe": {"color": "black", "marker": "*", "markersize": 7},
    "word-identity": {"color": "black", "linestyle": "-.", "marker": "_"},
    "random": {"color": GREY, "marker": "x"},
    "pca": {"color": GREY, "linestyle": "--", "marker": "+"},
    "neurons": {"color": GREY, "linestyle": ":", "marker": "1"},
    "majority": {"color": "#BBBBBB", "marker": "_"},
}


def draw_scoreboard(table: pd.DataFrame, path: Path) -> None:
    """Draw a line of panels for each model and label set, with its first variant's baselines."""
    table = table.assign(method=method_names(table))
    panels = list(table.groupby(_PANEL, sort=False, dropna=False))
    measures = [name for name in _MEASURES if table[name].notna().any()] or ["fvu"]
    looks = looks_of(table["method"][table["baseline"].isna()])
    with figure(path, 1.9 + 2.5 * len(measures), max(3.1, 0.3 + 2.5 * len(panels))) as drawn:
        grid = drawn.subplots(len(panels), len(measures), squeeze=False)
        for line, (_, rows) in zip(grid, panels, strict=True):
            for axes, measure in zip(line, measures, strict=True):
                _draw_panel(axes, rows, measure, looks)
            first = rows.iloc[0]
            labels = f" ({first['labels']})" if pd.notna(first["labels"]) else ""
            read = reading(rows, table)
            line[0].set_title(f"{first['model']}, {first['task']}{labels}{read}", loc="left")
        keys = dict(looks)
        if table["variant"].nunique() > 1:
            keys |= {v: {"color": GREY, "marker": "o"} | VARIANTS[v] for v in table["variant"]}
        keys |= {
            n: {"linewidth": 1} | s for n, s in _BASELINES.items() if n in set(table["baseline"])
        }
        handles = [Line2D([], [], **look) for look in keys.values()]
        title = f"On the {table['split'].iloc[0]} split"
        drawn.legend(handles, keys, loc="outside right upper", handlelength=3, title=title)


def _draw_panel(axes: Axes, rows: pd.DataFrame, measure: str, looks: dict[str, Any]) -> None:
    for (method, variant), line in rows[rows["baseline"].isna()].groupby(["method", "variant"]):
        seeds = line.groupby("layer")[measure].agg(["mean", "min", "max"])
        style = VARIANTS[str(variant)] if rows["variant"].nunique() > 1 else {}
        axes.plot(seeds["mean"], **looks[str(method)], **style, zorder=3)
        colour = looks[str(method)]["color"]
        axes.fill_between(seeds.index, seeds["min"], seeds["max"], color=colour, alpha=0.15, lw=0)
    first = reference(rows[rows["variant"] == rows["variant"].iloc[0]])
    for name, line in first.groupby("baseline"):
        if look := _BASELINES.get(str(name)):
            axes.plot(line.groupby("layer")[measure].mean(), linewidth=1, **look)
    axes.set(ylabel=_MEASURES[measure], ylim=(0, max(1.02, 1.05 * rows[measure].fillna(0).max())))
    mark_layers(axes, rows["layer"])


def method_names(table: pd.DataFrame) -> pd.Series:
    """Name each row by its baseline or its algorithm, with K where the table has several."""
    names, has_k = table["algorithm"].astype(str), table["clusters"].fillna(0) > 0
    if table["clusters"][has_k].nunique() > 1:
        names = names.mask(has_k, names + ", K = " + table["clusters"].astype(str))
    return names.where(table["baseline"].isna(), table["baseline"])


def reference(rows: pd.DataFrame) -> pd.DataFrame:
    """Return a panel's baselines that have the most words, the first scale and the least K."""
    rows = rows[rows["baseline"].notna() & (rows["words"] == rows["words"].max())]
    rows = rows[rows["scale"].isin(rows["scale"][:1])]
    return rows[
        rows["clusters"].isna() | (rows["clusters"] == rows["clusters"].min()).fillna(False)
    ]
