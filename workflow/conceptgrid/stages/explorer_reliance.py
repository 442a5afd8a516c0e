"""Find which concepts the probes on one store rely on."""

import logging
from collections import Counter
from collections.abc import Sequence
from typing import Any

import numpy as np

from conceptgrid.activations.recipe import pool
from conceptgrid.concepts.assignment import Assigner
from conceptgrid.concepts.reliance import (
    CHECKED,
    Ablation,
    Passages,
    Scorer,
    pool_words,
    rank_concepts,
)
from conceptgrid.concepts.stored.profiles import read_about, read_assigner
from conceptgrid.plan.explorer_jobs import Rely
from conceptgrid.probes.stored import Probe, read_probe
from conceptgrid.store.arrays import StoredArray
from conceptgrid.store.atomic import write_json
from conceptgrid.store.features import Examples, read_examples

log = logging.getLogger(__name__)

_TOGETHER = 5


def rely(job: Rely) -> None:
    reading = job.probes[0].reading
    assert reading.path is not None
    examples = read_examples(reading.examples.output, job.probes[0].positive)
    store = StoredArray(reading.path, "features", reading.path.parent)
    assigner, pooling = read_assigner(job.profile.output), read_about(job.profile.output)["pooling"]

    split = "test" if examples.rows("test") else "validation"
    held_out = examples.rows(split)
    ranking, words, far = _passages(examples, range(held_out.start), store, assigner, pooling)
    checking, _, _ = _passages(examples, held_out, store, assigner, pooling)
    mean = ranking.vectors.mean(axis=0, dtype=np.float64).astype(np.float32)
    spellings: dict[int, Counter[str]] = {}
    for concept, word in zip(ranking.concepts.tolist(), words, strict=True):
        spellings.setdefault(concept, Counter())[word] += 1

    results = []
    for fitted in job.probes:
        scorer = _scorer(read_probe(fitted.output))
        ranked = rank_concepts(scorer, ranking, mean)
        ablation = Ablation(scorer, checking, mean, job.seed)
        for row in ranked[:CHECKED]:
            row |= ablation.check([row["concept"]], row["label"])
        for row in ranked:
            row["label"] = examples.classes[row["label"]]
            row["probe_words"] = " ".join(w for w, _ in spellings[row["concept"]].most_common(8))
        best = [row["concept"] for row in ranked[:_TOGETHER]]
        together = ablation.check(best, None) | {"concepts": len(best)}
        log.info(
            f"{fitted.name}: {split} accuracy {together['accuracy']:.3f}, and "
            f"{together['accuracy_without']:.3f} without its first {len(best)} concepts"
        )
        results.append({"ranked": ranked, "together": together})
    sizes = {"ranking_texts": len(ranking.labels), "checking_texts": len(checking.labels)}
    write_json(job.output, {"split": split, "far": far, **sizes, "probes": results})


def _passages(
    examples: Examples, rows: range, store: StoredArray, assigner: Assigner, pooling: str
) -> tuple[Passages, list[str], float]:
    """The last texts of `rows`, their words, and the share of those that no concept is near.

    Splits come in a seeded order, so consecutive texts are a sample.
    """
    bounds = examples.bounds
    start = int(np.searchsorted(bounds, bounds[rows.stop] - Rely.PIECES))
    start = min(max(start, rows.start, rows.stop - Rely.TEXTS), rows.stop - 1)
    span = slice(bounds[start], bounds[rows.stop])
    pieces = examples.pieces[span]
    places = (pieces["text"].to_numpy().astype(np.int64) << 32) + pieces["word"].to_numpy()
    opens = np.diff(places, prepend=-1) != 0
    vectors, words = store[span], np.cumsum(opens) - 1
    assigned = assigner.assign(pool_words(vectors, words, pooling))
    passages = Passages(
        vectors,
        bounds[start : rows.stop + 1] - span.start,
        words,
        assigned.concept,
        examples.labels[start : rows.stop],
    )
    return passages, pieces["spelling"].filter(opens).to_pylist(), float(assigned.far.mean())


def _scorer(probe: Probe) -> Scorer:
    assert probe.recipe is not None
    scorer, kind = probe.scorer(), probe.recipe.kind

    def score(texts: Sequence[np.ndarray]) -> Any:
        return scorer([pool(pieces, kind) for pieces in texts])

    return score
