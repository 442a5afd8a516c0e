"""Jobs that score clusterings and baselines on held-out words. Each writes one JSON file."""

import logging
from dataclasses import dataclass, replace
from typing import Any, NamedTuple, Self

import numpy as np

from conceptgrid.activations.jobs import Extract
from conceptgrid.activations.stored import open_layer
from conceptgrid.concepts.assignment import blocks, unexplained
from conceptgrid.concepts.jobs.autoencoders import FitAutoencoder
from conceptgrid.concepts.jobs.clusterings import Fit
from conceptgrid.concepts.jobs.profiles import Profile
from conceptgrid.concepts.stored.alignments import read_tagged_words
from conceptgrid.concepts.stored.clusterings import read_clustering
from conceptgrid.concepts.stored.profiles import read_assigner, read_portraits
from conceptgrid.corpus.jobs import Corpus
from conceptgrid.corpus.phrases import with_phrases
from conceptgrid.corpus.selection import within_budget
from conceptgrid.corpus.stored import read_words
from conceptgrid.engine.cost import MB, PLAIN, USUAL_WORDS, Cost, pieces_in, word_bytes
from conceptgrid.engine.job import FITTING, MODELS, Job
from conceptgrid.fingerprint import fingerprint
from conceptgrid.store.atomic import write_json

log = logging.getLogger(__name__)

_HELD_BYTES = 200 * MB


class Trial(NamedTuple):
    """What something is fitted to and scored on, beside its own words."""

    tags: Corpus | Extract
    held_tags: Corpus | Extract
    held: Extract
    """The pass that has the held-out words' vectors."""

    @property
    def key(self) -> list[str]:
        return [job.name for job in self]


@dataclass(frozen=True)
class Score(Job):
    """One clustering against one label set: its measures, and those of each concept."""

    RULE, OUTPUT, KEPT = "score", "scores/concepts/{name}.json", True
    IMPORTS = FITTING

    profile: Profile
    trial: Trial

    @classmethod
    def plan(cls, profile: Profile, trial: Trial) -> Self:
        key = fingerprint(cls.RULE, cls.VERSION, profile.name, trial.key)
        return cls(profile.derived_name(key), profile, trial)

    @property
    def needs(self) -> list[Job]:
        model = self.trial.held.model.needs if self._by_piece else ()
        return [self.profile, self.profile.clustering, *self.trial, *model]

    @property
    def _by_piece(self) -> bool:
        return isinstance(fit := self.profile.fit, FitAutoencoder) and fit.foreign is not None

    @property
    def cost(self) -> Cost:
        fit, words = self.profile.fit, self.trial.held.text.words or USUAL_WORDS
        cost = fit.cost if self._by_piece else self.profile.cost
        codes = (fit.rows or USUAL_WORDS) * fit.settings.get("n_active", 16)
        return replace(cost, memory=cost.memory + word_bytes(words) + 80 * codes)

    def run(self) -> None:
        from conceptgrid.concepts.held_out.concepts import of_concepts
        from conceptgrid.concepts.held_out.measures import Judge
        from conceptgrid.concepts.stored.autoencoders import read_codes

        fit, clustering = self.profile.fit, read_clustering(self.profile.clustering.output)
        corpus = with_phrases(read_tagged_words(self.trial.tags.output), fit.selection.phrases)
        train = corpus.take(corpus.rows_of(clustering.words))
        test, assigner = (
            read_tagged_words(self.trial.held_tags.output),
            read_assigner(self.profile.output),
        )
        vectors, judge, codes = (
            open_layer(self.trial.held.output, fit.layer),
            Judge(train, test),
            [],
        )
        if isinstance(fit, FitAutoencoder):
            coder = assigner.coder
            held = fit.codes(coder, test) if coder.by_piece else coder.encode(vectors)
            codes, concepts = (
                [read_codes(fit.autoencoder), held],
                assigner.assign(vectors, held).concept,
            )
            fvu = unexplained(vectors, lambda span, x: coder.rebuild(x, held[span]))
        else:
            concepts = assigner.assign(vectors).concept
            fvu = unexplained(vectors, lambda span, x: assigner.rebuild(x, concepts[span]))
        measures = judge.of_units(clustering.concepts, concepts, codes) if judge.has_tags else {}
        portraits = read_portraits(self.profile.output)
        each = of_concepts(judge, clustering.concepts, test, concepts, portraits)
        write_json(
            self.output,
            {"measures": measures | {"fvu": fvu, "words": len(train)}, "concepts": each},
        )


@dataclass(frozen=True)
class Baselines(Job):
    """With `draws`, each a K and a seed, the baseline `random`; without, all the others."""

    RULE, OUTPUT, KEPT = "baselines", "scores/baselines/{name}.json", True
    IMPORTS = FITTING

    fit: Fit
    """Any that reads the same words of the same layer."""
    trial: Trial
    draws: tuple[tuple[int, int], ...]
    seed: int

    @classmethod
    def plan(cls, fit: Fit, trial: Trial, draws: tuple[tuple[int, int], ...], seed: int) -> Self:
        words = (fit.extraction.name, fit.layer, fit.selection.fingerprint)
        key = fingerprint(cls.RULE, cls.VERSION, words, trial.key, draws, seed)
        return cls(f"{fit.extraction.model.slug}-layer{fit.layer}-{key}", fit, trial, draws, seed)

    @property
    def needs(self) -> list[Job]:
        return [self.fit.extraction, self.fit.extraction.text, *self.trial]

    @property
    def cost(self) -> Cost:
        words, width = self.fit.selection.words or USUAL_WORDS, self.fit.extraction.model.size.width
        tags = getattr(self.trial.tags, "tags", None) or 50
        tables = 30_000 * sum(k for k, _ in self.draws[:1]) or 40 * width**2 + 320 * tags * width
        held = min(4 * words * width, _HELD_BYTES) + 200_000 * width + tables
        work = sum(k for k, _ in self.draws) or 3 * width + 40 * tags
        memory = PLAIN + 2 * word_bytes(self.fit.rows) + held
        return Cost(memory, 2 * words * width * work, disk=40 * words * width)

    def run(self) -> None:
        from conceptgrid.concepts.held_out import baselines
        from conceptgrid.concepts.held_out.measures import Judge
        from conceptgrid.store.arrays import SelectedRows

        fit, corpus = self.fit, read_words(self.fit.extraction.text.output)
        units = fit.selection.take(corpus)
        words = units if units.length is None else units.take(np.flatnonzero(units.length == 1))
        if not len(words):
            log.warning("Warning: only phrases were clustered, so no baseline can be fitted.")
            return write_json(self.output, [])
        tagged, test = (read_tagged_words(job.output) for job in self.trial[:2])
        judge = Judge(tagged.take(tagged.rows_of(words)), test)
        train: Any = SelectedRows(
            open_layer(fit.extraction.output, fit.layer), corpus.rows_of(words)
        )
        train = train[:] if 4 * np.prod(train.shape) <= _HELD_BYTES else train
        vectors = (train, open_layer(self.trial.held.output, fit.layer))
        rows: list[dict[str, Any]] = [
            {"baseline": "random", "clusters": k, "seed": seed}
            | baselines.of_random_centres(judge, *vectors, k, seed)
            for k, seed in self.draws
        ]
        if not self.draws:
            found = baselines.of_words(judge, words.word + test.word, *vectors, self.seed)
            rows = [{"baseline": name, **measures} for name, measures in found.items()]
        write_json(self.output, [row | {"words": len(units)} for row in rows])


@dataclass(frozen=True)
class RecoverLoss(Job):
    """`loss_recovered` of all the clusterings of one layer, which share the model's loading."""

    RULE, OUTPUT, KEPT = "loss", "scores/losses/{name}.json", True
    WORDS = 1000
    IMPORTS = MODELS

    profiles: tuple[Profile, ...]
    text: Corpus

    @classmethod
    def plan(cls, profiles: tuple[Profile, ...], text: Corpus) -> Self:
        fit = profiles[0].fit
        key = fingerprint(cls.RULE, cls.VERSION, [each.name for each in profiles], text.name)
        return cls(f"{fit.extraction.model.slug}-layer{fit.layer}-{key}", profiles, text)

    @property
    def needs(self) -> list[Job]:
        own = (job for each in self.profiles for job in (each, each.clustering))
        return [*own, self.text, self.profiles[0].fit.extraction]

    @property
    def cost(self) -> Cost:
        size, passes = self.profiles[0].fit.extraction.model.size, len(self.profiles) + 2
        logits = 16 * 1024 * size.embeddings / size.width
        held = logits + sum(each.cost.memory - PLAIN for each in self.profiles) / 4
        return size.forward(
            2 * passes * pieces_in(min(self.WORDS, self.text.words or self.WORDS)), held=held
        )

    def run(self) -> None:
        from conceptgrid.concepts.held_out.loss import LONGEST, losses, with_language_head

        fit, words = self.profiles[0].fit, read_words(self.text.output)
        fit.extraction.model.require_unchanged()
        recovered: dict[str, float | None] = {each.name: None for each in self.profiles}
        if runtime := with_language_head(fit.extraction.model.source):
            words = words.take(np.flatnonzero(words.position < LONGEST))
            words = words.take(within_budget(words.sentence, self.WORDS, 0))
            store = open_layer(fit.extraction.output, fit.layer)
            mean = sum(x.sum(axis=0, dtype=np.float64) for _, x in blocks(store)) / len(store)
            ways = [lambda x: x, lambda x: np.broadcast_to(mean, x.shape)]
            ways += [read_assigner(each.output).rebuild for each in self.profiles]
            own, worst, *found = losses(runtime, words.by_sentence(words.word), fit.layer, ways)
            if worst > own:
                recovered = dict(
                    zip(recovered, (worst - np.array(found)) / (worst - own), strict=True)
                )
        write_json(self.output, recovered)
