"""Figures 2 and 7: single concepts, each as a box of its most frequent members."""

import math
from pathlib import Path

import pandas as pd
from matplotlib.axes import Axes

from conceptgrid.concepts.alignment.phrases import BETWEEN
from conceptgrid.concepts.paper.grid import Grid, NotInGrid, first_of, name_layers, require
from conceptgrid.store.figures import COLOURS, GREY, figure, shortened

_COLUMNS = 3
_MOST_ROWS = 6
_LONGEST = 40


def aligned_concepts(grid: Grid, path: Path) -> None:
    """Draw for each task the most varied aligned concept of each of several tags."""
    if grid.phrases is not None:
        raise NotInGrid("concepts of single words")
    concepts = _aligned(grid).sort_values("types", ascending=False, kind="stable")
    concepts = concepts.drop_duplicates(["task", "best_tag"])
    each = _COLUMNS * (2 if concepts["task"].nunique() == 1 else 1)
    _draw(
        concepts.groupby("task").head(each).sort_values("task", kind="stable"),
        "top_words",
        " ",
        path,
    )


def polarised_concepts(grid: Grid, path: Path) -> None:
    """Draw for each label the aligned concepts with most phrases that tell of the label."""
    if grid.phrases is None:
        raise NotInGrid("`concepts.phrases`")
    concepts = _aligned(grid).query("top_phrase_members > 0")
    concepts = require(concepts, "an aligned concept with phrases that tell of its label")
    concepts = concepts.sort_values("top_phrase_members", ascending=False, kind="stable")
    concepts = concepts.groupby(["task", "best_tag"]).head(_COLUMNS)
    _draw(concepts.sort_values(["task", "best_tag"], kind="stable"), "top_phrases", BETWEEN, path)


def _aligned(grid: Grid) -> pd.DataFrame:
    rows = grid.last
    rows = rows[rows["model"] == rows.groupby("task")["model"].transform("first")]
    rows = first_of(rows, "labels", "pooling", "site", "clusters", "algorithm", "seed")
    aligned = grid.members(rows).query("aligned")
    return require(aligned, f"an aligned concept in {name_layers(rows)}")


def _draw(concepts: pd.DataFrame, column: str, between: str, path: Path) -> None:
    concepts = concepts.head(_COLUMNS * _MOST_ROWS)
    columns, lines = min(len(concepts), _COLUMNS), math.ceil(len(concepts) / _COLUMNS)
    colours = pd.factorize(concepts["best_tag"])[0]
    with figure(path, 2.9 * columns, 2.45 * lines) as drawn:
        drawn.set_layout_engine("constrained", hspace=0.08)
        for number, (_, concept) in enumerate(concepts.iterrows()):
            axes = drawn.add_subplot(lines, columns, number + 1)
            members = concept[column].split(between)
            _draw_box(axes, concept, members[:10], COLOURS[colours[number] % len(COLOURS)])


def _draw_box(axes: Axes, concept: pd.Series, members: list[str], colour: str) -> None:
    axes.set(xticks=[], yticks=[], facecolor=(colour, 0.07))
    axes.spines[:].set(visible=True, color=colour)
    purity = math.floor(100 * concept["purity"])
    axes.set_title(
        shortened(f"{concept['task']}: {concept['best_tag']}", _LONGEST) + f" ({purity}%)"
    )
    for rank, member in enumerate(members):
        height = 0.5 + 0.092 * ((len(members) - 1) / 2 - rank)
        axes.text(
            0.5, height, shortened(member, _LONGEST), ha="center", va="center", in_layout=False
        )
    axes.set_xlabel(
        f"{concept['model']} ({concept['variant']}), layer {concept['layer']}, "
        f"{concept['algorithm']}\n#{concept['concept']}: {concept['size']:,} members of "
        f"{concept['types']:,} types",
        color=GREY,
        fontsize=8,
    )
