"""Explains new text by a finished study's concepts, and a classifier's answer for it."""

import os
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Any
from urllib.parse import quote, urlencode

from conceptgrid.concepts.choosing import ChosenClusterings, choose, describe
from conceptgrid.concepts.dictionaries.reading import RowRecipe
from conceptgrid.corpus.content import FORMS, Content, form_of, like, spelled
from conceptgrid.corpus.given import each_given, given_content
from conceptgrid.errors import InputError
from conceptgrid.probes.stored import Probe, read_probe

if TYPE_CHECKING:
    from conceptgrid.models.runtime import Runtime


def explain_texts(
    texts: str | Mapping[str, Any] | Iterable[Any],
    study: str | None,
    asked: Mapping[str, Any],
    layers: Sequence[int] = (),
    root: Path = Path(),
    tokenized: bool = False,
    remote_code: bool = False,
    why: bool = False,
    probe: str | os.PathLike[str] | None = None,
    word: int | None = None,
) -> tuple[ChosenClusterings, dict[str, Any]]:
    """Return the chosen clusterings, and the explanation in the JSON of docs/reference/explorer.md.

    `texts` is a text, a list of messages or a record, or several of those.
    """
    saved = read_probe(Path(probe)) if probe else None
    if saved:
        if saved.recipe is None or saved.recipe.window:
            raise InputError("Only a probe on the hidden states of whole texts is explained.")
        layers = saved.recipe.layers
    elif why and asked["variant"] is None:
        asked = {**asked, "variant": "tuned"}
    choice = choose(study, asked, layers, root, remote_code)
    deepest = choice.found[max(choice.found)]
    contents = _contents(texts, deepest.reading, saved)

    from conceptgrid.explorer.explaining.new_passages import (
        NewPassages,  # It imports torch, which is slow.
    )

    if saved and probe:
        _require_same_model(saved, Path(probe), choice)
    runtime = _load(choice, with_head=why and not saved)
    passages = NewPassages(choice, runtime, contents, tokenized)
    sentences = passages.concepts()
    if why or saved:
        for number, sentence in enumerate(sentences):
            sentence["why"] = passages.reasons(number, saved, word)
    agreement = choice.layers[["layer", "agreement", "left_out_agreement"]]
    checks = agreement.astype(object).where(agreement.notna(), None).to_dict("records")
    return choice, choice.place | {"layers": checks, "sentences": sentences}


def _contents(
    texts: str | Mapping[str, Any] | Iterable[Any], reading: RowRecipe, probe: Probe | None
) -> list[Content]:
    """Read what the user gave. A bare text takes the form of the probe's texts, or the study's."""
    given = [each for _, each in each_given(texts)]
    forms = probe.recipe.forms if probe and probe.recipe else ()
    read = partial(given_content, bare=partial(like, forms=forms)) if forms else reading.as_passage
    contents = []
    for number, each in enumerate(given or [""], 1):
        contents.append(content := read(each, f"Sentence {number}"))
        try:
            spelled(content).encode()  # Bytes that are not UTF-8 arrive as surrogates.
        except UnicodeError:
            raise InputError("The sentence is not UTF-8. Set your terminal's encoding.") from None
        if not spelled(content).strip():
            raise InputError(f"Sentence {number} has no words. Give one, in quotes.")
        if forms and form_of(content) not in forms and {*forms} <= {"reply", "pair", "prompt"}:
            raise InputError(
                f"The probe was trained on {FORMS[forms[0]]}, and sentence {number} is not one of "
                "those. Give a conversation or a pair as a record, with --records."
            )
    return contents


def _require_same_model(probe: Probe, folder: Path, choice: ChosenClusterings) -> None:
    source = choice.found[max(choice.found)].source()
    own = replace(probe.model, remote_code=False).seen_from(folder)
    if own != replace(source, gpus=own.gpus, as_hidden_states=own.as_hidden_states):
        raise InputError(
            f"The probe reads {own.name!r}, but the concepts are of {describe(choice.place)}. "
            "Choose its model, as a base variant and at the residual."
        )


def _load(choice: ChosenClusterings, with_head: bool) -> "Runtime":
    """Load the model, and check that it still gives the vectors that were clustered."""
    from conceptgrid.interventions.heads import load_classifier
    from conceptgrid.models.runtime import Runtime

    deepest = choice.found[max(choice.found)]
    source = deepest.source(choice.remote_code)
    runtime = load_classifier(source) if with_head else Runtime.load(source, deepest=deepest.layer)
    if runtime is None:
        raise InputError(f"Model {source.name!r} has no classifier's head. Name a --probe.")
    deepest.require_model(runtime)
    return runtime


def as_page(explanation: dict[str, Any], choice: ChosenClusterings, path: Path) -> str:
    """Make a page of its own, to be saved at `path`, whose concepts link to the explorer."""
    from conceptgrid.explorer.site import joined_styles, render

    explorer = Path(os.path.relpath(choice.folder / "report" / "index.html", path.parent))

    def link(layer: int, concept: int) -> str:
        query = urlencode(choice.place | {"layer": layer, "concept": concept})
        return f"{quote(explorer.as_posix())}#/concept?{query}"

    values = {"title": describe(choice.place), "link": link, "styles": joined_styles()}
    return render("explanation.html", **explanation, **values)
