"""Turns a source's `data` into files, and reads them."""

import glob
import re
from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

from conceptgrid.corpus import downloads
from conceptgrid.corpus.config import Files, Source
from conceptgrid.corpus.datafile import DataFile, Format, Layout
from conceptgrid.corpus.formats import choose_format, parallel
from conceptgrid.corpus.named import DATA_SETS, Pinned
from conceptgrid.corpus.records import SPLITS, Sentence, Text
from conceptgrid.errors import InputError, suggest

_NOT_DATA = re.compile(
    r"[.~].*|.*(README|LICEN[CS]E|COPYING).*|SOURCE.txt|.*\.md"
    r"|(?i:(readme|licen[cs]e)(\.txt)?|thumbs\.db|desktop\.ini)"
)


@dataclass(frozen=True)
class Part:
    """One file of a source, and the split that it belongs to."""

    source: Source
    split: str
    path: Path
    """For a named data set, the set's name."""
    pinned: Pinned | None = None

    def open(self, needs_labels: bool = True) -> tuple[Format, DataFile]:
        """The file and its reader. A named data set's file is fetched if need be."""
        source, path = self.source, self.path
        name, labels, text = source.format, source.labels, source.text
        if self.pinned:
            known = DATA_SETS[path.name]
            name, labels, text = name or known.format, labels or known.labels, text or known.text
            path = downloads.obtain(path.name, self.pinned)
        file = DataFile(path, labels, text, source.encoding, needs_labels)
        return choose_format(file, name), file

    def layout(self, needs_labels: bool = True) -> Layout:
        if self.pinned:
            known = DATA_SETS[self.path.name]
            return Layout(known.kind, self.source.labels or known.labels)
        reader, file = self.open(needs_labels)
        return reader.layout(file)

    def read(self, notes: Counter[str], needs_labels: bool = True) -> Iterator[Sentence | Text]:
        reader, file = self.open(needs_labels)
        reader.layout(file)
        yield from reader.read(file)
        notes.update(file.notes)

    def hashes(self) -> list[str]:
        if self.pinned:
            return [self.pinned.sha256]
        return [downloads.content_hash(path) for path in parallel.pair(self.path) or [self.path]]


def parts(source: Source, notes: Counter[str] | None = None) -> list[Part]:
    """The source's files in a fixed order. Data that is not split counts as train."""
    data = source.data
    given = dict(data) if isinstance(data, Files) else {"train": data}
    found: dict[tuple[Path, Pinned | None], Part] = {}
    for split in SPLITS:
        for entry in given.get(split) or ():
            for part in _entry_parts(source, split, entry, Counter() if notes is None else notes):
                first = found.setdefault((part.path.resolve(), part.pinned), part)
                if first.split != part.split:
                    raise InputError(
                        f"{part.path} is in both {first.split} and {part.split}. Keep it in one."
                    )
    return list(found.values())


def absent(source: Source) -> list[str]:
    """The source's entries at which there is no file."""
    missing = []
    for entry in (entry for entry in source.entries if entry not in DATA_SETS):
        try:
            expand(entry, Counter())
        except InputError:
            missing.append(entry)
    return missing


def _entry_parts(source: Source, split: str, entry: str, notes: Counter[str]) -> list[Part]:
    if entry not in DATA_SETS:
        return [Part(source, split, path) for path in expand(entry, notes)]
    files = DATA_SETS[entry].files
    if isinstance(source.data, Files):
        # Under a split's key, a data set stands for its own split of that name, if it has splits.
        own = [file for file in files if file.split == split]
        if not own and any(file.split != "train" for file in files):
            raise InputError(f"{entry} has no {split} split. Use `data: {entry}` to draw one.")
        return [Part(source, split, Path(entry), file) for file in own or files]
    return [Part(source, file.split, Path(entry), file) for file in files]


def expand(entry: str, notes: Counter[str]) -> list[Path]:
    """The files that a path, a folder or a glob stands for, sorted by name."""
    path = Path(entry).expanduser()
    if path.is_file():
        return [(parallel.pair(path) or [path])[0]]
    if path.is_dir():
        found = [
            file
            for file in path.rglob("*")
            if not any(folder.startswith(".") for folder in file.relative_to(path).parent.parts)
        ]
    else:
        found = [Path(name) for name in glob.glob(str(path), recursive=True)]  # noqa: PTH207
    files = sorted(file for file in found if file.is_file())
    data = [file for file in files if not _NOT_DATA.fullmatch(file.name)]
    data = data or ([] if path.is_dir() else files)
    if len(data) < len(files):
        notes["hidden, README and licence files"] += len(files) - len(data)
    if not data:
        raise InputError(_nothing_at(entry, path))
    return list(dict.fromkeys((parallel.pair(file) or [file])[0] for file in data))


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
