"""The job that scores a clustering against a label set, and describes its concepts."""

from dataclasses import dataclass, replace
from typing import TYPE_CHECKING, Any, Self

import numpy as np

from conceptgrid.activations.jobs import Extract
from conceptgrid.concepts.alignment.stored import (
    CONCEPTS_FILE,
    DETAIL_FILES,
    SCORES_FILE,
    read_tagged_words,
)
from conceptgrid.concepts.dictionaries.jobs import Clustering
from conceptgrid.concepts.dictionaries.stored import read_clustering
from conceptgrid.concepts.profiles.jobs import entry_bytes
from conceptgrid.concepts.tagged import read_groups
from conceptgrid.corpus.jobs import TEXT_LABELS, Corpus
from conceptgrid.corpus.words.derived import DERIVED
from conceptgrid.corpus.words.filters import Phrases
from conceptgrid.corpus.words.phrases import with_phrases
from conceptgrid.engine.cost import Cost, table_work
from conceptgrid.engine.job import Job, Stage
from conceptgrid.errors import InputError
from conceptgrid.fingerprint import fingerprint
from conceptgrid.store.atomic import atomic, write_json

if TYPE_CHECKING:
    from conceptgrid.concepts.alignment.overlap import Alignment

_MORE_TAGS = (
    "Raise `concepts.words`, lower `concepts.clusters`, or set `concepts.tagged_only: true`."
)


def require_judged(found: "Alignment", words: str, mend: str) -> None:
    """Refuse an alignment in which no concept can be judged. `words` says what it is of."""
    if len(found.concepts) and not found.judged.any():
        raise InputError(
            f"Only {found.sums.tagged.sum():,} of the {words} have a tag, too few to judge any "
            f"concept. {mend}"
        )


def is_complete(tags: Corpus | Extract) -> bool:
    """Say whether a word without a tag is known to have none, as it is in a derived label set."""
    return isinstance(tags, Corpus) and tags.excerpt.tags in DERIVED


@dataclass(frozen=True)
class Align(Job):
    """Scores the concepts of one clustering against one label set, on the fitted rows."""

    RULE, OUTPUT, IS_TARGET = "align", "alignments/{name}", True
    KIND, STAGE, LIGHT = "alignment", Stage.SCORING, True
    VERSION = 4

    clustering: Clustering
    tags: Corpus | Extract
    """The tagged train split; or the extraction, to align with its words' numbers of pieces."""
    thetas: tuple[float, ...]
    seed: int
    """It draws the shuffles that measure chance."""
    groups: Corpus | None = None
    """The train split, tagged with its groups, where it has any."""

    @classmethod
    def plan(
        cls,
        clustering: Clustering,
        tags: Corpus | Extract,
        thetas: tuple[float, ...],
        seed: int,
        groups: Corpus | None,
    ) -> Self:
        labels = (tags.name, is_complete(tags), groups and groups.name)
        key = fingerprint(cls.VERSION, clustering.name, labels, thetas, seed)
        return cls(clustering.derived_name(key), clustering, tags, thetas, seed, groups)

    @property
    def phrases(self) -> Phrases | None:
        return self.clustering.fit.selection.phrases

    @property
    def by_text_labels(self) -> bool:
        return isinstance(self.tags, Corpus) and self.tags.excerpt.tags == TEXT_LABELS

    @property
    def needs(self) -> list[Job]:
        return [job for job in (self.clustering, self.tags, self.groups) if job]

    @property
    def cost(self) -> Cost:
        words = (self.tags if isinstance(self.tags, Corpus) else self.tags.text).words
        cost = table_work(words and words * (self.phrases.longest if self.phrases else 1))
        return replace(cost, memory=cost.memory + entry_bytes(self.clustering.fit))

    @property
    def stored(self) -> float:
        return 2000 + 230 * self.clustering.units

    def run(self) -> None:
        from conceptgrid.concepts.alignment.chance import cases_of, scores_with_chance
        from conceptgrid.concepts.alignment.overlap import Overlap, TaggedCorpus
        from conceptgrid.concepts.alignment.phrases import (
            BETWEEN,
            count_by_length,
            describe_phrases,
            polarity,
        )
        from conceptgrid.concepts.alignment.summary import describe_concepts

        clustering = read_clustering(self.clustering.output)
        words = with_phrases(read_tagged_words(self.tags.output), self.phrases)
        corpus = TaggedCorpus.of(words, is_complete(self.tags))
        found = Overlap(corpus, words.rows_of(clustering.words), clustering.codes)
        require_judged(found, f"{len(found.rows):,} clustered words", _MORE_TAGS)
        cases = cases_of(words, read_groups(self.groups))
        scores = scores_with_chance(found, self.thetas, words, cases, self.seed)
        concepts = describe_concepts(found, self.thetas[0], BETWEEN if self.phrases else " ")
        files: dict[str, Any] = {SCORES_FILE: scores, CONCEPTS_FILE: concepts}
        if self.phrases:
            members = (clustering.words, clustering.codes)
            tags = {concept["concept"]: concept["best_tag"] for concept in concepts}
            phrases = describe_phrases(words.take(np.flatnonzero(corpus.known)), *members, tags)
            for concept, more in zip(concepts, phrases, strict=True):
                concept |= more
            aligned = np.array([concept["concept"] for concept in concepts if concept["aligned"]])
            files[DETAIL_FILES["phrases"]] = count_by_length(
                *members, aligned, self.phrases.longest
            )
        if self.by_text_labels:
            files[DETAIL_FILES["polarity"]] = polarity(found, found.members)
        with atomic(self.output) as folder:
            for name, value in files.items():
                write_json(folder / name, value)
