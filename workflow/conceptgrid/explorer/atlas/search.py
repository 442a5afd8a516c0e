"""The site's data for a search by meaning: a lexicon for each model, and a vector for each unit."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import pandas as pd

from conceptgrid.concepts.cells import Cell
from conceptgrid.concepts.fitted import FittedConcepts
from conceptgrid.concepts.index.stored_index import StoredIndex
from conceptgrid.concepts.search.lexicon import Lexicon, lexicon_of
from conceptgrid.concepts.search.meanings import unit_meanings
from conceptgrid.concepts.search.space import LEVELS
from conceptgrid.concepts.search.spellings import Spellings
from conceptgrid.explorer.site import Site, pack
from conceptgrid.store.tables import rows_at


def add_search(
    site: Site, cells: Sequence[Cell], entries: Sequence[dict[str, Any]], names: pd.DataFrame
) -> None:
    """Add the files, and name them in the cells' entries. `names` is the table `concept_names`."""
    for number, model in enumerate(dict.fromkeys(cell.columns["model"] for cell in cells)):
        own = [
            each for each in zip(cells, entries, strict=True) if each[0].columns["model"] == model
        ]
        lexicon = lexicon_of((cell.columns["variant"], cell.profile.output) for cell, _ in own)
        if lexicon:
            words = {"words": list(lexicon.places)}
            site.add_deflated(f"lexicon-{number}", words | _packed(lexicon.vectors))
        for cell, entry in own:
            # The cells of one clustering differ only in their label sets, and share this file.
            name = f"meanings-{number}-{(cell.index or cell.profile).name}"
            entry["files"] |= {"meanings": name, "lexicon": lexicon and f"lexicon-{number}"}
            if name not in site:
                site.add(name, _packed(_meanings(cell, names, lexicon)))


def _meanings(cell: Cell, names: pd.DataFrame, lexicon: Lexicon | None) -> np.ndarray:
    found = FittedConcepts(cell.profile.output, cell.align.clustering.output, cell.fit.store)
    spellings = Spellings(found, StoredIndex(cell.index.output) if cell.index else None)
    return unit_meanings(found, spellings, rows_at(names, cell.columns), lexicon)


def _packed(vectors: np.ndarray) -> dict[str, Any]:
    """Numbers without a sign compress best. scripts/atlas/meanings.js subtracts `levels` again."""
    return {"dimensions": vectors.shape[1], "levels": LEVELS, "numbers": pack(vectors + LEVELS)}
