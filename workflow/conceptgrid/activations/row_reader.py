"""Computes the vectors of a stored table of words or tokens, one range of rows at a time."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import cached_property
from typing import TYPE_CHECKING

import numpy as np
import pyarrow as pa

from conceptgrid.activations.piece_states import StoredStates
from conceptgrid.corpus.words.stored import StoredPassages, words_in
from conceptgrid.models.text.inputs import Encoded, pool_pieces
from conceptgrid.models.text.pieces import Splitter
from conceptgrid.models.text.rows import Placement, RowEncoder, encode_placements

if TYPE_CHECKING:
    from conceptgrid.models.runtime import Runtime

# A window of this many ids is a full batch alone, and is too costly to be read twice.
_LONG_WINDOW = 2048


class RowReader:
    """Takes each passage's states from the probes' store if that has them, or else from the model.

    The model is loaded only when it is needed. The table stays in Arrow's form, because as Python
    objects its words would make memory grow with them.
    """

    def __init__(
        self,
        table: pa.Table,
        load: Callable[[], "Runtime"],
        layers: Sequence[int],
        pooling: str = "mean",
        stored: tuple[StoredStates, Splitter] | None = None,
    ) -> None:
        self._table, self._passages = table, StoredPassages(table)
        self._load, self._layers, self._pooling = load, layers, pooling
        self._stored = stored[0] if stored else None
        self._splitter = stored[1] if stored else self._runtime.splitter
        self._encoder = RowEncoder(self._splitter)
        self._counts: dict[range, np.ndarray] = {}
        self._window: tuple[object, dict[int, np.ndarray]] = (None, {})
        """The ids and types of the latest long window, and all its states."""

    @cached_property
    def widths(self) -> dict[int, int]:
        return self._stored.widths if self._stored else self._runtime.widths(self._layers)

    @property
    def device(self) -> str:
        return self._stored.device if self._stored else self._runtime.model.device.type

    def vectors(self, rows: range) -> list[np.ndarray]:
        """Return the (rows, width) vectors in each layer."""
        if not self._passages:
            encoded = self._encode_sentences(rows)
            self._counts[rows] = encoded.counts.astype(np.int32)
            vectors = self._runtime.vectors(encoded, self._layers, self._pooling)
        else:
            vectors = self._read_passages(rows)
        return [vectors[layer] for layer in self._layers]

    def counts(self, rows: range) -> np.ndarray:
        """Return how many pieces each of the rows has."""
        if rows in self._counts:
            return self._counts[rows]
        if not self._passages:
            return self._encode_sentences(rows).counts.astype(np.int32)
        return np.concatenate([each.counts for each in self._place(rows)]).astype(np.int32)

    @cached_property
    def _runtime(self) -> "Runtime":
        return self._load()

    @cached_property
    def _sentence_bounds(self) -> np.ndarray:
        return np.flatnonzero(np.diff(self._table["sentence"].to_numpy(), prepend=-1, append=-1))

    def _encode_sentences(self, rows: range) -> Encoded:
        """Encode some rows of a table without passages, each within its whole sentence."""
        bounds = self._sentence_bounds
        start = bounds[np.searchsorted(bounds, rows.start, side="right") - 1]
        stop = bounds[np.searchsorted(bounds, rows.stop)]
        encoded = self._encoder.encode(words_in(self._table[start:stop]))
        return encoded.part(range(rows.start - start, rows.stop - start))

    def _place(self, rows: range) -> list[Placement]:
        spans = words_in(self._table[rows.start : rows.stop], self._passages).spans
        assert spans is not None
        return list(self._encoder.place(spans))

    def _read_passages(self, rows: range) -> dict[int, np.ndarray]:
        placements = self._place(rows)
        counts = np.concatenate([each.counts for each in placements]).astype(np.int32)
        self._counts[rows] = counts
        vectors = {n: np.empty((len(rows), width), np.float32) for n, width in self.widths.items()}
        is_stored, is_fresh = np.zeros((2, len(rows)), bool)
        stored, fresh, stop = [], [], 0
        for each in placements:
            own = slice(stop, stop := stop + len(each.counts))
            found = self._stored.rows(each.tokens, each.positions) if self._stored else None
            if found is not None:
                stored.append(found)
                is_stored[own] = True
            elif self._has_long_windows(each) and self._goes_beyond(rows, own):
                for layer, states in self._read_windows(each).items():
                    vectors[layer][own] = pool_pieces(states, each.counts, self._pooling)
            else:
                fresh.append(each)
                is_fresh[own] = True
        if self._stored and stored:
            for layer, values in vectors.items():
                states = self._stored.read(layer, np.concatenate(stored))
                values[is_stored] = pool_pieces(states, counts[is_stored], self._pooling)
        if fresh:
            encoded = encode_placements(fresh, self._runtime.splitter)
            for layer, found in self._runtime.vectors(encoded, self._layers, self._pooling).items():
                vectors[layer][is_fresh] = found
        return vectors

    def _has_long_windows(self, placement: Placement) -> bool:
        return min(len(placement.tokens.ids), self._splitter.limit) >= _LONG_WINDOW

    def _goes_beyond(self, rows: range, own: slice) -> bool:
        """Return whether the passage of `rows[own]` also has rows before or after `rows`."""
        passage, own_rows = self._table["passage"], rows[own]
        beside = [n for n in (own_rows.start - 1, own_rows.stop) if 0 <= n < len(passage)]
        return any(passage[n] == passage[own_rows.start] for n in beside)

    def _read_windows(self, placement: Placement) -> dict[int, np.ndarray]:
        """Return the (pieces, width) states, and keep the last window for the rows that follow.

        Each window is read whole and alone, so its states do not depend on which job reads it.
        """
        splitter, blocks = self._runtime.splitter, []
        wanted = placement.positions.tolist()
        for each in placement.tokens.windows(wanted, 0, splitter.limit, splitter.causal, False):
            if self._window[0] != (key := (each.ids, each.types)):
                every, self._window = range(len(each.ids)), (None, {})
                whole = replace(each, positions=every, pieces=every)
                encoded = Encoded([whole], np.ones(len(every), np.int64))
                self._window = key, self._runtime.vectors(encoded, self._layers)
            blocks.append({n: states[each.positions] for n, states in self._window[1].items()})
        return {layer: np.concatenate([each[layer] for each in blocks]) for layer in self._layers}
