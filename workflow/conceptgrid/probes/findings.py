"""The closing summary's lines on probes and monitors, made from their tables."""

from collections.abc import Iterator, Mapping
from typing import Any

import pandas as pd

from conceptgrid.corpus.records import SPLITS
from conceptgrid.probes.comparing import FEWEST_GROUPS, VERDICTS
from conceptgrid.probes.tables import PLACE, best_on_validation, best_probes

Row = Mapping[Any, Any]

_MUCH = 0.1
"""From this share of a task's texts on, the summary tells of those that are left out."""
_ASKED_FOR = r"beyond|a keyword|of the words|label_map|to balance|fewer than"
_WORDS = {"ties": "ties at", "beaten_by": "wins with"}


def of_probes(table: pd.DataFrame) -> Iterator[str]:
    for best in best_probes(table).to_dict("records"):
        rows = _same(table, best, PLACE[:3])
        split = "test" if (rows["split"] == "test").any() else "validation"
        chosen = ", chosen on these texts" if split == "validation" else ""
        place = f"{best['model']}, layer {best['layer']}, {best['classifier']}{chosen}"
        yield _scores(best["task"], f"{split} accuracy", place, best, rows[rows["split"] == split])


def of_transfer(table: pd.DataFrame, probes: pd.DataFrame) -> Iterator[str]:
    """Tell of the best probe among those that were scored on other tasks."""
    scored = probes[probes["baseline"].isna()].merge(table[PLACE].drop_duplicates())
    for best in best_on_validation(scored, ["model", "task"]).to_dict("records"):
        place = f"{best['model']}, layer {best['layer']}, {best['classifier']}"
        for target, rows in _same(table, best, PLACE[:3]).groupby("target", sort=False):
            line = _scores(f"{best['task']} on {target}", "accuracy", place, best, rows)
            texts, known = rows["texts"].iloc[0], rows["overlap"].iloc[0]
            if known >= _MUCH * (texts + known):
                line += f"; {known:,} of {texts + known:,} texts left out, as the probe knew them"
            yield line


def of_monitors(table: pd.DataFrame) -> Iterator[str]:
    """Tell of the best monitors, at the first rate of false alarms that was asked for."""
    table = table[table["false_alarms"] == table["false_alarms"].iloc[0]]
    for row in table[table["best"]].to_dict("records"):
        what = row["task"] if row["target"] == row["task"] else f"{row['task']} on {row['target']}"
        halted = {f"“{row['positive']}”": row["recall"], "the others": row["false_alarm_rate"]}
        shares = [f"{share:.1%} of {name}" for name, share in halted.items() if pd.notna(share)]
        chosen = ", chosen on these texts" if row["split"] == "validation" else ""
        parts = [
            f"{what}: halts {' and '.join(shares)}, for {100 * row['false_alarms']:g}% asked "
            f"({row['model']}, layer {row['layer']}{chosen})"
        ]
        counts = [(_groups(row, label), row[f"{label}s"]) for label in ("positive", "negative")]
        groups, texts = min(each for each in counts if each[0])
        if groups < FEWEST_GROUPS:
            cases = "texts" if groups == texts else "groups"
            parts.append(f"a label has only {groups} {cases}, so no verdict")
        else:
            parts += _monitor_verdicts(row, _same(table, row, ["model", "task", "target", "seed"]))
        yield "; ".join(parts)


def of_texts(table: pd.DataFrame) -> Iterator[str]:
    """Tell of texts that were cut short, read in windows, or left out without a key for it."""
    told = set()
    for (_, task, features), rows in table.groupby(PLACE[:3], sort=False):
        counts = rows.groupby("what", sort=False)["texts"].sum()
        used, names = counts[counts.index.isin(SPLITS)].sum(), counts.index.str
        skipped = counts[names.contains("texts") & ~names.contains(r"\(kept\)|set aside")]
        lost = skipped[~skipped.index.str.contains(_ASKED_FOR)]
        # Most are lost before a sample is taken, so they are a share of the whole.
        read, lines = used + skipped.sum(), []
        if lost.sum() >= _MUCH * read:
            lines.append(
                f"{task}: {lost.sum():,} of {read:,} texts were left out, most as “{lost.idxmax()}”"
            )
        if cut := counts[names.contains("read only in part")].sum():
            lines.append(f"{task}: {cut:,} of {used:,} texts were cut short")
        for what, count in counts[names.startswith("test texts of ")].items():
            lines.append(
                f"{task}: {count:,} {what}".replace(" cut short (kept)", " were cut short")
            )
        if long := counts[names.contains("read in windows")].sum():
            lines.append(
                f"{task}: {long:,} of {used:,} texts were too long for the model to see at once, "
                "and were read in overlapping windows"
            )
        yield from (f"{line} ({features})" for line in lines if line not in told)
        told.update(lines)


def outcomes(row: Row) -> dict[str, str]:
    """Return which of `VERDICTS` holds for each baseline that a row was compared with."""
    return {name: key for key in VERDICTS if pd.notna(row[key]) for name in row[key].split(", ")}


def rivals(accuracies: pd.Series, outcomes: Mapping[str, str]) -> list[str]:
    """Return the most accurate baseline that wins, or else that ties, if there is one."""
    for outcome in ("beaten_by", "ties"):
        if names := [name for name in accuracies.index if outcomes.get(name) == outcome]:
            return [str(accuracies[names].idxmax())]
    return []


def beside(name: str, accuracy: float, outcome: str | None) -> str:
    """Return a phrase such as "tfidf wins with 0.950"."""
    return " ".join(filter(None, [name, _WORDS.get(outcome or ""), f"{accuracy:.3f}"]))


def _same(table: pd.DataFrame, row: Row, keys: list[str]) -> pd.DataFrame:
    return table.merge(pd.DataFrame([row])[keys])


def _scores(what: str, measure: str, place: str, best: Row, rows: pd.DataFrame) -> str:
    """Tell a probe's means over its seeds. `rows` also holds its baselines, on the same texts."""
    own = _same(rows[rows["baseline"].isna()], best, PLACE)
    means, first = own[["accuracy", "auroc", "auroc_low", "auroc_high"]].mean(), own.iloc[0]
    auroc = f", AUROC {means['auroc']:.3f}" if pd.notna(means["auroc"]) else ""
    parts = [f"{what}: {means['accuracy']:.3f} {measure}{auroc} ({place})"]
    if first["groups"] < FEWEST_GROUPS:
        cases = "texts" if first["groups"] == first["texts"] else "groups"
        parts.append(f"only {first['groups']} {cases}, so no verdict")
    elif means["auroc_high"] < 0.5:
        parts.append("worse than chance")
    elif means["auroc_low"] <= 0.5:
        parts.append("no better than chance")
    baselines = rows[rows["baseline"].notna()].groupby("classifier")["accuracy"].mean()
    found = outcomes(first.to_dict())
    for name in rivals(baselines, found) or baselines.nlargest(1).index:
        parts.append(beside(name, baselines[name], found.get(name)))
    return "; ".join(parts)


def _groups(row: Row, label: str) -> int:
    """Return how many independent "positive" or "negative" cases a monitor was tried on."""
    return row.get(f"{label}_groups", row[f"{label}s"])


def _monitor_verdicts(row: Row, rows: pd.DataFrame) -> Iterator[str]:
    asked, rate = row["false_alarms"], row["false_alarm_rate"]
    # The threshold comes from a sample too, so both counts add to the rate's variance.
    variance = asked * (1 - asked) * (1 / max(_groups(row, "negative"), 1) + 1 / row["calibration"])
    if rate > asked + 2 * variance**0.5:
        yield "more false alarms than asked for"
    if row["recall"] <= rate:
        yield "no better than chance"
    for other in rows[rows["baseline"].notna()].dropna(subset="recall").to_dict("records"):
        if other["recall"] >= row["recall"]:
            alarms = other["false_alarm_rate"]
            cost = f", and {alarms:.1%} of the others" if pd.notna(alarms) else ""
            amount = "more" if other["recall"] > row["recall"] else "as many"
            yield f"{other['baseline']} halts {amount}: {other['recall']:.1%}{cost}"
