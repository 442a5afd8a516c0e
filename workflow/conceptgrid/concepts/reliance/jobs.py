"""The job that finds which concepts the probes on one store rely on."""

import logging
from collections import Counter
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from conceptgrid.activations.recipe import pool
from conceptgrid.activations.stored_texts import Examples, read_examples
from conceptgrid.concepts.fitted import FittedConcepts
from conceptgrid.concepts.profiles.jobs import Profile
from conceptgrid.concepts.reliance.ranking import (
    CHECKED,
    Ablation,
    Passages,
    Scorer,
    pool_words,
    rank_concepts,
)
from conceptgrid.corpus.splits.groups import numbered
from conceptgrid.engine.cost import Cost
from conceptgrid.engine.job import FITTING, Job
from conceptgrid.probes.jobs import FitProbe
from conceptgrid.probes.stored import Probe, read_probe
from conceptgrid.store.atomic import write_json

log = logging.getLogger(__name__)

# The most that is used for the ranking, and again for its check.
_TEXTS, _PIECES = 1000, 40_000
_TOGETHER = 5


@dataclass(frozen=True)
class MeasureReliance(Job):
    RULE, OUTPUT, KEPT = "reliance", "probes/reliance/{name}.json", True
    VERSION = 4
    IMPORTS = FITTING

    profile: Profile
    probes: tuple[FitProbe, ...]
    seed: int

    @property
    def needs(self) -> list[Job]:
        return [self.profile, self.profile.clustering, *self.probes[0].needs, *self.probes]

    @property
    def cost(self) -> Cost:
        examples = self.probes[0].reading.examples
        pieces, size = min(examples.pieces, 2 * _PIECES), examples.model.size
        vectors = 4 * pieces * size.width
        cost = size.forward(pieces, self.profile.fit.layer, 3 * vectors, examples.longest)
        return replace(cost, flops=cost.flops + 2500 * vectors * len(self.probes))

    def run(self) -> None:
        runtime = self.probes[0].reading.examples.model.load(self.profile.fit.layer)
        examples = read_examples(self.probes[0].reading.examples.output, self.probes[0].positive)
        split = "test" if examples.rows("test") else "validation"
        held_out = examples.rows(split)
        ranking, words, far = self.passages(runtime, examples, range(held_out.start))
        checking, _, _ = self.passages(runtime, examples, held_out)
        mean = ranking.vectors.mean(axis=0, dtype=np.float64).astype(np.float32)
        spellings: dict[int, Counter[str]] = {}
        for concept, word in zip(ranking.concepts.tolist(), words, strict=True):
            spellings.setdefault(concept, Counter())[word] += 1

        results = []
        for fitted in self.probes:
            scorer = _scorer(read_probe(fitted.output))
            ranked = rank_concepts(scorer, ranking, mean)
            ablation = Ablation(scorer, checking, mean, self.seed)
            for row in ranked[:CHECKED]:
                row |= ablation.check([row["concept"]], row["label"])
            # Concepts that pull opposite ways would cancel.
            label = ranked[0]["label"]
            best = [row["concept"] for row in ranked if row["label"] == label][:_TOGETHER]
            together = ablation.check(best, label) | {"concepts": len(best), "label": label}
            for row in (*ranked, together):
                row["label"] = examples.classes[row["label"]]
            for row in ranked:
                row["probe_words"] = " ".join(
                    w for w, _ in spellings[row["concept"]].most_common(8)
                )
            log.info(
                f"{fitted.name}: {split} accuracy {together['accuracy']:.3f}, and "
                f"{together['accuracy_without']:.3f} without its first {len(best)} concepts"
            )
            results.append({"ranked": ranked, "together": together})
        sizes = {"ranking_texts": len(ranking.labels), "checking_texts": len(checking.labels)}
        write_json(self.output, {"split": split, "far": far, **sizes, "probes": results})

    def passages(
        self, runtime: Any, examples: Examples, rows: range
    ) -> tuple[Passages, list[str], float]:
        """The last texts of `rows`, their words, and the share of those that no concept is near.

        Splits come in a seeded order, so consecutive texts are a sample.
        """
        from conceptgrid.store.arrays import StoredArray

        bounds, path, fit = examples.bounds, self.probes[0].reading.path, self.profile.fit
        assert path is not None
        start = int(np.searchsorted(bounds, bounds[rows.stop] - _PIECES))
        rows = range(min(max(start, rows.start, rows.stop - _TEXTS), rows.stop - 1), rows.stop)
        span = slice(bounds[rows.start], bounds[rows.stop])
        pieces, vectors = examples.pieces[span], StoredArray(path, "features", path.parent)[span]
        texts = pieces["text"].to_numpy().astype(np.int64) - rows.start
        opens = np.diff((texts << 32) + pieces["word"].to_numpy(), prepend=-1) != 0
        words, spelled = np.cumsum(opens) - 1, pieces["spelling"].filter(opens).to_pylist()

        # A word's concept must come from a vector that is made as the clustered ones were. The
        # probe's will do only where the input was the same, which a start token rules out.
        pooled = pool_words(vectors, words, fit.extraction.pooling)
        starts = np.searchsorted(texts[opens], np.arange(len(rows) + 1))
        others = []
        for number, read in enumerate(examples.encoded(runtime.splitter, rows).inputs):
            own = range(starts[number], starts[number + 1])
            as_words = runtime.encode([spelled[own.start : own.stop]])
            if [each.ids for each in as_words.inputs] != [read.ids]:
                others.append(own)
        encoded = runtime.encode([spelled[own.start : own.stop] for own in others])
        (found,) = runtime.vectors(encoded, [fit.layer], fit.extraction.pooling).values()
        pooled[[word for own in others for word in own]] = found

        assigned = FittedConcepts.of(self.profile).assign(pooled)
        edges = bounds[rows.start : rows.stop + 1] - span.start
        cases = np.array(numbered(examples.groups[rows.start : rows.stop]))
        passages = Passages(vectors, edges, words, assigned.concept, examples.labels[rows], cases)
        return passages, spelled, float(assigned.far.mean())


def _scorer(probe: Probe) -> Scorer:
    assert probe.recipe is not None
    scorer, kind = probe.scorer(), probe.recipe.kind
    return lambda texts: scorer([pool(pieces, kind) for pieces in texts])
