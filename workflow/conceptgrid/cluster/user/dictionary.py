"""A user's class that meets the dictionary protocol, with the scaling that we apply for it."""

import json
from collections.abc import Mapping
from dataclasses import asdict, dataclass, replace
from functools import cached_property
from pathlib import Path
from typing import Any, Self

import numpy as np

from conceptgrid.cluster.codes import Codes, as_codes, stacked
from conceptgrid.cluster.dictionary import Dictionary, FittedDictionary, Saved
from conceptgrid.cluster.space import Space
from conceptgrid.cluster.user.source import UserClass
from conceptgrid.cluster.vectors import Vectors, narrow_blocks
from conceptgrid.errors import InputError

_OWN = "own."
_CHECKED_ROWS = 256


@dataclass(frozen=True)
class UserDictionary(FittedDictionary):
    """Its directions are stored, so only encoding and decoding run the user's code."""

    KIND = "user"

    source: UserClass
    space: Space
    """The user's class sees the vectors in this space."""
    scaled_directions: np.ndarray
    """(units, width) in `space`."""
    state: Saved
    """What the user's class saved."""
    signed: bool = False
    """Whether its class gives negative strengths. Of K units, number K + n is then n's opposite."""
    folders: tuple[Path, ...] | None = None
    """Where its files may lie now. It is None until the user has consented to running them."""

    @classmethod
    def train(
        cls, source: UserClass, arguments: dict[str, Any], space: Space, scaled: np.ndarray
    ) -> Self:
        """Fit the class to (rows, width) vectors in `space`, and check its `save` and `load`."""
        kind, first = source.load(), scaled[:_CHECKED_ROWS].copy()
        with source.running("in its fit"):
            fitted = kind(**arguments)
            fitted.fit(scaled)
        if callable(getattr(kind, "directions", None)):
            raise InputError(
                f"`directions` of the method {source.method} is a function. Make it an attribute "
                "or a property."
            )
        with source.running("in `directions`"):
            directions = np.asarray(fitted.directions, np.float32)
        with source.running("in `save`"):
            state = fitted.save()
        if directions.ndim != 2 or directions.shape[1:] != scaled.shape[1:] or not directions.size:
            raise InputError(
                f"The `directions` of the method {source.method} have the shape "
                f"{directions.shape}. Give a row of {scaled.shape[1]} numbers for each unit."
            )
        _require_finite(directions, source, "directions")
        found = cls(source, space, directions, _plain(state, source), folders=())
        before, after = (found._encode(each, first.copy()) for each in (fitted, found._loaded))
        if abs(before - after).sum() > 1e-3 * abs(before).sum():
            raise InputError(
                f"The method {source.method} gives other codes after `save` and `load`. Save all "
                "that `encode` uses, and leave nothing in it to chance."
            )
        return found

    def with_fitted_codes(self, vectors: Vectors) -> tuple[Self, Codes]:
        """Encode the fitted rows, which shows whether the dictionary is `signed`.

        The two ends of an axis hold different words, so each is a concept of its own.
        """
        signed, units = replace(self, signed=True), len(self.scaled_directions)
        codes = signed.encode(vectors)
        if (codes.indices >= units).any():
            return signed, codes
        return replace(self, signed=False), codes[:, :units]

    def trusted(self, folders: tuple[Path, ...]) -> Self:
        return replace(self, folders=folders)

    @cached_property
    def directions(self) -> np.ndarray:
        own = self.scaled_directions * self.space.deviation
        return np.vstack([own, -own]) if self.signed else own

    def encode(self, vectors: Vectors) -> Codes:
        blocks = narrow_blocks(vectors, len(self.scaled_directions))
        parts = (self._encode(self._loaded, self.space(block)) for _, block in blocks)
        return stacked(map(self._positive, parts), self.n_units)

    def decode(self, codes: Codes) -> np.ndarray:
        loaded, units = self._loaded, len(self.scaled_directions)
        if self.signed:
            codes = codes[:, :units] - codes[:, units:]
        with self.source.running("in `decode`"):
            scaled = np.asarray(loaded.decode(codes), np.float32)
        self._require_shape(scaled.shape, (codes.shape[0], len(self.space.centre)), "decode")
        _require_finite(scaled, self.source, "decode")
        return self.space.restore(scaled)

    def rebuild(self, vectors: np.ndarray, codes: "Codes | None" = None) -> np.ndarray:
        return self.space.with_lengths(super().rebuild(vectors, codes), vectors)

    def save(self) -> Saved:
        own = {_OWN + name: value for name, value in self.state.items()}
        ours = {"source": asdict(self.source), "directions": self.scaled_directions}
        return asdict(self.space) | ours | {"signed": self.signed} | own

    @classmethod
    def load(cls, saved: Saved) -> Self:
        state = {k.removeprefix(_OWN): value for k, value in saved.items() if k.startswith(_OWN)}
        source = UserClass(**saved["source"])
        return cls(source, Space.load(saved), saved["directions"], state, saved["signed"])

    @cached_property
    def _loaded(self) -> Dictionary:
        if self.folders is None:
            raise InputError(
                f"Encoding new text with these concepts runs the code of {self.source.method}. "
                "If you trust it, pass --remote-code, or `remote_code=True` in Python."
            )
        source = self.source.unchanged_in(self.folders)
        kind = source.load()
        with source.running("in `load`"):
            loaded = kind.load(dict(self.state))
        if not hasattr(loaded, "encode"):
            raise InputError(f"Make `load` of the method {source.method} return the dictionary.")
        return loaded

    def _encode(self, dictionary: Dictionary, scaled: np.ndarray) -> Codes:
        with self.source.running("in `encode`"):
            codes = as_codes(dictionary.encode(scaled))
        self._require_shape(codes.shape, (len(scaled), len(self.scaled_directions)), "encode")
        _require_finite(codes.data, self.source, "encode")
        return codes

    def _positive(self, codes: Codes) -> Codes:
        """Move each negative strength to its unit's opposite, or drop it if there is none."""
        from scipy import sparse

        both = sparse.hstack([codes, -codes], "csr") if self.signed else codes
        return as_codes(both.maximum(0))

    def _require_shape(self, shape: tuple[int, ...], expected: tuple[int, int], name: str) -> None:
        if shape != expected:
            raise InputError(
                f"`{name}` of the method {self.source.method} gave the shape {shape}. With its "
                f"{len(self.scaled_directions):,} directions, it must give {expected}."
            )


def _require_finite(values: np.ndarray, source: UserClass, name: str) -> None:
    if not np.isfinite(values).all():
        raise InputError(f"`{name}` of the method {source.method} gave NaN or infinity. Mend it.")


def _plain(state: Any, source: UserClass) -> Saved:
    """Give what a class saved as it will come back from its file. Nothing is pickled."""
    mend = "Return a dict of NumPy arrays of numbers, and of settings that JSON can hold."
    if not isinstance(state, Mapping):
        raise InputError(f"`save` of the method {source.method} gave no dict. {mend}")
    plain: Saved = {}
    for name, value in state.items():
        if isinstance(value, np.ndarray) and value.dtype.kind in "fiub":
            plain[str(name)] = np.array(value)
            continue
        try:
            plain[str(name)] = json.loads(
                json.dumps(value.item() if isinstance(value, np.generic) else value)
            )
        except (TypeError, ValueError):
            raise InputError(
                f"`save` of the method {source.method} gave {name!r} as a "
                f"{type(value).__name__} that cannot be stored. {mend}"
            ) from None
    return plain
