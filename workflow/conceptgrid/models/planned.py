"""A model's identity and shape, from its config.json and its commit or files."""

from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress
from dataclasses import asdict, dataclass, field, replace
from functools import partial
from pathlib import Path
from typing import Any, Literal

from conceptgrid.engine.context import Context
from conceptgrid.engine.job import RESULTS, Job
from conceptgrid.engine.memo import Memo
from conceptgrid.errors import InputError
from conceptgrid.fingerprint import file_digest, fingerprint, slug
from conceptgrid.models.config import Checkpoint, Model
from conceptgrid.models.families import CORRECTED, require_readable
from conceptgrid.models.hub import HubUnreachable, commit_of, first_file
from conceptgrid.models.layers import resolve_layers
from conceptgrid.models.shape import ModelShape, ModelSize, read_settings, read_shape, read_size
from conceptgrid.models.source import ADAPTER, ModelSource, model_files
from conceptgrid.store.atomic import read_json, write_json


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
    folders: tuple[tuple[Path, str], ...] = ()
    """The user's folders that it is read from, each with the fingerprint of its files."""

    def made_by(self, job: Job, variant: str) -> "PlannedModel":
        """The variant of this model that a job saves as its output."""
        source = self.source.renamed(str(job.output))
        key, short = fingerprint(job.name), f"{self.slug}-{variant}"
        return replace(self, source=source, fingerprint=key, slug=short, needs=(job,), folders=())

    def at(self, site: str) -> "PlannedModel":
        """The same model, read and edited at what a part of each block adds to the residual."""
        if site == self.source.site:
            return self
        source, key = replace(self.source, site=site), fingerprint(self.fingerprint, site)
        return replace(self, source=source, fingerprint=key, slug=f"{self.slug}-{site}")

    def require_unchanged(self) -> None:
        """A job may start days after the plan, and must not file a new model under the old name."""
        for folder, files in self.folders:
            if _files_fingerprint(folder, self.source, Memo(write=False)) != files:
                raise InputError(
                    f"The model folder {folder} changed after this run began. Run again."
                )

    def load(self, deepest: int | None = None) -> Any:
        """Its `Runtime`, which may lack the layers beyond `deepest`."""
        from conceptgrid.models.runtime import Runtime  # Planning does without torch.

        self.require_unchanged()
        return Runtime.load(self.source, deepest=deepest)

    def layers(self, asked: Sequence[Any] | Literal["all"]) -> tuple[int, ...]:
        if self.shape is not None:
            return resolve_layers(asked, self.shape.depth, self.source.name)
        if asked == "all" or any(isinstance(layer, str) or layer < 0 for layer in asked):
            raise HubUnreachable(
                f"The depth of model {self.source.name!r} is unknown, as it is not downloaded. "
                "Give its layers by number, or first run `conceptgrid run download` with network."
            )
        return tuple(sorted(set(map(int, asked))))


class Models:
    """The config's models, as planning knows them."""

    def __init__(self, context: Context, entries: Mapping[str, Model]) -> None:
        self._context, self.entries = context, entries
        self._planned: dict[str, PlannedModel] = {}

    @property
    def planned(self) -> list[PlannedModel]:
        """Those that the study reads from the hub or from the user's folders."""
        return list(self._planned.values())

    def plan(self, checkpoint: Checkpoint) -> PlannedModel:
        key = checkpoint.model_dump_json(include=set(Checkpoint.model_fields))
        if key not in self._planned:
            settings = checkpoint.model_dump(include=set(Checkpoint.model_fields) - {"revision"})
            source = ModelSource(commit=checkpoint.revision, **settings)
            found = self._planned[key] = _as_run(_plan(source, self._context))
            self._context.downloads[key] = found.source.download
        return self._planned[key]


def _as_run(model: PlannedModel) -> PlannedModel:
    """With the settings of its entry. Their defaults leave the fingerprint as it is."""
    source = model.source
    size = replace(model.size, weight_bytes=4 if source.dtype == "float32" else 2, gpus=source.gpus)
    more = [source.dtype] * (source.dtype != "float32") + ["start token"] * source.start_token
    key = fingerprint(model.fingerprint, more) if more else model.fingerprint
    return replace(model, fingerprint=key, size=size)


def _plan(source: ModelSource, context: Context) -> PlannedModel:
    short = slug(source.name.rpartition("/")[2])
    if source.is_folder:
        config = source.config_file()
        about, key = _describe(source), _files_fingerprint(config.parent, source, context.memo)
        short, folders = slug(about["family"]), [(config.parent, key)]
    else:
        try:
            about, folders = _pinned(source, context.real), []
        except HubUnreachable:
            if context.real:
                raise
            return PlannedModel(source, fingerprint(source.name, source.commit), short, None)
        source = replace(source, commit=about["commit"])
        inside = [source.commit, source.subfolder] if source.subfolder else source.commit
        key = _identity(inside, source)
    if "base" in about:
        try:
            name, revision = about["base"]
            base = _plan(ModelSource(name, revision, source.remote_code), context)
        except InputError as error:
            raise type(error)(f"The adapter {source.name} needs its base model. {error}") from None
        return replace(
            base,
            source=replace(source, base=base.source),
            fingerprint=fingerprint(base.fingerprint, key),
            slug=f"{base.slug}-adapted",
            folders=(*base.folders, *folders),
        )
    require_readable(about.get("family", ""), source.name)
    if about.get("family") in CORRECTED:
        key = fingerprint(key, "corrected")
    if code := source.remote_code and about.get("code"):
        pin = _pin(code[0], (code[0], "code"), context.real, partial(_code_commit, *code))
        source, key = replace(source, code_commit=pin["commit"]), fingerprint(key, pin["commit"])
    shape, size = ModelShape(**about["shape"]), ModelSize(**about.get("size", about["shape"]))
    return PlannedModel(source, key, short, shape, size=size, folders=tuple(folders))


def _describe(source: ModelSource) -> dict[str, Any]:
    config = source.config_file()
    if config.with_name(ADAPTER).is_file() and (base := source.named_base()):
        return {"family": "adapter", "base": [base.name, base.commit]}
    return {
        "family": read_settings(config).get("model_type", "model"),
        "shape": asdict(read_shape(config)),
        "size": asdict(read_size(config)),
        "code": source.code_elsewhere(),
    }


def _pinned(source: ModelSource, real: bool) -> dict[str, Any]:
    """A hub model's description, at the commit that the first run found."""

    def find() -> dict[str, Any]:
        return {"commit": commit_of(source.config_file())} | _describe(source)

    asked = (source.name, source.commit, *filter(None, [source.subfolder]))
    pinned = _pin(source.name, asked, real, find)
    if "family" not in pinned:  # It is of conceptgrid 0.1.0.
        with suppress(HubUnreachable):
            pinned |= _describe(replace(source, commit=pinned["commit"]))
    return pinned


def _code_commit(name: str, file: str) -> dict[str, Any]:
    return {"commit": commit_of(first_file(name, None, [file]))}


def _pin(name: str, key: tuple, real: bool, find: Callable[[], dict[str, Any]]) -> dict[str, Any]:
    path = RESULTS / "models" / f"{slug(name.rpartition('/')[2])}-{fingerprint(*key)}.pin.json"
    if path.exists():
        return read_json(path)
    found = {"name": name} | find()
    if real:
        write_json(path, found)
    return found


def _identity(files: object, source: ModelSource) -> str:
    # A model's own code may compute something else than transformers' class of the same name.
    return fingerprint(files, "remote code") if source.remote_code else fingerprint(files)


def _files_fingerprint(folder: Path, source: ModelSource, memo: Memo) -> str:
    return _identity({path.name: digest(path, memo) for path in model_files(folder)}, source)


def digest(path: Path, memo: Memo) -> str:
    stat = path.stat()
    # Unlike the time of modification, the time of change cannot be set back.
    key = ("digest", str(path.resolve()), stat.st_size, stat.st_mtime_ns, stat.st_ctime_ns)
    return memo.get(key, partial(file_digest, path))
