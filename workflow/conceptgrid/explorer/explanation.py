"""Explains new text by a finished study's concepts, and a classifier's answer for it."""

import os
from collections.abc import Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any
from urllib.parse import quote, urlencode

import numpy as np

from conceptgrid.cluster.dictionary import Assignment
from conceptgrid.concepts.choosing import Chosen, choose, describe
from conceptgrid.concepts.profiles.stored import read_concept_profiles
from conceptgrid.corpus.content import Presplit
from conceptgrid.corpus.segmenting import split_words
from conceptgrid.errors import InputError
from conceptgrid.probes.stored import Probe, read_probe


def explain_texts(
    texts: Sequence[str],
    study: str | None,
    asked: Mapping[str, Any],
    layers: Sequence[int] = (),
    root: Path = Path(),
    tokenized: bool = False,
    remote_code: bool = False,
    why: bool = False,
    probe: str | os.PathLike[str] | None = None,
    word: int | None = None,
) -> tuple[Chosen, dict[str, Any]]:
    """The explanation as JSON, which docs/explorer.md describes, and what it is made from."""
    try:
        "".join(texts).encode()  # Bytes that are not UTF-8 arrive as surrogates.
    except UnicodeError:
        raise InputError("The sentence is not UTF-8. Set your terminal's encoding.") from None
    sentences = [text.split() if tokenized else split_words(text) for text in texts]
    if not all(sentences) or not sentences:
        number = [*sentences, []].index([]) + 1
        raise InputError(f"Sentence {number} has no words. Give one, in quotes.")
    saved = read_probe(Path(probe)) if probe else None
    if saved:
        if saved.recipe is None or saved.recipe.window or saved.recipe.forms != ("text",):
            raise InputError(
                "Only a probe on the hidden states of whole, plain texts is explained."
            )
        layers = saved.recipe.layers
    elif why and asked["variant"] is None:
        asked = {**asked, "variant": "tuned"}
    choice = choose(study, asked, layers, root)
    deepest = choice.found[max(choice.found)]
    source = deepest.source(remote_code)

    from conceptgrid.interventions.heads import load_classifier
    from conceptgrid.models.runtime import Runtime

    if saved:
        own = replace(saved.model, remote_code=remote_code).seen_from(Path(probe or ""))
        if own != replace(source, gpus=own.gpus, as_hidden_states=own.as_hidden_states):
            raise InputError(
                f"The probe reads {own.name!r}, but the concepts are of {describe(choice.place)}. "
                "Choose its model, as a base variant and at the residual."
            )
    runtime = (
        load_classifier(source)
        if why and not saved
        else Runtime.load(source, deepest=deepest.layer)
    )
    if runtime is None:
        raise InputError(f"Model {source.name!r} has no classifier's head. Name a --probe.")
    deepest.require_model(runtime)
    found = _concepts(choice, runtime, sentences)
    if why or saved:
        _add_reasons(found["sentences"], choice, runtime, texts, saved, word)
    return choice, found


def _concepts(choice: Chosen, runtime: Any, sentences: list[list[str]]) -> dict[str, Any]:
    named, layers = choice.names(), choice.found
    vectors = runtime.vectors(runtime.encode(sentences), layers, choice.place["pooling"])
    listed: list[dict[str, Any]] = [
        {"words": [{"word": word, "layers": []} for word in each]} for each in sentences
    ]
    spans, start = [], 0
    for sentence, entry in zip(sentences, listed, strict=True):
        if choice.layers["unit"].iloc[0] == "phrase":
            own = next(iter(layers.values())).phrases_in(sentence)
            spans += [slice(start + span.start, start + span.stop) for span in own]
            entry["phrases"] = [
                {"phrase": " ".join(sentence[span]), "position": span.start}
                | {"length": span.stop - span.start, "layers": []}
                for span in own
            ]
        start += len(sentence)

    def note(kind: str, layer: int, found: Assignment, typical: dict[int, Any]) -> None:
        for row, unit in enumerate(unit for entry in listed for unit in entry[kind]):
            concept = int(found.concept[row])
            unit["layers"].append(
                {"layer": layer, "concept": concept, "name": named[layer, concept]}
                | {"typical_words": typical[concept]}
                | {
                    "confidence": round(float(found.confidence[row]), 3),
                    "far": bool(found.far[row]),
                }
            )

    for layer, each in layers.items():
        typical = {
            one["concept"]: one["typical_words"] for one in read_concept_profiles(each.profile)
        }
        rows = each.table([Presplit(tuple(words)) for words in sentences], runtime)
        codes = each.encode(rows, runtime, vectors[layer])
        note("words", layer, each.assign(vectors[layer], codes), typical)
        if spans:
            means = np.stack([vectors[layer][span].mean(axis=0) for span in spans])
            note("phrases", layer, each.assign(means), typical)
    agreement = choice.layers[["layer", "agreement", "left_out_agreement"]]
    return choice.place | {
        "layers": agreement.astype(object).where(agreement.notna(), None).to_dict("records"),
        "sentences": listed,
    }


def _add_reasons(
    sentences: list[dict[str, Any]],
    choice: Chosen,
    runtime: Any,
    texts: Sequence[str],
    probe: Probe | None,
    word: int | None,
) -> None:
    from conceptgrid.interventions.directions import Geometry
    from conceptgrid.interventions.heads import objective
    from conceptgrid.interventions.reasons import Reader, reasons

    named, tags = choice.names(), not probe and objective(runtime) == "tag"
    for number, (layer, found) in enumerate(choice.found.items()):
        geometry = Geometry.of(found)
        for text, sentence in zip(texts, sentences, strict=True):
            words = [each["word"] for each in sentence["words"]]
            if tags and not 1 <= (word or 0) <= len(words):
                numbered = ", ".join(f"{n} {each}" for n, each in enumerate(words, 1))
                raise InputError(f"This model tags words. Say with --word which: {numbered}.")
            reader = (
                Reader.of_probe(probe, runtime, text, words)
                if probe
                else Reader.of_model(runtime, text, words, layer, word and word - 1)
            )
            concepts = np.array([each["layers"][number]["concept"] for each in sentence["words"]])
            own: dict[str, Any] = {"layer": layer} | reasons(reader, geometry, concepts)
            for each in own["concepts"]:
                each["name"] = named[layer, each["concept"]]
            sentence.setdefault("why", []).append(own)


def as_page(explanation: dict[str, Any], choice: Chosen, path: Path) -> str:
    """A page of its own, to be saved at `path`, whose concepts link to the explorer."""
    from conceptgrid.explorer.site import joined_styles, render

    explorer = Path(os.path.relpath(choice.folder / "report" / "index.html", path.parent))

    def link(found: Mapping[str, Any]) -> str:
        query = urlencode(choice.place | {key: found[key] for key in ("layer", "concept")})
        return f"{quote(explorer.as_posix())}#/concept?{query}"

    values = {"title": describe(choice.place), "link": link, "styles": joined_styles()}
    return render("explanation.html", **explanation, **values)
