"""An autoencoder's latents as concepts: a word belongs to its strongest."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from scipy import sparse

from conceptgrid.cluster.coder import Coder, strongest
from conceptgrid.concepts.dictionaries.assignment import Assignment, blocks
from conceptgrid.models.text.inputs import Encoded
from conceptgrid.models.text.pieces import Sentences

_WORDS_AT_ONCE = 4096


@dataclass(frozen=True)
class LatentAssigner:
    coder: Coder
    concepts: np.ndarray
    """The latents that are some clustered word's strongest, ascending. New words join these."""
    reach: float = np.inf
    """The error of reconstruction beyond which a vector is far."""

    def assign(self, vectors: Any, codes: sparse.csr_array | None = None) -> Assignment:
        """`confidence` is the lead over the next latent, as a share of the strongest."""
        codes = self.coder.encode(vectors) if codes is None else codes
        own, rows = codes[:, self.concepts], np.arange(codes.shape[0])
        best = strongest(own)
        first = own[rows, best]
        rest = own - sparse.csr_array((first, (rows, best)), own.shape)
        confidence = (first - rest[rows, strongest(rest)]) / first.clip(1e-30)
        errors = (x - self.coder.rebuild(x, codes[span]) for span, x in blocks(vectors))
        distance = np.concatenate([np.linalg.norm(each, axis=1) for each in errors])
        return Assignment(self.concepts[best], confidence, distance, distance > self.reach)

    def rebuild(self, vectors: np.ndarray) -> np.ndarray:
        return self.coder.rebuild(vectors, self.coder.encode(vectors))


def pooled_codes(
    coder: Coder, runtime: Any, sentences: Sentences, layer: int, pooling: str
) -> sparse.csr_array:
    """(words, latents): each piece is encoded, and the codes are pooled over each word."""
    groups: list[list[Any]] = [[]]
    size = 0
    for sentence in sentences:
        if size >= _WORDS_AT_ONCE:
            groups.append([])
            size = 0
        groups[-1].append(sentence)
        size += len(sentence)
    found = []
    for encoded in map(runtime.encode, groups):
        pieces, weights = np.arange(len(encoded.rows)), encoded.weights(pooling)
        apart = Encoded(encoded.inputs, np.ones_like(pieces))
        codes = coder.encode(runtime.vectors(apart, [layer])[layer])
        found.append(sparse.csr_array((weights, (encoded.rows, pieces))) @ codes)
    return sparse.vstack(found, "csr")
