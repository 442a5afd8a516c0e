"""One clustering of a finished study, from Python: what `load().clustering()` gives."""

import logging
from collections.abc import Iterable, Sequence
from contextlib import AbstractContextManager
from dataclasses import dataclass, replace
from functools import cached_property
from typing import TYPE_CHECKING, Any

import pandas as pd

from conceptgrid.cluster.codes import Codes, strongest
from conceptgrid.cluster.dictionary import FittedDictionary
from conceptgrid.concepts.choosing import describe
from conceptgrid.concepts.profiles.stored import read_concept_profiles, read_unit_map
from conceptgrid.corpus.content import Passage, Presplit
from conceptgrid.corpus.given import each_given
from conceptgrid.corpus.records import Sentence
from conceptgrid.corpus.words.derived import DERIVED
from conceptgrid.corpus.words.table import Words
from conceptgrid.errors import InputError, suggest
from conceptgrid.study.clustered_rows import StudyRows, words_frame

if TYPE_CHECKING:
    from matplotlib.axes import Axes

    from conceptgrid.concepts.relabelled import OwnClustering
    from conceptgrid.concepts.search.ranking import ConceptSearch
    from conceptgrid.interventions.measuring.search import SteeringStrength
    from conceptgrid.models.runtime import Runtime

log = logging.getLogger(__name__)


@dataclass(frozen=True, repr=False)
class StudyClustering(StudyRows):
    """The concepts that one method found in one layer, with their rows, codes and dictionary."""

    def __repr__(self) -> str:
        return f"<conceptgrid clustering: {describe(self._place)}, layer {self._place['layer']}>"

    @property
    def dictionary(self) -> FittedDictionary:
        """The fitted dictionary, with `encode`, `decode` and the units' `directions`."""
        return self._found.dictionary

    def encode(self, texts: Any) -> tuple[pd.DataFrame, Codes]:
        """Read new text as the study read its own, and return its `words` and `codes`.

        `texts` is one or several of these: a text, a list of messages, or a record as
        `predict --records` takes it. A study of a tagged corpus also takes lists of words. The
        column `passage` numbers them from 0.
        """
        found = self._found
        contents = [self._passage(each, place) for place, each in each_given(texts)]
        rows = found.table(contents, self._runtime)
        codes = found.encode(rows, self._runtime)
        return words_frame(rows, found.reading.places(contents, rows), strongest(codes)), codes

    def _passage(self, given: Any, place: str) -> Passage:
        """Keep a sentence's words as they are given, since a corpus need not split as we do."""
        reading = self._found.reading
        is_words = isinstance(given, list | tuple) and all(isinstance(x, str) for x in given)
        if is_words and not reading.forms:
            return Presplit(tuple(given))
        return reading.as_passage(given, place)

    @cached_property
    def concepts(self) -> pd.DataFrame:
        """A DataFrame of this clustering's rows of the tables `concepts` and `concept_names`."""
        facts, names = self._rows("concepts"), self._rows("concept_names")
        return facts.merge(names).drop(columns=[*self._place, "unit"])

    def search(self, query: str) -> pd.DataFrame:
        """Find concepts by meaning ("food"), by spelling ("*ing"), by description or by your name.

        Each has a `score` up to 1, what `matched`, how often it has the word (`found`), and its
        columns of `concepts`. The best comes first. The model is not run.
        """
        if not len(ranked := self._search.ranked(query)):
            log.warning(f"No concept matches {query!r}. {self._search.why_none(query)}")
        return ranked.merge(self.concepts.drop_duplicates("concept"), "left", "concept")

    @cached_property
    def _search(self) -> "ConceptSearch":
        from conceptgrid.concepts.search.lexicon import lexicon_of
        from conceptgrid.concepts.search.ranking import ConceptSearch

        rows = self._table("assignment")
        rows = rows[rows["model"] == self._place["model"]]
        profiles = zip(rows["variant"], map(self._root.joinpath, rows["profile"]), strict=True)
        concepts = self.concepts.drop_duplicates("concept")  # Each label set has a row.
        return ConceptSearch(self._found, self._index, concepts, lexicon_of(profiles))

    def relabelled(
        self, concepts: Any, labels: str | None = None, scale: str | None = None
    ) -> "OwnClustering":
        """Score your own clustering of these words. It has `scores`, `concepts` and `plot()`.

        Args:
            concepts: A whole number for each of `words`, or -1 for no concept.
            labels: The label set to score against. Default: the task's first.
            scale: How vectors are scaled before held-out words go to the nearest centroid.
        """
        from conceptgrid.concepts.relabelled import ClusteredRows, OwnClustering

        root, rows = self._root, self._rows("alignment")
        if labels is not None and not len(rows := rows[rows["labels"] == labels]):
            known = self._rows("alignment")["labels"].dropna().unique()
            raise InputError(f"This task has no label set {labels!r}. {suggest(labels, known)}")
        first, held = rows.iloc[0], []
        if "scoreboard" in self._tables:
            scored = self._rows("scoreboard").merge(rows[["labels"]][:1])
            paths = scored.filter(["held_out_pass", "held_out_corpus", "held_out_groups"])[:1]
            held = [root / path for path in paths.to_numpy().flat if pd.notna(path)]
        words, corpus = self._found.members.words, root / first["corpus"]
        layer, derived = self._found.layer, first["labels"] in DERIVED
        tagged = ClusteredRows(words, self.vectors, corpus, first["theta"], layer, held, derived)
        return OwnClustering(tagged, concepts, scale)

    def plot(self, axes: "Axes | None" = None) -> "Axes":
        """Draw the map of its concepts on Matplotlib axes, and return those."""
        from conceptgrid.concepts.profiles.plot import plot_map

        if self._index is None:
            profiles = read_concept_profiles(self._found.profile)
            places = [(each["concept"], *each["place"]) for each in profiles]
        else:
            every = read_unit_map(self._found.profile).places.tolist()
            places = [(unit, *place) for unit, place in enumerate(every)]
        concepts = self.concepts.drop_duplicates("concept")  # Each label set has a row.
        return plot_map(concepts.merge(pd.DataFrame(places, columns=["concept", "x", "y"])), axes)

    def assign(self, sentences: Iterable[Sequence[str]]) -> pd.DataFrame:
        """Give the `concept` and `confidence` of each `word` of some lists of words."""
        from conceptgrid.models.vectors import checked

        given = checked(sentences)
        words = [word for sentence in given for word in sentence]
        if not words:
            return pd.DataFrame(columns=["word", "concept", "confidence"])
        table = Words.of([Sentence(tuple(each), ()) for each in given], tagged=False)
        vectors = self._found.read(table, self._runtime)
        found = self._found.assign(vectors, self._found.encode(table, self._runtime, vectors))
        return pd.DataFrame(
            {"word": words, "concept": found.concept, "confidence": found.confidence}
        )

    def steering(
        self,
        model: Any,
        concept: int,
        strength: float | None = None,
        *,
        damage: float | None = None,
        away: bool = False,
    ) -> AbstractContextManager["SteeringStrength"]:
        """In a `with` block, add the concept's direction to this layer of your transformers model.

        The block gives the `strength` that it took, and that strength's `damage`.

        Args:
            model: This clustering's model, or one that was tuned from it.
            concept: The concept's number.
            strength: 1 is the layer's median norm, and one below 0 steers away. By default it is
                the one that the study tested, or else the one that uses up the budget.
            damage: The budget, in nats of KL on ordinary text. Default: the study's, or 0.2.
            away: Whether to steer away from the concept, within the budget.
        """
        from conceptgrid.interventions.chosen import chosen_strength
        from conceptgrid.interventions.steering import SteeringVector

        vector = SteeringVector.of_concept(self._found, concept, self._found.remote_code)
        if strength is None and "interventions" in self._tables:
            chosen = chosen_strength(self._table("interventions"), self._place, concept)
            vector = replace(vector, chosen=chosen)
        return vector.steering(model, strength, damage, away)

    @cached_property
    def _runtime(self) -> "Runtime":
        from conceptgrid.models.runtime import Runtime

        source = self._found.source(self._found.remote_code)
        self._found.require_model(runtime := Runtime.load(source, deepest=self._found.layer))
        return runtime
