"""What a methods section needs: the resolved config, the models, the data and the versions."""

import platform
from dataclasses import dataclass, field
from importlib.metadata import PackageNotFoundError, version
from pathlib import Path
from typing import Any, Self

import yaml

from conceptgrid.concepts.task_choice import TaskData
from conceptgrid.corpus.config import Task
from conceptgrid.corpus.formats import parallel
from conceptgrid.corpus.hub.repository import HubFile
from conceptgrid.corpus.jobs import Corpora
from conceptgrid.corpus.sources import parts
from conceptgrid.engine.only import Only
from conceptgrid.engine.reports import Report
from conceptgrid.fingerprint import file_digest, fingerprint
from conceptgrid.models.planned import PlannedModel
from conceptgrid.store.atomic import atomic, write_json
from conceptgrid.study.config import Config
from conceptgrid.study.methods import methods

_LIBRARIES = "conceptgrid torch transformers tokenizers scikit-learn numpy scipy snakemake"


@dataclass(frozen=True)
class Provenance(Report):
    RULE = "provenance"

    config: dict[str, Any]
    only: list[str]
    models: list[dict[str, Any]]
    data: dict[str, str]
    """Each task's fingerprint."""
    procedure: list[str]
    """What the planned cells do, in sentences."""
    samples: dict[str, dict[str, Any]]
    """How much was read whole, of each task of which that is not all."""
    hub: dict[str, list[dict[str, Any]]]
    """The commits of each task's data sets on the hub."""
    tasks: dict[str, Task] = field(compare=False)
    """The tasks with their files. The other fields say all that matters of them."""
    hub_files: dict[Path, HubFile] = field(compare=False)

    @classmethod
    def plan(
        cls,
        config: Config,
        only: Only,
        models: list[PlannedModel],
        corpora: Corpora,
        data: TaskData,
        used: list[str],
        procedure: list[str],
    ) -> Self:
        described = [
            {key: value for key, value in model.source.to_json().items() if value}
            | {"fingerprint": model.fingerprint}
            for model in models
        ]
        fetched = {name: data.fetched[name] for name in used if name in data.fetched}
        return cls(
            config.study or "",
            resolved(config),
            only.given,
            described,
            {name: corpora.data_fingerprint(corpora.tasks[name]) for name in used},
            procedure,
            {name: _sample(data, name) for name in used if data.is_sampled(name)},
            {name: _commits(each.files) for name, each in fetched.items()},
            {name: data.tasks[name] for name in used},
            {file.path: file for each in fetched.values() for file in each.files},
        )

    @property
    def files(self) -> list[str]:
        return [f"provenance/{name}" for name in ("config.yaml", "record.json", "methods.md")]

    def write(self) -> None:
        record = {
            "only": self.only,
            "models": self.models,
            "data": {name: self._files(task) for name, task in self.tasks.items()},
            "hub": self.hub,
            "samples": self.samples,
            "versions": {"python": platform.python_version()}
            | {name: _version(name) for name in _LIBRARIES.split()},
        }
        dumped = yaml.safe_dump(self.config, sort_keys=False, allow_unicode=True)
        write_json(self.outputs[1], record)
        paragraph = methods(self.tasks, record, self.procedure)
        for path, text in zip(self.outputs[::2], (dumped, paragraph), strict=True):
            with atomic(path) as scratch:
                scratch.write_text(text, encoding="utf-8")

    def _files(self, task: Task) -> list[dict[str, str]]:
        return [
            {"data set": path.name, "file": part.pinned.name, "sha256": part.pinned.sha256}
            if part.pinned
            else {"file": self._name(path), "sha256": file_digest(path)}
            for source in task.all_sources
            for part in parts(source)
            for path in (not part.pinned and parallel.pair(part.path)) or [part.path]
        ]

    def _name(self, path: Path) -> str:
        return self.hub_files[path].address if path in self.hub_files else str(path)


def resolved(config: Config) -> dict[str, Any]:
    """Return the config with its defaults spelled out, except for those of the tasks.

    `compute` is left out, because it decides no result.
    """
    values = config.model_dump(mode="json", exclude={"compute"}, exclude_none=True)
    for name, task in config.tasks.items():
        values["tasks"][name] = task.model_dump(mode="json", exclude_defaults=True)
    # Each classifier has only some of the keys, and the defaults suit each other.
    if config.probes:
        values["probes"] = config.probes.model_dump(mode="json", exclude_unset=True)
        values["probes"]["baselines"] = list(config.probes.baselines)
    return values


def _sample(data: TaskData, name: str) -> dict[str, Any]:
    """Describe a divided task. Its words are estimates, and count only the files at hand."""
    divided, hub = data.divided[name], data.fetched.get(name)
    return {
        "words": divided.words,
        "sample_words": divided.sample_words,
        "rest_fingerprint": fingerprint([each.key for each in divided.rest]),
        "pin": str(divided.pin),
    } | ({"hub_files": hub.listed, "fetched_files": len(hub.files)} if hub else {})


def _commits(files: list[HubFile]) -> list[dict[str, str]]:
    found = dict.fromkeys((file.repository, file.commit) for file in files)
    return [{"name": name, "commit": commit} for name, commit in found]


def _version(name: str) -> str | None:
    try:
        return version(name)
    except PackageNotFoundError:  # A job's conda environment has no Snakemake.
        return None
