"""Windows in a quarter of the space.

A row of layer 0 is its piece's vector plus its position's, so the pieces' ids stand for those rows.
The other layers are kept in float16.
"""

from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np
import safetensors.numpy

from conceptgrid.activations.recipe import Recipe
from conceptgrid.errors import InputError
from conceptgrid.store.arrays import StoredArray
from conceptgrid.store.atomic import damaged

if TYPE_CHECKING:
    from conceptgrid.models.runtime import Runtime

ROWS, IDS, EMBEDDINGS = "rows.zarr", "ids.zarr", "embeddings.safetensors"


def embedded(recipe: Recipe) -> np.ndarray:
    """Return a (rows,) mask of the rows that ids stand for: layer 0, unless it is the only one."""
    return np.array([layer == 0 and len(recipe.layers) > 1 for _, layer, _ in recipe.rows])


def write_embeddings(folder: Path, runtime: "Runtime", window: int) -> None:
    """Store layer 0 of each position, and of each piece that the windows in `folder` have."""
    import torch

    def states(ids: np.ndarray) -> np.ndarray:
        parts = (runtime.states(part, None, [0])[0] for part in torch.tensor(ids).split(1024))
        return torch.cat([part.float().cpu() for part in parts]).numpy()

    windows = StoredArray(folder / IDS, "features")[:].astype(np.int64)
    ids, first = np.unique(windows), windows[:8, :window]
    pieces = states(ids[:, None])[:, 0]
    moved = states(first) - pieces[np.searchsorted(ids, first)]
    if np.abs(moved - moved[0]).max() > 0.02 * np.abs(pieces).max():
        raise InputError(
            f"Layer 0 of {runtime.model.name_or_path!r} is not a piece's vector plus a position's, "
            "so its windows cannot be compact. Remove `storage`."
        )
    arrays = {"ids": ids, "pieces": pieces, "positions": moved[0]}
    safetensors.numpy.save_file({k: v.copy() for k, v in arrays.items()}, folder / EMBEDDINGS)


class CompactWindows:
    """A compact store. A slice of it gives (texts, rows, width), as that of a full store does."""

    def __init__(self, folder: Path) -> None:
        self._rows, self._ids = (StoredArray(folder / n, "features", folder) for n in (ROWS, IDS))
        recipe = Recipe.from_json(self._rows.attributes["recipe"])
        try:
            self._known = safetensors.numpy.load_file(folder / EMBEDDINGS)
        except safetensors.SafetensorError as error:
            raise damaged(folder, f"{EMBEDDINGS}: {error}") from None
        self._embedded = embedded(recipe)
        self._passes, _, self._positions = np.array(recipe.rows)[self._embedded].T
        self.shape = (len(self._rows), len(recipe.rows), self._rows.shape[-1])

    def __len__(self) -> int:
        return self.shape[0]

    def __getitem__(self, texts: slice) -> np.ndarray:
        ids = self._ids[texts].astype(np.int64)[:, self._passes + self._positions]
        values = np.empty((len(ids), *self.shape[1:]), np.float32)
        values[:, ~self._embedded] = self._rows[texts]
        pieces = self._known["pieces"][np.searchsorted(self._known["ids"], ids)]
        values[:, self._embedded] = pieces + self._known["positions"][self._positions]
        return values
