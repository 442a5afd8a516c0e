"""One pass of a model over a table, which gives the codes of several dictionaries.

The states stay on the model's device, and only the sparse codes come back from it.
"""

from collections.abc import Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from typing import TYPE_CHECKING, NamedTuple

import numpy as np

from conceptgrid.cluster.codes import RankedCodes, stacked
from conceptgrid.cluster.dictionary import FittedDictionary, TensorEncoder
from conceptgrid.concepts.dictionaries.encoding import in_parts, pool_codes, quickest_encoder
from conceptgrid.corpus.words.table import Words
from conceptgrid.errors import InputError
from conceptgrid.models.text.inputs import Encoded
from conceptgrid.progress import Progress

if TYPE_CHECKING:
    from torch import Tensor

    from conceptgrid.models.runtime import Runtime

# The more rows a part has, the better its inputs fill their batches. Their states take up to this
# many values.
_CPU_VALUES, _GPU_VALUES, _PART_ROWS = 2**24, 2**28, (2**12, 2**16)


class LayerDictionary(NamedTuple):
    dictionary: FittedDictionary
    layer: int
    pooling: str


def encode_table(
    runtime: "Runtime", rows: Words, dictionaries: Sequence[LayerDictionary]
) -> tuple[np.ndarray, Iterator[RankedCodes]]:
    """Return the (rows,) number of each row's pieces, and the rows' codes for each dictionary.

    Only a few states are held at a time.
    """
    encoders = [quickest_encoder(each.dictionary, runtime.model.device) for each in dictionaries]
    found: list[list[RankedCodes]] = [[] for _ in dictionaries]
    pieces, progress = [np.zeros(0, np.int64)], Progress("Indexing", len(rows), "rows")
    for encoded in _inputs(runtime, rows, {each.layer for each in dictionaries}):
        pieces.append(encoded.counts)
        for own, codes in zip(
            found, _encode(runtime, encoded, dictionaries, encoders), strict=True
        ):
            own.append(codes)
        progress.advance(len(encoded.counts))
    return np.concatenate(pieces), _joined(found, dictionaries)


def _joined(
    found: list[list[RankedCodes]], dictionaries: Sequence[LayerDictionary]
) -> Iterator[RankedCodes]:
    """Join the parts of one dictionary after another, and let go of each one's parts."""
    for each in dictionaries:
        own = found.pop(0)
        typicality = np.concatenate([np.zeros(0, np.float32), *(x.typicality for x in own)])
        yield RankedCodes(stacked((x.codes for x in own), each.dictionary.n_units), typicality)


def _inputs(runtime: "Runtime", rows: Words, layers: set[int]) -> Iterator[Encoded]:
    """Yield the inputs of each part. While a GPU works on one, a thread tokenises the next."""
    on_cpu = runtime.model.device.type == "cpu"
    size = (_CPU_VALUES if on_cpu else _GPU_VALUES) // sum(runtime.widths(layers).values())
    parts = map(runtime.encode_rows, in_parts(rows, int(np.clip(size, *_PART_ROWS))))
    if on_cpu:
        yield from parts
        return
    with ThreadPoolExecutor(1) as thread:
        coming = thread.submit(next, parts, None)
        while encoded := coming.result():
            coming = thread.submit(next, parts, None)
            yield encoded


def _encode(
    runtime: "Runtime",
    encoded: Encoded,
    dictionaries: Sequence[LayerDictionary],
    encoders: Sequence[TensorEncoder],
) -> Iterator[RankedCodes]:
    from conceptgrid.cluster.twins.tiles import precision_for

    layers, poolings = {each.layer for each in dictionaries}, {x.pooling for x in dictionaries}
    keeps_pieces = len(poolings) > 1 or any(each.dictionary.by_piece for each in dictionaries)
    if keeps_pieces:
        states = runtime.pooled(encoded.by_piece(), layers)
    else:
        states = runtime.pooled(encoded, layers, *poolings)
    for layer, vectors in states.items():
        if not vectors.sum().isfinite():  # Such rows would silently get no unit, or a wrong one.
            raise InputError(
                f"Layer {layer} of model {runtime.source.name!r} gave NaN or infinity. "
                "If its `dtype` is float16, change that to bfloat16 or remove it."
            )
    for (dictionary, layer, pooling), encoder in zip(dictionaries, encoders, strict=True):
        vectors = states[layer]
        if keeps_pieces and not dictionary.by_piece:
            vectors = _pool_pieces(vectors, encoded, pooling)
        with precision_for(runtime.model.dtype):
            found = encoder(vectors)
        if dictionary.by_piece:
            codes = pool_codes(found.codes, encoded, pooling)
            found = RankedCodes(codes, codes.data)
        yield found


def _pool_pieces(states: "Tensor", encoded: Encoded, pooling: str) -> "Tensor":
    """Pool (pieces, width) states to (rows, width) vectors, on their device."""
    import torch

    from conceptgrid.models.devices import add_rows

    if len(states) == len(encoded.counts):
        return states
    rows, weights = (
        torch.from_numpy(each).to(states.device)
        for each in (encoded.rows, encoded.weights(pooling)[:, None])
    )
    return add_rows(states.new_zeros(len(encoded.counts), states.shape[1]), rows, states * weights)
