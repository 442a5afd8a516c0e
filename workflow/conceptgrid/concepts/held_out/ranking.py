"""Which clustering is the best, and how each stands against its baselines."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import pandas as pd

from conceptgrid.concepts.verdicts import interval

_BUT_THE_SEED = "model variant task labels pooling site layer algorithm clusters"


def best_rows(table: pd.DataFrame) -> pd.Series:
    """Mark one row of the scoreboard for each task and label set, without the test split.

    It is the first seed of the cell with the highest mean `validation_accuracy`. An untrained
    model is a control, and is chosen only where there is nothing else.
    """
    rows = table.dropna(subset="validation_accuracy")
    means = rows.groupby(_BUT_THE_SEED.split())["validation_accuracy"].transform("mean")
    ranks = means + (rows["variant"] != "untrained")
    chosen = ranks.groupby([rows["task"], rows["labels"]]).idxmax()
    return pd.Series(table.index.isin(chosen), table.index)


def against_baselines(row: dict[str, Any], baselines: Sequence[dict[str, Any]]) -> dict[str, str]:
    """Name the baselines that a clustering `beats`, `ties` and is `beaten_by` in accuracy.

    A tie is a difference whose 95% interval, by a paired bootstrap, holds 0.
    """
    found: dict[str, list[str]] = {}
    for other in baselines if "resamples" in row else ():
        same_draw = all(other.get(key, row[key]) == row[key] for key in ("clusters", "seed"))
        # The control task is scored on tags of its own.
        if same_draw and "resamples" in other and other["baseline"] != "control-task":
            low, high = interval(np.subtract(row["resamples"], other["resamples"]))
            outcome = "beats" if low > 0 else "beaten_by" if high < 0 else "ties"
            found.setdefault(outcome, []).append(other["baseline"])
    return {outcome: ", ".join(names) for outcome, names in found.items()}
