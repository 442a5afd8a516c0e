"""Clusterings, autoencoders and profiles as releases 0.1.0 and 0.2.0 stored them.

A clustering had one concept for each row. An autoencoder's file held its codes beside its weights,
and its clustering gave latent 0 to a row in which none was active. A profile held prototypes.
"""

from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq

from conceptgrid.store.formats import check_format
from conceptgrid.store.parquet import read_columns
from conceptgrid.store.tensors import read_tensors

_WEIGHTS = ("encoder", "bias", "decoder", "centre", "threshold")
_SETTINGS = ("active", "centred", "by_piece", "scaling")
_PROTOTYPES = "prototypes.safetensors"

SparseRows = tuple[tuple[np.ndarray, np.ndarray, np.ndarray], tuple[int, int]]
"""The strengths, their units and the start of each row, as in CSR; and the shape."""


def is_clustering(path: Path) -> bool:
    """Say whether a fit's table is of the older kind. A damaged one is left to the usual reader."""
    try:
        return "units" not in pq.read_schema(path).names
    except (OSError, pa.ArrowException):
        return False


def read_older_clustering(path: Path) -> tuple[pa.Table, dict[str, Any], SparseRows]:
    """Read the table of a `clustering`, its provenance, and its codes."""
    table, provenance = read_columns(path, "clustering")
    if provenance.get("method") == "sae":
        return table, provenance, codes_of_autoencoder(path.with_suffix(".safetensors"))
    concepts, rows = table["concept"].to_numpy(), len(table)
    shape = (rows, int(concepts.max()) + 1)
    return table, provenance, ((np.ones(rows), concepts, np.arange(rows + 1)), shape)


def codes_of_autoencoder(path: Path) -> SparseRows:
    names = ("codes.data", "codes.indices", "codes.indptr", "bias")
    arrays, about = read_tensors(path, names)
    check_format("autoencoder", about, path)
    strengths, units, starts, bias = (arrays[name] for name in names)
    return (strengths, units, starts), (len(starts) - 1, len(bias))


def saved_autoencoder(path: Path) -> dict[str, Any]:
    """Give an `autoencoder` as today's dictionary of that kind saves itself."""
    arrays, about = read_tensors(path, _WEIGHTS)
    check_format("autoencoder", about, path)
    return arrays | {name: about.get(name) for name in _SETTINGS}


def upgraded_profile(about: dict[str, Any]) -> dict[str, Any]:
    """Give the description of a version 1 profile today's entries.

    Its words were always read alone. It has no `dictionary` file, unless it has an autoencoder.
    """
    source = about.get("source") or {"name": about["model"], "commit": about["commit"]}
    autoencoder = about.get("autoencoder")
    dictionary = autoencoder and f"../../{autoencoder}"
    reading: dict[str, Any] = {"unit": "word", "forms": [], "roles": None}
    return about | {"source": source, "dictionary": dictionary, "reading": reading}


def saved_prototypes(folder: Path, about: dict[str, Any]) -> dict[str, Any]:
    """Give the prototypes of a version 1 profile as today's dictionary of that kind saves them."""
    return read_tensors(folder / _PROTOTYPES)[0] | {"unit_length": about["unit_length"]}
