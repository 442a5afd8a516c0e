"""`conceptgrid explain`: the concepts of each word of a new sentence."""

import json
from pathlib import Path
from typing import Annotated, Any

import typer

from conceptgrid.cli import options
from conceptgrid.errors import InputError, printable

_MOST_REASONS = 5
_CONCEPTS_KEY = """
Confidence is 0 on the border with the next concept and 1 at the centre or beyond.
`far` marks a word that is far from every concept."""
_REASONS_KEY = """
Numbers are falls in the answer's log-odds: for a word, when the mean takes its place; under
`removed`, when the concept's direction is taken out of its words. `then` is what stays of its
probability."""


def explain(
    sentences: Annotated[list[str], typer.Argument(help="Sentences, each in quotes.")],
    study: options.StudyName = None,
    model: options.ModelName = None,
    task: options.TaskName = None,
    variant: options.Variant = None,
    pooling: options.Pooling = None,
    site: options.Site = None,
    algorithm: options.AlgorithmName = None,
    clusters: options.Clusters = None,
    seed: options.Seed = None,
    layer: Annotated[
        list[int] | None, typer.Option(help="A layer; repeat it for several. Default: all.")
    ] = None,
    tokenized: Annotated[
        bool, typer.Option("--tokenized", help="Split into words at spaces only.")
    ] = False,
    why: Annotated[
        bool, typer.Option("--why", help="The tuned model's answer, and what lies behind it.")
    ] = False,
    probe: Annotated[
        Path | None, typer.Option(metavar="FOLDER", help="The same for this probe's answer.")
    ] = None,
    word: Annotated[
        int | None, typer.Option(metavar="N", help="For a tagger's answer: which word, from 1.")
    ] = None,
    remote_code: options.RemoteCode = False,
    as_json: options.AsJson = False,
    html: Annotated[Path | None, typer.Option(metavar="FILE", help="Also write a page.")] = None,
) -> None:
    """Assign each word of a sentence to a discovered concept in each layer.

    Use it in the folder of a finished run. For an option that is left out, it takes the value that
    the config lists first.
    """
    from conceptgrid.concepts.choosing import AXES, describe
    from conceptgrid.explorer import explanation

    values = (model, task, variant, pooling, site, algorithm, clusters, seed)
    asked = dict(zip(AXES, values, strict=True))
    choice, found = explanation.explain_texts(
        sentences, study, asked, layer or [], Path(), tokenized, remote_code, why, probe, word
    )
    if html is not None:
        _write(html, explanation.as_page(found, choice, html))
    if as_json:
        print(json.dumps(found))
    else:
        _print(found, describe(choice.place), choice.others)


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
        if "why" in sentence:
            _print_reasons(console, sentence)
            continue
        table = Table(box=box.SIMPLE_HEAD, show_edge=False, padding=(0, 1, 0, 0))
        for name in ("word", "layer", "confidence", "concept", "name", "typical words"):
            numeric = name in ("layer", "confidence", "concept")
            table.add_column(name, justify="right" if numeric else "left", overflow="fold")
        for word in (*sentence["words"], *sentence.get("phrases", ())):
            for number, each in enumerate(word["layers"]):
                confidence = f"{'far ' * each['far']}{each['confidence']:.2f}"
                spelled = word.get("word") or word["phrase"]
                cells = ["" if number else spelled, each["layer"], confidence, each["concept"]]
                typical = each["typical_words"]
                cells += [each["name"], (" | " if " " in "".join(typical) else " ").join(typical)]
                table.add_row(*map(printable, cells), style="dim" if each["far"] else None)
        console.print("", table)
    shares = ", ".join(f"{e['agreement']:.1%} in layer {e['layer']}" for e in found["layers"])
    console.print(
        _REASONS_KEY if "why" in found["sentences"][0] else _CONCEPTS_KEY,
        f"Clustered words that return to their own concept: {shares}.",
        sep="\n",
    )
    if others:
        options = (f"--{axis} {' or '.join(map(str, values))}" for axis, values in others.items())
        console.print(printable(f"This study also has {'; '.join(options)}."))


def _print_reasons(console: Any, sentence: dict[str, Any]) -> None:
    from rich import box
    from rich.table import Table

    words, first = [each["word"] for each in sentence["words"]], sentence["why"][0]
    answer = f"{' '.join(words)}  →  {first['label']} ({first['probability']:.3f})"
    table = Table(box=box.SIMPLE_HEAD, show_edge=False, padding=(0, 1, 0, 0))
    for name in ("layer", "words", "concept", "name", "removed", "then"):
        table.add_column(
            name, justify="left" if name in ("words", "name") else "right", overflow="fold"
        )
    for own in sentence["why"]:
        for each in own["concepts"][:_MOST_REASONS]:
            behind = ", ".join(
                f"{words[n]} {own['words'][n]['drop']:+.2f}" for n in each["positions"]
            )
            numbers = [f"{each['drop']:+.2f}", f"{each['probability']:.3f}"]
            cells = [own["layer"], behind, each["concept"], each["name"], *numbers]
            table.add_row(*map(printable, cells))
        table.add_section()
    console.print("", printable(answer), table, sep="\n")
