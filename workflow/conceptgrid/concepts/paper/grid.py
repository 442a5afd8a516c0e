"""A study's results, and the parts of its grid that the paper compares."""

from dataclasses import dataclass

import pandas as pd

from conceptgrid.engine.coordinates import concept_axes_but

LINE = concept_axes_but("algorithm", "layer", "seed")
"""The columns that compared clusterings have in common."""
CELL = [*LINE, "algorithm", "layer", "seed"]
_UPPER_LAYERS = 3


class NotInGrid(Exception):
    """The study lacks what a table or figure shows. The message says what it needs."""


@dataclass(frozen=True)
class Grid:
    """The tables of a study from which the paper's tables and figures are made."""

    scores: pd.DataFrame
    """alignment.tsv's scored rows at its first theta, with `method` and the clusterings' costs.

    `words` are always the fitted ones. With an index, `indexed` counts all that were scored.
    """
    concepts: pd.DataFrame
    sentences: pd.DataFrame
    taggers: pd.DataFrame | None
    phrases: pd.DataFrame | None

    @property
    def theta(self) -> float:
        return float(self.scores["theta"].iloc[0])

    @property
    def is_indexed(self) -> bool:
        return "indexed" in self.scores

    @property
    def compared(self) -> pd.DataFrame:
        """Each model's and task's variant with the most algorithms. The tuned one wins a tie."""
        rows = self.scores
        groups = rows.groupby(["model", "task", "variant"])
        algorithms = groups["algorithm"].transform("nunique").astype(float)
        rank = algorithms.mask(rows["variant"] == "tuned", algorithms + 0.5)
        rank = rank.mask(rows["variant"] == "untrained", 0)
        return rows[rank == rank.groupby([rows["model"], rows["task"]]).transform("max")]

    @property
    def upper(self) -> pd.DataFrame:
        return _last_layers(self.compared, _UPPER_LAYERS)

    @property
    def last(self) -> pd.DataFrame:
        return _last_layers(self.compared, 1)

    def members(self, rows: pd.DataFrame, table: pd.DataFrame | None = None) -> pd.DataFrame:
        """Return the concepts of these rows' clusterings, or their rows of another `table`."""
        table = self.concepts if table is None else table
        cells = rows.drop_duplicates(CELL).filter([*CELL, "method", "words", "indexed"])
        return cells.merge(table.dropna(subset="labels"), on=CELL)


def within_budget(rows: pd.DataFrame) -> pd.DataFrame:
    """Keep Ward on the fewest words that it has, and the other methods on the most."""
    words = rows.groupby([*LINE, "method"])["words"]
    wanted = words.transform("min").where(rows["method"] == "ward", words.transform("max"))
    return rows[rows["words"] == wanted]


def on_identical_data(rows: pd.DataFrame) -> pd.DataFrame:
    """Keep the algorithms that have the same words. Budgets nest, so their number tells."""
    return rows[rows.groupby([*LINE, "layer", "words"])["algorithm"].transform("nunique") > 1]


def first_of(rows: pd.DataFrame, *keys: str) -> pd.DataFrame:
    """Keep the rows with each model's and task's first value of each of these axes."""
    for key in keys:
        rows = rows[rows[key] == rows.groupby(["model", "task"])[key].transform("first")]
    return rows


def name_layers(rows: pd.DataFrame) -> str:
    """Name the layers, as in "layers 5, 6", and the models too if their layers differ."""
    named = {
        model: f"{'layers' if len(layers) > 1 else 'layer'} {', '.join(map(str, sorted(layers)))}"
        for model, layers in rows.groupby("model", sort=False)["layer"].unique().items()
    }
    if len(same := set(named.values())) == 1:
        return same.pop()
    return " and ".join(f"{layers} of {model}" for model, layers in named.items())


def require(rows: pd.DataFrame, needs: str) -> pd.DataFrame:
    if rows.empty:
        raise NotInGrid(needs)
    return rows


def _last_layers(rows: pd.DataFrame, count: int) -> pd.DataFrame:
    ranks = rows.groupby(["model", "task"])["layer"].rank(method="dense", ascending=False)
    return rows[ranks <= count]
