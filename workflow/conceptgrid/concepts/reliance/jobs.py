"""The job that finds which concepts the probes on one store rely on."""

import logging
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

import numpy as np

from conceptgrid.activations.recipe import pool
from conceptgrid.activations.stored_texts import read_examples
from conceptgrid.concepts.fitted import FittedConcepts
from conceptgrid.concepts.profiles.jobs import RECORD_BYTES, Profile
from conceptgrid.engine.cost import WITH_TORCH, Cost
from conceptgrid.engine.job import FITTING, Job, Stage
from conceptgrid.probes.jobs import FitProbe
from conceptgrid.probes.stored import Probe, read_probe
from conceptgrid.store.atomic import write_json

if TYPE_CHECKING:
    from conceptgrid.concepts.reliance.sampling import Sample

log = logging.getLogger(__name__)

# The most that is used for the check. The ranking scores a text again for each unit that is active
# in it, so it takes fewer pieces where a row has many.
_PIECES, _ENTRIES = 40_000, 320_000
# What ranking one more concept takes, however few its rows are.
_RANKING_FLOPS = 5e7
_TOGETHER, _SHOWN_WORDS = 5, 8


@dataclass(frozen=True)
class MeasureReliance(Job):
    """It reads the probes' own stored states, and so needs no model."""

    RULE, OUTPUT, IS_TARGET = "reliance", "probes/reliance/{name}.json", True
    KIND, STAGE = "scores", Stage.SCORING
    VERSION = 5
    IMPORTS = FITTING

    profile: Profile
    probes: tuple[FitProbe, ...]
    seed: int

    @property
    def needs(self) -> list[Job]:
        return [self.profile, self.profile.clustering, *self.probes[0].needs, *self.probes]

    @property
    def cost(self) -> Cost:
        examples, active = self.probes[0].reading.examples, self.profile.fit.active
        width = examples.model.size.width
        states = 4 * min(examples.pieces, 2 * _PIECES) * width
        memory = WITH_TORCH + 5 * states + 100 * examples.pieces
        memory += self.profile.encoding_bytes + RECORD_BYTES * self.profile.concepts
        times = active * self._ranking_pieces / _PIECES * min(40, max(1, examples.longest / 50))
        pieces = min(examples.pieces, _PIECES)
        ranked = min(self.profile.concepts, active * min(pieces, self._ranking_pieces))
        each = 2500 * states * max(1, times) + _RANKING_FLOPS * ranked
        # Both samples are encoded, and a clustering measures their distances again.
        return Cost(memory, each * len(self.probes) + self.profile.encoding_flops(3 * pieces))

    def run(self) -> None:
        from conceptgrid.concepts.reliance.sampling import LONGEST_TEXT, read_sample

        reading, fitted = self.probes[0].reading, FittedConcepts.of(self.profile)
        assert reading.path is not None
        examples = read_examples(reading.examples.output, self.probes[0].positive)
        split = "test" if examples.rows("test") else "validation"
        held_out, source = examples.rows(split), (examples, reading.path, fitted)
        ranking = read_sample(*source, range(held_out.start), self._ranking_pieces)
        checking = read_sample(*source, held_out, _PIECES, ranking.texts.mean)
        sizes = {
            "ranking_texts": len(ranking.texts.labels),
            "checking_texts": len(checking.texts.labels),
        }
        if cut := ranking.cut + checking.cut:
            log.warning(
                f"Reliance reads only the last {LONGEST_TEXT:,} pieces of {cut:,} of its "
                f"{sum(sizes.values()):,} texts, so its accuracies may differ from the probes' own."
            )
        results = [
            self._measure(read_probe(each.output), ranking, checking) for each in self.probes
        ]
        write_json(self.output, {"split": split, "far": ranking.far, **sizes, "probes": results})

    @property
    def _ranking_pieces(self) -> int:
        return int(min(_PIECES, _ENTRIES / max(1, self.profile.fit.active)))

    def _measure(self, probe: Probe, ranking: "Sample", checking: "Sample") -> dict[str, Any]:
        from conceptgrid.concepts.reliance.ranking import CHECKED, Ablation, rank_concepts

        assert probe.recipe is not None
        score_features, kind = probe.scorer(), probe.recipe.kind

        def scorer(texts: Sequence[np.ndarray]) -> np.ndarray:
            return score_features([pool(states, kind) for states in texts])

        ranked = rank_concepts(scorer, ranking.texts)
        ablation = Ablation(scorer, checking.texts, self.seed)
        for row in ranked[:CHECKED]:
            row |= ablation.check([row["concept"]], row["label"])
        # Concepts that pull opposite ways would cancel.
        label = ranked[0]["label"] if ranked else len(probe.classes) - 1
        best = [row["concept"] for row in ranked if row["label"] == label][:_TOGETHER]
        together = ablation.check(best, label) | {"concepts": len(best), "label": label}
        for row in (*ranked, together):
            row["label"] = probe.classes[row["label"]]
        for row in ranked:
            rows = ranking.texts.rows[ranking.texts.entries[row["concept"]]].tolist()
            counts = Counter(filter(None, (ranking.spellings[each] for each in rows)))
            row["probe_words"] = " ".join(word for word, _ in counts.most_common(_SHOWN_WORDS))
        log.info(
            f"{probe.classifier.name} on {kind}: accuracy {together['accuracy']:.3f}, and "
            f"{together['accuracy_without']:.3f} without its first {len(best)} concepts"
        )
        return {"ranked": ranked, "together": together}
