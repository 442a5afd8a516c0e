"""`conceptgrid align`: score a clustering that is in ConceptX's files."""

import json
from dataclasses import asdict
from pathlib import Path
from typing import Annotated

import typer

from conceptgrid.errors import InputError


def align(
    words: Annotated[Path, typer.Option(help="One sentence a line, words between spaces.")],
    labels: Annotated[Path, typer.Option(help="The words' tags, laid out the same way.")],
    clusters: Annotated[
        Path, typer.Option(help="Lines of word|||n|||sentence|||position|||cluster.")
    ],
    theta: Annotated[float, typer.Option(help="Share of a concept that must match a tag.")] = 0.95,
    as_json: Annotated[bool, typer.Option("--json", help="Print JSON.")] = False,
) -> None:
    """Score a clustering in ConceptX's files against tags, under both matchings."""
    import numpy as np

    from conceptgrid.cluster.codes import one_hot
    from conceptgrid.concepts.alignment.overlap import MATCHINGS, Overlap, TaggedCorpus
    from conceptgrid.corpus.formats.parallel import read_parallel
    from conceptgrid.corpus.words.table import Words
    from conceptgrid.exchange.conceptx import read_clusters

    if not 0 < theta <= 1:
        raise InputError(f"--theta is a share above 0 and at most 1, not {theta:g}.")
    corpus = Words.of(read_parallel(words, labels))
    if corpus.word and not any(corpus.tag or ()):
        raise InputError(f"{labels}: no word has a tag other than _. Check the file.")
    rows, concepts = read_clusters(clusters, corpus)
    codes = one_hot(np.unique(concepts, return_inverse=True)[1])
    overlap = Overlap(TaggedCorpus(corpus.word, corpus.tag or []), rows, codes)
    scores = {matching: asdict(overlap.scores(matching, theta)) for matching in MATCHINGS}
    if as_json:
        typer.echo(json.dumps(scores, indent=2))
        return
    typer.echo(f"{f'theta {theta:g}':<12}" + "".join(f"{matching:>8}" for matching in MATCHINGS))
    for name in scores["token"]:
        values = (scores[matching][name] for matching in MATCHINGS)
        cells = (
            f"{value:>8.3f}" if isinstance(value, float) else f"{value:>8}" for value in values
        )
        typer.echo(f"{name:<12}{''.join(cells)}")
