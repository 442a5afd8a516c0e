"""Fill the tables of ../reproduction.md from the studies' results, which are kept in this folder.

    python docs/findings/reproduction/build.py [results/STUDY ...]

A study's folder that is named replaces what is kept of that study.
"""

import re
import sys
from collections.abc import Callable
from pathlib import Path

import pandas as pd

from conceptgrid.store.markdown import markdown_table
from conceptgrid.store.tables import read_table

HERE = Path(__file__).parent
PAGE = HERE.with_suffix(".md")
_PLACE = "model variant task layer algorithm words"
_KEPT = {
    "tables/alignment": f"{_PLACE} seed matching alignment coverage score shuffled_score eligible",
    "tables/taggers": "model task train_words accuracy f1",
    "tables/phrases": "algorithm length occurrences types aligned_occurrences aligned_types",
}
_CELL = ["task", "model", "layer", "algorithm"]
_ORDER = ["ward-quarter", "kmeans-quarter", "ward", "leaders", "kmeans", "kmeans-standard"]


def keep(study: Path) -> None:
    for name, columns in _KEPT.items():
        if (study / f"{name}.tsv").exists():
            table = read_table(study / name)[columns.split()].round(4)
            (HERE / study.name).mkdir(exist_ok=True)
            table.to_csv(HERE / study.name / f"{Path(name).name}.tsv", sep="\t", index=False)


def kept(name: str, *studies: str) -> pd.DataFrame:
    return pd.concat(pd.read_csv(HERE / study / f"{name}.tsv", sep="\t") for study in studies)


def _alignment(seeds: pd.DataFrame) -> str:
    shares = 100 * seeds["alignment"]
    spread = f" ({shares.min():.1f} to {shares.max():.1f})" if len(seeds) > 1 else ""
    return f"{shares.mean():.1f}{spread}"


def _scores(seeds: pd.DataFrame) -> pd.Series:
    """One cell's alignment, coverage and score, as the paper gives them."""
    coverage, score = 100 * seeds["coverage"].mean(), seeds["score"].mean()
    return pd.Series(
        {"alignment": _alignment(seeds), "coverage": f"{coverage:.1f}", "score": f"{score:.2f}"}
    )


def _cells(rows: pd.DataFrame, keys: list[str], across: str, spell: Callable) -> pd.DataFrame:
    cells = rows.groupby([*keys, across], sort=False).apply(spell).rename("cell").reset_index()
    return cells.pivot_table("cell", keys, across, aggfunc="first", sort=False).reset_index()


def _in_order(rows: pd.DataFrame, *keys: str) -> pd.DataFrame:
    """By these columns' values as they come, and then by algorithm."""
    group = rows.groupby(list(keys), sort=False).ngroup()
    rank = group * len(_ORDER) + rows["algorithm"].map(_ORDER.index)
    return rows.iloc[rank.to_numpy().argsort(kind="stable")]


def last_layer(rows: pd.DataFrame) -> pd.DataFrame:
    """The scores by type, and the alignment by token, for each algorithm in layer 12."""
    rows = rows.query("layer == 12 and algorithm in @_ORDER")
    by_type, by_token = (
        rows[rows["matching"] == matching].groupby([*_CELL, "words"], sort=False)
        for matching in ("type", "token")
    )
    table = by_type.apply(_scores).assign(**{"alignment by token": by_token.apply(_alignment)})
    return _in_order(table.reset_index(), "task", "model")


def beside_the_paper(rows: pd.DataFrame, first: str) -> pd.DataFrame:
    published = pd.read_csv(HERE / "published.tsv", sep="\t").groupby(_CELL).apply(_scores)
    theirs = published[["alignment", "score"]].add_prefix("the paper's ")
    table = last_layer(rows.query("variant == 'tuned'")).join(theirs, on=_CELL)
    return table.drop(columns=list({"task", "model", "layer"} - {first}))


def tuning() -> pd.DataFrame:
    rows = kept("alignment", "pos", "pmb", "decoder").query("matching == 'token'")
    rows = rows[rows["algorithm"].isin(["kmeans", "kmeans-by-layer"]) & (rows["layer"] % 3 == 0)]
    keys = ["model", "task", "variant"]
    rows = rows.drop_duplicates([*keys, "layer", "seed"]).sort_values("layer", kind="stable")
    rows = rows.assign(layer="layer " + rows["layer"].astype(str))
    return _cells(rows, keys, "layer", _alignment).sort_values(keys)


def taggers() -> pd.DataFrame:
    table = kept("taggers", "pos", "pmb", "encoders")
    shares = {name: table[name].map("{:.3f}".format) for name in ("accuracy", "f1")}
    return table.assign(**shares).rename(columns={"train_words": "tuned on words"})


def phrases() -> pd.DataFrame:
    counts = kept("phrases", "phrases").query("length > 1")
    table = counts.pivot_table("occurrences", "algorithm", "length", "sum").add_suffix("-grams")
    table["in polarised concepts"] = counts.groupby("algorithm")["aligned_occurrences"].sum()
    scores = kept("alignment", "phrases").query("matching == 'token'")
    table["polarised concepts %"] = scores.groupby("algorithm").apply(_alignment)
    return _in_order(table.reset_index().assign(study=""), "study").drop(columns="study")


def decoder() -> pd.DataFrame:
    return last_layer(kept("alignment", "decoder")).drop(columns=["task", "model", "layer"])


TABLES: dict[str, Callable[[], pd.DataFrame]] = {
    "taggers": taggers,
    "tuning": tuning,
    "algorithms": lambda: beside_the_paper(kept("alignment", "pos", "pmb"), "task"),
    "encoders": lambda: beside_the_paper(kept("alignment", "encoders"), "model"),
    "phrases": phrases,
    "decoder": decoder,
}


def filled(page: str) -> str:
    """The page, with the table after each `<!-- NAME -->` made anew."""
    marked = re.compile(r"^(<!-- (\w+) -->\n\n)(?:\|.*\n)*", re.MULTILINE)
    return marked.sub(lambda found: found[1] + markdown_table(TABLES[found[2]]()), page)


if __name__ == "__main__":
    for folder in sys.argv[1:]:
        keep(Path(folder))
    PAGE.write_text(filled(PAGE.read_text(encoding="utf-8")), encoding="utf-8")
