"""Numbers the spellings of all the shards by their first appearance."""

from collections.abc import Iterable
from pathlib import Path

import numpy as np
import pyarrow as pa

_FEWEST_AT_ONCE = 500_000


class Vocabulary:
    """The word types of an index. The numbers of each shard's own types wait in `folder`."""

    def __init__(self, folder: Path, shards: Iterable[pa.Array]) -> None:
        """Each array has the distinct spellings of one shard, in the order of their appearance."""
        folder.mkdir(parents=True)
        self._folder, self._done = folder, 0
        self.spellings: pa.Array = pa.array([], pa.large_string())
        """(types,) each type's spelling, at its number."""
        waiting: list[pa.Array] = []
        for own in shards:
            waiting.append(own.cast(pa.large_string()))
            # Each step hashes all the known types again, so it takes at least as many new ones.
            if sum(map(len, waiting)) >= max(len(self), _FEWEST_AT_ONCE):
                self._number(waiting)
                waiting = []
        self._number(waiting)

    def __len__(self) -> int:
        return len(self.spellings)

    def numbers(self, shard: int) -> np.ndarray:
        """Return the number of each spelling that was given for a shard."""
        return np.fromfile(self._folder / str(shard), np.int32)

    def _number(self, shards: list[pa.Array]) -> None:
        encoded = pa.concat_arrays([self.spellings, *shards]).dictionary_encode()
        start, self.spellings = len(self), encoded.dictionary
        for own in shards:
            numbers = encoded.indices[start : start + len(own)].to_numpy()
            (self._folder / str(self._done)).write_bytes(numbers.tobytes())
            start, self._done = start + len(own), self._done + 1
