"""How a text becomes features. A saved probe carries its recipe."""

from collections.abc import Iterable
from dataclasses import asdict, dataclass, replace
from typing import Any

import numpy as np

from conceptgrid.models.text.views import View


@dataclass(frozen=True)
class Recipe:
    """Says which states of a text a classifier is given."""

    kind: str
    """For whole texts: mean, max, last or pieces. For windows: rollout, rollout-full or
    single-pass."""
    layers: tuple[int, ...]
    """The layers, in ascending order. Features of whole texts have only one."""
    keep: str = "start"
    max_pieces: int | None = None
    window: int | None = None
    passes: int = 1
    forms: tuple[str, ...] = ("text",)
    """The forms of text that the probe was trained on, as keys of `content.FORMS`."""
    legacy: bool = False
    """Whether whole texts are read as conceptgrid 0.2.0 read them. See `View`."""

    @property
    def view(self) -> View:
        if self.window is None:
            return View(False, self.max_pieces, self.keep, self.legacy)
        # One pass through one layer, less its last position, never sees the window's last piece.
        blind = self.passes == 1 and len(self.layers) == 1 and self.kind != "rollout-full"
        return View(True, self.window - 1 if blind else self.window, self.keep)

    @property
    def positions(self) -> dict[int, int]:
        """For each layer of a window, how many of its positions a pass contributes."""
        assert self.window is not None
        short = None if self.kind == "rollout-full" else self.layers[-1]
        return {layer: self.window - 1 if layer == short else self.window for layer in self.layers}

    @property
    def rows(self) -> list[tuple[int, int, int]]:
        """The pass, layer and position of each row of a window's features."""
        return [
            (number, layer, position)
            for number in range(self.passes)
            for layer, count in self.positions.items()
            for position in range(count)
        ]

    def to_json(self) -> dict[str, Any]:
        found = asdict(self) | {"layers": list(self.layers), "forms": list(self.forms)}
        for key in ("forms", "legacy"):  # Results that were stored without them keep their names.
            if getattr(self, key) == getattr(Recipe, key):
                del found[key]
        return found

    @classmethod
    def from_json(cls, given: dict[str, Any]) -> "Recipe":
        read = cls(**given)
        return replace(read, layers=tuple(read.layers), forms=tuple(read.forms))


def pool(pieces: np.ndarray, kind: str) -> np.ndarray:
    """Pool a text's (pieces, width) states to (1, width). The kind `pieces` leaves them alone."""
    if kind == "pieces":
        return pieces
    if kind == "last":
        return pieces[-1:].copy()
    return getattr(pieces, kind)(axis=0, keepdims=True)


def pool_blocks(blocks: Iterable[np.ndarray], kind: str) -> np.ndarray:
    """Pool a text's consecutive (pieces, width) blocks to (1, width), holding one at a time."""
    pooled, sizes = zip(*((pool(block, kind), len(block)) for block in blocks), strict=True)
    if kind == "mean":
        return np.average(pooled, axis=0, weights=sizes).astype(np.float32)
    return pool(np.concatenate(pooled), kind)
