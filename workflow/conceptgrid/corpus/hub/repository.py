"""A data set's repository on the hub, at one commit. Only this module talks to the hub.

The first real run pins the commit and keeps the listing. After that, only a file that is not in
the hub's cache needs the network.
"""

import shutil
from collections.abc import Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

from conceptgrid.engine.job import RESULTS
from conceptgrid.engine.memo import recall, remember
from conceptgrid.errors import InputError
from conceptgrid.fingerprint import fingerprint, slug
from conceptgrid.store.atomic import is_disk_full, nearest_existing

_WAIT_SECONDS, _DOWNLOADS_AT_ONCE = 10, 8


class DataUnreachable(InputError):
    """The data may well exist, but it is not cached and the hub does not deliver it."""


@dataclass(frozen=True)
class HubFile:
    repository: str
    commit: str
    name: str
    """Its path in the repository."""
    size: int

    @property
    def address(self) -> str:
        return f"hf://datasets/{self.repository}@{self.commit}/{self.name}"

    @cached_property
    def path(self) -> Path:
        """Where the hub's cache has it, or will have it."""
        folder = f"datasets--{self.repository.replace('/', '--')}"
        return Path(_cache(), folder, "snapshots", self.commit, self.name)

    @property
    def is_cached(self) -> bool:
        return self.path.is_file() and self.path.stat().st_size == self.size


class Repository:
    def __init__(self, name: str, revision: str | None, real: bool) -> None:
        self._name, self._revision, self._real = name, revision, real
        key = fingerprint("data set", name, revision)
        self._path = RESULTS / "corpora" / f"{slug(name.rpartition('/')[2])}-{key}.pin.json"
        self._pin = recall(self._path) or {"name": name, "commit": None, "listings": {}}

    def files_at(self, place: str) -> list[HubFile]:
        """List all that is in a folder. If `place` is no folder, list the files beside it."""
        if place not in self._pin["listings"]:
            asked = f"hf://datasets/{self._name}" + (f"@{self._revision}" if self._revision else "")
            with _plain_errors(asked):
                self._pin["commit"] = self._commit()
                sizes = self._sizes(place, True) or self._sizes(place.rpartition("/")[0], False)
            self._pin["listings"][place] = sizes
            if self._real:
                remember(self._path, self._pin)
        sizes = self._pin["listings"][place]
        return [HubFile(self._name, self._pin["commit"], *each) for each in sizes.items()]

    def _commit(self) -> str | None:
        """Ask even for a pinned commit: a listing retries for long where there is no network."""
        from huggingface_hub import HfApi

        revision = self._pin["commit"] or self._revision
        about = HfApi().dataset_info(
            self._name, revision=revision, timeout=_WAIT_SECONDS, expand=["sha"]
        )
        return about.sha

    def _sizes(self, folder: str, recursive: bool) -> dict[str, int]:
        from huggingface_hub import HfApi
        from huggingface_hub.errors import RemoteEntryNotFoundError
        from huggingface_hub.hf_api import RepoFile

        commit = self._pin["commit"]
        with suppress(RemoteEntryNotFoundError):
            tree = HfApi().list_repo_tree(
                self._name, folder, recursive=recursive, revision=commit, repo_type="dataset"
            )
            return dict(sorted((x.path, x.size) for x in tree if isinstance(x, RepoFile)))
        return {}


def lack_of_space(files: Sequence[HubFile]) -> str | None:
    """Say so if those of the files that are not cached would not fit into the cache."""
    size = sum(file.size for file in files if not file.is_cached)
    if size <= (free := shutil.disk_usage(nearest_existing(Path(_cache()))).free):
        return None
    return (
        f"{size / 1e9:,.2f} GB are to be downloaded, but the disk of {_cache()} has "
        f"{free / 1e9:,.2f} GB free. Name fewer files, set a smaller budget such as "
        "`concepts.index: {words: 10000000}`, or set HF_HOME to a larger disk."
    )


def download(files: Sequence[HubFile]) -> None:
    """Fetch those of the files that are not whole in the cache."""
    from huggingface_hub import get_hf_file_metadata, hf_hub_download, hf_hub_url

    def fetch(file: HubFile) -> None:
        with _plain_errors(file.address):
            # One plain request first: a download retries for long where there is no network.
            url = hf_hub_url(file.repository, file.name, repo_type="dataset", revision=file.commit)
            get_hf_file_metadata(url, timeout=_WAIT_SECONDS)
            hf_hub_download(
                file.repository,
                file.name,
                repo_type="dataset",
                revision=file.commit,
                force_download=file.path.exists(),
            )
        if not file.is_cached:
            raise DataUnreachable(
                f"{file.address}: the download does not have the {file.size:,} bytes that the hub "
                "lists. Run again."
            )

    with ThreadPoolExecutor(_DOWNLOADS_AT_ONCE) as pool:
        list(pool.map(fetch, [file for file in files if not file.is_cached]))


def _cache() -> str:
    from huggingface_hub import constants

    return constants.HF_HUB_CACHE


@contextmanager
def _plain_errors(address: str) -> Iterator[None]:
    from huggingface_hub.errors import GatedRepoError, RevisionNotFoundError

    try:
        yield
    except GatedRepoError:
        raise InputError(
            f"{address}: the data set is gated. Accept its terms on its page of the Hugging Face "
            "hub, and run `hf auth login` with that account."
        ) from None
    except RevisionNotFoundError:
        raise InputError(
            f"{address}: the data set has no such revision. After the @, give a branch, a tag or "
            "a commit that it has today."
        ) from None
    except Exception as error:  # The hub's client passes on its HTTP library's errors.
        if is_disk_full(error) or isinstance(error, PermissionError):
            raise
        status = getattr(getattr(error, "response", None), "status_code", None)
        if status == 403:
            raise InputError(
                f"{address}: the Hugging Face hub forbids access. Run `hf auth login` with a token "
                "that may read the data set; a mirror may also just not carry it."
            ) from None
        if status in (400, 401, 404):
            raise InputError(
                f"{address}: the Hugging Face hub does not offer this data set. Check the "
                "spelling; for a private one, run `hf auth login`."
            ) from None
        raise DataUnreachable(
            f"{address} is not downloaded, and fetching it failed ({type(error).__name__}). On a "
            "machine with network, run `conceptgrid run download` with the same config."
        ) from None
