"""Result tables: a TSV that is safe to open in a spreadsheet, and an exact copy in Parquet."""

import csv
import re
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from conceptgrid.store.atomic import atomic

_FORMULA = re.compile(r"\s*[=+\-@]|[\t\r]")


def write_table(table: pd.DataFrame, path: Path) -> None:
    """Write `path`, a .tsv, and a .parquet beside it.

    In the TSV, text that a spreadsheet would run as a formula gets a leading apostrophe.
    """
    with atomic(path.with_suffix(".parquet")) as scratch:
        table.to_parquet(scratch, index=False)
    safe = table.copy()
    for name in table.select_dtypes(exclude=["number", "bool"]):
        safe[name] = table[name].astype(object).map(_as_text)
    safe = safe.rename(columns=_as_text)
    text = safe.to_csv(sep="\t", index=False, lineterminator="\n")
    if "\r" in text:  # Readers end a line there, yet the least quoting leaves it bare.
        text = safe.to_csv(sep="\t", index=False, lineterminator="\n", quoting=csv.QUOTE_NONNUMERIC)
    with atomic(path) as scratch:
        scratch.write_text(text, encoding="utf-8", newline="")


def read_table(path: Path) -> pd.DataFrame:
    """Read the exact copy of the table that `write_table` wrote to `path`."""
    return pd.read_parquet(path.with_suffix(".parquet"))


def _as_text(cell: object) -> object:
    return f"'{cell}" if isinstance(cell, str) and _FORMULA.match(cell) else cell


def rows_at(table: pd.DataFrame, place: Mapping[str, Any]) -> pd.DataFrame:
    """Return the rows that have all these values. An empty value matches an empty one."""
    kept = np.ones(len(table), bool)
    for name, value in place.items():
        kept &= np.asarray(
            table[name].isna() if pd.isna(value) else table[name].isin([value]), bool
        )
    return table[kept]
