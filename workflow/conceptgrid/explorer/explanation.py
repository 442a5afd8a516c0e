"""Explains new text by a finished study's concepts."""

import os
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any
from urllib.parse import quote, urlencode

import numpy as np
import pandas as pd

from conceptgrid.concepts.autoencoders.latents import LatentAssigner, pooled_codes
from conceptgrid.concepts.stored.profiles import (
    read_about,
    read_assigner,
    read_portraits,
    source_of,
)
from conceptgrid.concepts.tables import with_site
from conceptgrid.engine.job import RESULTS
from conceptgrid.errors import InputError, suggest
from conceptgrid.store.tables import read_table

AXES = ("model", "task", "variant", "pooling", "site", "algorithm", "clusters", "seed")
_TABLE = Path("tables", "assignment.parquet")
# Half-precision stores and other hardware stay well within this share of a vector's length.
_SAME_MODEL = {"float32": 0.01, "float16": 0.03, "bfloat16": 0.1}


@dataclass(frozen=True)
class Chosen:
    """The clusterings of a study that differ only in their layer."""

    folder: Path
    place: dict[str, Any]
    layers: pd.DataFrame
    """Their rows of the assignment table."""
    others: dict[str, list[Any]]
    """What else there is, on each axis where the first value was taken."""


def choose(study: str | None, asked: Mapping[str, Any], layers: Sequence[int]) -> Chosen:
    """Where `asked` has None, the value that the config lists first."""
    folder = _study_folder(study)
    rows, others = with_site(read_table(folder / _TABLE)), {}
    place: dict[str, Any] = {}
    # What was asked for comes first, so that a default can never rule it out.
    for axis in sorted(AXES, key=lambda axis: asked[axis] is None):
        known = list(dict.fromkeys(rows[axis].tolist()))
        place[axis] = known[0] if asked[axis] is None else asked[axis]
        if place[axis] not in known:
            offer = suggest(str(asked[axis]), map(str, known))
            raise InputError(f"--{axis}: {folder} has no concepts for {asked[axis]!r}. {offer}")
        if asked[axis] is None and known[1:]:
            others[axis] = known[1:]
        rows = rows[rows[axis] == place[axis]]
    held = sorted(rows["layer"].tolist())
    wanted = {held[layer] if -len(held) <= layer < 0 else layer for layer in layers or held}
    if missing := wanted - set(held):
        raise InputError(
            f"--layer: layer {min(missing)} was not clustered. "
            f"Choose from: {', '.join(map(str, held))}."
        )
    rows = rows[rows["layer"].isin(wanted)].sort_values("layer")
    return Chosen(folder, {axis: place[axis] for axis in AXES}, rows, others)


def explain(choice: Chosen, sentences: Sequence[list[str]], remote_code: bool) -> dict[str, Any]:
    """The explanation as JSON. docs/explorer.md describes it."""
    profiles = {row["layer"]: Path(row["profile"]) for row in choice.layers.to_dict("records")}
    model, vectors = _vectors(choice, profiles, sentences, remote_code)
    names = with_site(read_table(choice.folder / "tables" / "concept_names.tsv"))
    names = names.merge(pd.DataFrame([choice.place])).drop_duplicates(["layer", "concept"])
    named = names.set_index(["layer", "concept"])["name"].to_dict()
    words: list[dict[str, Any]] = [{"word": w, "layers": []} for words in sentences for w in words]
    for layer, profile in profiles.items():
        typical = {each["concept"]: each["typical_words"] for each in read_portraits(profile)}
        assigner, codes = read_assigner(profile), []
        if isinstance(assigner, LatentAssigner) and assigner.coder.by_piece:
            codes = [pooled_codes(assigner.coder, model, sentences, layer, choice.place["pooling"])]
        found = assigner.assign(vectors[layer], *codes)
        for word, concept, confidence, far in zip(
            words, found.concept.tolist(), found.confidence.tolist(), found.far, strict=True
        ):
            word["layers"].append(
                {
                    "layer": layer,
                    "concept": concept,
                    "name": named[layer, concept],
                    "typical_words": typical[concept],
                    "confidence": round(confidence, 3),
                    "far": bool(far),
                }
            )
    each_word, agreement = iter(words), choice.layers[["layer", "agreement", "left_out_agreement"]]
    return choice.place | {
        "layers": agreement.astype(object).where(agreement.notna(), None).to_dict("records"),
        "sentences": [{"words": [next(each_word) for _ in sentence]} for sentence in sentences],
    }


def as_page(explanation: dict[str, Any], choice: Chosen, path: Path) -> str:
    """A page of its own, to be saved at `path`, whose concepts link to the explorer."""
    from conceptgrid.explorer.site import joined_styles, render

    explorer = Path(os.path.relpath(choice.folder / "report" / "index.html", path.parent))

    def link(found: Mapping[str, Any]) -> str:
        query = urlencode(choice.place | {key: found[key] for key in ("layer", "concept")})
        return f"{quote(explorer.as_posix())}#/concept?{query}"

    values = {"title": describe(choice.place), "link": link, "styles": joined_styles()}
    return render("explanation.html", **explanation, **values)


def describe(place: Mapping[str, Any]) -> str:
    site = "" if place["site"] == "residual" else f", {place['site']}"
    return "{model} ({variant}), {task}, {algorithm}, K = {clusters}".format_map(place) + site


def _study_folder(study: str | None) -> Path:
    if (RESULTS / (study or "") / _TABLE).is_file():
        return RESULTS / (study or "")
    studies = sorted(path.parents[1].name for path in RESULTS.glob(f"*/{_TABLE.as_posix()}"))
    if study is None and len(studies) == 1:
        return RESULTS / studies[0]
    if study is None and studies:
        raise InputError(f"Say with --study which to use: {', '.join(studies)}.")
    if studies:
        raise InputError(f"--study: {study!r} has no concepts here. {suggest(str(study), studies)}")
    raise InputError(
        f"There are no concepts to explain by: {RESULTS / (study or '') / _TABLE} does not exist. "
        "Use the folder in which `conceptgrid run` finished, with `concepts` in its config."
    )


def _vectors(
    choice: Chosen, profiles: dict[int, Path], sentences: Sequence[list[str]], remote_code: bool
) -> tuple[Any, dict[int, np.ndarray]]:
    """The model's runtime, and the words' vectors in each layer."""
    last = max(profiles)
    about = read_about(profiles[last])
    if about["model"] is None:
        raise InputError(
            f"The vectors of {choice.place['model']!r} were imported, so there is no model to read "
            "new text with. Choose another --model."
        )
    from conceptgrid.models.runtime import Runtime

    model = Runtime.load(source := replace(source_of(about), remote_code=remote_code), deepest=last)
    known, expected = about["reference"]["sentence"], np.array(about["reference"]["vector"])
    layers = [layer for layer in profiles if layer <= model.traits.depth]
    vectors = model.vectors(model.encode([known, *sentences]), layers, about["pooling"])
    again = vectors[last][0] if last in vectors else np.empty(0)
    tolerance = _SAME_MODEL[source.dtype] * np.linalg.norm(expected)
    if again.shape != expected.shape or np.linalg.norm(again - expected) > tolerance:
        raise InputError(
            f"Model {about['model']!r} no longer gives the vectors that were clustered. "
            "Put the earlier model back, or repeat your `conceptgrid run` command."
        )
    return model, {layer: values[len(known) :] for layer, values in vectors.items()}
