"""Which files an hf:// address stands for. They are chosen as those of a local folder are."""

import glob
from collections.abc import Sequence
from fnmatch import fnmatchcase
from itertools import takewhile
from pathlib import Path

from conceptgrid.corpus import folders
from conceptgrid.corpus.config import Source
from conceptgrid.corpus.formats import parallel
from conceptgrid.corpus.hub.repository import HubFile, Repository
from conceptgrid.corpus.quoting import listed
from conceptgrid.corpus.records import Notes
from conceptgrid.corpus.sources import Part, parts
from conceptgrid.errors import InputError


class HubListing:
    """The files of all the addresses that a plan has met. None of them is downloaded here."""

    def __init__(self, real: bool) -> None:
        self._real = real
        self._repositories: dict[tuple[str, str | None], Repository] = {}
        self.files: dict[Path, list[HubFile]] = {}
        """What has to be fetched for the path of a part. Only NAME.word has a second file."""

    def parts(self, source: Source, notes: Notes) -> list[Part]:
        """Return all the source's files. Those on the hub have their paths in its cache."""
        return parts(source, notes, {x: self._expand(x, notes) for x in source.hub_entries})

    def _expand(self, entry: str, notes: Notes) -> list[Path]:
        name, revision, pattern = _parse(entry)
        if (name, revision) not in self._repositories:
            self._repositories[name, revision] = Repository(name, revision, self._real)
        fixed = "/".join(takewhile(lambda part: not glob.has_magic(part), pattern.split("/")))
        nearby = self._repositories[name, revision].files_at(fixed)
        found = _data_files(entry, pattern, [Path(file.name) for file in nearby], notes)
        if not found:
            there = listed(file.name for file in nearby)
            raise InputError(
                f"{entry}: no data file matches. "
                + (f"The data set has {there}." if there else "Check the path.")
            )
        # NAME.word and NAME.label are one part, whichever of them is named.
        together: dict[str, list[HubFile]] = {}
        for file in sorted(nearby, key=lambda file: file.name, reverse=True):
            together.setdefault(_without_side(file.name), []).append(file)
        own = [together[key] for key in dict.fromkeys(_without_side(str(x)) for x in found)]
        self.files |= {files[0].path: files for files in own}
        return [files[0].path for files in own]


def _parse(entry: str) -> tuple[str, str | None, str]:
    """Return an address's repository, its revision, and its path or pattern."""
    from huggingface_hub import parse_hf_uri
    from huggingface_hub.errors import HfUriError

    try:
        address = parse_hf_uri(entry)
    except HfUriError:
        address = None
    if address is None or address.type != "dataset":
        raise InputError(
            f"{entry}: not the address of a data set. Write hf://datasets/OWNER/NAME, then any "
            "@revision, then any path, as in hf://datasets/OWNER/NAME@main/data/*.parquet."
        )
    return address.id, address.revision, address.path_in_repo


def _data_files(entry: str, pattern: str, names: Sequence[Path], notes: Notes) -> list[Path]:
    """Return the data files that a file's name, a folder or a glob stands for, in order."""
    if (place := Path(pattern)) in names:
        return [place]
    is_folder = not glob.has_magic(pattern)
    wanted = (*place.parts, "**", "*") if is_folder else place.parts
    files = sorted(name for name in names if _matches(name.parts, wanted))
    data = folders.without_metadata(entry, files, notes) or ([] if is_folder else files)
    if len(data) < len(files):
        notes["hidden and metadata files"] += len(files) - len(data)
    return data


def _matches(names: Sequence[str], patterns: Sequence[str]) -> bool:
    """Match a path as a shell does: `*` stays in one folder, and passes over what is hidden."""
    if not (names and patterns):
        return not (names or patterns)
    if names[0].startswith((".", "__MACOSX")) and glob.has_magic(patterns[0]):
        return False
    if patterns[0] == "**":
        return _matches(names, patterns[1:] or ["*"]) or _matches(names[1:], patterns)
    return fnmatchcase(names[0], patterns[0]) and _matches(names[1:], patterns[1:])


def _without_side(name: str) -> str:
    return f"{found[1]}.word{found[2]}" if (found := parallel.NAME.fullmatch(name)) else name
