"""In results/activations/, each forward pass has a folder, and each of its layers a store."""

from collections.abc import Iterable
from itertools import groupby
from pathlib import Path
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from conceptgrid.store.arrays import StoredArray

# A part is one file and the unit of resumption. Batches never cross parts, so the result is the
# same however the parts are spread over attempts and jobs.
PART_ROWS = 8192
CHUNK_ROWS = 1024
# The usual size of a part in the stores of the probes' pieces.
PIECES_IN_A_PART = 16_384

WORDS_FILE = "words.parquet"


def layer_path(folder: Path, layer: int) -> Path:
    return folder / f"layer-{layer:02d}.zarr"


def open_layer(folder: Path, layer: int) -> "StoredArray":
    from conceptgrid.store.arrays import StoredArray  # Planning needs the layout, not Zarr.

    return StoredArray(layer_path(folder, layer), "activations", output=folder)


def spell_layers(layers: Iterable[int]) -> str:
    """Spell the layers 0, 4, 5 and 6 as `0_4-6`, which stays short for a deep model."""
    runs = groupby(enumerate(sorted(layers)), key=lambda pair: pair[1] - pair[0])
    spans = ([layer for _, layer in run] for _, run in runs)
    return "_".join(f"{s[0]}-{s[-1]}" if len(s) > 1 else str(s[0]) for s in spans)


def parse_layers(spelled: str) -> tuple[int, ...]:
    spans = (span.split("-") for span in spelled.split("_"))
    return tuple(layer for s in spans for layer in range(int(s[0]), int(s[-1]) + 1))
