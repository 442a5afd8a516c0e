"""Jobs that cut texts into pieces, and store the features that probes read."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path
from typing import Any

from conceptgrid.activations.examples import sentence_examples, task_examples
from conceptgrid.activations.passes import Pass
from conceptgrid.activations.recipe import Recipe
from conceptgrid.activations.stored import layer_path
from conceptgrid.activations.stored_texts import read_examples
from conceptgrid.corpus.config import Task
from conceptgrid.corpus.content import Content
from conceptgrid.corpus.tasks import data_fingerprint
from conceptgrid.engine.cost import MB, WITH_TORCH, Cost
from conceptgrid.engine.execution.rechecking import rely_on
from conceptgrid.engine.job import MODELS, Job
from conceptgrid.errors import InputError
from conceptgrid.fingerprint import file_digest
from conceptgrid.models.encoder import from_file, from_model
from conceptgrid.models.planned import PlannedModel
from conceptgrid.models.sources.shape import ModelSize
from conceptgrid.models.text.views import View

BYTES_IN_A_PIECE = 500
# `Prepare.pieces` is a bound. English text has about this share of it.
_USUAL_SHARE = 0.8
# A part is what an interrupted job loses at most, and it is held in memory for every layer.
_PIECES_IN_A_PART, _WINDOWS_IN_A_PART, _SENTENCES_IN_A_PART = 16_384, 1024, 4096


@dataclass(frozen=True)
class TextSet:
    """Texts to make features of: a task's, or a user's sentences."""

    content: Task | tuple[Content, ...]
    fingerprint: str
    texts: int
    characters: int
    data: str | None = None
    """The fingerprint of a task's files, which may change before the job starts."""
    test_only: bool = False
    limit: int | None = None
    classes: int = 2
    """For estimates."""
    forms: tuple[str, ...] = ("text",)
    context: int = 0
    """Characters that precede those that are read, for estimates."""
    longest: int = 0
    """Characters of the longest text, with its context; for estimates."""


@dataclass(frozen=True)
class Prepare(Job):
    """Choose the texts, and cut them into a model's pieces."""

    RULE, OUTPUT, KEPT = "probe_texts", "features/texts/{name}", True
    IMPORTS = MODELS

    model: PlannedModel
    view: View
    source: TextSet
    seed: int

    @property
    def texts(self) -> int:
        """At most; for estimates, as is `pieces`."""
        return min(self.source.texts, self.source.limit or self.source.texts)

    @property
    def pieces(self) -> int:
        length = self.source.characters // (3 * self.source.texts) + 1
        return self.texts * min(length, self.view.pieces or length)

    @property
    def given(self) -> int:
        """The pieces, and their context."""
        return self.pieces + self.texts * (self.source.context // (3 * self.source.texts))

    @property
    def longest(self) -> int:
        """The pieces of the longest input, about."""
        context = self.source.longest if self.source.context else 0
        return min(
            self.source.longest // 3, context // 3 + (self.view.pieces or self.source.longest)
        )

    @property
    def provenance(self) -> dict[str, object]:
        source = self.model.source
        return {"examples": self.output.as_posix(), "model": source.name, "commit": source.commit}

    @property
    def cost(self) -> Cost:
        held = BYTES_IN_A_PIECE * self.given
        return Cost(WITH_TORCH + held, flops=500 * held, parallel=False)

    def run(self) -> None:
        from conceptgrid.models.loading.checkpoints import load_splitter

        self.model.require_unchanged()
        if self.model.template_parts(self.source.forms, self.view.windowed):
            self.model.require_unchanged("templates")
        source, cut = self.source, partial(load_splitter(self.model.source).cut, view=self.view)
        if not isinstance(source.content, Task):
            sentence_examples(self.output, cut, source.content)
        else:
            rely_on(partial(_require_same, data_fingerprint, source.content, source.data))
            task_examples(
                self.output, cut, source.content, self.seed, source.limit, source.test_only
            )


@dataclass(frozen=True)
class FeatureJob(Job):
    IMPORTS = MODELS

    examples: Prepare

    @property
    def needs(self) -> list[Job]:
        return [self.examples]


@dataclass(frozen=True)
class PieceStates(FeatureJob, Pass):
    """Every piece of whole texts."""

    RULE, OUTPUT = "probe_states", "features/states"

    @property
    def cost(self) -> Cost:
        size, pieces, layers = self.examples.model.size, self.examples.pieces, len(self.layers)
        part = 4 * min(pieces, _PIECES_IN_A_PART) * size.width
        held = part * (layers + 6) + 100 * pieces
        cost = size.forward(self.examples.given, max(self.layers), held, self.examples.longest)
        return replace(cost, disk=cost.disk + 4 * pieces * size.width * layers)

    @property
    def stored(self) -> float:
        return (
            4
            * _USUAL_SHARE
            * self.examples.pieces
            * self.examples.model.size.width
            * len(self.layers)
        )

    def run(self) -> None:
        from conceptgrid.activations.filling import encode_part, fill_features, vectors_of
        from conceptgrid.activations.reader import load_reader

        self.examples.model.require_unchanged()
        texts = read_examples(self.examples.output)
        runtime = load_reader(self.examples.model.source, deepest=max(self.layers))
        stores = {
            layer_path(self.output, layer): (int(texts.bounds[-1]), width)
            for layer, width in runtime.widths(self.layers).items()
        }
        encode = partial(encode_part, texts.bounds, partial(texts.encoded, runtime.splitter))
        compute = vectors_of(runtime, encode, self.layers)
        about = self.examples.provenance
        fill_features(self.output, stores, compute, about, "pieces", _PIECES_IN_A_PART)


@dataclass(frozen=True)
class Windows(FeatureJob):
    RULE, OUTPUT = "probe_window", "features/windows/{name}.zarr"

    recipe: Recipe
    compact: bool = False

    @property
    def cost(self) -> Cost:
        size, texts, recipe = self.examples.model.size, self.examples.texts, self.recipe
        stored = 4 * texts * len(recipe.rows) * size.width
        part = min(stored, max(100 * MB, min(stored / 250, 400 * MB)))
        cost = size.forward(texts * recipe.passes * (recipe.window or 1), held=5 * part)
        choosing = 2 * texts * recipe.passes * size.embeddings  # The next token, after each pass.
        return replace(cost, flops=cost.flops + choosing, disk=cost.disk + self.stored)

    @property
    def stored(self) -> float:
        recipe = self.recipe
        size = (
            2 * sum(each[1] > 0 for each in recipe.rows) if self.compact else 4 * len(recipe.rows)
        )
        return size * self.examples.texts * self.examples.model.size.width

    def run(self) -> None:
        from conceptgrid.activations import compact
        from conceptgrid.activations.filling import fill_features
        from conceptgrid.activations.reader import load_reader
        from conceptgrid.activations.rollout import rollout, with_ids

        self.examples.model.require_unchanged()
        texts, recipe = read_examples(self.examples.output), self.recipe
        runtime = load_reader(self.examples.model.source, writes=True)
        width = runtime.widths(recipe.layers)[recipe.layers[-1]]
        about = self.examples.provenance | {"recipe": recipe.to_json()}
        fill = partial(
            fill_features, self.output, attributes=about, unit="texts", most_rows=_WINDOWS_IN_A_PART
        )
        if not self.compact:
            stores = {self.output: (len(texts), len(recipe.rows), width)}
            return fill(stores, lambda rows: [rollout(runtime, texts.ids(rows), recipe)])
        kept, length = ~compact.embedded(recipe), recipe.view.pieces or 0

        def compute(rows: range) -> list[Any]:
            features, ids = with_ids(runtime, texts.ids(rows), recipe)
            return [features[:, kept], ids]

        shapes = {
            compact.ROWS: (int(kept.sum()), width),
            compact.IDS: (length + recipe.passes - 1,),
        }
        fill(
            {self.output / name: (len(texts), *shape) for name, shape in shapes.items()},
            compute,
            first="float16",
            then=partial(compact.write_embeddings, runtime=runtime, window=length),
        )


@dataclass(frozen=True)
class SentenceVectors(FeatureJob):
    RULE, OUTPUT = "probe_sentences", "features/sentences/{name}.zarr"

    encoder: PlannedModel | Path
    """A sentence encoder, or a file of its vectors."""
    key: str | None = None
    """The encoder's fingerprint, or the file's digest."""

    @property
    def cost(self) -> Cost:
        if isinstance(self.encoder, Path):
            return Cost(WITH_TORCH + 12 * self.encoder.stat().st_size, parallel=False)
        return self.encoder.size.forward(self.examples.pieces)

    @property
    def stored(self) -> float:
        return 4 * self.examples.texts * getattr(self.encoder, "size", ModelSize()).width

    def run(self) -> None:
        from conceptgrid.activations.filling import fill_features

        seen = read_examples(self.examples.output).column("seen")
        if isinstance(self.encoder, Path):
            if self.key:
                rely_on(partial(_require_same, file_digest, self.encoder, self.key))
            embed = from_file(self.encoder, seen, self.examples.output / "texts.parquet")
        else:
            self.encoder.require_unchanged("modules")
            embed = from_model(self.encoder.source)
        fill_features(
            self.output,
            {self.output: (len(seen), 1, embed(seen[:1]).shape[1])},
            lambda rows: [embed(seen[rows.start : rows.stop])[:, None]],
            {"examples": self.examples.output.as_posix()},
            "texts",
            _SENTENCES_IN_A_PART,
        )


def _require_same(identify: Callable[[Any], str], data: Task | Path, planned: str | None) -> None:
    if identify(data) != planned:
        what = data if isinstance(data, Path) else "A task's data"
        raise InputError(f"{what} changed after this run began. Run again.")
