"""Where a model's files are, and how it is to be run. Nothing here loads torch."""

import os
from collections.abc import Iterable, Mapping
from dataclasses import asdict, dataclass, field, replace
from pathlib import Path, PurePosixPath
from typing import Any

from conceptgrid.errors import InputError
from conceptgrid.models.sources import hub
from conceptgrid.models.sources.files import (
    ADAPTER,
    ADAPTER_WEIGHTS,
    CONFIG,
    HEAD_FILE,
    MORE_TEMPLATES,
    SMALL_FILES,
    WEIGHTS,
    has_weights,
    weights_among,
)
from conceptgrid.models.sources.shape import read_settings
from conceptgrid.store.older.models import upgraded_source


@dataclass(frozen=True)
class ModelSource:
    """A folder, or a hub name with the commit to use (None: the latest)."""

    name: str
    commit: str | None = None
    remote_code: bool = False
    subfolder: str | None = None
    dtype: str = "float32"
    gpus: int = 1
    start_token: bool = False
    site: str = "residual"
    base: "ModelSource | None" = None
    """An adapter's base model. By default it is the latest of the one that the adapter names."""
    code_commit: str | None = None
    """The commit of the repository that holds the model's own code, if that is another one."""
    as_hidden_states: bool = False
    """Number the layers exactly as transformers' `hidden_states` does, even where that lacks the
    embeddings, as in Mamba."""
    plain_start_only: bool = field(default=False, compare=False)
    """Put no start token before a text that a chat template has spelled already."""
    context: int | None = None
    """The most pieces that it is given at once, if that is below its own limit."""

    @classmethod
    def from_json(cls, given: Mapping[str, Any]) -> "ModelSource":
        base = cls.from_json(given["base"]) if given.get("base") else None
        return replace(cls(**upgraded_source(given)), base=base)

    def to_json(self) -> dict[str, Any]:
        return asdict(self)

    def renamed(self, name: str) -> "ModelSource":
        """Return another model, which is to be run as this one is."""
        return replace(self, name=name, commit=None, subfolder=None, base=None, code_commit=None)

    @property
    def is_folder(self) -> bool:
        return Path(self.name).is_dir()

    @property
    def is_downloaded(self) -> bool:
        forms = (*WEIGHTS, *ADAPTER_WEIGHTS)
        own = self.is_folder or has_weights(self.config_file().parent, forms)
        return own and (self.base is None or self.base.is_downloaded)

    def seen_from(self, result: Path) -> "ModelSource":
        """Find a model folder that is named relative to the project which holds `result`.

        The user's working folder may be another one.
        """
        source = replace(self, base=self.base and self.base.seen_from(result))
        for above in result.resolve().parents if self.commit is None else ():
            if any((above / self.name / (self.subfolder or "")).glob("*config.json")):
                return replace(source, name=os.path.relpath(above / self.name))
        return source

    def config_file(self) -> Path:
        """Return the path of its config.json, or of an adapter's adapter_config.json."""
        if not self.is_folder:
            if self.name.startswith((".", "/", "~")) or self.name.count("/") > 1:
                raise InputError(
                    f"The model folder {self.name} does not exist. For a folder of a repository "
                    "on the hub, give its entry a `name` and a `subfolder`."
                )
            names = [self._inside(file) for file in (CONFIG, ADAPTER)]
            return hub.first_file(self.name, self.commit, names)
        folder = Path(self.name, self.subfolder or "")
        if (folder / ADAPTER).is_file() and has_weights(folder):
            raise InputError(
                f"The folder {folder} holds both a whole model and an adapter, which may be merged "
                "into it already. Move one of them to a folder of its own."
            )
        for file in (ADAPTER, CONFIG):
            if (folder / file).is_file():
                return folder / file
        raise InputError(
            f"The folder {folder} holds no config.json, so it is no model. "
            "Imported activations can be clustered, but not used on new text."
        )

    def named_base(self) -> "ModelSource | None":
        """For an adapter, return the model that it was trained on."""
        file = self.config_file().with_name(ADAPTER)
        if self.base or not file.is_file():
            return self.base
        settings = read_settings(file)
        if not (name := settings.get("base_model_name_or_path")):
            raise InputError(f"{file} names no model. Fill in its base_model_name_or_path.")
        return ModelSource(name, settings.get("revision"), self.remote_code)

    def whole(self) -> "ModelSource":
        """Return the model without any adapter."""
        base = self.named_base()
        return replace(base, remote_code=self.remote_code) if base else self

    def folder(self) -> Path:
        """Return the folder with the model's files, and download those that are not cached."""
        folder = self.config_file().parent
        if self.is_folder:
            return folder
        names = self._names()
        small = [*SMALL_FILES, "*.jinja", MORE_TEMPLATES, HEAD_FILE]
        if self.remote_code:
            small.append("*.py")
        # Unlike `fnmatch`, this keeps a star within one folder.
        self.fetch(x for x in names if any(PurePosixPath("/", x).match(f"/{p}") for p in small))
        if not (weights := weights_among(folder, names, (*ADAPTER_WEIGHTS, *WEIGHTS))):
            raise InputError(f"Model {self.name!r} has no PyTorch or safetensors weights.")
        self.fetch(weights)
        return folder

    def has(self, name: str) -> bool:
        """Tell whether its folder has this file, here or on the hub."""
        here = (self.config_file().parent / name).is_file()
        return here or (not self.is_folder and name in self._names())

    def read(self, name: str) -> dict[str, Any]:
        """Read one of its JSON files without downloading weights. A missing one is empty."""
        if not self.has(name):
            return {}
        if not self.is_folder:
            self.fetch([name])
        return read_settings(self.config_file().parent / name)

    def _names(self) -> list[str]:
        try:
            return self.listing()
        except hub.HubUnreachable:
            folder = self.config_file().parent
            if not has_weights(folder, (*WEIGHTS, *ADAPTER_WEIGHTS)):
                raise
            # Another program cached it. Loading names what it lacks.
            return [path.name for path in folder.iterdir()]

    def download(self) -> None:
        """Download all that loading it needs."""
        self.folder()
        if self.base:
            self.base.download()
        elif self.code_commit and (code := self.code_elsewhere()):
            root = hub.first_file(code[0], self.code_commit, code[1:]).parent
            files = hub.listing(code[0], self.code_commit, code[1])
            hub.fetch(code[0], self.code_commit, root, [f for f in files if f.endswith(".py")])

    def code_elsewhere(self) -> tuple[str, str] | None:
        """Return any other repository that its config takes code from, and one file of that."""
        classes = read_settings(self.config_file()).get("auto_map", {}).values()
        found = dict(each.split("--") for each in classes if "--" in each)
        if len(found) > 1:
            raise InputError(f"Model {self.name!r} runs code of several repositories: {[*found]}.")
        return next(((name, f"{kind.split('.')[0]}.py") for name, kind in found.items()), None)

    def listing(self) -> list[str]:
        """List the files that the hub has in its folder, and below."""
        config, start = self.config_file(), f"{self.subfolder}/" if self.subfolder else ""
        files = hub.listing(self.name, hub.commit_of(config), self._inside(config.name))
        return [file.removeprefix(start) for file in files if file.startswith(start)]

    def fetch(self, names: Iterable[str]) -> None:
        """Download these files of its folder."""
        config = self.config_file()
        root = config.parents[len(PurePosixPath(self.subfolder or "").parts)]
        hub.fetch(self.name, root.name, root, list(map(self._inside, names)))

    def _inside(self, name: str) -> str:
        return str(PurePosixPath(self.subfolder or "", name))
