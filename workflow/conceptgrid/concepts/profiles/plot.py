"""Draws the map of a clustering's concepts with Matplotlib."""

import pandas as pd
from matplotlib import pyplot
from matplotlib.axes import Axes

from conceptgrid.store.figures import COLOURS, shortened

_MOST_NAMES, _MOST_TAGS = 12, 7
# Among more concepts than this the dots shrink, or they would cover each other.
_MOST_FULL_DOTS = 2000


def plot_map(concepts: pd.DataFrame, axes: Axes | None = None) -> Axes:
    """Draw each concept by its `size` and `best_tag` at its `x` and `y`. Large ones are named."""
    axes = axes or pyplot.subplots(figsize=(8, 5.5), layout="constrained")[1]
    concepts = concepts.sort_values("size", ascending=False)
    areas = 10 + 500 * concepts["size"] / concepts["size"].max()
    areas *= min(1, _MOST_FULL_DOTS / max(1, len(concepts)))
    tags = concepts.groupby("best_tag")["size"].sum().nlargest(_MOST_TAGS).index
    groups = concepts["best_tag"].where(concepts["best_tag"].isin(tags), "others")
    colours = {"others": "#BBBBBB"} | dict(zip(tags, COLOURS, strict=False))
    dots = {
        str(name): axes.scatter(
            rows["x"], rows["y"], areas[rows.index], colours[str(name)], alpha=0.6
        )
        for name, rows in concepts.groupby(groups, sort=False)
    }
    taken: list[tuple[float, float]] = []
    for name, x, y in concepts[["name", "x", "y"]].itertuples(index=False):
        if len(taken) == _MOST_NAMES:
            break
        if all(abs(x - a) > 0.6 or abs(y - b) > 0.08 for a, b in taken):
            taken.append((x, y))
            axes.text(x, y, shortened(name, 32), ha="center", fontsize=8, parse_math=False)
    legend = axes.legend(dots.values(), dots, loc="center left", bbox_to_anchor=(1.02, 0.5))
    for text, dot in zip(legend.get_texts(), legend.legend_handles, strict=True):
        text.set_parse_math(False)
        dot.set_sizes([40])  # type: ignore[union-attr]
    axes.set_axis_off()
    return axes
