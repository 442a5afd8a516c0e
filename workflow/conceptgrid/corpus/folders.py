"""Which files a path, a folder or a glob stands for, and which splits their names give them."""

import glob
import json
import re
from os.path import commonpath
from pathlib import Path

from conceptgrid.corpus.formats import parallel
from conceptgrid.corpus.named import DATA_SETS
from conceptgrid.corpus.quoting import listed
from conceptgrid.corpus.records import Notes
from conceptgrid.errors import InputError, suggest

# CoNLL-2003's files are eng.train, eng.testa and eng.testb.
SPLIT_NAMES = (
    dict.fromkeys(("train", "training", "trainset", "traindata"), "train")
    | dict.fromkeys(("validation", "dev", "val", "valid"), "validation")
    | dict.fromkeys(("devel", "development", "devset", "devdata", "valdata", "testa"), "validation")
    | dict.fromkeys(("test", "testing", "testset", "testdata", "testb"), "test")
)
# These name a split only where no other file does.
_SECOND_NAMES = {"validation": ("eval",), "test": ("holdout", "heldout")}
_NAME_PART = re.compile(r"[A-Z]?[a-z]+|[A-Z]+(?![a-z])")
_NEVER_DATA = re.compile(
    r"[.~].*|.*(README|LICEN[CS]E|COPYING).*|SOURCE\.txt|_SUCCESS|_(common_)?metadata"
    r"|(CHANGELOG|CHANGES|CITATION|NOTICE|AUTHORS|CONTRIBUTING|MANIFEST|VERSION)(\.(txt|rst|in))?"
    r"|[A-Z_-]+\.md|requirements\.txt"
    r"|(?i:(readme|licen[cs]e)(\.\w+)?|(odc|cc)-by[-\w.]*|thumbs\.db|desktop\.ini|makefile"
    r"|(dataset[-_](infos?|dict|metadata)|datapackage|croissant)\.json|(md5|sha\d+)sums?(\.txt)?"
    r"|.*\.(ya?ml|toml|cff|bib|py|pyc|ipynb|sh|lock|md5|sha\d+|crc|dvc))"
)
# These can be data, but beside other files they describe those.
_BESIDE_DATA = re.compile(
    r"(meta(data)?|info|config|state|stats|statistics|schema|manifest|checksums?|changelog|citation"
    r"|classes|(label|class)[-_]?(names|list|map)|label2id|id2label|mapping|tagset|vocab(ulary)?"
    r"|sample[-_]?submission)\.[a-z.]+|(labels|tags|categories)\.(txt|json)"
    r"|(train|val|dev|test)[-_]labels\.txt|.*\.(log|vocab)",
    re.IGNORECASE,
)
_TOOLS_FOLDERS = ("__MACOSX", "__pycache__")


def expand(entry: str, notes: Notes) -> list[Path]:
    """Return the files that a path, a folder or a glob stands for, sorted by name."""
    path = Path(entry).expanduser()
    if path.is_file():
        return [(parallel.pair(path) or [path])[0]]
    if shards := _saved(path, "state.json", "_data_files"):
        found = [path / name for name in shards]
        if lost := [file for file in found if not file.is_file()]:
            raise InputError(f"{lost[0]}: no such file. Copy the whole folder again.")
    elif path.is_dir():
        depth = len(path.parts)
        found = [file for file in path.rglob("*") if not _is_tucked_away(file.parts[depth:-1])]
    else:
        found = [Path(name) for name in glob.glob(str(path), recursive=True)]  # noqa: PTH207
    files = sorted(file for file in found if file.is_file())
    data = without_metadata(entry, files, notes) or ([] if path.is_dir() else files)
    if len(data) < len(files):
        notes["hidden and metadata files"] += len(files) - len(data)
    if not data:
        raise InputError(_nothing_at(entry, path))
    return list(dict.fromkeys((parallel.pair(file) or [file])[0] for file in data))


def _is_tucked_away(folders: tuple[str, ...]) -> bool:
    return any(name.startswith(".") or name in _TOOLS_FOLDERS for name in folders)


def without_metadata(entry: str, files: list[Path], notes: Notes) -> list[Path]:
    possible = [file for file in files if not _NEVER_DATA.fullmatch(file.name)]
    likely = [file for file in possible if not _BESIDE_DATA.fullmatch(file.name)]
    # Markdown is data only where nothing else is.
    likely = [file for file in likely if file.suffix != ".md"] or likely
    if likely and (doubtful := sorted(set(possible) - set(likely))):
        notes.warn(
            entry,
            f"taken for metadata, and not read: {listed(file.name for file in doubtful)}. To read "
            "such a file, add it to `data` by its own name.",
        )
    return likely or possible


def saved_splits(folder: Path) -> list[str]:
    """Return the splits of a `DatasetDict` that Hugging Face's `save_to_disk` wrote."""
    return _saved(folder, "dataset_dict.json", "splits")


def _saved(folder: Path, name: str, key: str) -> list[str]:
    """Return the splits or files that `save_to_disk` lists; others there are stale."""
    try:
        items = json.loads((folder / name).read_bytes())[key]
        return [str(item["filename"] if isinstance(item, dict) else item) for item in items]
    except (OSError, ValueError, LookupError, TypeError):
        return []


def splits_by_name(files: list[Path]) -> dict[Path, str]:
    """Return each file's split, where some are named for train and some for validation or test.

    A file's own name counts, and those of its folders below the one that holds all the files.
    """
    if len(files) < 2:
        return {}
    above = {folder: folder.absolute().parts for folder in {file.parent for file in files}}
    depth = len(Path(commonpath([folder.absolute() for folder in above])).parts)
    names = {file: (*above[file.parent][depth:], file.name) for file in files}
    found = {file: _splits_in(names[file], SPLIT_NAMES) for file in files}
    for split, others in _SECOND_NAMES.items():
        if not any(split in splits for splits in found.values()):
            known = dict.fromkeys(others, split)
            found = {file: found[file] or _splits_in(names[file], known) for file in files}
    named = [splits for splits in found.values() if splits]
    every = set().union(*named)
    # Among many documents, a few are about trains and tests.
    if "train" not in every or len(every) < 2 or 10 * len(named) < len(files):
        return {}
    if unclear := [file for file, splits in found.items() if len(splits) != 1]:
        raise InputError(
            f"{unclear[0]}: it is unclear which split it belongs to, beside files that are named "
            "for theirs. List the files of each under `data: {train, validation, test}`. If "
            "the names mean no splits, rename those files, or give each file under `sources`."
        )
    return {file: splits.pop() for file, splits in found.items()}


def _splits_in(names: tuple[str, ...], known: dict[str, str]) -> set[str]:
    """Return the splits that the outermost name with any has in it."""
    for name in names:
        if splits := {known[x.lower()] for x in _NAME_PART.findall(name) if x.lower() in known}:
            return splits
    return set()


def _nothing_at(entry: str, path: Path) -> str:
    if path.is_dir():
        return f"{entry}: the folder holds no data file. Check the path."
    if path.exists():
        return f"{entry}: not a regular file. Save the data to a file first."
    if glob.has_magic(entry):
        return f"{entry}: no file matches. Patterns start from {Path.cwd()}."
    if len(path.parts) == 1 and not path.suffix[1:].isalpha():
        return f"{entry}: no such file or named data set. {suggest(entry, DATA_SETS)}"
    return f"{entry}: no such file. Relative paths start from {Path.cwd()}."
