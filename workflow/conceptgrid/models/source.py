"""Where a model's files are, and how it is to be run. Nothing here loads torch."""

import os
from collections.abc import Iterable, Mapping
from dataclasses import asdict, dataclass, replace
from fnmatch import fnmatch
from pathlib import Path, PurePosixPath
from typing import Any

from conceptgrid.errors import InputError
from conceptgrid.models import hub
from conceptgrid.models.shape import read_settings

CONFIG, ADAPTER = "config.json", "adapter_config.json"
# Configs and tokenizers; the weights come in the first of these forms that a repository has.
_SMALL_FILES = ("*.json", "*.txt", "*.model", "*.spm", "*.codes", "*.tiktoken")
_WEIGHTS = ("model.safetensors", "pytorch_model.bin")
_ADAPTER_WEIGHTS = ("adapter_model.safetensors", "adapter_model.bin")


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
    """Of an adapter. Default: the latest of the one that it names."""
    code_commit: str | None = None
    """Of the repository with the model's own code, if that is another."""
    first_release: bool = False
    """Number the layers as `hidden_states` does, as what conceptgrid 0.1.0 stored expects."""

    @classmethod
    def from_json(cls, given: Mapping[str, Any]) -> "ModelSource":
        base = cls.from_json(given["base"]) if given.get("base") else None
        return cls(**{"first_release": "dtype" not in given, **given, "base": base})

    def to_json(self) -> dict[str, Any]:
        return asdict(self)

    def renamed(self, name: str) -> "ModelSource":
        """Another model, to be run as this one is."""
        return replace(self, name=name, commit=None, subfolder=None, base=None, code_commit=None)

    @property
    def is_folder(self) -> bool:
        return Path(self.name).is_dir()

    @property
    def is_downloaded(self) -> bool:
        forms = (*_WEIGHTS, *_ADAPTER_WEIGHTS)
        own = self.is_folder or _weights_in(self.config_file().parent, forms)
        return own and (self.base is None or self.base.is_downloaded)

    def seen_from(self, result: Path) -> "ModelSource":
        """A folder is named from the project's, which holds `result`. The user may be elsewhere."""
        source = replace(self, base=self.base and self.base.seen_from(result))
        for above in result.resolve().parents if self.commit is None else ():
            if any((above / self.name / (self.subfolder or "")).glob("*config.json")):
                return replace(source, name=os.path.relpath(above / self.name))
        return source

    def config_file(self) -> Path:
        """Its config.json; or an adapter's."""
        if not self.is_folder:
            if self.name.startswith((".", "/", "~")) or self.name.count("/") > 1:
                raise InputError(
                    f"The model folder {self.name} does not exist. For a folder of a repository "
                    "on the hub, give its entry a `name` and a `subfolder`."
                )
            names = [self._inside(file) for file in (CONFIG, ADAPTER)]
            return hub.first_file(self.name, self.commit, names)
        folder = Path(self.name, self.subfolder or "")
        if (folder / ADAPTER).is_file() and _weights_in(folder):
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
        """For an adapter, the model that it was trained on."""
        file = self.config_file().with_name(ADAPTER)
        if self.base or not file.is_file():
            return self.base
        settings = read_settings(file)
        if not (name := settings.get("base_model_name_or_path")):
            raise InputError(f"{file} names no model. Fill in its base_model_name_or_path.")
        return ModelSource(name, settings.get("revision"), self.remote_code)

    def whole(self) -> "ModelSource":
        """The model without any adapter."""
        base = self.named_base()
        return replace(base, remote_code=self.remote_code) if base else self

    def folder(self) -> Path:
        """The folder with the model's files. Downloads them unless they are all cached."""
        folder = self.config_file().parent
        if self.is_folder:
            return folder
        try:
            names = [name for name in self.listing() if "/" not in name]
        except hub.HubUnreachable:
            if not _weights_in(folder, (*_WEIGHTS, *_ADAPTER_WEIGHTS)):
                raise
            return folder  # Another program cached it. Loading names what it lacks.
        small = (*_SMALL_FILES, "*.jinja", *["*.py"] * self.remote_code)
        self.fetch(name for name in names if any(fnmatch(name, each) for each in small))
        if not (weights := _weights_among(folder, names, (*_ADAPTER_WEIGHTS, *_WEIGHTS))):
            raise InputError(f"Model {self.name!r} has no PyTorch or safetensors weights.")
        self.fetch(weights)
        return folder

    def download(self) -> None:
        """All that loading it needs."""
        self.folder()
        if self.base:
            self.base.download()
        elif self.code_commit and (code := self.code_elsewhere()):
            root = hub.first_file(code[0], self.code_commit, code[1:]).parent
            files = hub.listing(code[0], self.code_commit, code[1])
            hub.fetch(code[0], self.code_commit, root, [f for f in files if f.endswith(".py")])

    def code_elsewhere(self) -> tuple[str, str] | None:
        """Another repository that its config takes code from, and a file of it."""
        classes = read_settings(self.config_file()).get("auto_map", {}).values()
        found = dict(each.split("--") for each in classes if "--" in each)
        if len(found) > 1:
            raise InputError(f"Model {self.name!r} runs code of several repositories: {[*found]}.")
        return next(((name, f"{kind.split('.')[0]}.py") for name, kind in found.items()), None)

    def listing(self) -> list[str]:
        """The files that the hub has in its folder, and below."""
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


def model_files(folder: Path) -> list[Path]:
    """The files of a model folder that decide what the model computes from given pieces."""
    weights = ("model*.safetensors", "pytorch_model*.bin", *_ADAPTER_WEIGHTS)
    patterns = (*_SMALL_FILES, *weights, "*.py")
    return sorted({path for pattern in patterns for path in folder.glob(pattern) if path.is_file()})


def _weights_among(folder: Path, names: Iterable[str], forms: Iterable[str]) -> set[str]:
    """Those that transformers loads, and no copies in other precisions. Indexes are in `folder`."""
    for form in forms:
        if form in names:
            return {form}
        if (index := f"{form}.index.json") in names:
            return set(read_settings(folder / index).get("weight_map", {}).values())
    return set()


def _weights_in(folder: Path, forms: Iterable[str] = _WEIGHTS) -> bool:
    names = {path.name for path in folder.iterdir()}
    return any(set() < _weights_among(folder, names, [form]) <= names for form in forms)
