"""A probe's stored states with their codes, and its scores without some of the active units."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np
from scipy.sparse import coo_array, csr_array

from conceptgrid.cluster.codes import Codes, rows_of_entries

_PIECES_AT_ONCE = 4096

Scorer = Callable[[Sequence[np.ndarray]], np.ndarray]
"""Given each text's (pieces, width) states, it returns (texts, classes) scores."""


@dataclass(frozen=True)
class CodedTexts:
    """Texts, piece by piece. An entry is one active unit of one row, as in `codes.data`.

    A state is seen as `mean`, plus strength times direction for each active unit, plus a residual.
    Removing an entry takes away its own term, and a share of the residual that follows its
    strength. So a word without its only cluster becomes the mean, and a word without one of its
    latents keeps the others.
    """

    states: np.ndarray
    """(pieces, width)"""
    bounds: np.ndarray
    """(texts + 1,) text n has the pieces from bounds[n] to bounds[n + 1]."""
    pieces: csr_array
    """(rows, pieces) 1 where a word or token has a piece. A template's markers are in no row."""
    codes: Codes
    """(rows, units)"""
    directions: np.ndarray
    """(units, width)"""
    mean: np.ndarray
    """(width,)"""
    labels: np.ndarray
    """(texts,)"""
    groups: np.ndarray
    """(texts,) the number of each text's group. A text without a group has a number of its own."""

    @cached_property
    def rows(self) -> np.ndarray:
        """(entries,) the row of each entry."""
        return rows_of_entries(self.codes)

    @cached_property
    def entries(self) -> dict[int, np.ndarray]:
        """The entries of each unit that is active anywhere."""
        order = np.argsort(self.codes.indices, kind="stable")
        units, starts = np.unique(self.codes.indices[order], return_index=True)
        return dict(zip(units.tolist(), np.split(order, starts)[1:], strict=True))

    def scores(self, scorer: Scorer) -> np.ndarray:
        """Return the (texts, classes) scores of the texts as they are."""
        nothing = np.zeros(0, np.int64)
        return self._scored(scorer, np.arange(len(self.labels)), nothing, self.states[nothing])

    def texts_of(self, entries: np.ndarray) -> np.ndarray:
        """Return the texts that hold any of these entries, in ascending order."""
        first_pieces = self.pieces.indices[self.pieces.indptr[self.rows[entries]]]
        return np.unique(np.searchsorted(self.bounds, first_pieces, side="right") - 1)

    def scores_without(self, scorer: Scorer, entries: np.ndarray) -> np.ndarray:
        """Return the scores of `texts_of(entries)` once those entries are removed."""
        return self._scored(scorer, self.texts_of(entries), *self.without(entries))

    def without(self, entries: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Return the pieces that change when these entries are removed, and their new states."""
        held = self._ownership[self.rows[entries]].tocoo()
        pieces, places = np.unique(held.col, return_inverse=True)
        entries, shape = entries[held.row], (len(pieces), len(self.directions))
        strengths = held.data * self.codes.data[entries]
        terms = coo_array((strengths, (places, self.codes.indices[entries])), shape).tocsr()
        shares = np.bincount(places, held.data * self._shares[entries]).astype(np.float32)
        removed = terms @ self.directions + shares[:, None] * self._residuals[pieces]
        return pieces, self.states[pieces] - removed

    @cached_property
    def _ownership(self) -> csr_array:
        """(rows, pieces) like `pieces`, but a piece that two words share is half of each."""
        return csr_array(self.pieces / self.pieces.sum(axis=0).clip(1), dtype=np.float32)

    @cached_property
    def _shares(self) -> np.ndarray:
        """(entries,) each entry's share of the total strength in its row."""
        return self.codes.data / self.codes.sum(axis=1)[self.rows]

    @cached_property
    def _residuals(self) -> np.ndarray:
        return self.states - self.mean - (self._ownership.T @ self.codes) @ self.directions

    def _scored(
        self, scorer: Scorer, texts: np.ndarray, pieces: np.ndarray, changed: np.ndarray
    ) -> np.ndarray:
        """Score some texts, in which the ascending `pieces` have the `changed` states."""
        found, batch, size = [], [], 0
        cuts = np.searchsorted(pieces, self.bounds)
        for text in texts.tolist():
            start, own = self.bounds[text], slice(cuts[text], cuts[text + 1])
            states = self.states[start : self.bounds[text + 1]].copy()
            states[pieces[own] - start] = changed[own]
            batch.append(states)
            size += len(states)
            if size >= _PIECES_AT_ONCE or text == texts[-1]:
                found.append(scorer(batch))
                batch, size = [], 0
        return np.concatenate(found)
