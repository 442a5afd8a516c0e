"""A few lines on what a study found, and where to look."""

from collections.abc import Callable, Iterator, Sequence
from pathlib import Path
from typing import Any

import pandas as pd

from conceptgrid.probes.tables import best_probes
from conceptgrid.store.tables import read_table
from conceptgrid.study.terminal import printable

_MOST_LINES = 3
_CELL = ["model", "variant", "task", "labels", "pooling", "site", "layer"]


def findings(folder: Path, done: Sequence[Path]) -> Iterator[str]:
    """Of the paths that the run has `done`."""
    for name, (title, tell) in _TOLD.items():
        if (path := folder / "tables" / f"{name}.tsv") in done:
            lines = list(tell(table)) if len(table := read_table(path)) else []
            more = [f"and {len(lines) - _MOST_LINES:,} more in {path}"] * (len(lines) > _MOST_LINES)
            for number, line in enumerate(lines[:_MOST_LINES] + more):
                yield f"{'' if number else title:14}{printable(line)}"
    places = [folder / "report" / "index.html", folder / "tables", folder / "figures"]
    places = [each for each in places if any(path.is_relative_to(each) for path in done)]
    if shown := [*places, *(path for path in done if path.name == "methods.md")]:
        yield f"{'Look at':14}{', '.join(map(str, done if len(done) <= _MOST_LINES else shown))}"


def _where(row: Any) -> str:
    variant = "" if row["variant"] == "base" else f"{row['variant']} "
    return f"{variant}{row['model']}, layer {row['layer']}, {row['algorithm']}"


def _highest(rows: pd.DataFrame, measure: str) -> list[Any]:
    """For each task."""
    ranked = rows.dropna(subset=measure).sort_values(measure, ascending=False, kind="stable")
    return ranked.drop_duplicates("task").sort_index().to_dict("records")


def _alignment(table: pd.DataFrame) -> Iterator[str]:
    rows = table[(table["matching"] == "token") & (table["theta"] == table["theta"].iloc[0])]
    for row in _highest(rows, "alignment"):
        yield (
            f"{row['task']}: up to {row['alignment']:.0%} of concepts match one {row['labels']} "
            f"tag ({_where(row)}); by chance {row['shuffled_alignment']:.0%}"
        )


def _scoreboard(table: pd.DataFrame) -> Iterator[str]:
    for row in _highest(table[table["baseline"].isna()], "accuracy"):
        same = table.merge(pd.DataFrame([row])[[*_CELL, "words"]]).groupby("baseline")["accuracy"]
        others = {"word-identity": "spelling alone", "linear-probe": "a linear probe"}
        beside = [
            f"{others[name]} {value:.3f}" for name, value in same.max().items() if name in others
        ]
        found = f"{row['task']}: up to {row['accuracy']:.3f} tagged right ({_where(row)})"
        yield "; ".join([found, *beside])


def _interventions(table: pd.DataFrame) -> Iterator[str]:
    for kind, rows in table.dropna(subset=["effect", "control"]).groupby("kind", sort=False):
        if kind == "erase":
            if len(rows := rows[rows["measure"].str.contains("loss")]):
                effect, control = rows[["effect", "control"]].median()
                yield f"erase: the loss rises by {effect:.3f}; control {control:.3f}"
        else:
            above = (rows["effect_low"] > rows["control"]).sum()
            yield f"{kind}: {above} of {len(rows)} effects of concepts are above their controls"


def _probes(table: pd.DataFrame) -> Iterator[str]:
    for best in best_probes(table).to_dict("records"):
        own = table.merge(pd.DataFrame([best])[["model", "task", "features"]])
        split = "test" if (own["split"] == "test").any() else "validation"
        own = own[own["split"] == split]
        accuracy = own.loc[own["probe"] == best["probe"], "accuracy"].iloc[0]
        baselines = own.groupby("baseline")["accuracy"].mean().nlargest(1)
        place = f"{best['model']}, layer {best['layer']}, {best['classifier']}"
        found = f"{best['task']}: {accuracy:.3f} {split} accuracy ({place})"
        yield "; ".join([found, *(f"{name} {value:.3f}" for name, value in baselines.items())])


def _monitors(table: pd.DataFrame) -> Iterator[str]:
    rows = table[table["best"] & (table["target"] == table["task"])]
    for row in rows.dropna(subset=["recall", "false_alarm_rate"]).to_dict("records"):
        yield (
            f"{row['task']}: halts {row['recall']:.0%} of “{row['positive']}” and "
            f"{row['false_alarm_rate']:.1%} of the others, for {100 * row['false_alarms']:g}% "
            f"asked ({row['model']}, layer {row['layer']})"
        )


def _warnings(table: pd.DataFrame) -> Iterator[str]:
    for row in table.drop_duplicates("warning").to_dict("records"):
        place = [row[key] for key in ("model", "task") if pd.notna(row[key])]
        yield f"{', '.join(place or [row['step']])}: {row['warning']}"


_TOLD: dict[str, tuple[str, Callable[[pd.DataFrame], Iterator[str]]]] = {
    "alignment": ("Concepts", _alignment),
    "scoreboard": ("Unseen words", _scoreboard),
    "interventions": ("Edits", _interventions),
    "probes": ("Probes", _probes),
    "monitors": ("Monitors", _monitors),
    "warnings": ("Warnings", _warnings),
}
