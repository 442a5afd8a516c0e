"""Safetensors files that carry their format version and some settings."""

import json
from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import Any

import numpy as np
import safetensors.numpy

from conceptgrid.store.atomic import atomic, damaged
from conceptgrid.store.formats import stamp


def write_tensors(
    path: Path, kind: str, arrays: Mapping[str, np.ndarray], metadata: Mapping[str, Any]
) -> None:
    ordered = {name: np.require(array, requirements="C") for name, array in arrays.items()}
    described = {"conceptgrid": json.dumps({**stamp(kind), **metadata})}
    with atomic(path) as scratch:
        scratch.write_bytes(safetensors.numpy.save(ordered, described))


def read_tensors(
    path: Path, only: Iterable[str] | None = None
) -> tuple[dict[str, np.ndarray], dict[str, Any]]:
    """Read the arrays of a file, or `only` some, and its metadata. The caller checks the format."""
    try:
        with safetensors.safe_open(path, "numpy") as file:
            metadata = json.loads((file.metadata() or {}).get("conceptgrid", "{}"))
            names = file.keys() if only is None else only
            return {name: file.get_tensor(name) for name in names}, metadata
    except (OSError, safetensors.SafetensorError) as error:
        raise damaged(path, str(error).rstrip(".")) from None
