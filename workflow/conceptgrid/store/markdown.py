"""Tables in Markdown, in which users' text stays text."""

import re
from numbers import Integral
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    import pandas as pd

_MARKUP = re.compile(r"[\\`*_\[\]<>|&~$@]|(?<=:)/|(?<=www)\.")
_FIGURES = re.compile(r"[\d.,/() ]*(to[\d.,/() ]*)?")


def markdown_table(table: "pd.DataFrame") -> str:
    columns = [[_cell(value) for value in table[name]] for name in table]
    rule = ["---:" if all(map(_FIGURES.fullmatch, cells)) else "---" for cells in columns]
    lines = [list(map(_cell, table.columns)), rule, *zip(*columns, strict=True)]
    return "".join(f"| {' | '.join(line)} |\n" for line in lines)


def _cell(value: object) -> str:
    import pandas as pd  # Planning does without it.

    if pd.isna(value):
        return ""
    if isinstance(value, Integral):
        return f"{value:,}"
    return escaped(str(value))


def escaped(text: str) -> str:
    return _MARKUP.sub(r"\\\g<0>", " ".join(text.split()))
