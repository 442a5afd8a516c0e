"""Two files with one sentence a line: the words in NAME.word and their tags in NAME.label."""

import re
from collections.abc import Iterator
from itertools import zip_longest
from pathlib import Path

from conceptgrid.corpus.files.blocks import Cutting
from conceptgrid.corpus.files.datafile import DataFile, Format, Layout, once, split_at_spaces
from conceptgrid.corpus.files.textfile import PACKED_SUFFIXES
from conceptgrid.corpus.records import Sentence

NAME = re.compile(r"(.*)\.(?:word|label)(s?)(?:\.gz|\.zstd?)?")
_ENDINGS = ("", *PACKED_SUFFIXES)


def pair(path: Path) -> list[Path] | None:
    """Return the file of words and the file of tags, if `path` is one of such a pair."""
    name = NAME.fullmatch(path.name)
    if not name:
        return None
    found = []
    for side in ("word", "label"):
        places = [path.with_name(f"{name[1]}.{side}{name[2]}{end}") for end in _ENDINGS]
        found += [path] if path in places else [place for place in places if place.is_file()][:1]
    return found if len(found) == 2 else None


def read_parallel(words: Path, labels: Path) -> list[Sentence]:
    """Return the sentences of two files with any names. Blank lines are not sentences."""
    return list(_zip(DataFile(words), DataFile(labels)))


def _rows(file: DataFile) -> Iterator[tuple[int, list[str]]]:
    return ((number, split_at_spaces(line)) for number, line in file.lines() if line.strip())


def _zip(word_file: DataFile, tag_file: DataFile) -> Iterator[Sentence]:
    ended: tuple[int, list[str]] = (0, [])
    rows = zip_longest(_rows(word_file), _rows(tag_file), fillvalue=ended)
    for (number, words), (tag_number, tags) in rows:
        if not (words and tags):
            longer, shorter = (word_file, tag_file) if words else (tag_file, word_file)
            raise longer.error(
                number or tag_number,
                f"{shorter.path} ends before this sentence. Give both files the same sentences.",
            )
        if len(words) != len(tags):
            raise word_file.error(
                number,
                f"{len(words)} words, but {len(tags)} tags in {tag_file.path}, line {tag_number}. "
                "Give each word one tag, with _ for a missing one.",
            )
        yield word_file.sentence(number, words, tags)


@once
def files(file: DataFile) -> list[Path]:
    if found := pair(file.path):
        return found
    raise file.error(
        None,
        "has no partner. Keep NAME.word and NAME.label side by side, or set `format: tokens` to "
        "read the words alone.",
    )


def _layout(file: DataFile) -> Layout:
    return Layout("words", file.labels or "tags", {"tags from": str(files(file)[1])})


def _read(file: DataFile) -> Iterator[Sentence]:
    words, tags = (DataFile(path, encoding=file.encoding) for path in files(file))
    if file.stretch:
        words, tags = words.at(file.stretch), tags.at(file.stretch.partner)
    return _zip(words, tags)


FORMAT = Format(
    "parallel .word and .label files",
    lambda file: pair(file.path) is not None,
    _layout,
    _read,
    (".word", ".label"),
    cutting=lambda file: Cutting(),
)
