"""The scoreboard's figure: each measure by layer, for the clusterings and the main baselines."""

from pathlib import Path
from typing import Any

import pandas as pd
from matplotlib.axes import Axes
from matplotlib.lines import Line2D

from conceptgrid.concepts.reports.alignment_figure import looks_of, mark_layers, reading
from conceptgrid.concepts.reports.scoreboard_comparisons import BASELINE_NAMES
from conceptgrid.engine.coordinates import concept_axes_but
from conceptgrid.store.figures import GREY, figure, legible

MEASURES = {
    "accuracy": "Accuracy",
    "unseen_accuracy": "Accuracy on new spellings",
    "tag_f1": "F1 of each tag's best unit",
    "fvu": "Variance unexplained",
}
_PANEL = concept_axes_but("unit", "layer", "algorithm", "clusters", "seed")
_MOST_PANELS, _MOST_METHODS = 8, 5
_BASELINES: dict[str, dict[str, Any]] = {
    "linear-probe": {"color": "black", "linestyle": "-"},
    "word-identity": {"color": "black", "linestyle": "-."},
    "pca": {"color": "black", "linestyle": (0, (1, 1))},
    "random": {"color": GREY, "linestyle": "--"},
    "majority": {"color": "#AAAAAA", "linestyle": "-"},
}
# A measure has only the baselines that frame it. The figure of comparisons has them all.
_FRAME = {
    "accuracy": ("linear-probe", "word-identity", "random"),
    "unseen_accuracy": ("linear-probe", "random", "majority"),
    "tag_f1": ("linear-probe", "random", "majority"),
    "fvu": ("pca", "random"),
}


def draw_scoreboard(table: pd.DataFrame, path: Path) -> None:
    """Draw a line of panels for each model, variant and label set.

    A large grid is cut down to the methods and panels that are best on validation.
    """
    table = table.assign(method=method_names(table))
    panels = [rows for _, rows in table.groupby(_PANEL, sort=False, dropna=False)]
    ranks = pd.Series([rows["validation_accuracy"].max() + rows["best"].any() for rows in panels])
    shown = [_best_methods(panels[n]) for n in _highest(ranks, _MOST_PANELS)]
    cells = pd.concat(shown).query("baseline.isna()")
    measures = [name for name in MEASURES if cells[name].notna().any()] or ["fvu"]
    # One line of four panels is too wide for a page, so it is folded if there is no other.
    lines = 2 if len(shown) == 1 and len(measures) == 4 else 1
    looks, width = looks_of(cells["method"]), max(7, 0.3 + 2.9 * len(measures) / lines)
    with figure(path, width, 1.0 + 2.8 * len(shown) * lines) as drawn:
        keys: dict[str, dict[str, Any]] = {}
        for part, rows in zip(drawn.subfigures(len(shown), squeeze=False).flat, shown, strict=True):
            part.suptitle(legible(_title(rows, table), 90), x=0.01, ha="left", fontsize=10)
            line = part.subplots(lines, len(measures) // lines, squeeze=False).flat
            for axes, measure in zip(line, measures, strict=True):
                if rows[measure].notna().any():
                    _draw_methods(axes, rows[rows["baseline"].isna()], measure, looks)
                    keys |= _draw_baselines(axes, rows, measure)
                else:
                    axes.set_axis_off()
        title = f"On the {table['split'].iloc[0]} split, with 95% intervals"
        if cells["seed"].nunique() > 1:
            title += " that span all the seeds"
        if (total := table["baseline"].isna().sum()) > len(cells):
            title += f".\n{len(cells):,} of the {total:,} clusterings are shown"
        names = [legible(name, 30) for name in looks] + [BASELINE_NAMES[name] for name in keys]
        handles = [Line2D([], [], **look) for look in (*looks.values(), *keys.values())]
        layout: dict[str, Any] = {"ncols": int(width // 2.1), "handlelength": 3, "title": title}
        drawn.legend(handles, names, loc="outside lower center", **layout)


def _highest(scores: pd.Series, most: int) -> pd.Index:
    """Return the labels of the highest scores, in their first order. Missing scores come last."""
    return scores.index[scores.fillna(0).rank(method="first", ascending=False) <= most]


def _best_methods(rows: pd.DataFrame) -> pd.DataFrame:
    """Keep a panel's best methods on validation, and the baselines of the very best."""
    cells = rows[rows["baseline"].isna()]
    layers = cells.groupby(["method", "layer"], sort=False)["validation_accuracy"].mean()
    scores = layers.groupby("method", sort=False).max()
    best = cells[cells["method"] == _highest(scores, 1)[0]].iloc[0]
    alike = rows["baseline"].notna() & (rows["scale"] == best["scale"])
    alike &= rows["words"] == best["words"]
    alike &= rows["clusters"].fillna(best["clusters"]) == best["clusters"]
    return pd.concat([cells[cells["method"].isin(_highest(scores, _MOST_METHODS))], rows[alike]])


def _title(rows: pd.DataFrame, table: pd.DataFrame) -> str:
    first = rows.iloc[0]
    variant = f" ({first['variant']})" if (table["variant"] != "base").any() else ""
    labels = f" ({first['labels']})" if pd.notna(first["labels"]) else ""
    title = f"{first['model']}{variant}, {first['task']}{labels}{reading(rows, table)}"
    if len(sizes := rows.loc[rows["baseline"] == "random", "clusters"]):
        title += f"; {sizes.iloc[0]:,} random centres"
    return title


def _by_layer(rows: pd.DataFrame, measure: str) -> pd.DataFrame:
    """Return the seeds' `mean`, and the `low` and `high` end of all their intervals."""
    low, high = f"{measure}_low", f"{measure}_high"
    seeds = rows[["layer", measure, low, high]].dropna(subset=measure).groupby("layer")
    ends = {"low": seeds[low].min(), "high": seeds[high].max()}
    return pd.DataFrame({"mean": seeds[measure].mean()} | ends)


def _draw_methods(axes: Axes, rows: pd.DataFrame, measure: str, looks: dict[str, Any]) -> None:
    layers, methods = rows["layer"].drop_duplicates().sort_values(), rows["method"].nunique()
    step = layers.diff().min() if len(layers) > 1 else 1
    for n, (method, own) in enumerate(rows.groupby("method", sort=False)):
        line, look = _by_layer(own, measure), looks[str(method)]
        # The methods stand side by side, so that their intervals do not hide each other.
        x = line.index + step * min(0.12, 0.5 / methods) * (n - (methods - 1) / 2)
        axes.vlines(x, line["low"], line["high"], color=look["color"], linewidth=1, zorder=3)
        size = 4 if len(layers) < 14 else 2
        axes.plot(x, line["mean"], **look, linewidth=1.2, markersize=size, zorder=3)
    axes.set(ylabel=MEASURES[measure], xlim=(layers.min() - step / 2, layers.max() + step / 2))
    mark_layers(axes, layers)


def _draw_baselines(axes: Axes, rows: pd.DataFrame, measure: str) -> dict[str, dict[str, Any]]:
    """Draw the baselines that frame a measure, and return their looks."""
    drawn: dict[str, dict[str, Any]] = {}
    for name in _FRAME[measure]:
        if len(line := _by_layer(rows[rows["baseline"] == name], measure)):
            drawn[name] = {**_BASELINES[name], "linewidth": 1}
            if len(line) == 1:  # A single layer has no line, so it gets a level stroke.
                line = pd.concat([line, line]).set_axis([line.index[0] + x for x in (-0.5, 0.5)])
            axes.plot(line["mean"], **drawn[name])
            axes.fill_between(line.index, line["low"], line["high"], color=GREY, alpha=0.13, lw=0)
    return drawn


def method_names(table: pd.DataFrame) -> pd.Series:
    """Name each row by its baseline or its algorithm, with K where the table has several."""
    names, has_k = table["algorithm"].astype(str), table["clusters"].fillna(0) > 0
    if table["clusters"][has_k].nunique() > 1:
        names = names.mask(has_k, names + ", K = " + table["clusters"].astype(str))
    return names.where(table["baseline"].isna(), table["baseline"])
