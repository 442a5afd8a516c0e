"""A model's identity and shape, from its config.json and its commit or files."""

import json
from collections.abc import Mapping, Sequence
from dataclasses import asdict, dataclass, field, replace
from functools import partial
from pathlib import Path
from typing import Any, Literal

from conceptgrid.engine.context import Context
from conceptgrid.engine.cost import WITH_TORCH, Cost
from conceptgrid.engine.job import RESULTS, Job
from conceptgrid.engine.memo import Memo
from conceptgrid.errors import InputError
from conceptgrid.fingerprint import file_digest, fingerprint, slug
from conceptgrid.models.config import Checkpoint, Model
from conceptgrid.models.layers import resolve_layers
from conceptgrid.models.source import (
    HubUnreachable,
    ModelShape,
    ModelSource,
    config_file,
    model_files,
    read_shape,
)
from conceptgrid.store.atomic import read_json, write_json


@dataclass(frozen=True)
class ModelSize:
    depth: int = 12
    width: int = 768
    block: int = 12 * 768**2
    """Parameters in one layer."""
    embeddings: int = 50_000 * 768

    @property
    def parameters(self) -> int:
        return self.depth * self.block + self.embeddings

    def forward(self, pieces: float, layer: int | None = None, held: float = 0) -> Cost:
        """A pass up to `layer`, which holds `held` bytes beside the model."""
        # Weights saved in half precision are in memory twice while they are converted.
        memory = WITH_TORCH + 6 * self.parameters + 1024 * 100 * self.width + held
        flops = 2 * pieces * self.block * (self.depth if layer is None else layer)
        return Cost(memory, flops, disk=4 * self.parameters, gpu=True)

    def training(self, pieces: float, batch: int) -> Cost:
        # Weights, gradients, Adam's two moments, and copies of them while they are saved.
        memory = WITH_TORCH + 28 * self.parameters + 150 * batch * self.width * self.depth
        flops = 6 * pieces * self.block * self.depth + 100 * self.parameters * pieces / batch
        return Cost(memory, flops, disk=40 * self.parameters, gpu=True)


@dataclass(frozen=True)
class PlannedModel:
    source: ModelSource
    fingerprint: str
    slug: str
    """A readable start for the names of outputs. Like the fingerprint, it ignores folder names."""
    shape: ModelShape | None
    """None only in a dry run, for a model that is neither cached nor reachable."""
    needs: tuple[Job, ...] = ()
    """The job that makes this model, if one does."""
    size: ModelSize = field(default_factory=ModelSize)
    """For estimates only."""

    def made_by(self, job: Job, variant: str) -> "PlannedModel":
        """The variant of this model that a job saves as its output."""
        source = replace(self.source, name=str(job.output), commit=None)
        key, short = fingerprint(job.name), f"{self.slug}-{variant}"
        return replace(self, source=source, fingerprint=key, slug=short, needs=(job,))

    def require_unchanged(self) -> None:
        """A job may start days after the plan, and must not file a new model under the old name."""
        if self.needs or not self.source.is_folder:
            return
        if _folder_fingerprint(self.source, Memo(write=False)) != self.fingerprint:
            raise InputError(
                f"The model folder {self.source.name} changed after this run began. Run again."
            )

    def load(self) -> Any:
        """Its `Runtime`."""
        from conceptgrid.models.runtime import Runtime  # Planning does without torch.

        self.require_unchanged()
        return Runtime.load(self.source)

    def layers(self, asked: Sequence[int] | Literal["all"]) -> tuple[int, ...]:
        if self.shape is not None:
            return resolve_layers(asked, self.shape.depth, self.source.name)
        if isinstance(asked, str) or min(asked) < 0:
            raise HubUnreachable(
                f"The depth of model {self.source.name!r} is unknown, as it is not downloaded. "
                "Give its layers by number, or first run `conceptgrid run download` with network."
            )
        return tuple(sorted(set(asked)))


class Models:
    """The config's models, as planning knows them."""

    def __init__(self, context: Context, entries: Mapping[str, Model]) -> None:
        self._context, self.entries = context, entries
        self._planned: dict[str, PlannedModel] = {}

    def plan(self, checkpoint: Checkpoint) -> PlannedModel:
        key = checkpoint.model_dump_json(include=set(Checkpoint.model_fields))
        if key not in self._planned:
            self._planned[key] = _plan(checkpoint, self._context.memo, self._context.real)
            self._context.downloads[key] = self._planned[key].source.folder
        return self._planned[key]


def _plan(checkpoint: Checkpoint, memo: Memo, real: bool) -> PlannedModel:
    name = checkpoint.name
    if Path(name).is_dir():
        config = config_file(name, None)
        shape = read_shape(config)
        source = ModelSource(name, None, checkpoint.remote_code)
        family = json.loads(config.read_bytes()).get("model_type", "model")
        identity = _folder_fingerprint(source, memo)
        return PlannedModel(source, identity, slug(family), shape, size=_size(config, shape))

    short = slug(name.rpartition("/")[2])
    pin = RESULTS / "models" / f"{short}-{fingerprint(name, checkpoint.revision)}.pin.json"
    if pin.exists():
        pinned = read_json(pin)
    else:
        try:
            config = config_file(name, checkpoint.revision)
        except HubUnreachable:
            if real:
                raise
            source = ModelSource(name, checkpoint.revision, checkpoint.remote_code)
            return PlannedModel(source, fingerprint(name, checkpoint.revision), short, None)
        shape = read_shape(config)
        pinned = {"name": name, "commit": config.parent.name, "shape": asdict(shape)}
        pinned["size"] = asdict(_size(config, shape))
        if real:
            write_json(pin, pinned)
    source = ModelSource(name, pinned["commit"], checkpoint.remote_code)
    shape, size = ModelShape(**pinned["shape"]), ModelSize(**pinned.get("size", pinned["shape"]))
    return PlannedModel(source, _identity(source.commit, source), short, shape, size=size)


def _identity(files: object, source: ModelSource) -> str:
    # A model's own code may compute something else than transformers' class of the same name.
    return fingerprint(files, "remote code") if source.remote_code else fingerprint(files)


def _folder_fingerprint(source: ModelSource, memo: Memo) -> str:
    return _identity({p.name: digest(p, memo) for p in model_files(Path(source.name))}, source)


def _size(config: Path, shape: ModelShape) -> ModelSize:
    values = json.loads(config.read_bytes())
    values |= values.get("text_config") or {}

    def number(key: str, default: int) -> int:
        return values[key] if isinstance(values.get(key), int) else default

    width = shape.width
    inner = number("intermediate_size", 4 * width)
    # A feed-forward block of another size than four widths is usually gated: three matrices.
    feed_forward = (2 if inner == 4 * width else 3) * width * inner
    block = 4 * width**2 + feed_forward * number("num_local_experts", 1)
    return ModelSize(shape.depth, width, block, width * number("vocab_size", 50_000))


def digest(path: Path, memo: Memo) -> str:
    stat = path.stat()
    # Unlike the time of modification, the time of change cannot be set back.
    key = ("digest", str(path.resolve()), stat.st_size, stat.st_mtime_ns, stat.st_ctime_ns)
    return memo.get(key, partial(file_digest, path))
