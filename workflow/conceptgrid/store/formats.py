"""Format versions of what is stored. docs/reference/formats.md describes each kind."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any

from conceptgrid.errors import InputError

# Raise a version only together with a reader for the older ones.
VERSIONS = {
    "activations": 1,
    "words": 1,
    "import": 1,
    "tagger": 1,
    "codes": 1,
    "dictionary": 1,
    "dendrogram": 1,
    "features": 1,
    "probe": 2,
    "monitor": 2,
    "word probe": 1,
    "directions": 1,
    "profile": 2,
    "promoted tokens": 1,
    "names": 1,
    "held-out texts": 1,
    "training text": 1,
    "checkpoint": 1,
    "index shard": 1,
    "shard tags": 1,
    "index": 1,
    "contrasts": 1,
    "changes": 1,
    # These two are no longer written. store/older/ reads them.
    "clustering": 1,
    "autoencoder": 1,
}


def stamp(kind: str) -> dict[str, Any]:
    """Return the entries that mark a stored result's metadata as being of this kind."""
    return {"format": kind, "format_version": VERSIONS[kind]}


def check_format(kind: str, metadata: Mapping[str, Any], path: Path) -> None:
    version = metadata.get("format_version")
    if metadata.get("format") != kind or not isinstance(version, int):
        raise InputError(f"{path} is not in conceptgrid's {kind} format.")
    if version > VERSIONS[kind]:
        raise InputError(
            f"{path} has {kind} format version {version}, and this conceptgrid reads up to "
            f"version {VERSIONS[kind]}. Upgrade conceptgrid to open it."
        )
