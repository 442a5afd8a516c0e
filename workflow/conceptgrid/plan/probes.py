"""The grid of probes: model x task x feature set x layer x classifier x seed, with baselines."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from conceptgrid.activations.recipe import Recipe
from conceptgrid.engine.job import Stage
from conceptgrid.fingerprint import fingerprint, slug
from conceptgrid.models.planned import PlannedModel
from conceptgrid.plan.context import Context
from conceptgrid.plan.probe_jobs import Analyse, FitProbe, Prepare, Reading, ScoreTexts
from conceptgrid.plan.probe_stores import FeatureStores, recipes
from conceptgrid.plan.probe_texts import TextTasks
from conceptgrid.probes.classifiers.config import Classifier, classifier
from conceptgrid.probes.config import Encoder, FeatureSet, Probes


@dataclass(frozen=True)
class ProbeCell:
    """One fitted probe or baseline."""

    columns: dict[str, Any]
    """Its place in the grid, as the tables spell it."""
    folder: Path
    examples: Path
    store: Path | None


@dataclass(frozen=True)
class Scored:
    """Some cells' scores on another task, or with no `target` on the user's sentences."""

    target: str | None
    cells: tuple[ProbeCell, ...]
    examples: Path
    scores: Path


@dataclass(frozen=True)
class Drawing:
    kind: str
    name: str
    """Of its figure and its table."""
    title: str
    analysis: Path


@dataclass(frozen=True)
class _Line:
    """A model, a task and a feature set."""

    names: dict[str, str]
    features: FeatureSet
    recipes: list[Recipe]
    examples: Prepare
    others: dict[str | None, Prepare]
    positive: str | None


class ProbePlan:
    def __init__(self, context: Context, section: Probes | None) -> None:
        self.stores = FeatureStores(context, section.encoder if section else Encoder())
        self.fits = Stage[FitProbe]()
        self.scorings = Stage[ScoreTexts]()
        self.analyses = Stage[Analyse]()
        self.cells: list[ProbeCell] = []
        self.scored: list[Scored] = []
        self.drawings: list[Drawing] = []
        self.pairs: dict[tuple[str, str], str] = {}
        """For each model and task, a name for its best probe and its figures."""
        self._context, self._section = context, section or Probes()
        self._seeds = list(dict.fromkeys(context.config.seeds))
        self._memory = int(self._section.memory_gb * 1e9)
        if section is not None:
            # Every line first, since a forward pass serves all the lines that need its texts.
            for line in list(self._lines(TextTasks(context, section))):
                self._plan(line)

    def _lines(self, texts: TextTasks) -> Iterator[_Line]:
        config, section = self._context.config, self._section
        for model_name in dict.fromkeys(section.models or config.models):
            model = self._context.model(config.models[model_name])
            for task in texts.names:
                for features in section.feature_sets:
                    models, tasks = features.models or [model_name], features.tasks or [task]
                    if model_name in models and task in tasks:
                        yield self._line(model_name, model, task, features, texts)

    def _line(
        self, name: str, model: PlannedModel, task: str, features: FeatureSet, texts: TextTasks
    ) -> _Line:
        found = recipes(model, features, self._section)
        examples = self.stores.examples(model, texts.whole(task, features.texts), found[0])
        others = {
            target: self.stores.examples(model, source, found[0])
            for target, source in texts.others(task)
            if features.transfer
        }
        for each in (examples, *others.values()):
            for recipe in found:
                self.stores.want(each, recipe)
        if (name, task) not in self.pairs:
            self.pairs[name, task] = _unused(f"{slug(name)}-{slug(task)}", self.pairs.values())
        names = {"model": name, "task": task, "features": features.name}
        return _Line(names, features, found, examples, others, texts.positive(task))

    def _plan(self, line: _Line) -> None:
        fitted = list(self._fitted(line))
        cells = tuple(
            ProbeCell(line.names | columns, fit.output, line.examples.output, fit.reading.path)
            for columns, fit in fitted
        )
        self.cells += cells
        for target, examples in line.others.items():
            probes = tuple((fit, self._read_alike(fit.reading, examples)) for _, fit in fitted)
            key = fingerprint(ScoreTexts.VERSION, [(fit.name, each.key) for fit, each in probes])
            job = self.scorings.add(ScoreTexts(f"{examples.model.slug}-{key}", probes))
            self.scored.append(Scored(target, cells, examples.output, job.output))
        self._plan_figures(line)

    def _fitted(self, line: _Line) -> Iterator[tuple[dict[str, Any], FitProbe]]:
        baselines = self._section.baselines
        readings = [self.stores.hidden(line.examples, recipe) for recipe in line.recipes]
        wanted: list[tuple[str, Reading, Classifier, str | None]] = [
            (each.name, reading, each, None)
            for reading in readings
            for each in self._section.classifiers_of(line.features)
        ]
        linear = classifier("logistic")
        wanted += [
            (name, Reading(line.examples), linear, name)
            for name in ("majority", "tfidf")
            if name in baselines
        ]
        for each in self._section.encoder.classifiers if "encoder" in baselines else ():
            name = "encoder" if each.name == "logistic" else f"encoder+{each.name}"
            wanted.append((name, self.stores.embedded(line.examples), each, "encoder"))
        if "shuffled" in baselines:
            control = classifier("attention") if line.features.kind == "pieces" else linear
            wanted.append(("shuffled", readings[-1], control, "shuffled"))
        for name, reading, each, baseline in wanted:
            layer = reading.recipe.layers[-1] if reading.recipe and not baseline else None
            for seed in self._seeds:
                columns = {"layer": layer, "classifier": name, "seed": seed, "baseline": baseline}
                yield columns, self._fit(line, reading, each, baseline, seed)

    def _fit(
        self, line: _Line, reading: Reading, each: Classifier, baseline: str | None, seed: int
    ) -> FitProbe:
        cramped = each.family in ("logistic", "tree", "forest") and reading.size > self._memory
        if each.family == "logistic" and baseline != "shuffled" and not cramped:
            seed = 0  # Nothing is drawn at random, so seeds share the job.
        # Only for what does not fit does the memory change the result.
        parts = (each.settings, baseline, line.positive, seed, cramped and self._memory)
        words = [reading.examples.model.slug, baseline or each.method]
        if reading.recipe:
            words[1:1] = [reading.recipe.kind, f"layer{reading.recipe.layers[-1]}"]
        name = "-".join([*words, fingerprint(FitProbe.VERSION, reading.key, *parts)])
        job = FitProbe(name, reading, each, baseline, line.positive, seed, self._memory)
        return self.fits.add(job)

    def _read_alike(self, reading: Reading, examples: Prepare) -> Reading:
        if reading.recipe:
            return self.stores.hidden(examples, reading.recipe)
        return self.stores.embedded(examples) if reading.store else Reading(examples)

    def _plan_figures(self, line: _Line) -> None:
        names, seed = line.names, self._seeds[0]
        reading = self.stores.hidden(line.examples, line.recipes[-1])
        for figure in line.features.figures:
            forest = None
            if figure.kind in ("svm", "importance"):
                own = self._section.classifiers_of(line.features)
                each = next((c for c in own if c.family == "forest"), classifier("paper-forest"))
                forest = self._fit(line, reading, each, None, seed)
            parts = (figure.model_dump(), reading.key, forest and forest.name, line.positive, seed)
            key = fingerprint(Analyse.VERSION, *parts, min(reading.size, self._memory))
            job = Analyse(
                f"{figure.kind}-{key}", figure, reading, forest, line.positive, seed, self._memory
            )
            pair = self.pairs[names["model"], names["task"]]
            name = _unused(
                f"probe-{figure.kind}-{pair}-{names['features']}", [d.name for d in self.drawings]
            )
            title = ", ".join(names.values())
            self.drawings.append(Drawing(figure.kind, name, title, self.analyses.add(job).output))


def _unused(name: str, taken: Iterable[str]) -> str:
    """Some file systems ignore case."""
    folded = {each.lower() for each in taken}
    names = (f"{name}-{number}" if number > 1 else name for number in range(1, len(folded) + 2))
    return next(each for each in names if each.lower() not in folded)
