"""The twin of `Prototypes`: the cluster of each vector's nearest prototype."""

from dataclasses import dataclass
from functools import cached_property

from torch import Tensor

from conceptgrid.cluster.codes import NO_UNIT, RankedCodes, one_hot
from conceptgrid.cluster.twins.tiles import largest, on_host, row_blocks
from conceptgrid.models.products import linear

_SAMPLED = 256


@dataclass(frozen=True)
class NearestPrototype:
    """Encodes (rows, width) vectors. Its fields are those of `Prototypes` and its `Space`."""

    unit_length: bool
    centre: Tensor
    deviation: Tensor
    prototypes: Tensor
    concepts: Tensor
    positions: Tensor
    radii: Tensor | None

    def __call__(self, vectors: Tensor) -> RankedCodes:
        blocks = row_blocks(vectors, self.prototypes)
        concepts, distances = on_host([self._assign(each) for each in blocks])
        return RankedCodes(one_hot(concepts, len(self.positions)), -distances[concepts != NO_UNIT])

    @cached_property
    def _origin(self) -> Tensor:
        """(width,) a point among the ordinary prototypes, from which the vectors are measured.

        A few outsized states can drag `centre` so far off that TF32 would round the gaps away.
        """
        return self.prototypes[:: 1 + len(self.prototypes) // _SAMPLED].median(dim=0).values

    @cached_property
    def _offsets(self) -> Tensor:
        """(prototypes,) -|p - o|²/2. The nearest has the largest sum of that and (x - o)·p."""
        return (self.prototypes - self._origin).norm(dim=1).square() / -2

    def _assign(self, block: Tensor) -> tuple[Tensor, Tensor]:
        """Return each row's cluster, and its distance from that cluster's centroid."""
        x = block.to(self.centre)
        if self.unit_length:
            x = x / x.norm(dim=1, keepdim=True).clamp(min=1e-30)
        x = (x - self.centre).div_(self.deviation)
        best = largest(linear(x - self._origin, self.prototypes, self._offsets), 1)[1][:, 0]
        concepts = self.concepts[best]
        distances = self.positions.index_select(0, concepts).sub_(x).norm(dim=1)
        if self.radii is not None:
            reach = self.radii[concepts].maximum(1e-2 * x.norm(dim=1))
            noise = self.prototypes.index_select(0, best).sub_(x).norm(dim=1) > reach
            concepts = concepts.masked_fill(noise, NO_UNIT)
        return concepts, distances
