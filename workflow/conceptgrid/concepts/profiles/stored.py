"""A clustering's profile: how to assign new words to its concepts, and a profile of each."""

import json
from pathlib import Path
from typing import Any

import numpy as np
import safetensors.numpy

from conceptgrid.concepts.dictionaries.assignment import Assigner, Space
from conceptgrid.models.sources.source import ModelSource
from conceptgrid.store.atomic import atomic, damaged, read_json, write_json
from conceptgrid.store.formats import check_format, stamp

_ABOUT, _CONCEPTS, _ARRAYS = "profile.json", "concepts.json", "prototypes.safetensors"


def write_profile(
    folder: Path, assigner: Assigner, about: dict[str, Any], profiles: list[dict[str, Any]]
) -> None:
    space = assigner.space
    arrays = {name: getattr(assigner, name) for name in ("prototypes", "sizes", "concepts")}
    arrays |= {"centre": space.centre, "deviation": space.deviation}
    geometry = {"unit_length": space.unit_length, "reach": assigner.reach}
    with atomic(folder) as scratch:
        write_json(scratch / _ABOUT, stamp("profile") | geometry | about)
        (scratch / _CONCEPTS).write_text(json.dumps(profiles), encoding="utf-8")
        (scratch / _ARRAYS).write_bytes(safetensors.numpy.save(arrays))


def read_about(folder: Path) -> dict[str, Any]:
    about = read_json(folder / _ABOUT)
    check_format("profile", about, folder)
    return about


def source_of(about: dict[str, Any]) -> ModelSource:
    """The model that made the vectors, from a profile's description."""
    first_release = {"name": about["model"], "commit": about["commit"]}
    return ModelSource.from_json(about.get("source") or first_release)


def read_concept_profiles(folder: Path) -> list[dict[str, Any]]:
    return read_json(folder / _CONCEPTS)


def read_assigner(folder: Path, latents: bool = True) -> Any:
    """An `Assigner`; for an autoencoder, a `LatentAssigner` unless `latents` is false."""
    about = read_about(folder)
    try:
        arrays: dict[str, np.ndarray] = safetensors.numpy.load((folder / _ARRAYS).read_bytes())
    except (OSError, safetensors.SafetensorError):
        raise damaged(folder, f"{_ARRAYS} cannot be read") from None
    if latents and "autoencoder" in about:  # It needs SciPy, which planning does without.
        from conceptgrid.concepts.dictionaries.latents import LatentAssigner
        from conceptgrid.concepts.dictionaries.stored_autoencoders import read_coder

        coder = read_coder(folder.parents[1] / about["autoencoder"])
        return LatentAssigner(coder, arrays["concepts"], about["reach"])
    space = Space(about["unit_length"], arrays.pop("centre"), arrays.pop("deviation"))
    return Assigner(space, **arrays, reach=about["reach"])
