"""Finds a published autoencoder in a folder or on the Hugging Face hub, and tells its format."""

from collections.abc import Collection, Iterator
from contextlib import contextmanager
from pathlib import Path

from conceptgrid.concepts.published.autoencoder import PublishedAutoencoder
from conceptgrid.concepts.published.formats import FORMATS
from conceptgrid.errors import InputError

_MOST_NAMED = 6
# How far below a folder its autoencoders are looked for. Gemma Scope's lie three folders down.
_DEEPEST = 3


def find_published(name: str, fetch: bool) -> PublishedAutoencoder:
    """Find and check it. `name` is a folder, or OWNER/REPOSITORY with any folder inside it."""
    folder = Path(name).expanduser()
    found = _in_folder(name, folder) if folder.is_dir() else _on_hub(name, fetch)
    _require_supported(found)
    if not (found.folder / found.WEIGHTS).is_file():
        raise found.other_kind(f"has no {found.WEIGHTS}")
    _ = found.size  # Reading the sizes checks the files.
    return found


def _require_supported(found: PublishedAutoencoder) -> None:
    if found.SETTINGS and not (found.folder / found.SETTINGS).is_file():
        raise found.refusal(f"has {found.WEIGHTS}, but not the {found.SETTINGS} that goes with it.")
    with found.reading_files():
        found.require_supported()
        _ = found.point  # This refuses a site that we do not read.


def _in_folder(name: str, folder: Path) -> PublishedAutoencoder:
    def matching(patterns: list[str]) -> list[str]:
        paths = (path for pattern in patterns for path in folder.glob(pattern))
        return [path.relative_to(folder).as_posix() for path in paths if path.is_file()]

    if kind := _format_of(matching(["*", *(kind.WEIGHTS for kind in FORMATS)])):
        return kind(name, folder)
    below = ["*/" * depth + kind.WEIGHTS for kind in FORMATS for depth in range(1, _DEEPEST + 1)]
    raise _none_here(name, matching(below))


def _on_hub(name: str, fetch: bool) -> PublishedAutoencoder:
    from huggingface_hub import hf_hub_download, list_repo_files, try_to_load_from_cache

    parts = name.strip("/").split("/")
    if name.startswith((".", "/", "~")) or len(parts) < 2:
        raise InputError(f"The autoencoder {name} is no folder. Check the path.")
    repository, inside = "/".join(parts[:2]), "".join(f"{part}/" for part in parts[2:])

    def folder_of(path: str, file: str) -> Path:
        return Path(path).parents[file.count("/")]

    with _hub_errors(name):
        for each in FORMATS:
            needed = [file for file in (each.WEIGHTS, each.SETTINGS) if file]
            cached = [try_to_load_from_cache(repository, inside + file) for file in needed]
            if all(isinstance(path, str) for path in cached):
                return each(name, folder_of(str(cached[0]), each.WEIGHTS))
        if not fetch:
            raise InputError(
                f"The autoencoder {name} is no folder, nor downloaded; if it is on the hub, first "
                "run `conceptgrid run download`."
            )
        listed = list_repo_files(repository)
        files = [file.removeprefix(inside) for file in listed if file.startswith(inside)]
        if not (kind := _format_of(files)):
            raise _none_here(name, files)
        # The small files come first, so that gigabytes are not fetched only to be refused. If
        # there are none, the name is all that can tell of the kind, and it stands in for the path.
        folder = Path(name)
        for file in (kind.SETTINGS, *kind.OPTIONAL):
            if file and file in files:
                folder = folder_of(hf_hub_download(repository, inside + file), file)
        _require_supported(kind(name, folder))
        if kind.WEIGHTS in files:
            folder = folder_of(hf_hub_download(repository, inside + kind.WEIGHTS), kind.WEIGHTS)
        return kind(name, folder)


@contextmanager
def _hub_errors(name: str) -> Iterator[None]:
    try:
        yield
    except InputError:
        raise
    except Exception as error:  # The hub client passes on its HTTP library's errors.
        raise InputError(
            f"The autoencoder {name} is no folder, and fetching it from the Hugging Face hub "
            f"failed ({type(error).__name__}). Check its name and the network; for a gated or "
            "private repository, run `hf auth login`."
        ) from None


def _format_of(files: Collection[str]) -> type[PublishedAutoencoder] | None:
    return next((kind for kind in FORMATS if kind.recognises(files)), None)


def _none_here(name: str, files_below: Collection[str]) -> InputError:
    folders = sorted(
        {
            file.removesuffix(f"/{kind.WEIGHTS}")
            for file in files_below
            for kind in FORMATS
            if file.endswith(f"/{kind.WEIGHTS}")
        }
    )
    if not folders:
        weights = ", ".join(kind.WEIGHTS for kind in FORMATS)
        return InputError(f"{name} holds no autoencoder. It needs one of these files: {weights}.")
    named = ", ".join(folders[:_MOST_NAMED])
    if len(folders) > _MOST_NAMED:
        named += f" and {len(folders) - _MOST_NAMED:,} more"
    return InputError(f"{name} holds no autoencoder itself. Name one of its folders: {named}.")
