"""The site's data on concepts.

A corpus, its tags and a clustering are each one array with an entry for every row, which is a
word, a phrase or a token. The page finds word clouds, examples and the flows between layers from
those, so it can compare any two clusterings of the same rows.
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
from conceptgrid.explorer.codes import add_codes, is_graded
from conceptgrid.explorer.passages import add_passages
from conceptgrid.explorer.site import Site, pack

# What stands in place of a row's strongest concept. scripts/members.js has the same numbers.
NOT_CLUSTERED, NO_CONCEPT = -1, -2

_FACTS = ("concept", "key", "words", "size", "tagged_words", "types", "purity", "eligible")
_FACTS_FOR_PAGE = (*_FACTS, "aligned", "place", "nearest", *HELD_OUT)
_PASSAGE_NOUNS = {"reply": "conversation", "prompt": "conversation", "pair": "pair"}


def add_cells(
    site: Site, cells: Sequence[Cell], effects: Mapping[tuple[str, int], Any]
) -> list[dict[str, Any]]:
    """Add the cells' data. For each cell, return its place and the names of its data."""
    tables = _tables(site, cells)
    index = []
    for number, cell in enumerate(cells):
        table, profile = tables[cell.fit.extraction.text.name], cell.profile.name
        files = table.add_cell(cell) | {"concepts": f"concepts-{number}"}
        concepts = [table.concept_for_page(each, profile) for each in described(cell)]
        for concept in concepts:
            if (profile, concept["concept"]) in effects:
                concept["effects"] = effects[profile, concept["concept"]]
        site.add(files["concepts"], concepts)
        about = {"theta": cell.align.thetas[0], "depth": cell.depth, "passage": _passage_noun(cell)}
        index.append({"place": cell.columns, "files": files} | about)
    return index


class _PageTable:
    """A table of rows as the page has it, which all the cells with those rows share."""

    def __init__(self, site: Site, name: str, whole: Words, cells: Sequence[Cell]) -> None:
        self._site, self._name = site, name
        self._kept = _rows_for_page(whole, cells)
        self._words = words = whole.take(self._kept)
        self._types, spellings = numbered(words.word)
        self._peaks: dict[str, np.ndarray] = {}
        text = {"names": spellings, "numbers": pack(self._types), "bounds": pack(words.bounds)}
        more: dict[str, Any] = {}
        if words.length is not None:
            more["lengths"] = pack(words.length)
        if words.spans:
            more["passages"] = add_passages(site, f"passages-{name}", words.spans)
        site.add(f"text-{name}", text | more)

    def add_cell(self, cell: Cell) -> dict[str, Any]:
        """Add the columns that the cell gives these rows, and return their names."""
        profile = cell.profile.name
        files: dict[str, Any] = {"text": f"text-{self._name}", "members": f"members-{profile}"}
        tags = cell.align.tags if cell.columns["labels"] else None
        for key, job in (("tags", tags), ("sources", cell.sources)):
            files[key] = job and f"{key}-{self._name}-{job.name}"
            if job and files[key] not in self._site:
                tagged = with_phrases(read_tagged_words(job.output), cell.align.phrases)
                numbers, names = numbered(tagged.take(tagged.rows_of(self._words)).tag or [])
                self._site.add(files[key], {"names": names, "numbers": pack(numbers)})
        if files["members"] not in self._site:
            clustering = read_clustering(cell.align.clustering.output)
            rows = self._words.rows_of(clustering.words)
            strongest = np.full(len(self._words), NOT_CLUSTERED)
            strongest[rows] = np.where(clustering.concepts < 0, NO_CONCEPT, clustering.concepts)
            self._site.add(files["members"], pack(strongest))
            if is_graded(codes := clustering.codes):
                name, types = f"codes-{profile}", self._types[rows]
                self._peaks[profile] = add_codes(self._site, name, codes, rows, types)
        return files | {"codes": f"codes-{profile}" if profile in self._peaks else None}

    def concept_for_page(self, concept: dict[str, Any], profile: str) -> dict[str, Any]:
        # The name goes in parts, so that words of either direction can be set apart.
        traits = automatic_name([], concept["traits"], concept["best_tag"], concept["purity"])
        found = {key: concept[key] for key in _FACTS_FOR_PAGE} | {
            "tag": concept["best_tag"],
            "traits": traits.strip(),
            "typical": [self._row(row) for row in concept["typical"]],
            "borderline": [[self._row(row), other] for row, other in concept["borderline"]],
        }
        if profile in self._peaks:
            found["peak"] = float(f"{self._peaks[profile][concept['concept']]:.3g}")
        return found

    def _row(self, row_in_whole: int) -> int:
        return int(self._kept.searchsorted(row_in_whole))


def _tables(site: Site, cells: Sequence[Cell]) -> dict[str, _PageTable]:
    """Add the tables, and return them by their jobs' names. Two models may have the same tokens."""
    fingerprints: dict[str, str] = {}
    found: dict[str, tuple[Words, list[Cell]]] = {}
    for cell in cells:
        job = cell.fit.extraction.text
        if job.name not in fingerprints:
            words = with_phrases(read_words(job.output), cell.align.phrases)
            fingerprints[job.name] = words.fingerprint()
            found.setdefault(fingerprints[job.name], (words, []))
        found[fingerprints[job.name]][1].append(cell)
    tables = {name: _PageTable(site, name, words, own) for name, (words, own) in found.items()}
    return {job_name: tables[name] for job_name, name in fingerprints.items()}


def _rows_for_page(words: Words, cells: Sequence[Cell]) -> np.ndarray:
    """Return the rows that some cell clusters.

    Without passages all are kept, to spell the sentences.
    """
    if words.spans is None:
        return np.arange(len(words))
    selections = {cell.fit.selection.fingerprint: cell.align.clustering for cell in cells}
    rows = [words.rows_of(read_clustering(job.output).words) for job in selections.values()]
    return np.unique(np.concatenate(rows))


def _passage_noun(cell: Cell) -> str:
    """Return what the page calls the things that the model read."""
    forms = cell.fit.extraction.text.forms
    if set(forms) <= {"words"}:
        return "sentence"
    nouns = {_PASSAGE_NOUNS.get(form, "text") for form in forms}
    return nouns.pop() if len(nouns) == 1 else "text"
