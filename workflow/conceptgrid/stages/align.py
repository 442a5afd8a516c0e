"""Score a clustering against a label set, and describe its concepts."""

from dataclasses import asdict
from itertools import product
from typing import Any

import numpy as np

from conceptgrid.concepts.alignment import MATCHINGS, Overlap, TaggedCorpus
from conceptgrid.concepts.phrases import BETWEEN, count_by_length, describe_phrases, polarity
from conceptgrid.concepts.stored.alignments import (
    CONCEPTS_FILE,
    DETAIL_FILES,
    SCORES_FILE,
    read_tagged_words,
)
from conceptgrid.concepts.stored.clusterings import read_clustering
from conceptgrid.concepts.summary import describe_concepts
from conceptgrid.corpus.phrases import with_phrases
from conceptgrid.plan.clusterings import Align
from conceptgrid.store.atomic import atomic, write_json


def align(job: Align) -> None:
    clustering = read_clustering(job.clustering)
    words = with_phrases(read_tagged_words(job.tags.output), job.phrases)
    corpus = TaggedCorpus(words.word, words.tag or [None] * len(words), words.length)
    rows = words.rows_of(clustering.words)
    found = Overlap(corpus, rows, clustering.concepts)
    shuffled = Overlap(
        corpus, rows, np.random.default_rng(job.seed).permutation(clustering.concepts)
    )
    scores = []
    for matching, theta in product(MATCHINGS, job.thetas):
        row: dict[str, Any] = asdict(found.scores(matching, theta))
        chance = asdict(shuffled.scores(matching, theta))
        row |= {f"shuffled_{key}": chance[key] for key in ("score", "alignment", "coverage")}
        if words.tag is None:  # Nothing to align with: no score, rather than a score of 0.
            row = {key: row[key] if key in ("concepts", "eligible") else None for key in row}
        scores.append({"matching": matching, "theta": theta, "words": len(rows), **row})
    concepts = describe_concepts(found, job.thetas[0], BETWEEN if job.phrases else " ")
    files: dict[str, Any] = {SCORES_FILE: scores, CONCEPTS_FILE: concepts}
    if job.phrases:
        members = (clustering.words, clustering.concepts)
        tags = {concept["concept"]: concept["best_tag"] for concept in concepts}
        for concept, more in zip(concepts, describe_phrases(words, *members, tags), strict=True):
            concept |= more
        aligned = np.array([concept["concept"] for concept in concepts if concept["aligned"]])
        files[DETAIL_FILES["phrases"]] = count_by_length(*members, aligned, job.phrases.longest)
    if job.by_text_labels:
        files[DETAIL_FILES["polarity"]] = polarity(found)
    with atomic(job.output) as folder:
        for name, value in files.items():
            write_json(folder / name, value)
