"""`--only KEY=VALUE`, which narrows a study to some cells of its grid."""

from collections.abc import Iterable, Mapping
from typing import Any, NoReturn

from conceptgrid.engine.coordinates import AXES
from conceptgrid.errors import InputError, suggest

# A probe that is no baseline has no value on that axis, and `classifier` names the baselines too.
_KEYS = [axis for axis in AXES if axis != "baseline"]


class Only:
    """A cell must have one of the values that are asked for, in each column that is named."""

    def __init__(self, given: Iterable[str] = ()) -> None:
        self.given, self.asked = list(given), dict[str, list[str]]()
        self._seen: dict[str, dict[str, None]] = {}
        for each in self.given:
            key, _, value = each.partition("=")
            if key not in _KEYS or not value:
                offer = f" {suggest(key, _KEYS)}" if value else ""
                raise InputError(f"--only takes KEY=VALUE, as in layer=6, not {each!r}.{offer}")
            self.asked.setdefault(key, []).append(value)

    def __str__(self) -> str:
        return " ".join(f"--only {each}" for each in self.given)

    def allows(self, columns: Mapping[str, Any]) -> bool:
        """Whether a cell with these columns may be asked for. It may have more columns."""
        own = {key: str(columns[key]) for key in self.asked if columns.get(key) is not None}
        for key, value in own.items():
            self._seen.setdefault(key, {})[value] = None
        return all(value in self.asked[key] for key, value in own.items())

    def takes(self, columns: Mapping[str, Any]) -> bool:
        """Whether a cell is asked for, given all its columns. It must have each that is named."""
        return self.allows(columns) and self.asked.keys() <= columns.keys()

    def require_known(self) -> None:
        for key, seen in self._seen.items():
            for value in set(self.asked[key]) - set(seen):
                raise InputError(
                    f"--only: no cell has {key}={value}. They have: {', '.join(seen)}."
                )

    def refuse(self) -> NoReturn:
        raise InputError(f"No cell of this study has all of {self}. Leave one out.")
