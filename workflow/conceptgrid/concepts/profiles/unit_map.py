"""Where each unit of a dictionary lies on the map, and which units are its neighbours."""

from dataclasses import dataclass
from typing import Any, Self

import numpy as np

from conceptgrid.cluster.codes import NO_UNIT
from conceptgrid.cluster.dictionary import FittedDictionary
from conceptgrid.concepts.profiles.neighbours import nearest_others


@dataclass(frozen=True)
class UnitMap:
    """It has all the units that can be active, since an index finds some that no fitted row has.

    The arrays have a row for every unit. That of a unit which cannot be active is NaN or -1.
    """

    places: np.ndarray
    """(units, 2) coordinates from -1 to 1."""
    neighbours: np.ndarray
    """(units, few) the nearest other units, the nearest first."""
    distances: np.ndarray
    """(units, few) how far their positions are."""

    @classmethod
    def of(cls, dictionary: FittedDictionary) -> Self:
        from conceptgrid.concepts.profiles.layout import lay_out

        units = dictionary.possible_units
        positions = _positions(dictionary, units)
        nearest, distances = nearest_others(positions)
        places = np.full((dictionary.n_units, 2), np.nan, np.float32)
        places[units] = lay_out(positions, nearest)
        return cls._linking(places, units, nearest, distances)

    def among(self, units: np.ndarray, dictionary: FittedDictionary) -> Self:
        """Return the same map, in which only some ascending units are each other's neighbours."""
        if np.array_equal(units, dictionary.possible_units):
            return self
        return self._linking(self.places, units, *nearest_others(_positions(dictionary, units)))

    def record(self, unit: int, among: np.ndarray | None = None) -> dict[str, Any]:
        """Give a profile's `nearest` and `place`. The (units,) mask `among` may be listed."""
        pairs = zip(self.neighbours[unit].tolist(), self.distances[unit].tolist(), strict=True)
        return {
            "nearest": [
                [other, float(f"{gap:.3g}")]
                for other, gap in pairs
                if other != NO_UNIT and (among is None or among[other])
            ],
            "place": [round(each, 3) for each in self.places[unit].tolist()],
        }

    @classmethod
    def _linking(
        cls, places: np.ndarray, units: np.ndarray, nearest: np.ndarray, gaps: np.ndarray
    ) -> Self:
        """Make a map from what `nearest_others` found for the positions of some units."""
        neighbours = np.full((len(places), nearest.shape[1]), NO_UNIT, np.int32)
        distances = np.full(neighbours.shape, np.nan, np.float32)
        neighbours[units], distances[units] = units[nearest], gaps
        return cls(places, neighbours, distances)


def _positions(dictionary: FittedDictionary, units: np.ndarray) -> np.ndarray:
    positions = dictionary.positions
    return positions if len(units) == len(positions) else positions[units]
