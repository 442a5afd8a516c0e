"""Where a model's files are, and what can be known of it without loading torch."""

import json
from dataclasses import dataclass
from fnmatch import fnmatch
from pathlib import Path
from typing import Any

from conceptgrid.errors import InputError

# Configs and tokenizers; the weights come in the first of these forms that a repository has.
_SMALL_FILES = ("*.json", "*.txt", "*.model", "*.spm", "*.codes", "*.tiktoken")
_VOCABULARIES = ("tokenizer.*", "vocab*", "*.model", "*.spm", "*.tiktoken")
_WEIGHTS = ("model*.safetensors", "pytorch_model*.bin")


class HubUnreachable(InputError):
    """The model may well exist, but it is not cached and the hub does not answer."""


@dataclass(frozen=True)
class ModelSource:
    """A folder, or a hub name with the commit to use (None: the latest)."""

    name: str
    commit: str | None = None
    remote_code: bool = False

    @property
    def is_folder(self) -> bool:
        return Path(self.name).is_dir()

    def folder(self) -> Path:
        """The folder with the model's files. Downloads them unless they are all cached."""
        if self.is_folder:
            return config_file(self.name, None).parent
        folder = config_file(self.name, self.commit).parent
        if not _is_complete(folder, self.remote_code):
            self._download(folder.name)
        return folder

    def _download(self, commit: str) -> None:
        from huggingface_hub import list_repo_files, snapshot_download

        try:
            files = [f for f in list_repo_files(self.name, revision=commit) if "/" not in f]
            weights = next((w for w in _WEIGHTS if any(fnmatch(f, w) for f in files)), None)
            if weights is None:
                raise InputError(f"Model {self.name!r} has no PyTorch or safetensors weights.")
            small = [*_SMALL_FILES, *(["*.py"] if self.remote_code else [])]
            # Weights come last, so that having them means having everything.
            for patterns in (small, [weights]):
                snapshot_download(
                    self.name, revision=commit, allow_patterns=patterns, ignore_patterns=["*/*"]
                )
        except InputError:
            raise
        except Exception as error:  # The hub client passes on its HTTP library's errors.
            raise _hub_error(self.name, commit, error) from None


def config_file(name: str, revision: str | None) -> Path:
    """A model's config.json. For a hub model, its folder's name is the commit."""
    if Path(name).is_dir():
        if not (Path(name) / "config.json").is_file():
            raise InputError(
                f"The folder {name} holds no config.json, so it is no model. "
                "Imported activations can be clustered, but not used on new text."
            )
        return Path(name) / "config.json"
    if name.startswith((".", "/", "~")) or name.count("/") > 1:
        raise InputError(f"The model folder {name} does not exist.")

    from huggingface_hub import get_hf_file_metadata, hf_hub_download, hf_hub_url
    from huggingface_hub import try_to_load_from_cache as cached

    try:
        if isinstance(path := cached(name, "config.json", revision=revision), str):
            return Path(path)
        # One plain request first: a download retries for long where there is no network.
        get_hf_file_metadata(hf_hub_url(name, "config.json", revision=revision), timeout=10)
        return Path(hf_hub_download(name, "config.json", revision=revision))
    except Exception as error:  # As above.
        raise _hub_error(name, revision, error) from None


@dataclass(frozen=True)
class ModelShape:
    depth: int
    """The number of the last layer; layer 0 is the embeddings."""
    width: int


def read_shape(config: Path) -> ModelShape:
    try:
        values = json.loads(config.read_text(encoding="utf-8"))
    except ValueError as error:
        raise InputError(f"{config} is not valid JSON: {error}.") from None
    values = {**values, **(values.get("text_config") or {})}

    def first(*keys: str) -> Any:
        for key in keys:
            if isinstance(values.get(key), int):
                return values[key]
        raise InputError(f"{config} has none of {', '.join(keys)}. Is this a language model?")

    return ModelShape(
        depth=first("encoder_layers", "num_hidden_layers", "n_layer", "n_layers", "num_layers"),
        width=first("hidden_size", "n_embd", "dim", "d_model", "emb_dim", "n_embed"),
    )


def model_files(folder: Path) -> list[Path]:
    """The files of a model folder that decide what the model computes."""
    patterns = (*_SMALL_FILES, *_WEIGHTS, "*.py")
    return sorted({path for pattern in patterns for path in folder.glob(pattern) if path.is_file()})


def _is_complete(folder: Path, remote_code: bool) -> bool:
    names = {path.name for path in folder.iterdir()}
    if not any(fnmatch(name, pattern) for name in names for pattern in _VOCABULARIES):
        return False
    if remote_code and not any(name.endswith(".py") for name in names):
        return False
    for index in folder.glob("*.index.json"):
        if names >= set(json.loads(index.read_bytes()).get("weight_map", {"": ""}).values()):
            return True
    return bool(names & {"model.safetensors", "pytorch_model.bin"})


def _hub_error(name: str, revision: str | None, error: Exception) -> InputError:
    model = f"{name!r}" + (f" at revision {revision!r}" if revision else "")
    status = getattr(getattr(error, "response", None), "status_code", None)
    if status in (400, 401, 403, 404) or type(error).__name__ == "HFValidationError":
        return InputError(
            f"Unknown model {model}: it is no folder, and the Hugging Face hub does not offer it. "
            "Check the spelling; for a private or gated model, run `hf auth login`."
        )
    return HubUnreachable(
        f"Model {model} is not downloaded, and fetching it failed ({type(error).__name__}). "
        "On a machine with network, run `conceptgrid run download` with the same config."
    )
