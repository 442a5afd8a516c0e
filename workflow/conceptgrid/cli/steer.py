"""`conceptgrid steer` shows what a model writes with and without a direction added."""

import json
import sys
from dataclasses import replace
from pathlib import Path
from typing import Annotated

import typer

from conceptgrid.cli import options
from conceptgrid.errors import InputError, printable


def steer(
    prompt: Annotated[str, typer.Argument(help="The text to continue, in quotes.")],
    concept: Annotated[int | None, typer.Option(metavar="N", help="A concept's number.")] = None,
    probe: Annotated[
        Path | None, typer.Option(metavar="FOLDER", help="A logistic probe, in its place.")
    ] = None,
    label: Annotated[
        str | None, typer.Option(help="The probe's class. Default: the positive one.")
    ] = None,
    strength: Annotated[
        float, typer.Option(metavar="X", help="1 is the layer's median norm; below 0, away.")
    ] = 0.5,
    generate: Annotated[int, typer.Option(min=1, metavar="N", help="Tokens to write.")] = 30,
    chat: Annotated[
        bool, typer.Option("--chat", help="Send the prompt as a user's turn, in the chat template.")
    ] = False,
    study: options.StudyName = None,
    model: options.ModelName = None,
    task: options.TaskName = None,
    variant: options.Variant = None,
    pooling: options.Pooling = None,
    site: options.Site = None,
    algorithm: options.AlgorithmName = None,
    clusters: options.Clusters = None,
    seed: options.Seed = None,
    layer: Annotated[int | None, typer.Option(help="The concept's layer.")] = None,
    remote_code: options.RemoteCode = False,
    as_json: options.AsJson = False,
) -> None:
    """Continue a prompt greedily: as the model does, and steered by a concept or a probe.

    The concept's clustering is chosen as for `explain`.
    """
    if (concept is None) == (probe is None):
        raise InputError("Give either --concept N or --probe FOLDER.")
    if (probe and (layer is not None or model)) or (label and not probe):
        raise InputError("--layer and --model choose a concept, and --label a probe's class.")
    if not prompt.strip() or prompt != prompt.encode(errors="replace").decode():
        raise InputError("The prompt is empty, or not UTF-8. Give some text, in quotes.")

    from conceptgrid.concepts.choosing import choose
    from conceptgrid.corpus.content import Conversation, marked
    from conceptgrid.interventions.steering import SteeringVector
    from conceptgrid.models.generation.text import continuations, prompt_ids, tell_if_too_long
    from conceptgrid.models.runtime import Runtime
    from conceptgrid.probes.stored import read_probe

    if probe:
        saved = read_probe(probe)
        source = replace(saved.model, remote_code=remote_code).seen_from(probe)
        vector, found = SteeringVector.of_probe(saved, source, label), None
        if label is None:
            way = "away from" if strength < 0 else "towards"
            print(f"Steering {way} {saved.classes[-1]!r}; --label chooses.", file=sys.stderr)
    else:
        asked: dict[str, object] = {"model": model, "task": task, "variant": variant, "site": site}
        asked |= {"pooling": pooling, "algorithm": algorithm, "clusters": clusters, "seed": seed}
        layers = choose(
            study, asked, [] if layer is None else [layer], remote_code=remote_code
        ).found
        if len(layers) > 1:
            known = ", ".join(map(str, layers))
            raise InputError(f"Each layer numbers its own concepts. Choose a --layer: {known}.")
        (found,) = layers.values()
        vector = SteeringVector.of_concept(found, concept or 0, remote_code)
    runtime = Runtime.writer(vector.source)
    if found:
        found.require_model(runtime)
    passage = Conversation.of(("user", prompt)) if chat else marked(prompt)
    ids = prompt_ids(runtime.splitter, passage)
    tell_if_too_long(runtime, ids, generate)
    with vector.steering(runtime.model, strength):
        (steered,) = continuations(runtime, [ids], generate)
    written = {"plain": continuations(runtime, [ids], generate)[0], "steered": steered}
    if as_json:
        print(json.dumps({"prompt": prompt, "layer": vector.layer, "strength": strength} | written))
    else:
        for name, text in written.items():
            print(f"{name + ':':9}{printable(text if chat else prompt + text)}")
