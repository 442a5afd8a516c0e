"""Lists that were saved as text, as pandas and `datasets` write them into the cells of a CSV."""

import ast
import json
import re
import warnings
from collections.abc import Sequence
from typing import Any

_ITEM = re.compile(r"""'(?:[^'\\\n]|\\.)*+'|"(?:[^"\\\n]|\\.)*+"|-?[0-9][0-9.]*+|None|null""")
# NumPy leaves out the commas.
_LIST = re.compile(rf"\s*+\[\s*+(?:(?:{_ITEM.pattern}),?\s*+)*+\]\s*+")


def are_lists(column: Sequence[Any]) -> bool:
    return bool(column) and all(isinstance(cell, str) and _LIST.fullmatch(cell) for cell in column)


def parse(cell: Any) -> list[str | None]:
    """Return the items of a list as Python, NumPy or JSON prints it.

    Anything else raises a ValueError.
    """
    if not are_lists([cell]):
        raise ValueError(cell)
    return [_item(item) for item in _ITEM.findall(cell)]


def _item(item: str) -> str | None:
    if item[0] not in "'\"":
        return None if item in ("None", "null") else item
    if "\\" not in item:
        return item[1:-1]
    try:
        return str(json.loads(item))
    except ValueError:
        with warnings.catch_warnings(action="error"):
            try:
                return str(ast.literal_eval(item))
            except SyntaxError:
                raise ValueError(item) from None
