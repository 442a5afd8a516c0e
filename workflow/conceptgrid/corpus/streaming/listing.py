"""The blocks of all a task's files, and the tasks that hold only some of them."""

from collections import Counter, defaultdict
from collections.abc import Iterable, Sequence
from typing import NamedTuple

import numpy as np

from conceptgrid.corpus.config import ListedFile, Task
from conceptgrid.corpus.files.blocks import Block
from conceptgrid.corpus.sources import Part, parts
from conceptgrid.corpus.streaming.survey import survey_file
from conceptgrid.engine.memo import Memo
from conceptgrid.fingerprint import fingerprint

_GOLDEN_RATIO = (5**0.5 - 1) / 2


class TaskBlock(NamedTuple):
    source: int
    """The number of its source among the task's."""
    part: Part
    block: Block
    key: str
    """It follows from the content and the split, and is unique in the task."""


def list_blocks(task: Task, memo: Memo) -> list[TaskBlock]:
    """Return the blocks of the task's files, in order. A named data set is small, and has none."""
    found, seen = [], Counter[tuple[int, str, str]]()
    for number, source in enumerate(task.all_sources):
        for part in (each for each in parts(source) if not each.pinned):
            for block in survey_file(part, memo):
                seen[content := (number, part.split, block.digest)] += 1
                found.append(TaskBlock(number, part, block, fingerprint(content, seen[content])))
    return found


def words_of(blocks: Iterable[TaskBlock]) -> int:
    return sum(each.block.words for each in blocks)


def spread_order(count: int, seed: int) -> list[int]:
    """Return an order of some places in which the first few are always spread evenly over all.

    So a sample has every part of a corpus that is sorted by topic, label or date.
    """
    places = (np.random.default_rng([seed, 3]).random() + np.arange(count) * _GOLDEN_RATIO) % 1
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


def files_of(blocks: Iterable[TaskBlock]) -> dict[int, list[ListedFile]]:
    """Return the files that hold these blocks, by the numbers of their sources."""
    files: dict[tuple[int, ListedFile], list[Block]] = defaultdict(list)
    for each in blocks:
        files[each.source, each.part.listed].append(each.block)
    found: dict[int, list[ListedFile]] = defaultdict(list)
    for (source, file), own in files.items():
        found[source].append(file._replace(blocks=tuple(own)))
    return found
