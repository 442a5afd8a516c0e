"""The site's data on concepts.

A corpus, its tags and a clustering are each one array with an entry for every word and phrase.
The page finds word clouds, sentences and the flows between layers from those, so any two
clusterings compare.
"""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from conceptgrid.concepts.alignment.overlap import numbered
from conceptgrid.concepts.alignment.stored import read_tagged_words
from conceptgrid.concepts.cells import Cell
from conceptgrid.concepts.dictionaries.stored import read_clustering
from conceptgrid.concepts.profiles.naming import automatic_name
from conceptgrid.concepts.reports.rows import HELD_OUT, described
from conceptgrid.corpus.words.phrases import with_phrases
from conceptgrid.corpus.words.stored import read_words
from conceptgrid.corpus.words.table import Words
from conceptgrid.explorer.site import Site, pack

_KEPT = (
    "concept key size tagged_words types purity eligible aligned place nearest typical borderline"
)


def add_cells(
    site: Site, cells: Sequence[Cell], effects: Mapping[tuple[str, int], Any]
) -> list[dict[str, Any]]:
    """Add their data. For each cell, return its place and the names of its data."""
    texts: dict[Any, tuple[str, Words]] = {}
    index = []
    for number, cell in enumerate(cells):
        path = cell.fit.extraction.text.output
        if path not in texts:
            words = with_phrases(read_words(path), cell.align.phrases)
            texts[path] = f"text-{words.fingerprint()}", words
        text, words = texts[path]
        files: dict[str, Any] = {
            "text": text,
            "tags": cell.columns["labels"] and f"tags-{text[5:]}-{cell.align.tags.name}",
            "sources": cell.sources and f"sources-{text[5:]}-{cell.sources.name}",
            "members": f"members-{cell.profile.name}",
            "concepts": f"concepts-{number}",
        }
        if text not in site:
            lengths = {} if words.length is None else {"lengths": pack(words.length)}
            site.add(text, _column(words.word) | {"bounds": pack(words.bounds)} | lengths)
        for name, job in ((files["tags"], cell.align.tags), (files["sources"], cell.sources)):
            if name and job and name not in site:
                tagged = with_phrases(read_tagged_words(job.output), cell.align.phrases)
                site.add(name, _column(tagged.take(tagged.rows_of(words)).tag or []))
        if files["members"] not in site:
            clustering = read_clustering(cell.align.clustering.output)
            members = np.full(len(words), -1)
            members[words.rows_of(clustering.words)] = clustering.concepts
            site.add(files["members"], pack(members))
        concepts, profile = [_for_page(concept) for concept in described(cell)], cell.profile.name
        for concept in concepts:
            if (profile, concept["concept"]) in effects:
                concept["effects"] = effects[profile, concept["concept"]]
        site.add(files["concepts"], concepts)
        about = {"theta": cell.align.thetas[0], "depth": cell.depth}
        index.append({"place": cell.columns, "files": files} | about)
    return index


def _column(values: Sequence[str | None]) -> dict[str, Any]:
    numbers, names = numbered(values)
    return {"names": names, "numbers": pack(numbers)}


def _for_page(concept: dict[str, Any]) -> dict[str, Any]:
    # The name goes in parts, so that words of either direction can be set apart from each other.
    traits = automatic_name([], concept["traits"], concept["best_tag"], concept["purity"])
    kept = {key: concept[key] for key in (*_KEPT.split(), *HELD_OUT)}
    return kept | {"tag": concept["best_tag"], "words": concept["words"], "traits": traits.strip()}
