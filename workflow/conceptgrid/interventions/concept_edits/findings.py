"""What a study found by editing its models, and the order in which it ranks edited concepts."""

from collections.abc import Iterator
from typing import Any

import pandas as pd

from conceptgrid.concepts.reports.findings import name_sentences
from conceptgrid.concepts.verdicts import ABOVE, FEWEST_CASES, TOO_FEW
from conceptgrid.engine.coordinates import cell_in_words, concept_axes_but
from conceptgrid.engine.findings import Aside, Finding, sentence
from conceptgrid.interventions.concept_edits.amounts import as_asked, steering_in_words
from conceptgrid.interventions.concept_edits.reports import least_excess

COMPARABLE = ["model", "task", "variant", "kind", "strength", "budget"]
"""Rows that agree in these have the same measure, whatever their layer and method are."""
ERASE = "erase"


def rankings(table: pd.DataFrame) -> list[pd.DataFrame]:
    """Divide the table into comparable rows, each with its `bound`, and the highest first."""
    table = table.assign(bound=[least_excess(row) for row in table.to_dict("records")])
    keys = [column for _, column in as_asked(table)[COMPARABLE].items()]
    groups = table.astype({"bound": float}).groupby(keys, sort=False, dropna=False)
    return [rows.sort_values("bound", ascending=False, kind="stable") for _, rows in groups]


def ranking_place(rows: pd.DataFrame) -> dict[str, Any]:
    """Return the values that the rows of one ranking share, with None for an empty one."""
    first = as_asked(rows[:1])[COMPARABLE].to_dict("records")[0]
    return {str(axis): None if pd.isna(value) else value for axis, value in first.items()}


def of_edits(table: pd.DataFrame, names: pd.DataFrame) -> Iterator[Finding]:
    """Yield one for each ranking of concepts. `names` is the table concept_names."""
    for rows in rankings(table[table["kind"] != ERASE]):
        yield _of_concepts(rows, names)


def of_erasure(table: pd.DataFrame) -> Iterator[Finding]:
    for rows in rankings(table[table["kind"] == ERASE]):
        for _, own in rows.dropna(subset="effect").groupby("labels", sort=False):
            yield _of_label_set(own)


def _of_concepts(rows: pd.DataFrame, names: pd.DataFrame) -> Finding:
    first, judged = rows.iloc[0], rows[rows["verdict"].notna() & (rows["verdict"] != TOO_FEW)]
    above = judged[judged["verdict"] == ABOVE]
    if first["kind"] == "ablate":
        edit, outcome = "removal", "hurts the model more than random edits do"
    else:
        edit = f"steering {steering_in_words(first)}"
        measure = first["measure"].replace(" its ", " their ")
        outcome = f"raises the {measure} more than other directions do"
    claim = f"For {len(above):,} of {len(judged):,} concepts, {edit} {outcome}."
    details = list[str | Aside]()
    if judged.empty:
        claim = sentence(f"{edit} could not be judged for any of the {len(rows):,} concepts")
        details.append(f"A verdict takes {FEWEST_CASES} held-out sentences, texts or groups.")
    elif few := len(rows) - len(judged):
        details.append(f"Another {few:,} had too few cases for a verdict.")
    if first["kind"] == "steer" and first["strength"] < 0:
        details.append("A negative strength should lower it, which the verdicts do not test.")
    if pd.notna(first["budget"]):
        details.append(_of_strengths(rows))
    cells = len(rows[rows.columns.intersection(concept_axes_but())].drop_duplicates())
    if len(above):
        details += _clearest(above.iloc[0], names, has_one_cell=cells == 1)
    where = cell_in_words(first) if cells == 1 else f"{_model(first)}, {cells:,} dictionaries"
    return Finding(first["task"], claim, details, where, "edits", ranking_place(rows))


def _of_strengths(rows: pd.DataFrame) -> str:
    """Tell which strengths were chosen, and how well the budget held on the held-out text."""
    low, high = (f"{each:.2g}" for each in (rows["strength"].min(), rows["strength"].max()))
    chosen = f"The strength is {low}" if low == high else f"Strengths run from {low} to {high}"
    return f"{chosen}, and the median damage on held-out text is {rows['kl'].median():.2g} nats."


def _clearest(row: pd.Series, names: pd.DataFrame, has_one_cell: bool) -> Iterator[Aside]:
    cell = "" if has_one_cell else f" (layer {row['layer']}, {row['algorithm']})"
    yield Aside(
        f"The clearest, picked on this same text, is concept {row['concept']}{cell}. "
        f"The {row['measure']} changes by {_effect(row)}, against {row['control']:+z.3f} under "
        "its control."
    )
    yield from (Aside(x) if isinstance(x, str) else x for x in name_sentences(row, names))


def _of_label_set(rows: pd.DataFrame) -> Finding:
    """Tell of the layer in which erasing one label set hurts the model most clearly."""
    losses = rows[rows["measure"].str.contains("loss")]
    probed = rows[rows["measure"].str.contains("held-out")]
    first, details = (losses if len(losses) else rows).iloc[0], list[str | Aside]()
    tags = f"the {first['labels']} tags"
    claim = f"What erasing {tags} does to the model could not be measured on held-out words."
    if len(losses):
        claim = (
            f"Erasing {tags} changes the {first['measure']} by {_effect(first)}, against "
            f"{first['control']:+z.3f} for shuffled tags."
        )
    same = (probed[axis] == first[axis] for axis in ("layer", "pooling", "site"))
    for row in probed[pd.concat(same, axis=1).all(axis=1)].head(1).to_dict("records"):
        probe = (
            f"On held-out words, a fresh probe for them is then {_from_chance(row['effect'])}. "
            f"With shuffled tags erased, it is {_from_chance(row['control'])}."
        )
        # An erasure that leaves the tags readable is a doubt about the claim.
        details.append(probe if row["effect_low"] > 0 or losses.empty else Aside(probe))
    most = f", the clearest of {len(losses):,} on this same text" if len(losses) > 1 else ""
    where = f"{_model(first)}, layer {first['layer']}{most}"
    return Finding(first["task"], claim, details, where, "edits", ranking_place(rows))


def _model(row: Any) -> str:
    return row["model"] if row["variant"] == "base" else f"{row['variant']} {row['model']}"


def _from_chance(excess: float) -> str:
    """Put an accuracy less that of chance into words."""
    if not (points := round(100 * excess, 1)):
        return "at chance"
    return f"{abs(points):.1f} points {'above' if points > 0 else 'below'} chance"


def _effect(row: Any) -> str:
    """Return an effect such as "+0.512 nats (0.401 to 0.640)"."""
    effect = f"{row['effect']:+z.3f} nats"
    if pd.isna(row["effect_low"]):
        return effect
    return f"{effect} ({row['effect_low']:z.3f} to {row['effect_high']:z.3f})"
