"""Which files of a model's folder loading reads, and whether they are still those of the plan."""

from collections.abc import Callable, Collection, Iterable
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Literal, Self

from conceptgrid.engine.memo import Memo
from conceptgrid.errors import InputError
from conceptgrid.fingerprint import file_digest
from conceptgrid.models.sources.shape import read_settings
from conceptgrid.store.atomic import read_json

CONFIG, ADAPTER, MODULES = "config.json", "adapter_config.json", "modules.json"
# A tuned model's folder also says how it was trained, and may hold a head that transformers lacks.
TAGGER_FILE, HEAD_FILE = "tuning.json", "tagging_head.safetensors"
SMALL_FILES = ("*.json", "*.txt", "*.model", "*.spm", "*.codes", "*.tiktoken", "*.tokenizer")
"""The patterns of configs and tokenizers."""
MORE_TEMPLATES = "additional_chat_templates/*.jinja"
WEIGHTS = ("model.safetensors", "pytorch_model.bin")
ADAPTER_WEIGHTS = ("adapter_model.safetensors", "adapter_model.bin")

Role = Literal["model", "templates", "modules"]
"""What files are for. All jobs read the model; conversations need templates, encoders modules."""


def model_files(folder: Path, remote_code: bool = False) -> list[Path]:
    """List the files that decide what the model computes from a text."""
    weights = ("model*.safetensors", "pytorch_model*.bin", *ADAPTER_WEIGHTS, HEAD_FILE)
    found = {path for each in (*SMALL_FILES, *weights, "*.py") for path in folder.glob(each)}
    names = {path.name for path in folder.glob("*")}
    found |= {folder / name for name in weights_among(folder, names, WEIGHTS)}
    if remote_code:
        found |= _read_by_code(folder)
    return sorted(path for path in found if path.is_file())


def _read_by_code(folder: Path) -> set[Path]:
    """Return the files that a model's own code names, as it may import or open anything."""
    code = "".join(path.read_text(errors="replace") for path in folder.glob("*.py"))
    code += "".join(path.read_text(errors="replace") for path in folder.glob("*config.json"))
    found: set[Path] = set()
    for path in folder.glob("*"):
        if path.is_dir() and f"{path.name}." in code:
            found.update(path.rglob("*.py"))
        elif f'"{path.name}"' in code or f"'{path.name}'" in code:
            found.add(path)
    return found


def template_files(folder: Path) -> list[Path]:
    """List the files that hold a chat template."""
    files = [*folder.glob("chat_template.*"), *folder.glob("tokenizer_config.json")]
    files += folder.glob(MORE_TEMPLATES)
    return sorted(x for x in files if x.suffix == ".jinja" or b"chat_template" in x.read_bytes())


def module_folders(folder: Path) -> list[Path]:
    """List the subfolders of a sentence encoder. Its step that normalises has no files."""
    listed = read_json(folder / MODULES) if (folder / MODULES).exists() else []
    return [folder / m["path"] for m in listed if m["path"] and "Normalize" not in m["type"]]


def module_files(folder: Path) -> list[Path]:
    """List the files of a sentence encoder's modules, and of the modules within those."""
    found = []
    for module in module_folders(folder):
        for each in (module, *sorted(module.glob("*/"))):
            found += model_files(each)
    return found


def weights_among(folder: Path, names: Collection[str], forms: Iterable[str]) -> set[str]:
    """Return those of the `names` that transformers loads, without copies in other precisions.

    `forms` are the usual names of the weights, by preference. Any index is read from `folder`.
    """
    candidates = [name for form in forms for name in (form, f"{form}.index.json")]
    settings = read_settings(folder / CONFIG) if CONFIG in names else {}
    if WEIGHTS[0] in candidates and (chosen := settings.get("transformers_weights")):
        candidates.insert(candidates.index(WEIGHTS[0]), chosen)
    for name in candidates:
        if name in names and name.endswith(".index.json"):
            return set(read_settings(folder / name).get("weight_map", {}).values())
        if name in names:
            return {name}
    return set()


def has_weights(folder: Path, forms: Iterable[str] = WEIGHTS) -> bool:
    names = {path.name for path in folder.iterdir()}
    found = (weights_among(folder, names, [form]) for form in forms)
    return any(each and all((folder / name).exists() for name in each) for each in found)


@dataclass(frozen=True)
class Snapshot:
    """Some files of a user's folder, as planning found them."""

    folder: Path
    role: Role
    remote_code: bool
    digests: tuple[tuple[str, str], ...]
    """Each file's path within the folder, and its digest."""

    @classmethod
    def take(cls, folder: Path, role: Role, remote_code: bool, memo: Memo) -> Self:
        listings: dict[Role, Callable[[Path], list[Path]]] = {
            "model": partial(model_files, remote_code=remote_code),
            "templates": template_files,
            "modules": module_files,
        }
        files = listings[role](folder)
        digests = tuple((path.relative_to(folder).as_posix(), digest(path, memo)) for path in files)
        return cls(folder, role, remote_code, digests)

    def require_unchanged(self) -> None:
        now = self.take(self.folder, self.role, self.remote_code, Memo(write=False))
        if changed := set(now.digests) ^ set(self.digests):
            raise InputError(
                f"The model folder {self.folder} changed after this run began: "
                f"{min(changed)[0]} is not as it was. Run again."
            )


def digest(path: Path, memo: Memo) -> str:
    stat = path.stat()
    # Unlike the time of modification, the time of change cannot be set back.
    key = ("digest", str(path.resolve()), stat.st_size, stat.st_mtime_ns, stat.st_ctime_ns)
    return memo.get(key, partial(file_digest, path))
