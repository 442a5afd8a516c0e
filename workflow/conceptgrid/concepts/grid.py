"""The grid of concepts: model x variant x task x site x pooling x layer x algorithm x K x seed."""

from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass, field, replace
from functools import partial
from itertools import chain, product
from typing import Any

from conceptgrid.activations.jobs import Extract
from conceptgrid.activations.passes import Passes
from conceptgrid.activations.tokens import Tokens
from conceptgrid.cluster.budget import require_memory
from conceptgrid.concepts.alignment.jobs import Align
from conceptgrid.concepts.cells import Cell
from conceptgrid.concepts.config import Algorithm, Concepts, HeldOut
from conceptgrid.concepts.dictionaries.autoencoder_jobs import FitAutoencoder
from conceptgrid.concepts.dictionaries.jobs import FitFlat, plan_clustering
from conceptgrid.concepts.held_out.jobs import HeldOutSplit, Score
from conceptgrid.concepts.imported import ImportedPass, imported_layers, imported_passes
from conceptgrid.concepts.label_sets import LabelSets, plan_label_sets
from conceptgrid.concepts.profiles.jobs import Profile
from conceptgrid.concepts.published.autoencoder import PublishedAutoencoder, find_published
from conceptgrid.concepts.roles import roles_in
from conceptgrid.concepts.tagged import only_tagged, plan_groups
from conceptgrid.corpus import tasks
from conceptgrid.corpus.jobs import SOURCES, Corpora, Corpus, Selection
from conceptgrid.corpus.records import Split
from conceptgrid.corpus.words.filters import Phrases
from conceptgrid.engine.context import Context
from conceptgrid.engine.section import layers_of
from conceptgrid.errors import InputError
from conceptgrid.fingerprint import fingerprint
from conceptgrid.models.planned import Models, PlannedModel
from conceptgrid.models.sources.files import digest
from conceptgrid.models.untrained import Randomise
from conceptgrid.tuning.config import Tuning
from conceptgrid.tuning.jobs import plan_tuning
from conceptgrid.tuning.reports import TunedCell


@dataclass(frozen=True)
class _Line:
    """The cells that differ only in layer, K, seed and label set."""

    names: dict[str, str]
    holding: Callable[[int], Extract]
    """From a layer to the pass that stores it."""
    algorithm: Algorithm
    selection: Selection
    layers: tuple[int, ...]
    label_sets: LabelSets
    held: Mapping[Split, Callable[[int], Extract]] = field(default_factory=dict)
    """The same as `holding`, for the held-out words of each split."""


class ConceptGrid:
    def __init__(
        self,
        context: Context,
        section: Concepts | None,
        models: Models,
        corpora: Corpora,
        tuning: Tuning,
    ) -> None:
        self.cells: list[Cell] = []
        self.tuned: list[TunedCell] = []
        self.held_out: HeldOut | None = None
        if section is None:
            return
        self._context, self._section, self._tuning = context, section, tuning
        self._models, self._corpora, self._passes = models, corpora, Passes[Extract]()
        self._published = {
            a.name: find_published(a.weights, context.real) for a in section.algorithms if a.weights
        }
        self.held_out = section.held_out if isinstance(section.held_out, HeldOut) else None
        self._phrases = section.phrases if isinstance(section.phrases, Phrases) else None
        # Every line first, since a forward pass serves all the lines that need its text.
        lines = [line for task in self._task_names() for line in self._lines(task)]
        cells = (cell for line in lines for cell in self._cells(line))
        self.cells = [cell for cell in cells if context.only.takes(cell.columns)]
        used = {cell.fit.extraction.model.source.name for cell in self.cells}
        self.tuned = [each for each in self.tuned if str(each.score.tune.output) in used]

    def _task_names(self) -> list[str]:
        """Labelled texts are for the probes, unless there are phrases or no other tasks."""
        every = self._corpora.tasks
        others = (
            n for n, task in every.items() if self._phrases or tasks.task_kind(task) != "texts"
        )
        names = dict.fromkeys(self._section.tasks or list(others) or every)
        return [name for name in names if self._context.only.allows({"task": name})]

    def _lines(self, task_name: str) -> Iterator[_Line]:
        section = self._section
        for model_name in dict.fromkeys(section.models or self._models.entries):
            if not self._context.only.allows({"model": model_name}):
                continue
            folder = self._models.entries[model_name].name
            if passes := imported_passes(folder, task_name, self._corpora):
                yield from self._imported_lines(model_name, task_name, passes)
                continue
            variants = [algorithm.variants or section.variants for algorithm in section.algorithms]
            for variant, site, pooling in _grid(chain(*variants), section.sites, section.pooling):
                text = self._text(task_name, model_name, variant)
                label_sets = self._label_sets(task_name, text)
                held_texts = self._held_texts(task_name, text, label_sets)
                selections = [self._select(task_name, text, a, a.words) for a in section.algorithms]
                model = self._model(model_name, variant, task_name).at(site)
                names = {"model": model_name, "variant": variant, "task": task_name}
                settings = (pooling, section.storage, self._context.compute.shard_words)
                jobs = [Extract.plan(model, each, *settings) for each in (text, *held_texts)]
                held = {j.text.excerpt.split: partial(self._passes.holding, j.name) for j in jobs}
                holding = held.pop("train")
                for algorithm, selection in zip(section.algorithms, selections, strict=True):
                    if layers := self._layers(algorithm, model, names | {"pooling": pooling}):
                        for job in jobs:
                            self._passes.want(replace(job, layers=layers))
                        yield _Line(names, holding, algorithm, selection, layers, label_sets, held)

    def _text(self, task_name: str, model_name: str, variant: str) -> Corpus:
        """Plan the table of the rows that are fitted."""
        section, entry = self._section, self._models.entries[model_name]
        task = self._corpora.tasks[task_name]
        roles = roles_in(task_name, section.roles, self._corpora)
        words = self._corpora.plan(task, budget=section.words, roles=roles)
        if section.unit == "word":
            return words
        # The variants that we make keep their model's tokenizer, and so share its tables.
        named = variant == "tuned" and task_name in entry.tuned
        model = self._models.plan(entry.checkpoint_for(task_name) if named else entry)
        return Tokens.plan(model, words, self._corpora)

    def _label_sets(self, task_name: str, text: Corpus) -> LabelSets:
        return plan_label_sets(task_name, text, self._corpora, self._phrases is not None)

    def _layers(
        self, algorithm: Algorithm, model: PlannedModel, names: dict[str, str]
    ) -> tuple[int, ...]:
        """None at all where the algorithm is not for this variant or site."""
        section, site = self._section, model.source.site
        own = self._published[algorithm.name].site if algorithm.weights else site
        if own not in section.sites:
            raise InputError(
                f"The autoencoder {algorithm.weights} was trained on the site {own!r}. "
                "Add that to `concepts.sites`."
            )
        if names["variant"] not in (algorithm.variants or section.variants) or own != site:
            return ()
        layers = model.layers(layers_of(names["model"], algorithm.layers, section.layers))
        if layers == (0,) and "residual" not in section.sites:
            raise InputError(f"Layer 0 is the embeddings, which have no site {site!r}.")
        place: dict[str, Any] = names | {"site": site, "algorithm": algorithm.name}
        wanted = (n for n in layers if self._context.only.allows(place | {"layer": n}))
        return tuple(layer for layer in wanted if layer or site == "residual")

    def _held_texts(self, task_name: str, text: Corpus, label_sets: LabelSets) -> list[Corpus]:
        """The words that are scored, and the validation words on which the best cell is chosen."""
        if self.held_out is None:
            return []
        split = self.held_out.split
        scored = text.alike(self._corpora, split, self.held_out.words)
        if scored.words == 0:
            self._unscored(
                task_name,
                f"it has no {split} split, or none of it fits `held_out.words`. Give it one",
            )
            return []
        if split == "validation" or None in label_sets:
            return [scored]
        validation = text.alike(self._corpora, "validation", self.held_out.words)
        return [scored] if validation.words == 0 else [scored, validation]

    def _held_splits(
        self, line: _Line, labels: str | None, layer: int
    ) -> dict[Split, HeldOutSplit]:
        held_splits, tags = {}, line.label_sets[labels]
        for split, holding in line.held.items():
            assert self.held_out
            held, excerpt = holding(layer), (split, self.held_out.words)
            groups = plan_groups(held.text, self._corpora, *excerpt)
            held_tags = tags and tags.alike(self._corpora, *excerpt, tags.excerpt.tags)
            held_splits[split] = HeldOutSplit(
                tags or line.holding(layer), held_tags or held, held, groups
            )
        return held_splits

    def _unscored(self, task_name: str, cause: str) -> None:
        warning = f"No scoreboard for this task: {cause}, or set `concepts.held_out: false`."
        if (entry := {"task": task_name, "warning": warning}) not in self._context.warnings:
            self._context.warnings.append(entry)

    def _imported_lines(
        self, model_name: str, task_name: str, passes: dict[int, Extract]
    ) -> Iterator[_Line]:
        """Imported vectors are what they are: they have one variant and one pooling."""
        names = {"model": model_name, "variant": "base", "task": task_name}
        section, text = self._section, next(iter(passes.values())).text
        if section.unit == "token" or section.roles:
            raise InputError(
                f"{model_name} holds imported vectors of words. Remove `concepts.unit` and `roles`."
            )
        label_sets = self._label_sets(task_name, text)
        if self.held_out:
            self._unscored(
                task_name, f"{model_name} has no vectors of unseen text. Run the model itself"
            )
        for algorithm in section.algorithms:
            budget = min(filter(None, (section.words, algorithm.words)), default=None)
            selection = self._select(task_name, text, algorithm, budget)
            asked = layers_of(model_name, algorithm.layers, section.layers)
            layers = imported_layers(model_name, asked, passes)
            yield _Line(names, passes.__getitem__, algorithm, selection, layers, label_sets)

    def _select(
        self, task_name: str, text: Corpus, algorithm: Algorithm, budget: int | None
    ) -> Selection:
        selection = self._corpora.select(text, budget, self._section.frequency, self._phrases)
        if isinstance(text, Tokens):  # Planning has only counted words, which tokens outnumber.
            settings = (selection.fingerprint, budget, self._section.frequency.model_dump())
            selection = replace(selection, fingerprint=fingerprint(*settings))
        if self._section.tagged_only:
            selection = only_tagged(task_name, text, selection, self._corpora)
        most = 1 if algorithm.weights else max(algorithm.clusters or self._section.clusters)
        if selection.words is not None and most > selection.words:
            raise InputError(
                f"concepts.clusters asks for {most:,} concepts, but {algorithm.name} has only "
                f"{selection.words:,} words of task {task_name!r} to cluster (its train split, "
                "after `words`, `frequency` and `tagged_only`). Lower K, or give it more words."
            )
        if algorithm.groups is not None and most > algorithm.groups:
            raise InputError(
                f"concepts.clusters asks for {most:,} concepts, but {algorithm.name} makes at "
                f"most {algorithm.groups:,} groups. Raise its `groups`."
            )
        return selection

    def _model(self, model_name: str, variant: str, task_name: str) -> PlannedModel:
        entry = self._models.entries[model_name]
        if variant == "tuned" and task_name in entry.tuned:
            return self._models.plan(entry.checkpoint_for(task_name))
        if variant == "base":
            return self._models.plan(entry)
        if variant == "untrained":
            job = Randomise.plan(self._models.plan(entry), self._context.data_seed)
            return job.base.made_by(job, variant)
        score = plan_tuning(self._models.plan(entry), task_name, self._tuning, self._corpora)
        labels = tasks.label_name(self._corpora.tasks[task_name])
        cell = TunedCell({"model": model_name, "task": task_name, "labels": labels}, score)
        if cell not in self.tuned:
            self.tuned.append(cell)
        return score.tune.model

    def _cells(self, line: _Line) -> Iterator[Cell]:
        algorithm, compute = line.algorithm, self._context.compute
        thetas, seeds = (
            tuple(dict.fromkeys(self._section.thetas)),
            algorithm.seeds or self._context.seeds,
        )
        text, published = line.holding(line.layers[0]).text, self._published.get(algorithm.name)
        sizes, more = algorithm.clusters or self._section.clusters, {}
        if published:
            self._require_pieces(line, published)
            digests = [digest(file, self._context.memo) for file in published.files]
            sizes, more = (published.latents,), {"weights": digests, **published.reading}
        sources = (
            text.alike(self._corpora, tags=SOURCES) if text.excerpt.task.source_names else None
        )
        entry = self._models.entries[line.names["model"]]
        groups = None if None in line.label_sets else plan_groups(text, self._corpora)
        held_splits = {
            at: self._held_splits(line, *at) for at in _grid(line.label_sets, line.layers)
        }
        for labels, layer, k, seed in _grid(line.label_sets, line.layers, sizes, seeds):
            extraction = line.holding(layer)
            clustering = plan_clustering(
                extraction,
                layer,
                line.selection,
                algorithm,
                k,
                seed,
                compute.separate_restarts,
                more,
                FitAutoencoder if algorithm.method == "sae" else FitFlat,
            )
            if isinstance(clustering, FitAutoencoder):
                clustering = replace(clustering, published=published)
            # Refuse now what scikit-learn's job would die of, after the tuning and extraction.
            if algorithm.backend == "scikit-learn" and (limit := compute.max_memory_mb):
                needed = int(clustering.fit.cost.memory)
                require_memory(needed, limit, f"The algorithm {algorithm.name!r}")
            columns = line.names | {
                "labels": labels,
                "unit": "phrase" if self._phrases else self._section.unit,
                "pooling": extraction.pooling,
                "site": extraction.model.source.site,
                "layer": layer,
                "algorithm": algorithm.name,
                "clusters": k,
                "seed": seed,
            }
            tags = line.label_sets[labels] or extraction
            score, held = None, held_splits[labels, layer]
            if held and self.held_out:
                scored = held[self.held_out.split]
                score = Score.plan(Profile.plan(clustering), scored, held.get("validation"))
            align = Align.plan(clustering, tags, thetas, seed, groups)
            yield Cell(columns, align, score, sources, entry.start_token is False)

    def _require_pieces(self, line: _Line, published: PublishedAutoencoder) -> None:
        extraction = line.holding(line.layers[0])
        if self._phrases or isinstance(extraction, ImportedPass):
            raise InputError(
                f"The autoencoder {published.name} encodes a model's pieces, so it takes neither "
                "`concepts.phrases` nor imported vectors. Give it a study of its own."
            )
        published.require_fit(extraction.model, line.layers)


def _grid(*axes: Any) -> Iterator[tuple[Any, ...]]:
    """Every combination, with a value that is listed twice taken once."""
    return product(*(dict.fromkeys(axis) for axis in axes))
