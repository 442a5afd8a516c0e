"""Sentence vectors for the baseline that the paper compares hidden states with."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq

from conceptgrid.engine.memo import Memo
from conceptgrid.errors import InputError
from conceptgrid.fingerprint import fingerprint
from conceptgrid.models.planned import PlannedModel, digest
from conceptgrid.models.source import ModelSource, model_files
from conceptgrid.store.atomic import read_json

Embed = Callable[[Sequence[str]], np.ndarray]
"""Gives (texts, width)."""
_MODULES = "modules.json"


def encoder_folder(source: ModelSource) -> Path:
    """The model's folder, with the subfolders in which an encoder keeps its pooling."""
    folder = source.folder()
    if not source.is_folder and not (
        (folder / _MODULES).exists() and all(map(Path.is_dir, _modules(folder)))
    ):
        # Without its list of modules, an encoder would take the mean, whatever it was trained with.
        files = source.listing()
        paths = tuple(f"{path.relative_to(folder)}/" for path in _modules(folder))
        source.fetch(file for file in files if file.startswith(paths))
    return folder


def plan_encoder(model: PlannedModel, memo: Memo) -> PlannedModel:
    """With a fingerprint that covers a folder's subfolders too."""
    files = {
        str(path.relative_to(folder)): digest(path, memo)
        for folder, _ in model.folders
        for module in _modules(folder)
        for path in model_files(module)
    }
    return replace(model, fingerprint=fingerprint(model.fingerprint, files)) if files else model


def _modules(folder: Path) -> list[Path]:
    """The subfolders that it lists. Normalising has no settings, so it has no files either."""
    listed = read_json(folder / _MODULES) if (folder / _MODULES).exists() else []
    return [folder / m["path"] for m in listed if m["path"] and "Normalize" not in m["type"]]


def from_model(source: ModelSource) -> Embed:
    from sentence_transformers import SentenceTransformer

    from conceptgrid.models.devices import pick_device

    folder, device = str(encoder_folder(source)), str(pick_device())
    model = SentenceTransformer(folder, device=device, local_files_only=True).float()
    return lambda texts: model.encode(list(texts), show_progress_bar=False)


def from_file(path: Path, needed: Sequence[str], listed_in: Path) -> Embed:
    """Vectors that the user computed. `listed_in` is the table that holds the `needed` texts."""
    try:
        table = pq.read_table(path, columns=["text", "vector"])
        vectors = np.stack(table["vector"].to_numpy()).astype(np.float32)
    except (OSError, ValueError, pa.ArrowException):
        raise InputError(
            f"{path}: needs to be a Parquet file with a column `text` and a column `vector` of "
            "lists of numbers, all of one length."
        ) from None
    if vectors.ndim != 2 or not np.isfinite(vectors).all():
        raise InputError(f"{path}: every `vector` has to be a list of finite numbers.")
    rows = {str(text).strip(): row for row, text in enumerate(table["text"].to_pylist())}
    if lacking := sum(text not in rows for text in needed):
        raise InputError(
            f"{path}: has no vector for {lacking:,} of {len(needed):,} texts. The baseline reads "
            f"what the probe reads, so embed the column `seen` of {listed_in} and add the rows."
        )
    return lambda texts: vectors[[rows[text] for text in texts]]
