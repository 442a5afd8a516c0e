"""From an entry of `concepts.algorithms` to the jobs that fit it."""

from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any, NamedTuple, Self

from conceptgrid.activations.jobs import Extract
from conceptgrid.cluster.budget import FULL_ENOUGH, default_groups, require_memory
from conceptgrid.cluster.methods import METHODS, revision
from conceptgrid.cluster.user.signature import Signature, arguments, signature_of
from conceptgrid.cluster.user.source import UserClass
from conceptgrid.concepts.config import Algorithm
from conceptgrid.concepts.dictionaries.autoencoder_jobs import ApplyPublished, FitAutoencoder
from conceptgrid.concepts.dictionaries.jobs import Clustering, Cut, FitDendrogram, FitFlat, Restart
from conceptgrid.concepts.dictionaries.streamed_autoencoder import StreamAutoencoder
from conceptgrid.concepts.dictionaries.training_text import TrainingText
from conceptgrid.concepts.dictionaries.user_jobs import FitUserClusterer, FitUserDictionary
from conceptgrid.concepts.imported import ImportedPass
from conceptgrid.concepts.published.autoencoder import PublishedAutoencoder
from conceptgrid.concepts.published.finding import find_published
from conceptgrid.corpus.jobs import Corpora, Corpus, Selection
from conceptgrid.corpus.streaming.sample import DividedTask
from conceptgrid.corpus.streaming.shards import ShardText, plan_shards
from conceptgrid.engine.context import Context
from conceptgrid.errors import InputError
from conceptgrid.fingerprint import fingerprint
from conceptgrid.models.planned import PlannedModel
from conceptgrid.models.sources.files import digest

# The words of a stream are estimated, so this share of its budget passes for all of it.
_NEARLY = 0.8


class LayerRows(NamedTuple):
    """Some rows of one layer, which are the first fields of every job that fits."""

    extraction: Extract
    layer: int
    selection: Selection

    def prefix(self, method: str) -> str:
        return f"{self.extraction.model.slug}-layer{self.layer}-{method}"

    def key(self, version: int, *method: Any) -> str:
        rows = (self.extraction.name, self.layer, self.selection.fingerprint)
        return fingerprint(version, *rows, *method)


@dataclass(frozen=True)
class PlannedMethod:
    """Plans one of our own methods. The subclasses plan those that come from elsewhere."""

    algorithm: Algorithm
    context: Context

    def sizes(self, asked: tuple[int, ...]) -> tuple[int, ...]:
        """Return the values of K that it is fitted for, given those that the config asks for."""
        return asked

    def fewest_rows(self, asked: tuple[int, ...]) -> int:
        return max(self.sizes(asked))

    def for_task(self, task_name: str, text: Corpus) -> "PlannedMethod":
        """Return what plans it for one task. `text` has the rows whose vectors are stored."""
        return self

    def takes_site(self, site: str, sites: tuple[str, ...]) -> bool:
        """Say whether it is fitted at this one of the study's `sites`."""
        return True

    def as_read(self, model: PlannedModel) -> PlannedModel:
        """Return the model at the site that it reads, given the model at a site that it takes."""
        return model

    def own_layers(self, model: PlannedModel, layers: tuple[int, ...]) -> tuple[int, ...]:
        """Choose the layers that it is fitted to, among those that the config asks for."""
        return layers

    def require_rows(self, rows: LayerRows, layers: tuple[int, ...]) -> None:
        """Refuse rows that it cannot take. `layers` are all those that it is asked for."""

    def plan(self, rows: LayerRows, clusters: int, seed: int) -> Clustering:
        name, method = self.algorithm.method, METHODS[self.algorithm.method]
        settings = self.algorithm.arguments
        if not method.dendrogram:
            settings["n_clusters"] = clusters
        if method.seeded:  # Otherwise the seeds share the job.
            settings["random_state"] = seed
        if "groups" in method.settings:
            # It is resolved here, so that each K with this budget shares the job.
            words = rows.selection.words or 4 * clusters
            settings.setdefault("groups", default_groups(words, clusters))
            if clusters > FULL_ENOUGH * settings["groups"]:  # Or the search may stop below K.
                settings["n_clusters"] = clusters
        job: Clustering
        if method.dendrogram:
            key = rows.key(FitDendrogram.VERSION, name, settings)
            fit = FitDendrogram(f"{rows.prefix(name)}-{key}", *rows, name, settings)
            job = Cut(
                f"{rows.prefix(name)}-k{clusters}-{fingerprint(Cut.VERSION, key)}", fit, clusters
            )
        else:
            kind = FitAutoencoder if method.sparse else FitFlat
            restarts = self._restarts(rows, settings)
            job = kind(flat_name(kind, rows, name, settings), *rows, name, settings, restarts)
        # Refuse now what scikit-learn's job would die of, after the tuning and the extraction.
        limit = self.context.compute.max_memory_mb
        if self.algorithm.backend == "scikit-learn" and limit:
            needed = int(job.fit.cost.memory)
            require_memory(needed, limit, f"The algorithm {self.algorithm.name!r}")
        return job

    def _restarts(self, rows: LayerRows, settings: dict[str, Any]) -> tuple[Restart, ...]:
        """Plan each start as a job of its own, if the config asks for that."""
        count, method = settings.get("restarts", 1), self.algorithm.method
        if count == 1 or not self.context.compute.separate_restarts:
            return ()
        prefix, restarts = f"{rows.prefix(method)}-k{settings['n_clusters']}", []
        for number in range(count):
            # It is not named after the count, so that raising that keeps the starts that are done.
            own = settings | {"restarts": [number]}
            key = rows.key(FitFlat.VERSION + revision(method, own), own)
            name = f"{prefix}-restart{number}-{key}"
            restarts.append(Restart(name, *rows, method, own))
        return tuple(restarts)


@dataclass(frozen=True)
class PlannedStream(PlannedMethod):
    """Plans our autoencoder where it trains on more words than are stored."""

    divided: Mapping[str, DividedTask]
    corpora: Corpora
    shards: tuple[ShardText, ...] = ()
    """The text of one task, once `for_task` has chosen it."""
    _texts: dict[str, tuple[TrainingText, ...]] = field(default_factory=dict, init=False)

    def fewest_rows(self, asked: tuple[int, ...]) -> int:
        return 1

    def for_task(self, task_name: str, text: Corpus) -> PlannedMethod:
        name, budget = self.algorithm.name, self.algorithm.words or 0
        # Each budget has its own pin, or two autoencoders would undo each other's.
        settings = (self.divided[task_name], text, budget, self.corpora, self.context)
        shards = plan_shards(f"training-{budget}", *settings)
        words = sum(each.size for each in shards)
        if text.words is not None and words < _NEARLY * budget:
            warning = (
                f"{name} asks for {budget:,} words, and the train split has about {words:,}. It "
                "streams those; for more passes over them, set its `epochs`."
            )
            if (entry := {"task": task_name, "warning": warning}) not in self.context.warnings:
                self.context.warnings.append(entry)
        return replace(self, shards=tuple(shards))

    def plan(self, rows: LayerRows, clusters: int, seed: int) -> Clustering:
        method, extraction = self.algorithm.method, rows.extraction
        if extraction.name not in self._texts:
            self._texts[extraction.name] = tuple(
                TrainingText.plan(extraction, x) for x in self.shards
            )
        texts = self._texts[extraction.name]
        if extraction.text.words is not None and clusters > (most := sum(x.rows for x in texts)):
            raise InputError(
                f"{self.algorithm.name} asks for {clusters:,} latents, but streams only about "
                f"{most:,.0f} rows. Lower its `clusters`, or give it more words."
            )
        settings = self.algorithm.arguments | {"n_clusters": clusters, "random_state": seed}
        key = rows.key(StreamAutoencoder.VERSION, method, settings, [each.name for each in texts])
        name = f"{rows.prefix(method)}-k{clusters}-{key}"
        return StreamAutoencoder(name, *rows, method, settings, texts=texts)


@dataclass(frozen=True)
class PlannedAutoencoder(PlannedMethod):
    """Plans an autoencoder that another tool trained. It has its own size, site and layer."""

    published: PublishedAutoencoder

    def sizes(self, asked: tuple[int, ...]) -> tuple[int, ...]:
        return (self.published.latents,)

    def fewest_rows(self, asked: tuple[int, ...]) -> int:
        return 1

    def takes_site(self, site: str, sites: tuple[str, ...]) -> bool:
        if self.published.site not in sites:
            raise InputError(
                f"The autoencoder {self.algorithm.weights} was trained on the site "
                f"{self.published.site!r}. Add that to `concepts.sites`."
            )
        return site == self.published.site

    def as_read(self, model: PlannedModel) -> PlannedModel:
        return self.published.as_read(model)

    def own_layers(self, model: PlannedModel, layers: tuple[int, ...]) -> tuple[int, ...]:
        # Layers in its own entry are meant for it, so a wrong one there is refused later.
        return layers if self.algorithm.layers else self.published.own_among(model, layers)

    def require_rows(self, rows: LayerRows, layers: tuple[int, ...]) -> None:
        if rows.selection.phrases or isinstance(rows.extraction, ImportedPass):
            raise InputError(
                f"The autoencoder {self.published.name} encodes a model's pieces, so it takes "
                "neither `concepts.phrases` nor imported vectors. Give it a study of its own."
            )
        self.published.require_fit(rows.extraction.model, layers)

    def plan(self, rows: LayerRows, clusters: int, seed: int) -> Clustering:
        published, method = self.published, self.algorithm.method
        digests = [digest(file, self.context.memo) for file in published.files]
        settings = self.algorithm.arguments | {"weights": digests, **published.reading}
        settings["n_clusters"] = clusters
        name = flat_name(ApplyPublished, rows, method, settings)
        return ApplyPublished(name, *rows, method, settings, published=published)


@dataclass(frozen=True)
class PlannedUserMethod(PlannedMethod):
    """Plans a user's own class. One that takes no K, or no seed, is not fitted again for each."""

    source: UserClass
    signature: Signature

    @classmethod
    def find(cls, algorithm: Algorithm, context: Context) -> Self:
        folders = (*context.config_folders, Path.cwd())
        source = UserClass.find(algorithm.method, folders, context.memo)
        signature = signature_of(source, algorithm.settings or {}, context.memo)
        return cls(algorithm, context, source, signature)

    def sizes(self, asked: tuple[int, ...]) -> tuple[int, ...]:
        """Return 0 as the K of a method that finds its own number of clusters."""
        size, settings = self.signature.size, self.algorithm.settings or {}
        if size and size not in settings:
            return asked
        if self.algorithm.clusters:
            cause = f"has {size!r} in its `settings`" if size else "takes no `n_clusters`"
            raise InputError(f"The algorithm {self.algorithm.name!r} {cause}. Remove `clusters`.")
        own = settings.get(size or "")
        return (max(0, own) if isinstance(own, int) else 0,)

    def plan(self, rows: LayerRows, clusters: int, seed: int) -> Clustering:
        method, given = self.algorithm.method, self.algorithm.settings or {}
        settings = self.algorithm.arguments | {
            "n_clusters": clusters,
            "arguments": arguments(self.signature, given, clusters, seed),
            "version": self.source.version,
        }
        kind = FitUserDictionary if self.signature.is_dictionary else FitUserClusterer
        # The method's own name is not safe in a path or a wildcard.
        name = f"{rows.prefix('custom')}-k{clusters}-{rows.key(kind.VERSION, method, settings)}"
        return kind(name, *rows, method, settings, source=self.source)


def plan_method(algorithm: Algorithm, context: Context) -> PlannedMethod:
    if algorithm.is_users:
        return PlannedUserMethod.find(algorithm, context)
    if algorithm.weights:
        published = find_published(algorithm.weights, context.real)
        return PlannedAutoencoder(algorithm, context, published)
    return PlannedMethod(algorithm, context)


def flat_name(kind: type[FitFlat], rows: LayerRows, method: str, settings: dict[str, Any]) -> str:
    key = rows.key(kind.VERSION + revision(method, settings), method, settings)
    return f"{rows.prefix(method)}-k{settings['n_clusters']}-{key}"
