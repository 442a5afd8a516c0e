"""Recall and delay against false alarms."""

from pathlib import Path

import pandas as pd
from matplotlib.ticker import PercentFormatter

from conceptgrid.store.figures import COLOURS, GREY, MARKERS, figure

_MEASURES = {"recall": "Positive texts halted", "median_tokens": "Median tokens to the alarm"}


def draw_monitors(table: pd.DataFrame, curves: pd.DataFrame, path: Path) -> None:
    """Draw the monitors.

    Lines sweep the threshold for the first seed, and marks are the calibrated thresholds.
    """
    panels = list(curves.groupby(["model", "task"], sort=False))
    with figure(path, 7.5, 0.2 + 2.8 * len(panels)) as drawn:
        grid = drawn.subplots(len(panels), 2, squeeze=False)
        for line, ((model, task), rows) in zip(grid, panels, strict=True):
            marks = table[(table["model"] == model) & (table["task"] == task)]
            layers = rows[rows["seed"] == rows["seed"].iloc[0]].fillna({"layer": -1})
            for axes, (measure, label) in zip(line, _MEASURES.items(), strict=True):
                for n, (layer, curve) in enumerate(layers.groupby("layer", sort=False)):
                    own = marks[marks["layer"].fillna(-1) == layer]
                    colour = COLOURS[n % len(COLOURS)] if layer >= 0 else GREY
                    name = f"layer {layer:g}" if layer >= 0 else "TF-IDF"
                    axes.plot(curve["false_alarm_rate"], curve[measure], color=colour, label=name)
                    mark = MARKERS[n % len(MARKERS)]
                    axes.plot(own["false_alarm_rate"], own[measure], mark, color=colour)
                for rate in marks["false_alarms"].unique():
                    axes.axvline(rate, color=GREY, linestyle=":", linewidth=1)
                axes.set(xlabel="False alarms (dotted: asked for)", ylabel=label)
                axes.xaxis.set_major_formatter(PercentFormatter(1, decimals=0))
            line[0].set_title(f"{model}, {task} ({marks['split'].iloc[0]} split)", loc="left")
            line[0].set_ylim(top=1.02)
            line[0].yaxis.set_major_formatter(PercentFormatter(1, decimals=0))
            line[0].legend(loc="lower right")
            line[1].set_ylim(bottom=0)
