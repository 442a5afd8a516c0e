"""Files of the Hugging Face hub. Once they are cached, nothing here needs the network."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from pathlib import Path

from conceptgrid.errors import InputError
from conceptgrid.store.atomic import read_json, write_json

_WAIT_SECONDS = 10


class HubUnreachable(InputError):
    """The model may well exist, but it is not cached and the hub does not answer."""


def first_file(name: str, revision: str | None, files: Sequence[str]) -> Path:
    """Download the first of the files that the repository has, and return its cached path."""
    from huggingface_hub import get_hf_file_metadata, hf_hub_download, hf_hub_url
    from huggingface_hub import try_to_load_from_cache as cached
    from huggingface_hub.errors import EntryNotFoundError

    with _plain_errors(name, revision):
        for file in files:
            if isinstance(path := cached(name, file, revision=revision), str):
                return Path(path)
        for file in files:
            with suppress(EntryNotFoundError):
                # One plain request first: a download retries for long where there is no network.
                url = hf_hub_url(name, file, revision=revision)
                get_hf_file_metadata(url, timeout=_WAIT_SECONDS)
                break
        else:
            raise InputError(
                f"Model {name!r} has no {files[0]} on the hub. If the model lies in a folder of "
                "the repository, name that in its entry's `subfolder`."
            )
        return Path(hf_hub_download(name, file, revision=revision))


def commit_of(file: Path) -> str:
    return next(folder.name for folder in file.parents if folder.parent.name == "snapshots")


def listing(name: str, commit: str, known_file: str) -> list[str]:
    """List a commit's files. The list is kept, as only it tells whether a download is complete."""
    from huggingface_hub import constants, get_hf_file_metadata, hf_hub_url, list_repo_files

    kept = Path(constants.HF_ASSETS_CACHE)
    kept /= f"conceptgrid/{name.replace('/', '--')}/{commit}.json"
    with suppress(InputError):
        return read_json(kept)
    with _plain_errors(name, commit):
        get_hf_file_metadata(hf_hub_url(name, known_file, revision=commit), timeout=_WAIT_SECONDS)
        files = list_repo_files(name, revision=commit)
    with suppress(OSError):  # A cache may be read-only.
        write_json(kept, files)
    return files


def fetch(name: str, commit: str, root: Path, files: Sequence[str]) -> None:
    """Download those of the files that `root`, the commit's folder, lacks."""
    from huggingface_hub import snapshot_download

    if lacking := [file for file in files if not (root / file).exists()]:
        with _plain_errors(name, commit):
            snapshot_download(name, revision=commit, allow_patterns=lacking)


@contextmanager
def _plain_errors(name: str, revision: str | None) -> Iterator[None]:
    model = f"{name!r}" + (f" at revision {revision!r}" if revision else "")
    try:
        yield
    except InputError:
        raise
    except Exception as error:  # The hub client passes on its HTTP library's errors.
        status = getattr(getattr(error, "response", None), "status_code", None)
        if type(error).__name__ == "GatedRepoError":
            raise InputError(
                f"Model {model} is gated. Accept its terms on its page of the Hugging Face hub, "
                "and run `hf auth login` with that account."
            ) from None
        if status == 403:
            raise InputError(
                f"The Hugging Face hub forbids access to model {model}. Run `hf auth login` with "
                "a token that may read it; a mirror may also just not carry it."
            ) from None
        if status in (400, 401, 404) or type(error).__name__ == "HFValidationError":
            raise InputError(
                f"Unknown model {model}: it is no folder, and the Hugging Face hub does not offer "
                "it. Check the spelling; for a private model, run `hf auth login`."
            ) from None
        raise HubUnreachable(
            f"Model {model} is not downloaded, and fetching it failed ({type(error).__name__}). "
            "On a machine with network, run `conceptgrid run download` with the same config."
        ) from None
