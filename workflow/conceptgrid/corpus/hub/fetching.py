"""Fetches as many of a task's files from the hub as its budget needs.

The choice follows from the pinned listing, the budget and the files' content. So every later plan
makes the same one, with no network.
"""

import math
from collections import Counter, defaultdict
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field

from conceptgrid.corpus.config import Task
from conceptgrid.corpus.files import textfile
from conceptgrid.corpus.hub.addresses import HubListing
from conceptgrid.corpus.hub.repository import DataUnreachable, HubFile, download, lack_of_space
from conceptgrid.corpus.records import Notes
from conceptgrid.corpus.sources import Part
from conceptgrid.corpus.streaming.listing import spread_order
from conceptgrid.corpus.streaming.survey import MAX_STREAMED_BYTES, survey_file
from conceptgrid.corpus.texts import describe
from conceptgrid.engine.context import Context
from conceptgrid.engine.memo import Memo
from conceptgrid.errors import InputError

# These only serve to say what a run will download, before it has seen a file.
_BYTES_A_WORD, _PACKED_BYTES_A_WORD = 6.0, 3.0
_PACKED = (".parquet", *textfile.PACKED_SUFFIXES)


@dataclass(frozen=True)
class FetchedTask:
    task: Task
    """It lists the chosen files. In a dry run that lacks some of them, it is still awaited."""
    files: list[HubFile] = field(default_factory=list)
    """The chosen files. Those that a dry run lacks are a guess, and unknown without a listing."""
    listed: int = 0
    """How many files its addresses stand for."""
    warnings: tuple[str, ...] = ()

    @property
    def uncached(self) -> list[HubFile]:
        return [file for file in self.files if not file.is_cached]

    @property
    def lacking(self) -> str:
        """What is yet to be downloaded, in words."""
        count = f"{len(self.uncached):,} of the {self.listed:,} files of " if self.listed else ""
        return count + describe(self.task)


def fetch_task(
    task: Task, budgets: Mapping[str, float] | None, listing: HubListing, context: Context
) -> FetchedTask:
    """Choose files with enough words for the budget of each split, and fetch them in a real run.

    Without `budgets`, all the files are chosen, to be read whole. So are the task's local files.
    """
    notes = Notes()
    try:
        every = [listing.parts(source, notes) for source in task.all_sources]
    except DataUnreachable:
        if context.real:
            raise
        return FetchedTask(task)
    on_hub = [[part for part in own if part.path in listing.files] for own in every]
    listed = _files([part for own in on_hub for part in own], listing)
    if budgets is None:
        require_readable_whole(describe(task), listed)
    queues = list(_queues(task, on_hub, budgets, listing, context.data_seed))
    chooser = _Chooser(describe(task), listing, context.memo)
    chosen = [part for queue in queues for part in chooser.choose(*queue, fetching=False)]
    if sum(file.size for file in _files(chosen, listing)) > MAX_STREAMED_BYTES:
        raise InputError(
            f"{describe(task)}: the files that the study asks for have more than the "
            f"{MAX_STREAMED_BYTES:,} bytes that are the limit for an index. Name fewer files, or "
            "set a smaller budget such as `concepts.index: {words: 10000000}`."
        )
    if context.real:
        chooser.require_space(chosen)
        chosen = [part for queue in queues for part in chooser.choose(*queue, fetching=True)]
    files, unwanted = _files(chosen, listing), listing.files.keys() - {x.path for x in chosen}
    if all(file.is_cached for file in files):
        kept = ([part.listed for part in own if part.path not in unwanted] for own in every)
        task = task.with_files(dict(enumerate(kept)))
    return FetchedTask(task, files, len(listed), notes.warnings)


def require_readable_whole(place: str, files: Sequence[HubFile]) -> None:
    if (size := sum(file.size for file in files)) > textfile.MAX_BYTES:
        raise InputError(
            f"{place}: its {len(files):,} files have {size:,} bytes, and the limit for data from "
            f"the hub that is read whole is {textfile.MAX_BYTES:,}. Name fewer files. For "
            "concepts, you can also set `concepts.words` or `concepts.index`."
        )


def _queues(
    task: Task,
    sources: Sequence[Sequence[Part]],
    budgets: Mapping[str, float] | None,
    listing: HubListing,
    seed: int,
) -> Iterator[tuple[list[Part], float]]:
    """Yield each source's files of each split in the order of fetching, and the words that are due.

    The order spreads over the listing and does not depend on the budget, so that a larger budget
    only adds files. Sources share a split's budget by their sizes.
    """
    groups, sizes = defaultdict(list), Counter[tuple[int, str]]()
    for number, own in enumerate(sources):
        for part in own:
            groups[number, part.split].append(part)
            sizes[number, part.split] += listing.files[part.path][0].size or 1
    for (number, split), own in groups.items():
        share = sizes[number, split] / sum(size for key, size in sizes.items() if key[1] == split)
        words = budgets["train" if task.split == "all" else split] if budgets else math.inf
        yield [own[place] for place in spread_order(len(own), seed)], share * words


@dataclass(frozen=True)
class _Chooser:
    place: str
    listing: HubListing
    memo: Memo

    def choose(self, queue: list[Part], words: float, fetching: bool) -> list[Part]:
        """Return the first files that have so many words. With `fetching`, that is no guess."""
        if math.isinf(words):
            self._fetch(queue if fetching else [])
            return queue
        for number, part in enumerate(queue):
            self._fetch([part] if fetching else [])
            if (words := words - self._words(part)) <= 0:
                return queue[: number + 1]
        return queue

    def require_space(self, parts: Sequence[Part]) -> None:
        if problem := lack_of_space(_files(parts, self.listing)):
            raise InputError(f"{self.place}: {problem}")

    def _fetch(self, parts: Sequence[Part]) -> None:
        if not all(file.is_cached for file in _files(parts, self.listing)):
            self.require_space(parts)
            download(_files(parts, self.listing))

    def _words(self, part: Part) -> float:
        files = self.listing.files[part.path]
        if all(file.is_cached for file in files):
            return sum(block.words for block in survey_file(part, self.memo))
        is_packed = part.path.suffix in _PACKED
        return files[0].size / (_PACKED_BYTES_A_WORD if is_packed else _BYTES_A_WORD)


def _files(parts: Sequence[Part], listing: HubListing) -> list[HubFile]:
    return list(dict.fromkeys(file for part in parts for file in listing.files[part.path]))
