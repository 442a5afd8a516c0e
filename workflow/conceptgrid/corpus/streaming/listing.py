"""The blocks of all a task's files, and the tasks that hold only some of them."""

from collections import defaultdict
from collections.abc import Iterable, Sequence
from itertools import accumulate, groupby
from pathlib import Path
from typing import NamedTuple

import numpy as np
from xxhash import xxh3_64_hexdigest

from conceptgrid.corpus.config import ListedFile, Task
from conceptgrid.corpus.files.blocks import Block
from conceptgrid.corpus.files.textfile import packing_ratio
from conceptgrid.corpus.sources import Part, parts
from conceptgrid.corpus.streaming.survey import MAX_STREAMED_BYTES, survey_file, too_many_bytes
from conceptgrid.corpus.texts import describe
from conceptgrid.corpus.words.selection import GOLDEN_RATIO
from conceptgrid.engine.memo import Memo
from conceptgrid.errors import InputError
from conceptgrid.fingerprint import fingerprint

MAX_STREAMED_WORDS = 2_000_000_000
# An estimate from a part of the files refuses them only if it passes a limit by this factor.
_DOUBT = 1.25
_TELLING_SHARE = 0.05
_MOST_PACKING = 20


class TaskBlock(NamedTuple):
    source: int
    """The number of its source among the task's."""
    part: Part
    block: Block
    key: str
    """It follows from the content and the split, and is unique in the task."""


def list_blocks(task: Task, memo: Memo) -> list[TaskBlock]:
    """Return the blocks of the task's files, in order. A named data set is small, and has none."""
    sources = enumerate(task.all_sources)
    files = [(number, x) for number, source in sources for x in parts(source) if not x.pinned]
    sizes = [part.path.stat().st_size for _, part in files]
    _check_bytes(task, [part.path for _, part in files], sizes)
    found: list[TaskBlock] = []
    seen: dict[str, int] = {}
    words, total = 0, sum(sizes)
    for (number, part), done in zip(files, accumulate(sizes), strict=True):
        for block in survey_file(part, memo):
            key = first = xxh3_64_hexdigest(f"{number} {part.split} {block.digest}".encode())
            if copies := seen.get(first, 0):
                key = fingerprint(first, copies)
            seen[first] = copies + 1
            found.append(TaskBlock(number, part, block, key))
            words += block.words
        _check_words(task, words, done / max(1, total))
    return found


def _check_bytes(task: Task, paths: list[Path], sizes: list[int]) -> None:
    """Refuse files that are plainly too large, before they are read."""
    size = sum(sizes)
    if size <= MAX_STREAMED_BYTES < _MOST_PACKING * size:
        size = round(size * packing_ratio(paths[sizes.index(max(sizes))]) / _DOUBT)
    if size > MAX_STREAMED_BYTES:
        raise too_many_bytes(describe(task))


def _check_words(task: Task, words: int, share: float) -> None:
    """Refuse too many words, as soon as the `share` of the files that has been read tells."""
    is_telling = words > _TELLING_SHARE * MAX_STREAMED_WORDS
    if words > MAX_STREAMED_WORDS or (is_telling and words > _DOUBT * share * MAX_STREAMED_WORDS):
        raise InputError(
            f"{describe(task)}: holds about {round(words / share):,} words, and the limit for an "
            f"index is {MAX_STREAMED_WORDS:,}. Give `data` fewer or smaller files."
        )


def words_of(blocks: Iterable[TaskBlock]) -> int:
    return sum(each.block.words for each in blocks)


def spread_order(count: int, seed: int) -> list[int]:
    """Return an order of some places in which the first few are always spread evenly over all.

    So a sample has every part of a corpus that is sorted by topic, label or date.
    """
    places = (np.random.default_rng([seed, 3]).random() + np.arange(count) * GOLDEN_RATIO) % 1
    return np.argsort(places, kind="stable").tolist()


def spread_sample(blocks: Sequence[TaskBlock], words: float, seed: int) -> list[TaskBlock]:
    """Return evenly spread blocks that have at least `words` together, in the files' order."""
    taken = []
    for number in spread_order(len(blocks), seed):
        if words <= 0:
            break
        taken.append(number)
        words -= blocks[number].block.words
    return [blocks[number] for number in sorted(taken)]


def in_reading_order(blocks: Iterable[TaskBlock]) -> list[TaskBlock]:
    """Sort blocks as they are read: by source, then file after file, each from its start."""
    files: dict[tuple[int, Path], list[TaskBlock]] = defaultdict(list)
    for each in sorted(blocks, key=lambda each: each.source):
        files[each.source, each.part.path].append(each)
    return [each for own in files.values() for each in sorted(own, key=lambda x: x.block.start)]


def files_of(blocks: Iterable[TaskBlock]) -> dict[int, list[ListedFile]]:
    """Return the files that hold these blocks, by the numbers of their sources."""
    found: dict[int, list[ListedFile]] = defaultdict(list)
    for (source, part), own in groupby(in_reading_order(blocks), lambda x: (x.source, x.part)):
        found[source].append(part.listed._replace(blocks=tuple(each.block for each in own)))
    return found
