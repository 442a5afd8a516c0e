"""`conceptgrid explain`: the concepts of each word of a new sentence."""

import json
from pathlib import Path
from typing import Annotated, Any

import typer

from conceptgrid.errors import InputError
from conceptgrid.study.terminal import printable


def explain(
    sentences: Annotated[list[str], typer.Argument(help="Sentences, each in quotes.")],
    study: Annotated[str | None, typer.Option(help="The config's `study`.")] = None,
    model: Annotated[str | None, typer.Option(help="A model's name in the config.")] = None,
    task: Annotated[str | None, typer.Option(help="The task whose words were clustered.")] = None,
    variant: Annotated[str | None, typer.Option(help="base, tuned or untrained.")] = None,
    pooling: Annotated[str | None, typer.Option(help="mean, first or last.")] = None,
    site: Annotated[str | None, typer.Option(help="residual, attention or mlp.")] = None,
    algorithm: Annotated[
        str | None, typer.Option(help="kmeans, ward, leaders, sae, or a variation's name.")
    ] = None,
    clusters: Annotated[
        int | None, typer.Option(metavar="K", help="The number of concepts.")
    ] = None,
    seed: Annotated[int | None, typer.Option(help="The clustering's seed.")] = None,
    layer: Annotated[
        list[int] | None, typer.Option(help="A layer; repeat it for several. Default: all.")
    ] = None,
    tokenized: Annotated[
        bool, typer.Option("--tokenized", help="Split into words at spaces only.")
    ] = False,
    remote_code: Annotated[
        bool, typer.Option("--remote-code", help="Let the model run code of its own.")
    ] = False,
    as_json: Annotated[bool, typer.Option("--json", help="Print JSON.")] = False,
    html: Annotated[Path | None, typer.Option(metavar="FILE", help="Also write a page.")] = None,
) -> None:
    """Assign each word of a sentence to a discovered concept in each layer.

    Use it in the folder of a finished run. For an option that is left out, it takes the value that
    the config lists first.
    """
    from conceptgrid.corpus.segmenting import split_words
    from conceptgrid.explorer import explanation

    try:
        "".join(sentences).encode()  # Bytes that are not UTF-8 arrive as surrogates.
    except UnicodeError:
        raise InputError("The sentence is not UTF-8. Set your terminal's encoding.") from None
    words = [text.split() if tokenized else split_words(text) for text in sentences]
    if not all(words):
        raise InputError(f"Sentence {words.index([]) + 1} has no words. Give one, in quotes.")
    values = (model, task, variant, pooling, site, algorithm, clusters, seed)
    choice = explanation.choose(
        study, dict(zip(explanation.AXES, values, strict=True)), layer or []
    )
    found = explanation.explain(choice, words, remote_code)
    if html is not None:
        _write(html, explanation.as_page(found, choice, html))
    if as_json:
        print(json.dumps(found))
    else:
        _print(found, explanation.describe(choice.place), choice.others)


def _write(path: Path, page: str) -> None:
    try:
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text(page, encoding="utf-8")
    except OSError as error:
        raise InputError(f"--html: cannot write {path}: {error.strerror}.") from None


def _print(found: dict[str, Any], title: str, others: dict[str, list[Any]]) -> None:
    from rich import box
    from rich.console import Console
    from rich.table import Table

    # Words are the user's text, so nothing in them is markup.
    console = Console(markup=False, highlight=False, emoji=False)
    if not console.is_terminal:
        console.width = 200
    console.print(printable(title), style="bold")
    for sentence in found["sentences"]:
        table = Table(box=box.SIMPLE_HEAD, show_edge=False, padding=(0, 1, 0, 0))
        for name in ("word", "layer", "confidence", "concept", "name", "typical words"):
            numeric = name in ("layer", "confidence", "concept")
            table.add_column(name, justify="right" if numeric else "left", overflow="fold")
        for word in sentence["words"]:
            for number, each in enumerate(word["layers"]):
                confidence = f"{'far ' * each['far']}{each['confidence']:.2f}"
                cells = ["" if number else word["word"], each["layer"], confidence, each["concept"]]
                typical = each["typical_words"]
                cells += [each["name"], (" | " if " " in "".join(typical) else " ").join(typical)]
                table.add_row(*map(printable, cells), style="dim" if each["far"] else None)
        console.print("", table)
    shares = ", ".join(f"{e['agreement']:.1%} in layer {e['layer']}" for e in found["layers"])
    console.print(
        "\nConfidence is 0 on the border with the next concept and 1 at the centre or beyond.\n"
        f"`far` marks a word that is far from every concept.\n"
        f"Clustered words that return to their own concept: {shares}."
    )
    if others:
        options = (f"--{axis} {' or '.join(map(str, values))}" for axis, values in others.items())
        console.print(printable(f"This study also has {'; '.join(options)}."))
