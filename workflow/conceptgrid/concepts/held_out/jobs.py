"""Jobs that score clusterings and baselines on held-out words. Their scores are JSON."""

import logging
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import TYPE_CHECKING, Any, NamedTuple, Self

import numpy as np

from conceptgrid.activations.jobs import Extract
from conceptgrid.activations.stored import open_layer
from conceptgrid.cluster.codes import Codes, stacked
from conceptgrid.cluster.methods import comparison_flops
from conceptgrid.cluster.vectors import Vectors, blocks
from conceptgrid.concepts.alignment.jobs import Align, is_complete
from conceptgrid.concepts.alignment.stored import CONCEPTS_FILE, read_tagged_words
from conceptgrid.concepts.dictionaries.jobs import Fit
from conceptgrid.concepts.dictionaries.stored_codes import codes_in, write_codes
from conceptgrid.concepts.fitted import FittedConcepts
from conceptgrid.concepts.index.joined import indexed_concepts
from conceptgrid.concepts.index.merge_job import MergeIndex
from conceptgrid.concepts.index.stored_index import StoredIndex
from conceptgrid.concepts.profiles.jobs import RECORD_BYTES, Profile, entry_bytes
from conceptgrid.concepts.profiles.stored import read_concept_profiles
from conceptgrid.concepts.tagged import read_groups, tables_read
from conceptgrid.corpus.jobs import Corpus
from conceptgrid.corpus.words.phrases import with_phrases
from conceptgrid.corpus.words.selection import within_budget
from conceptgrid.corpus.words.stored import read_words
from conceptgrid.corpus.words.table import Words
from conceptgrid.engine.cost import MB, PLAIN, USUAL_WORDS, Cost, pieces_in, table_work, word_bytes
from conceptgrid.engine.job import FITTING, MODELS, Job, Stage
from conceptgrid.fingerprint import fingerprint
from conceptgrid.store.atomic import read_json, write_json
from conceptgrid.store.parquet import read_columns

if TYPE_CHECKING:
    from conceptgrid.concepts.held_out.loss import Rebuild

log = logging.getLogger(__name__)

_HELD_BYTES = 200 * MB
# One row of the scoreboard takes this much on disk, with its resamples.
_MEASURES_BYTES = 45_000


class HeldOutSplit(NamedTuple):
    """The tables and vectors with which a clustering or a baseline is scored on one split."""

    tags: Corpus | Extract
    """The tagged train split."""
    held_tags: Corpus | Extract
    """The tagged held-out words."""
    held: Extract
    """The pass that has the held-out words' vectors."""
    groups: Corpus | None
    """The held-out words, tagged with their groups, where they have any."""

    @property
    def jobs(self) -> list[Job]:
        return [job for job in self if job]

    @property
    def key(self) -> list[str]:
        return [job.name for job in self.jobs]

    def read(self) -> tuple[Words, Words | None]:
        """Read the held-out words with their tags, and with their groups."""
        return read_tagged_words(self.held_tags.output), read_groups(self.groups)


def probe_key(extraction: Extract, layer: int, held_out: HeldOutSplit, seed: int) -> str:
    """Name the scores of a word probe that is fitted to all the rows of a pass."""
    return fingerprint(extraction.name, layer, held_out.key, seed)


@dataclass(frozen=True)
class Score(Job):
    """Scores one clustering, and each of its concepts, against one label set.

    It also stores the codes of the held-out rows, so that no other job has to encode them.
    """

    RULE, OUTPUT, IS_TARGET = "score", "scores/concepts/{name}.json", True
    KIND, STAGE, LIGHT = "scores", Stage.SCORING, True
    VERSION = 7
    IMPORTS = FITTING

    profile: Profile
    held_out: HeldOutSplit
    validation: HeldOutSplit | None
    """The words on which the best clustering is chosen, if the task has a validation split."""
    indexed: tuple[MergeIndex, Align] | None = None
    """An index and its alignment. They give the names that are scored, if the study has them."""

    @classmethod
    def plan(
        cls, profile: Profile, held_out: HeldOutSplit, validation: HeldOutSplit | None
    ) -> Self:
        words = (held_out.key, validation and validation.key, is_complete(held_out.tags))
        key = fingerprint(cls.RULE, cls.VERSION, profile.name, words)
        return cls(profile.derived_name(key), profile, held_out, validation)

    def with_index(self, index: MergeIndex, align: Align) -> Self:
        key = fingerprint(self.name, index.name, align.name)
        return replace(self, name=self.derived_name(key), indexed=(index, align))

    @property
    def held_splits(self) -> list[HeldOutSplit]:
        return [each for each in (self.held_out, self.validation) if each]

    @property
    def codes_file(self) -> Path:
        return self.output.with_suffix(".parquet")

    @property
    def outputs(self) -> list[Path]:
        return [self.output, self.codes_file]

    def read_codes(self, number: int = 0) -> Codes:
        """Read the (rows, units) codes of one of `held_splits`."""
        table, about = read_columns(self.codes_file, "codes")
        return codes_in(table, about)[np.flatnonzero(table["split"].to_numpy() == number)]

    def read_guesses(self) -> np.ndarray:
        """Read the (rows,) tag that each scored row's units vote for. The cell must have tags."""
        table, _ = read_columns(self.codes_file, "codes", "split", "guess")
        return table["guess"].to_numpy()[table["split"].to_numpy() == 0]

    @property
    def _held_rows(self) -> int:
        return sum(each.held.text.words or USUAL_WORDS for each in self.held_splits)

    @property
    def needs(self) -> list[Job]:
        fit = self.profile.fit
        model = fit.extraction.model.needs if fit.needs_model else ()
        held = (job for held_out in self.held_splits for job in held_out.jobs)
        return [self.profile, self.profile.clustering, *held, *model, *(self.indexed or ())]

    @property
    def cost(self) -> Cost:
        profile, fit, words = self.profile, self.profile.fit, self._held_rows
        cost = fit.cost if fit.needs_model else table_work(fit.rows)
        held = word_bytes(words) + entry_bytes(fit)
        held += profile.encoding_bytes + RECORD_BYTES * profile.concepts
        flops = profile.encoding_flops(words) + 1000 * entry_bytes(fit) + 6e6 * profile.concepts
        return replace(cost, memory=cost.memory + held, flops=cost.flops + flops, parallel=True)

    @property
    def stored(self) -> float:
        active = self.profile.fit.active
        codes = self._held_rows * (1 + active * (5 if active > 1 else 1.5))
        return _MEASURES_BYTES + 100 * self.profile.concepts + codes

    def run(self) -> None:
        from conceptgrid.concepts.alignment.overlap import TaggedCorpus
        from conceptgrid.concepts.held_out.concepts import score_concepts
        from conceptgrid.concepts.held_out.measures import HeldOutScorer

        fit, found = self.profile.fit, FittedConcepts.of(self.profile)
        runtime = fit.extraction.model.load(fit.layer) if fit.needs_model else None
        corpus = with_phrases(read_tagged_words(self.held_out.tags.output), fit.selection.phrases)
        rows = corpus.rows_of(found.members.words)
        train, (test, groups) = corpus.take(rows), self.held_out.read()
        scorer = HeldOutScorer(train, test, groups)
        vectors = open_layer(self.held_out.held.output, fit.layer)
        codes = found.encode(test, runtime, vectors)
        held_codes = [codes]
        if self.validation:
            words, _ = self.validation.read()
            own = open_layer(self.validation.held.output, fit.layer)
            held_codes.append(found.encode(words, runtime, own))
        measures = scorer.fvu(vectors, lambda span, x: found.dictionary.rebuild(x, codes[span]))
        measures |= {"words": len(train), "held_out_words": int(scorer.scored.sum())}
        splits = np.repeat(np.arange(len(held_codes)), [x.shape[0] for x in held_codes])
        columns, every = {"split": splits}, stacked(held_codes, codes.shape[1])
        if scorer.has_tags:
            columns["guess"] = np.array(scorer.names, object)[scorer.guess_tags(found.codes, every)]
            measures |= scorer.score_codes(found.codes, codes)
            measures |= self._validated(train, found.codes, held_codes[-1]) or {
                "validation_accuracy": scorer.cross_validated(found.codes),
                "chosen_on": "train",
            }
        known = [TaggedCorpus.of(x, is_complete(self.held_out.tags)).known for x in (corpus, test)]
        profiles, counted = self._profiles(), (known[0][rows], known[1])
        scores = score_concepts(scorer, found.codes, test, codes, profiles, counted)
        each = [{"concept": a["concept"]} | b for a, b in zip(profiles, scores, strict=True)]
        write_codes(self.codes_file, every, columns)
        write_json(self.output, {"measures": measures, "concepts": each})

    def _profiles(self) -> list[dict[str, Any]]:
        if self.indexed is None:
            return read_concept_profiles(self.profile.output)
        index, align = self.indexed
        facts = read_json(align.output / CONCEPTS_FILE)
        return indexed_concepts(facts, self.profile.output, StoredIndex(index.output))

    def _validated(self, train: Words, fitted: Codes, codes: Codes) -> dict[str, Any]:
        """Measure the accuracy on the validation rows, if there are any with tags."""
        from conceptgrid.concepts.held_out.measures import HeldOutScorer

        if self.validation is None:
            return {}
        words, _ = self.validation.read()
        if not (scorer := HeldOutScorer(train, words)).has_tags:
            return {}
        right = scorer.guess_tags(fitted, codes) == scorer.test
        return {
            "validation_accuracy": float(right[scorer.scored].mean()),
            "chosen_on": "validation",
        }


@dataclass(frozen=True)
class Baselines(Job):
    """Scores the baseline `random` for each K and seed in `draws`, or else all the others."""

    RULE, OUTPUT, IS_TARGET = "baselines", "scores/baselines/{name}.json", True
    KIND, STAGE, LIGHT = "scores", Stage.SCORING, True
    VERSION = 5
    IMPORTS = (*FITTING, "torch._dynamo")  # Torch's optimisers import it when first used.

    fit: Fit
    """Any of the fits that read the same words of the same layer, and scale them alike."""
    held_out: HeldOutSplit
    draws: tuple[tuple[int, int], ...]
    seed: int
    word_probe: Job | None = None
    """The job that scores the same probe for `probes`. It saves work, and changes no result."""

    @classmethod
    def plan(
        cls, fit: Fit, held_out: HeldOutSplit, draws: tuple[tuple[int, int], ...], seed: int
    ) -> Self:
        words = (fit.extraction.name, fit.layer, fit.selection.fingerprint, fit.scale)
        key = fingerprint(cls.RULE, cls.VERSION, words, held_out.key, draws, seed)
        return cls(
            f"{fit.extraction.model.slug}-layer{fit.layer}-{key}", fit, held_out, draws, seed
        )

    def sharing(self, word_probes: Mapping[str, Job]) -> Self:
        """Take its probe's scores from the job of `word_probes` that has its `probe_key`."""
        fit, selection = self.fit, self.fit.selection
        if self.draws or selection.phrases or selection.words != fit.extraction.text.words:
            return self
        key = probe_key(fit.extraction, fit.layer, self.held_out, self.seed)
        return replace(self, word_probe=word_probes.get(key))

    @property
    def needs(self) -> list[Job]:
        words = [self.fit.extraction.text, *tables_read(self.fit.selection)]
        return [self.fit.extraction, *words, *self.held_out.jobs, *filter(None, [self.word_probe])]

    @property
    def cost(self) -> Cost:
        words, width = self.fit.selection.words or USUAL_WORDS, self.fit.extraction.model.size.width
        tags = getattr(self.held_out.tags, "tags", None) or 50
        if self.draws:
            centres = [k for k, _ in self.draws]
            tables = max(centres) * (16 * width + 2500)
            compared = words + (self.held_out.held.text.words or USUAL_WORDS)
            flops = comparison_flops(compared * sum(centres), width)
        else:
            tables = 40 * width**2 + 320 * tags * width
            flops = 2 * words * width * (3 * width + (0 if self.word_probe else 40 * tags))
        held = min(4 * words * width, _HELD_BYTES) + 200_000 * width + tables
        return Cost(PLAIN + 2 * word_bytes(self.fit.rows) + held, flops, disk=40 * words * width)

    @property
    def stored(self) -> float:
        return _MEASURES_BYTES * (len(self.draws) or 6)

    def run(self) -> None:
        from conceptgrid.concepts.held_out import baselines
        from conceptgrid.concepts.held_out.measures import HeldOutScorer
        from conceptgrid.store.arrays import SelectedRows

        fit, corpus = self.fit, read_words(self.fit.extraction.text.output)
        units = fit.selection.take(corpus)
        words = units if units.length is None else units.take(np.flatnonzero(units.length == 1))
        if not len(words):
            log.warning("Warning: only phrases were clustered, so no baseline can be fitted.")
            return write_json(self.output, [])
        tagged, (test, groups) = read_tagged_words(self.held_out.tags.output), self.held_out.read()
        scorer = HeldOutScorer(tagged.take(tagged.rows_of(words)), test, groups)
        train: Vectors = SelectedRows(
            open_layer(fit.extraction.output, fit.layer), corpus.rows_of(words)
        )
        train = train[:] if 4 * np.prod(train.shape) <= _HELD_BYTES else train
        vectors = (train, open_layer(self.held_out.held.output, fit.layer))
        if self.draws:
            space = baselines.space_of(train, fit.scale)
            rows = [
                {"baseline": "random", "clusters": k, "seed": seed}
                | baselines.score_random_centres(scorer, *vectors, k, seed, space)
                for k, seed in self.draws
            ]
        else:
            spellings = words.word + test.word
            taggers = read_json(self.word_probe.output)["taggers"] if self.word_probe else None
            found = baselines.score_baselines(
                scorer, spellings, *vectors, self.seed, fit.scale, taggers
            )
            rows = [{"baseline": name, **measures} for name, measures in found.items()]
        sizes = {"words": len(units), "held_out_words": int(scorer.scored.sum())}
        write_json(self.output, [row | sizes for row in rows])


@dataclass(frozen=True)
class RecoverLoss(Job):
    """Measures `loss_recovered` in all the layers of a model, which share its load and a pass."""

    RULE, OUTPUT, IS_TARGET = "loss", "scores/losses/{name}.json", True
    KIND, STAGE = "scores", Stage.SCORING
    VERSION = 3
    WORDS = 1000
    IMPORTS = MODELS

    profiles: tuple[Profile, ...]
    text: Corpus

    @classmethod
    def plan(cls, profiles: tuple[Profile, ...], text: Corpus) -> Self:
        """Plan it for profiles of one model, site and table of rows."""
        key = fingerprint(cls.RULE, cls.VERSION, sorted(x.name for x in profiles), text.name)
        return cls(f"{profiles[0].fit.extraction.model.slug}-{key}", profiles, text)

    @property
    def _layers(self) -> dict[int, list[Profile]]:
        """The profiles of each layer, from the lowest."""
        found: dict[int, list[Profile]] = {}
        for each in self.profiles:
            found.setdefault(each.fit.layer, []).append(each)
        return dict(sorted(found.items()))

    @property
    def needs(self) -> list[Job]:
        own = (job for each in self.profiles for job in (each, each.clustering))
        return [*own, self.text, *(each[0].fit.extraction for each in self._layers.values())]

    @property
    def cost(self) -> Cost:
        extraction, layers = self.profiles[0].fit.extraction, self._layers
        size, passes = extraction.model.size, len(self.profiles) + len(layers) + 1
        logits, kept = 16 * 1024 * size.embeddings / size.width, 4 * 8192 * size.width
        dictionaries = max(sum(each.encoding_bytes for each in own) for own in layers.values())
        pieces = pieces_in(min(self.WORDS, self.text.words or self.WORDS))
        cost = size.forward(2 * passes * pieces, held=logits + kept + dictionaries)
        encoding = sum(each.encoding_flops(pieces) for each in self.profiles)
        stores = 4 * (extraction.text.words or USUAL_WORDS) * size.width * len(layers)
        return replace(cost, flops=cost.flops + encoding, disk=cost.disk + stores)

    def run(self) -> None:
        from conceptgrid.concepts.held_out.loss import LossMeter, with_language_head

        model, layers = self.profiles[0].fit.extraction.model, self._layers
        model.require_unchanged("templates")
        recovered: dict[str, float | None] = {each.name: None for each in self.profiles}
        if runtime := with_language_head(model.source):
            meter = LossMeter(runtime, self._sample())
            found = {}
            for layer, profiles in layers.items():
                # The model's own loss is the same at every layer, and cheapest at the highest.
                unchanged = [np.asarray] if layer == max(layers) else []
                found[layer] = meter.losses(layer, [*_rebuilds(profiles), *unchanged])
            own = found[max(layers)][-1]
            for layer, (worst, *losses) in found.items():
                for each, loss in zip(layers[layer], losses, strict=False):
                    recovered[each.name] = (worst - loss) / (worst - own) if worst > own else None
        write_json(self.output, recovered)

    def _sample(self) -> Words:
        """Draw the rows. Sentences that came as words are taken whole, so the longest must fit."""
        words = read_words(self.text.output)
        budget = self.WORDS if words.spans else max(self.WORDS, np.diff(words.bounds).max())
        return words.take(within_budget(words, budget, 0))


def _rebuilds(profiles: Sequence[Profile]) -> list["Rebuild"]:
    """Return how a layer's states are rebuilt from their mean, and then by each dictionary."""
    store = open_layer(profiles[0].fit.extraction.output, profiles[0].fit.layer)
    mean = sum(x.sum(axis=0, dtype=np.float64) for _, x in blocks(store)) / len(store)
    dictionaries = (FittedConcepts.of(each).dictionary for each in profiles)
    return [lambda x: np.broadcast_to(mean, x.shape), *(each.rebuild for each in dictionaries)]
