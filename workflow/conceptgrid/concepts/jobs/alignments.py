"""The job that scores a clustering against a label set, and describes its concepts."""

from dataclasses import asdict, dataclass
from itertools import product
from typing import Any, Self

import numpy as np

from conceptgrid.activations.jobs import Extract
from conceptgrid.concepts.jobs.clusterings import Clustering
from conceptgrid.concepts.stored.alignments import (
    CONCEPTS_FILE,
    DETAIL_FILES,
    SCORES_FILE,
    read_tagged_words,
)
from conceptgrid.concepts.stored.clusterings import read_clustering
from conceptgrid.corpus.filters import Phrases
from conceptgrid.corpus.jobs import TEXT_LABELS, Corpus
from conceptgrid.corpus.phrases import with_phrases
from conceptgrid.engine.cost import Cost, table_work
from conceptgrid.engine.job import Job
from conceptgrid.fingerprint import fingerprint
from conceptgrid.store.atomic import atomic, write_json


@dataclass(frozen=True)
class Align(Job):
    RULE, OUTPUT, KEPT = "align", "alignments/{name}", True
    VERSION = 2

    clustering: Clustering
    tags: Corpus | Extract
    """The tagged train split; or the extraction, to align with its words' numbers of pieces."""
    thetas: tuple[float, ...]
    seed: int
    """For the shuffled clustering."""

    @classmethod
    def plan(
        cls, clustering: Clustering, tags: Corpus | Extract, thetas: tuple[float, ...], seed: int
    ) -> Self:
        key = fingerprint(cls.VERSION, clustering.name, tags.name, thetas, seed)
        return cls(clustering.derived_name(key), clustering, tags, thetas, seed)

    @property
    def phrases(self) -> Phrases | None:
        return self.clustering.fit.selection.phrases

    @property
    def by_text_labels(self) -> bool:
        return isinstance(self.tags, Corpus) and self.tags.excerpt.tags == TEXT_LABELS

    @property
    def needs(self) -> list[Job]:
        return [self.clustering, self.tags]

    @property
    def cost(self) -> Cost:
        words = (self.tags if isinstance(self.tags, Corpus) else self.tags.text).words
        return table_work(words and words * (self.phrases.longest if self.phrases else 1))

    def run(self) -> None:
        from conceptgrid.concepts.alignment import MATCHINGS, Overlap, TaggedCorpus
        from conceptgrid.concepts.phrases import (
            BETWEEN,
            count_by_length,
            describe_phrases,
            polarity,
        )
        from conceptgrid.concepts.summary import describe_concepts

        clustering = read_clustering(self.clustering.output)
        words = with_phrases(read_tagged_words(self.tags.output), self.phrases)
        corpus = TaggedCorpus(words.word, words.tag or [None] * len(words), words.length)
        rows = words.rows_of(clustering.words)
        found = Overlap(corpus, rows, clustering.concepts)
        shuffled = Overlap(
            corpus, rows, np.random.default_rng(self.seed).permutation(clustering.concepts)
        )
        scores = []
        for matching, theta in product(MATCHINGS, self.thetas):
            row: dict[str, Any] = asdict(found.scores(matching, theta))
            chance = asdict(shuffled.scores(matching, theta))
            row |= {f"shuffled_{key}": chance[key] for key in ("score", "alignment", "coverage")}
            if words.tag is None:  # Nothing to align with: no score, rather than a score of 0.
                row = {key: row[key] if key in ("concepts", "eligible") else None for key in row}
            scores.append({"matching": matching, "theta": theta, "words": len(rows), **row})
        concepts = describe_concepts(found, self.thetas[0], BETWEEN if self.phrases else " ")
        files: dict[str, Any] = {SCORES_FILE: scores, CONCEPTS_FILE: concepts}
        if self.phrases:
            members = (clustering.words, clustering.concepts)
            tags = {concept["concept"]: concept["best_tag"] for concept in concepts}
            for concept, more in zip(
                concepts, describe_phrases(words, *members, tags), strict=True
            ):
                concept |= more
            aligned = np.array([concept["concept"] for concept in concepts if concept["aligned"]])
            files[DETAIL_FILES["phrases"]] = count_by_length(
                *members, aligned, self.phrases.longest
            )
        if self.by_text_labels:
            files[DETAIL_FILES["polarity"]] = polarity(found)
        with atomic(self.output) as folder:
            for name, value in files.items():
                write_json(folder / name, value)
