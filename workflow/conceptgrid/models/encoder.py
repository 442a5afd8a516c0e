"""Sentence vectors for the baseline that the paper compares hidden states with."""

from collections.abc import Callable, Sequence
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq

from conceptgrid.errors import InputError
from conceptgrid.models.source import ModelSource
from conceptgrid.store.atomic import read_json

Embed = Callable[[Sequence[str]], np.ndarray]
"""Gives (texts, width)."""


def encoder_folder(source: ModelSource) -> Path:
    """The model's folder, with the subfolders in which an encoder keeps its pooling."""
    folder = source.folder()
    listed = folder / "modules.json"
    if source.is_folder or not listed.exists():
        return folder
    # Normalising has no settings, so it has no files either.
    paths = [each["path"] for each in read_json(listed) if "Normalize" not in each["type"]]
    if lacking := [f"{path}/*" for path in paths if not (folder / path).is_dir()]:
        from huggingface_hub import snapshot_download

        try:
            snapshot_download(source.name, revision=folder.name, allow_patterns=lacking)
        except Exception as error:  # The hub client passes on its HTTP library's errors.
            raise InputError(
                f"The sentence encoder {source.name!r} is not fully downloaded, and "
                f"fetching it failed ({type(error).__name__}). On a machine with network, run "
                "`conceptgrid run download` with the same config."
            ) from None
    return folder


def from_model(source: ModelSource) -> Embed:
    from sentence_transformers import SentenceTransformer

    model = SentenceTransformer(str(encoder_folder(source)), local_files_only=True).float()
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
