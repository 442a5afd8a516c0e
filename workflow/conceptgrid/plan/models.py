"""A model's identity and shape, from its config.json and its commit or files."""

import json
from collections.abc import Sequence
from dataclasses import asdict, dataclass
from functools import partial
from pathlib import Path
from typing import Literal

from conceptgrid.config.models import Checkpoint
from conceptgrid.config.study import RESULTS
from conceptgrid.fingerprint import file_digest, fingerprint, slug
from conceptgrid.models.layers import resolve_layers
from conceptgrid.models.source import (
    HubUnreachable,
    ModelShape,
    ModelSource,
    config_file,
    model_files,
    read_shape,
)
from conceptgrid.plan.memo import Memo
from conceptgrid.store.atomic import read_json, write_json


@dataclass(frozen=True)
class PlannedModel:
    source: ModelSource
    fingerprint: str
    slug: str
    """A readable start for the names of outputs. Like the fingerprint, it ignores folder names."""
    shape: ModelShape | None
    """None only in a dry run, for a model that is neither cached nor reachable."""
    inputs: tuple[Path, ...] = ()
    """The output of the job that makes this model, if one does."""

    def layers(self, asked: Sequence[int] | Literal["all"]) -> tuple[int, ...]:
        if self.shape is not None:
            return resolve_layers(asked, self.shape.depth, self.source.name)
        if isinstance(asked, str) or min(asked) < 0:
            raise HubUnreachable(
                f"The depth of model {self.source.name!r} is unknown, as it is not downloaded. "
                "Give its layers by number, or first run `conceptgrid run download` with network."
            )
        return tuple(sorted(set(asked)))


def plan_model(checkpoint: Checkpoint, memo: Memo, real: bool) -> PlannedModel:
    """`real` is false for a dry run, which writes no pin and does without the network."""
    name = checkpoint.name
    if Path(name).is_dir():
        config = config_file(name, None)
        shape = read_shape(config)
        digests = {path.name: _digest(path, memo) for path in model_files(Path(name))}
        source = ModelSource(name, None, checkpoint.remote_code)
        family = json.loads(config.read_bytes()).get("model_type", "model")
        return PlannedModel(source, fingerprint(digests), slug(family), shape)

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
        pinned = {"name": name, "commit": config.parent.name, "shape": asdict(read_shape(config))}
        if real:
            write_json(pin, pinned)
    source = ModelSource(name, pinned["commit"], checkpoint.remote_code)
    return PlannedModel(source, fingerprint(source.commit), short, ModelShape(**pinned["shape"]))


def _digest(path: Path, memo: Memo) -> str:
    stat = path.stat()
    # Unlike the time of modification, the time of change cannot be set back.
    key = ("digest", str(path.resolve()), stat.st_size, stat.st_mtime_ns, stat.st_ctime_ns)
    return memo.get(key, partial(file_digest, path))
