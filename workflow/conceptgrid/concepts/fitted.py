"""A finished clustering, ready to take new words."""

from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np

from conceptgrid.concepts.dictionaries.assignment import Assignment
from conceptgrid.concepts.dictionaries.latents import LatentAssigner, pooled_codes
from conceptgrid.concepts.dictionaries.stored import StoredClustering, read_clustering
from conceptgrid.concepts.profiles.stored import read_about, read_assigner, source_of
from conceptgrid.errors import InputError
from conceptgrid.models.sources.source import ModelSource
from conceptgrid.models.text.pieces import Sentences

# Half-precision stores and other hardware stay well within this share of a vector's length.
_SAME_MODEL = {"float32": 0.01, "float16": 0.03, "bfloat16": 0.1}


@dataclass(frozen=True)
class FittedConcepts:
    profile: Path
    clustering: Path
    store: Path

    @cached_property
    def about(self) -> dict[str, Any]:
        return read_about(self.profile)

    @cached_property
    def assigner(self) -> Any:
        return read_assigner(self.profile)

    @cached_property
    def members(self) -> StoredClustering:
        return read_clustering(self.clustering)

    @cached_property
    def stored(self) -> Any:
        """The whole layer, of which `members.rows` are clustered."""
        from conceptgrid.store.arrays import StoredArray

        return StoredArray(self.store, "activations", self.store.parent)

    @property
    def layer(self) -> int:
        return self.about["layer"]

    def source(self, remote_code: bool = False) -> ModelSource:
        """A stored file must not decide that a model's own code is run."""
        if self.about["model"] is None:
            raise InputError(
                "These vectors were imported, so there is no model to read new text with. "
                "Choose another model."
            )
        return replace(source_of(self.about), remote_code=remote_code).seen_from(self.profile)

    def require_model(self, runtime: Any) -> None:
        """Compute one clustered vector again."""
        known, expected = self.about["reference"]["sentence"], self.about["reference"]["vector"]
        again = self.read(runtime, [known])[0] if self.layer <= runtime.traits.depth else []
        tolerance = _SAME_MODEL[source_of(self.about).dtype] * np.linalg.norm(expected)
        if len(again) != len(expected) or np.linalg.norm(again - np.array(expected)) > tolerance:
            raise InputError(
                f"Model {self.about['model']!r} no longer gives the vectors that were clustered. "
                "Put the earlier model back, or repeat your `conceptgrid run` command."
            )

    def read(self, runtime: Any, sentences: Sentences) -> np.ndarray:
        """(words, width), made as the clustered vectors were."""
        encoded = runtime.encode(sentences)
        return runtime.vectors(encoded, [self.layer], self.about["pooling"])[self.layer]

    def assign_words(
        self, runtime: Any, sentences: Sentences, vectors: np.ndarray | None = None
    ) -> Assignment:
        vectors, codes = self.read(runtime, sentences) if vectors is None else vectors, []
        if isinstance(self.assigner, LatentAssigner) and (coder := self.assigner.coder).by_piece:
            codes = [pooled_codes(coder, runtime, sentences, self.layer, self.about["pooling"])]
        return self.assigner.assign(vectors, *codes)

    def phrases_in(self, sentence: list[str]) -> list[slice]:
        """The runs of its words that are spelled as a clustered phrase is."""
        spans = (slice(n, n + length) for n in range(len(sentence)) for length in self._phrases)
        return [
            span
            for span in spans
            if span.stop <= len(sentence)
            and " ".join(sentence[span]) in self._phrases[span.stop - span.start]
        ]

    @cached_property
    def _phrases(self) -> dict[int, set[str]]:
        words, found = self.members.words, dict[int, set[str]]()
        lengths = [] if words.length is None else words.length.tolist()
        for word, length in zip(words.word, lengths, strict=False):
            if length > 1:
                found.setdefault(length, set()).add(word)
        return dict(sorted(found.items()))
