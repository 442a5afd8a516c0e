"""Plans the stores that a feature set needs."""

from dataclasses import asdict, dataclass
from functools import cached_property
from pathlib import Path

from conceptgrid.activations.recipe import Recipe
from conceptgrid.corpus.config import Task
from conceptgrid.corpus.tasks import data_fingerprint
from conceptgrid.engine.job import Stage
from conceptgrid.errors import InputError
from conceptgrid.fingerprint import file_digest, fingerprint
from conceptgrid.models.config import Checkpoint
from conceptgrid.models.encoder import EncoderFiles
from conceptgrid.models.planned import PlannedModel
from conceptgrid.plan.context import Context
from conceptgrid.plan.probe_jobs import Embed, Prepare, Reading, StatePasses, States, Window
from conceptgrid.probes.config import Encoder, FeatureSet, Probes

_CHARACTERS_IN_A_PIECE = 3


@dataclass(frozen=True)
class Source:
    """Texts to make features of."""

    content: Task | tuple[str, ...]
    fingerprint: str
    texts: int
    characters: int
    test_only: bool = False
    limit: int | None = None


def recipes(model: PlannedModel, features: FeatureSet, section: Probes) -> list[Recipe]:
    """A window is one recipe over all its layers; whole texts have one for each layer."""
    if features.windowed:
        single = features.kind == "single-pass"
        layers = model.layers(features.layers or ((-1,) if single else (0, -1)))
        passes = 1 if single else features.passes
        return [Recipe(features.kind, layers, features.keep, None, features.window, passes)]
    middle = model.shape.depth // 2 if model.shape else 0
    layers = model.layers(features.layers or section.layers or (0, middle, -1))
    return [Recipe(features.kind, (n,), features.keep, features.max_pieces) for n in layers]


class FeatureStores:
    def __init__(self, context: Context, encoder: Encoder) -> None:
        self.texts = Stage[Prepare]()
        self.states = StatePasses()
        self.windows = Stage[Window]()
        self.sentences = Stage[Embed]()
        self._context, self._encoder = context, encoder

    def examples(self, model: PlannedModel, source: Source, recipe: Recipe) -> Prepare:
        view, seed = recipe.view, self._context.config.data_seed
        parts = (model.fingerprint, source.fingerprint, source.test_only, source.limit)
        name = f"{model.slug}-{fingerprint(Prepare.VERSION, *parts, asdict(view))}"
        texts = min(source.texts, source.limit or source.texts)
        length = source.characters // (source.texts * _CHARACTERS_IN_A_PIECE) + 1
        pieces = texts * min(length, view.pieces or length)
        return self.texts.add(
            Prepare(
                name,
                model,
                view,
                source.content,
                seed,
                source.limit,
                source.test_only,
                texts,
                pieces,
                data_fingerprint(source.content) if isinstance(source.content, Task) else None,
            )
        )

    def want(self, examples: Prepare, recipe: Recipe) -> None:
        """Announce every recipe before asking for any, so that layers share a forward pass."""
        if not recipe.window:
            self.states.want(States(_name(States.VERSION, examples), examples, recipe.layers))

    def hidden(self, examples: Prepare, recipe: Recipe) -> Reading:
        if recipe.window:
            name = _name(Window.VERSION, examples, recipe.to_json())
            return Reading(examples, self.windows.add(Window(name, examples, recipe)), recipe)
        states = self.states.holding(_name(States.VERSION, examples), recipe.layers[0])
        return Reading(examples, states, recipe)

    def embedded(self, examples: Prepare) -> Reading:
        encoder, key = self._sentence_encoder
        job = Embed(_name(Embed.VERSION, examples, key), examples, encoder)
        return Reading(examples, self.sentences.add(job))

    @cached_property
    def _sentence_encoder(self) -> tuple[PlannedModel | Path, str]:
        if path := self._encoder.vectors:
            if not path.is_file():
                raise InputError(f"probes.encoder.vectors: there is no file {str(path)!r}.")
            return path, file_digest(path)
        try:
            checkpoint = Checkpoint(name=self._encoder.model, revision=self._encoder.revision)
            model = self._context.model(checkpoint)
        except InputError as error:
            raise InputError(
                f"probes.encoder: {error} To do without a sentence encoder, set "
                "`baselines: [majority, tfidf, shuffled]` under `probes`."
            ) from None
        self._context.downloads.append(EncoderFiles(model.source))
        return model, model.fingerprint


def _name(version: int, examples: Prepare, *settings: object) -> str:
    return f"{examples.model.slug}-{fingerprint(version, examples.name, *settings)}"
