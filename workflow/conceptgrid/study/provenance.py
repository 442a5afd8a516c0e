"""What a methods section needs: the resolved config, the models, the data and the versions."""

import platform
from dataclasses import dataclass
from importlib.metadata import PackageNotFoundError, version
from typing import Any, Self

import yaml

from conceptgrid.corpus.formats import parallel
from conceptgrid.corpus.jobs import Corpora
from conceptgrid.corpus.sources import parts
from conceptgrid.engine.only import Only
from conceptgrid.engine.reports import Report
from conceptgrid.fingerprint import file_digest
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

    @classmethod
    def plan(
        cls,
        config: Config,
        only: Only,
        models: list[PlannedModel],
        corpora: Corpora,
        used: list[str],
        procedure: list[str],
    ) -> Self:
        described = [
            {key: value for key, value in model.source.to_json().items() if value}
            | {"fingerprint": model.fingerprint}
            for model in models
        ]
        data = {name: corpora.data_fingerprint(corpora.tasks[name]) for name in used}
        return cls(config.study or "", resolved(config), only.given, described, data, procedure)

    @property
    def files(self) -> list[str]:
        return [f"provenance/{name}" for name in ("config.yaml", "record.json", "methods.md")]

    def write(self) -> None:
        config = Config.model_validate(self.config)
        record = {
            "only": self.only,
            "models": self.models,
            "data": {name: _files(config, name) for name in self.data},
            "versions": {"python": platform.python_version()}
            | {name: _version(name) for name in _LIBRARIES.split()},
        }
        dumped = yaml.safe_dump(self.config, sort_keys=False, allow_unicode=True)
        write_json(self.outputs[1], record)
        paragraph = methods(config, record, self.procedure)
        for path, text in zip(self.outputs[::2], (dumped, paragraph), strict=True):
            with atomic(path) as scratch:
                scratch.write_text(text, encoding="utf-8")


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


def _files(config: Config, name: str) -> list[dict[str, str]]:
    return [
        {"data set": path.name, "file": part.pinned.name, "sha256": part.pinned.sha256}
        if part.pinned
        else {"file": str(path), "sha256": file_digest(path)}
        for source in config.tasks[name].all_sources
        for part in parts(source)
        for path in (not part.pinned and parallel.pair(part.path)) or [part.path]
    ]


def _version(name: str) -> str | None:
    try:
        return version(name)
    except PackageNotFoundError:  # A job's conda environment has no Snakemake.
        return None
