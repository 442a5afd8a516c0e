"""The figure of how well concepts align, against how much the model uses them."""

import math
from pathlib import Path
from typing import Any

import pandas as pd
from matplotlib.lines import Line2D
from matplotlib.ticker import PercentFormatter

from conceptgrid.concepts.reports.alignment_figure import looks_of, reading
from conceptgrid.concepts.verdicts import ABOVE, TOO_FEW
from conceptgrid.engine.coordinates import concept_axes_but
from conceptgrid.store.figures import GREY, figure

_PANEL = [
    "model",
    "task",
    *concept_axes_but("model", "task", "labels", "unit", "algorithm", "clusters", "seed"),
]
_MOST_COLUMNS, _MOST_PANELS = 3, 24
_RING: dict[str, Any] = {"marker": "o", "markersize": 10, "color": GREY, "fillstyle": "none"}


def draw_use(table: pd.DataFrame, path: Path) -> None:
    """Draw a mark for each concept that is ablated, or if none is, for each that is steered.

    Those with too few cases have no interval, and are left out.
    """
    rows = table[table["verdict"] != TOO_FEW].dropna(subset=["effect", "control", "purity"])
    kind = "ablate" if (rows["kind"] == "ablate").any() else "steer"
    rows = rows[rows["kind"] == kind]
    rows = rows[(rows["strength"] == rows["strength"].max()) | rows["strength"].isna()]
    panels = [panel for _, panel in rows.groupby(_PANEL, sort=False)][:_MOST_PANELS]
    looks, columns = looks_of(rows["algorithm"]), max(1, min(len(panels), _MOST_COLUMNS))
    lines = max(1, math.ceil(len(panels) / columns))
    with figure(path, 1.6 + 3.3 * columns, 0.3 + 2.8 * lines) as drawn:
        grid = drawn.subplots(lines, columns, squeeze=False)
        for axes, panel in zip(grid.flat, panels, strict=False):
            for (algorithm, aligned), own in panel.groupby(["algorithm", "aligned"]):
                ends = [own["effect"] - own["effect_low"], own["effect_high"] - own["effect"]]
                look = looks[str(algorithm)] | ({} if aligned else {"markerfacecolor": "white"})
                errors = [each.fillna(0).clip(0) for each in ends]
                gain = own["effect"] - own["control"]
                axes.errorbar(own["purity"], gain, errors, ls="", elinewidth=0.5, **look)
            above = panel[panel["verdict"] == ABOVE]
            axes.plot(above["purity"], above["effect"] - above["control"], ls="", **_RING)
            first = panel.iloc[0]
            axes.axhline(0, color=GREY, linewidth=1)
            axes.set_title(
                f"{first['model']} ({first['variant']}), {first['task']}, "
                f"layer {first['layer']}{reading(panel, rows)}"
            )
            per = " for each word" if kind == "ablate" else ""
            axes.set(xlabel=f"Purity ({first['labels']})", xlim=(0, 1.04))
            axes.set_ylabel(f"{first['measure'].capitalize()}:\nrise over the control{per}")
            axes.xaxis.set_major_formatter(PercentFormatter(1))
        for axes in grid.flat[len(panels) :]:
            axes.remove()
        if not panels:
            drawn.text(0.4, 0.5, "No effect rests on enough held-out text.", ha="center")
        keys = looks | {"aligned": {"color": GREY, "marker": "o"}}
        keys["unaligned"] = keys["aligned"] | {"markerfacecolor": "white"}
        keys[ABOVE] = _RING
        handles = [Line2D([], [], ls="", **look) for look in keys.values()]
        drawn.legend(handles, keys, loc="outside right upper", title=kind.capitalize())
