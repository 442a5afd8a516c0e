"""The site's data on concepts.

A corpus, its tags and a clustering are each one array with an entry for every word. The page finds
word clouds, sentences and the flows between layers from those, so any two clusterings compare.
"""

from collections.abc import Sequence
from typing import Any

import numpy as np

from conceptgrid.concepts.naming import automatic_name
from conceptgrid.corpus.word_table import Words
from conceptgrid.plan.explorer import Shown
from conceptgrid.report.concept_tables import described
from conceptgrid.report.explorer.site import Site, pack
from conceptgrid.stages.align import read_tagged_words
from conceptgrid.store.activations import WORDS_FILE
from conceptgrid.store.parquet import read_columns
from conceptgrid.store.words import read_words

_KEPT = "concept key size types purity eligible aligned place nearest typical borderline"


def add_cells(site: Site, cells: Sequence[Shown]) -> list[dict[str, Any]]:
    """Add their data. For each cell, return its place and the names of its data."""
    texts: dict[Any, tuple[str, Words]] = {}
    index = []
    for number, cell in enumerate(cells):
        folder = cell.profile.store.parent
        if folder not in texts:
            words = read_words(folder / WORDS_FILE)
            texts[folder] = f"text-{words.fingerprint()}", words
        text, words = texts[folder]
        files = {
            "text": text,
            "tags": cell.columns["labels"] and f"tags-{text[5:]}-{cell.align.tags.name}",
            "members": f"members-{cell.profile.name}",
            "concepts": f"concepts-{number}",
        }
        if text not in site:
            site.add(text, _numbered(words.word) | {"bounds": pack(words.bounds)})
        if files["tags"] and files["tags"] not in site:
            tagged = read_tagged_words(cell.align.tags.output)
            site.add(files["tags"], _numbered(tagged.take(tagged.rows_of(words)).tag or []))
        if files["members"] not in site:
            table, _ = read_columns(cell.align.clustering, "clustering")
            members = np.full(len(words), -1)
            members[table["row"].to_numpy()] = table["concept"].to_numpy()
            site.add(files["members"], pack(members))
        site.add(files["concepts"], [_for_page(concept) for concept in described(cell)])
        index.append({"place": cell.columns, "theta": cell.align.thetas[0], "files": files})
    return index


def _numbered(values: Sequence[str | None]) -> dict[str, Any]:
    names = [value for value in dict.fromkeys(values) if value is not None]
    numbers: dict[str | None, int] = {name: number for number, name in enumerate(names)}
    return {"names": names, "numbers": pack(np.array([numbers.get(v, -1) for v in values]))}


def _for_page(concept: dict[str, Any]) -> dict[str, Any]:
    # The name goes in parts, so that words of either direction can be set apart from each other.
    traits = automatic_name([], concept["traits"], concept["best_tag"], concept["purity"])
    kept = {key: concept[key] for key in _KEPT.split()}
    return kept | {"tag": concept["best_tag"], "words": concept["words"], "traits": traits.strip()}
