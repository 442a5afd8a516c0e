"""Whether a probe is more accurate than its baselines, by a paired bootstrap."""

from collections import defaultdict
from collections.abc import Hashable
from typing import Any

import numpy as np

from conceptgrid.probes.metrics import RESAMPLES

FEWEST_GROUPS = 10
"""No verdict rests on fewer independent texts."""
VERDICTS = ("beats", "ties", "beaten_by")


class Comparison:
    """The answers of some probes and baselines on the same texts."""

    def __init__(self, units: np.ndarray) -> None:
        """`units` (texts,) numbers each text's group."""
        self._units = np.unique(units, return_inverse=True)[1]
        self.groups = int(self._units.max()) + 1
        self._right: dict[Hashable, list[np.ndarray]] = defaultdict(list)
        self._baselines: dict[str, Hashable] = {}

    def add(self, columns: dict[str, Any], right: np.ndarray) -> None:
        """Add one cell of the grid. `right` (texts,) says which of its answers are right."""
        self._right[_key(columns)].append(np.bincount(self._units, right))
        if columns["baseline"]:
            self._baselines[columns["classifier"]] = _key(columns)

    def verdicts(self, columns: dict[str, Any]) -> dict[str, str]:
        """Name the baselines that a probe beats, ties and is beaten by, on average over seeds."""
        if columns["baseline"] or self.groups < FEWEST_GROUPS:
            return {}
        own, names = np.mean(self._right[_key(columns)], axis=0), defaultdict(list)
        for name, key in self._baselines.items():
            names[verdict(own - np.mean(self._right[key], axis=0))].append(name)
        return {outcome: ", ".join(some) for outcome, some in names.items()}


def verdict(gains: np.ndarray) -> str:
    """Return one of `VERDICTS`, by whether the 95% interval of the total gain excludes 0.

    `gains` is (groups,), and says how many more texts of each group the probe gets right.
    """
    values, counts = np.unique(gains.round(9), return_counts=True)
    samples = np.random.default_rng(0).multinomial(len(gains), counts / len(gains), RESAMPLES)
    low, high = np.quantile(samples @ values, [0.025, 0.975])
    return "beats" if low > 0 else "beaten_by" if high < 0 else "ties"


def _key(columns: dict[str, Any]) -> Hashable:
    return columns["layer"], columns["classifier"], columns["baseline"]
