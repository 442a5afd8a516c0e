"""A fitted dictionary with its rows and their codes, ready to take new text."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Any, Self

import numpy as np

from conceptgrid.activations.stored import WORDS_FILE
from conceptgrid.cluster.codes import Codes
from conceptgrid.cluster.dictionary import Assignment, Background, FittedDictionary
from conceptgrid.cluster.vectors import Vectors
from conceptgrid.concepts.dictionaries.encoding import encode_rows
from conceptgrid.concepts.dictionaries.reading import RowRecipe, reference_rows
from conceptgrid.concepts.dictionaries.stored import StoredClustering, read_clustering
from conceptgrid.concepts.profiles.stored import (
    dictionary_of,
    read_about,
    read_concept_profiles,
    source_of,
)
from conceptgrid.corpus.content import Passage
from conceptgrid.corpus.words.stored import StoredPassages
from conceptgrid.corpus.words.table import Words
from conceptgrid.errors import InputError
from conceptgrid.models.sources.source import ModelSource
from conceptgrid.store.parquet import read_columns

if TYPE_CHECKING:
    from conceptgrid.concepts.profiles.jobs import Profile
    from conceptgrid.models.runtime import Runtime
    from conceptgrid.store.arrays import SelectedRows, StoredArray

# Half-precision stores and other hardware stay well within this share of a vector's length.
_SAME_MODEL = {"float32": 0.01, "float16": 0.03, "bfloat16": 0.1}


@dataclass(frozen=True)
class FittedConcepts:
    """The concepts of one layer, whatever method found them. Each file is read when needed."""

    profile: Path
    clustering: Path
    store: Path
    remote_code: bool = False
    """Whether a user's own dictionary class may run. A stored file must not decide that."""
    code_folders: tuple[Path, ...] = ()
    """Where to look for the files of that class, before the place that they had in the run."""

    @classmethod
    def of(cls, job: "Profile") -> Self:
        """Open what a job made. The config that planned it has named any code that it runs."""
        return cls(job.output, job.clustering.output, job.fit.store, True, job.fit.code_folders)

    @cached_property
    def about(self) -> dict[str, Any]:
        return read_about(self.profile)

    @cached_property
    def reading(self) -> RowRecipe:
        return RowRecipe.from_json(self.about["reading"])

    @cached_property
    def dictionary(self) -> FittedDictionary:
        return dictionary_of(self.profile, self.code_folders if self.remote_code else None)

    @cached_property
    def members(self) -> StoredClustering:
        return read_clustering(self.clustering)

    @property
    def codes(self) -> Codes:
        """(rows, units) the codes of the fitted rows."""
        return self.members.codes

    @cached_property
    def concepts(self) -> np.ndarray:
        """The units that have a profile, ascending. Others were active in no fitted row."""
        return np.array([each["concept"] for each in read_concept_profiles(self.profile)], np.int64)

    @cached_property
    def words(self) -> Words:
        """The fitted rows, with their passages."""
        words = self.members.words
        if words.spans is None:
            return words
        path = self.stored.path.with_name(WORDS_FILE)
        table, _ = read_columns(path, "words", "passage", "content")
        return replace(words, spans=replace(words.spans, passages=StoredPassages(table)))

    @property
    def vectors(self) -> "SelectedRows":
        """(rows, width) the vectors of the fitted rows, which are read as they are sliced."""
        from conceptgrid.store.arrays import SelectedRows

        return SelectedRows(self.stored, self.members.rows, self.members.words.length)

    @cached_property
    def stored(self) -> "StoredArray":
        """The whole layer, of which `members.rows` were fitted."""
        from conceptgrid.store.arrays import StoredArray

        return StoredArray(self.store, "activations", self.store.parent)

    @cached_property
    def background(self) -> Background:
        """The mean of the ordinary rows, and the units of the outsized ones."""
        return self.dictionary.background(self.vectors, self.codes)

    @property
    def layer(self) -> int:
        return self.about["layer"]

    def source(self, remote_code: bool = False) -> ModelSource:
        """Return the model. A stored file must not decide that a model's own code is run."""
        if self.about["model"] is None:
            raise InputError(
                "These vectors were imported, so there is no model to read new text with. "
                "Choose another model."
            )
        return replace(source_of(self.about), remote_code=remote_code).seen_from(self.profile)

    def require_model(self, runtime: "Runtime") -> None:
        """Compute one stored vector again, and refuse a model that does not give it."""
        reference = self.about["reference"]
        expected, again = np.array(reference["vector"]), np.zeros(0)
        if self.layer <= runtime.traits.depth:
            again = self.read(reference_rows(reference), runtime)[0]
        tolerance = _SAME_MODEL[source_of(self.about).dtype] * np.linalg.norm(expected)
        if len(again) != len(expected) or np.linalg.norm(again - expected) > tolerance:
            raise InputError(
                f"Model {self.about['model']!r} no longer gives the vectors that were clustered. "
                "Put the earlier model back, or repeat your `conceptgrid run` command."
            )

    def table(
        self, contents: Sequence[Passage], runtime: "Runtime", tokenized: bool = False
    ) -> Words:
        """Make a table of the rows of new passages, as the study did of its own."""
        return self.reading.table(contents, runtime, tokenized)

    def read(self, words: Words, runtime: "Runtime") -> np.ndarray:
        """Compute the (rows, width) vectors of a table, as the fitted ones were."""
        encoded = runtime.encode_rows(words)
        return runtime.vectors(encoded, [self.layer], self.about["pooling"])[self.layer]

    def encode(
        self, words: Words, runtime: "Runtime | None", vectors: Vectors | None = None
    ) -> Codes:
        """Give the (rows, units) codes of a table.

        If its `vectors` are given, the model is needed only where a dictionary of tokens has to
        encode words.
        """
        pooled = words.spans is None or words.spans.piece is None
        if vectors is not None and not (self.dictionary.by_piece and pooled):
            return self.dictionary.encode(vectors)
        assert runtime is not None
        return encode_rows(self.dictionary, runtime, words, self.layer, self.about["pooling"])

    def assign(self, vectors: Vectors, codes: "Codes | None" = None) -> Assignment:
        """Give each vector the one of `concepts` that describes it best, or -1."""
        return self.dictionary.assign(vectors, codes, self.about["reach"], self.concepts)

    def phrases_in(self, sentence: Sequence[str]) -> list[slice]:
        """Find the runs of a sentence's words that are spelled as a clustered phrase is."""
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
