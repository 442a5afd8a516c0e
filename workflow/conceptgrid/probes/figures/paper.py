"""The paper's figures 2 to 5, each from the table and notes of its analysis."""

from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.ticker import MaxNLocator, PercentFormatter

from conceptgrid.store.figures import COLOURS, GREY, MARKERS, figure

Notes = dict[str, Any]


def draw_map(table: pd.DataFrame, notes: Notes, title: str, path: Path) -> None:
    layouts = list(table.groupby("layout", sort=False))
    with figure(path, 1.2 + 2.5 * len(layouts), 3.2) as drawn:
        grid = drawn.subplots(1, len(layouts), squeeze=False)[0]
        for axes, (name, points) in zip(grid, layouts, strict=True):
            _scatter(axes, points, size=7)
            axes.set(xticks=[], yticks=[], title=str(name))
            axes.spines[:].set_visible(False)
            axes.set_xlabel(f"{notes['agreement'][name]:.0%} of neighbours share a label")
        drawn.suptitle(f"{title} (by chance, {notes['chance']:.0%} of neighbours share a label)")
        drawn.legend(
            *grid[0].get_legend_handles_labels(), loc="outside right center", markerscale=2
        )


def draw_batches(table: pd.DataFrame, notes: Notes, title: str, path: Path) -> None:
    panels = {
        "file_accuracy": "On each training file, just before learning from it",
        "validation_accuracy": "On the validation split",
    }
    with figure(path, 8.5, 3.3) as drawn:
        grid = drawn.subplots(1, 2, sharey=True)
        for axes, (column, heading) in zip(grid, panels.items(), strict=True):
            for name, colour in zip(("network", "forest", "tree"), COLOURS, strict=False):
                line = table[table["classifier"] == name]
                epochs = line["epoch"] - 1 + line["file"] / notes["files"]
                axes.plot(epochs, line[column], color=colour, linewidth=0.9, label=name)
            axes.axhline(notes["majority"], color=GREY, linestyle="--", label="majority")
            axes.set(title=heading, xlabel=f"Epoch ({notes['files']} files each)", ylim=(0, 1.02))
            axes.xaxis.set_major_locator(MaxNLocator(integer=True))
        grid[0].set_ylabel("Accuracy")
        drawn.suptitle(title)
        drawn.legend(*grid[0].get_legend_handles_labels(), loc="outside right center")


def draw_svm(table: pd.DataFrame, notes: Notes, title: str, path: Path) -> None:
    split = "test" if (table["split"] == "test").any() else "validation"
    points = table[table["split"] == split]
    with figure(path, 5.6, 4) as drawn:
        axes = drawn.subplots()
        _scatter(axes, points, size=14)
        x, y = np.meshgrid(np.linspace(*axes.get_xlim(), 400), np.linspace(*axes.get_ylim(), 400))
        margins = np.stack([x, y], axis=-1) @ np.array(notes["weight"]).T + notes["bias"]
        if margins.shape[-1] == 1:
            styles = ["--", "-", "--"]
            axes.contour(
                x, y, margins[..., 0], [-1, 0, 1], colors="k", linestyles=styles, linewidths=0.8
            )
        else:
            regions = margins.argmax(axis=-1)
            for each in np.unique(regions):
                axes.contour(x, y, regions == each, [0.5], colors="k", linewidths=0.6)
        names = [", ".join(f"{key} {n}" for key, n in each.items()) for each in notes["features"]]
        accuracy = (points["label"] == points["predicted"]).mean()
        axes.set(xlabel=f"{names[0]} (standardised)", ylabel=f"{names[1]} (standardised)")
        axes.set_title(
            f"{title}\nSVM on the forest's two best features: {split} accuracy {accuracy:.3f}"
        )
        drawn.legend(loc="outside right center", markerscale=1.4)


def draw_importance(table: pd.DataFrame, notes: Notes, title: str, path: Path) -> None:
    layers, width = notes["layers"], notes["width"]
    places = {layer: place for place, layer in enumerate(layers)}
    neurons = table.groupby(["layer", "neuron"], as_index=False)["importance"].sum()
    shares = table.groupby("layer")["importance"].sum().reindex(layers, fill_value=0)
    with figure(path, 7, 4.2) as drawn:
        above, below = drawn.subplots(2, 1, sharex=True)
        x = neurons["layer"].map(places) + 0.8 * (neurons["neuron"] / width - 0.5)
        above.vlines(x, 0, neurons["importance"], color=COLOURS[0], linewidth=0.6)
        above.set(
            ylabel="Each neuron,\nover all positions",
            title=f"{title}: a forest's feature importance",
        )
        above.set_ylim(bottom=0)
        below.bar(range(len(layers)), shares, width=0.8, color=COLOURS[4])
        below.set(xlabel="Layer", ylabel="Whole layer")
        step = len(layers) // 26 + 1
        below.set_xticks(range(0, len(layers), step), layers[::step])
        for axes in (above, below):
            axes.yaxis.set_major_formatter(PercentFormatter(1))
            axes.grid(False, axis="x")


def _scatter(axes: Axes, points: pd.DataFrame, size: float) -> None:
    """Show the commonest labels in colour, and any others in grey."""
    labels = sorted(points["label"].value_counts().index[: len(COLOURS)])
    rest = points[~points["label"].isin(labels)]
    if len(rest):
        others = f"{rest['label'].nunique()} others"
        axes.scatter(rest["x"], rest["y"], size / 2, "#CCCCCC", linewidths=0, label=others)
    for label, colour, marker in zip(labels, COLOURS, MARKERS, strict=False):
        own = points[points["label"] == label]
        # Matplotlib leaves a label that starts with an underscore out of the legend.
        name = f" {label[:24]}"
        axes.scatter(
            own["x"], own["y"], size, colour, marker=marker, linewidths=0, alpha=0.8, label=name
        )


DRAW: dict[str, Callable[[pd.DataFrame, Notes, str, Path], None]] = {
    "map": draw_map,
    "batches": draw_batches,
    "svm": draw_svm,
    "importance": draw_importance,
}
