"""Divides a large task into a sample, which is read whole, and the rest, which is only streamed.

The sample stands in for the task: its splits are drawn as those of any other. What was drawn is
pinned, as a hub model's commit is, so that a file that is added or mended does not change the
fitted dictionaries, and with them every shard of codes.
"""

from collections import Counter, defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, field
from itertools import pairwise
from pathlib import Path
from typing import Any

from conceptgrid.corpus import tasks
from conceptgrid.corpus.config import ListedFile, Task
from conceptgrid.corpus.sources import parts
from conceptgrid.corpus.streaming.listing import (
    TaskBlock,
    files_of,
    list_blocks,
    spread_order,
    spread_sample,
    words_of,
)
from conceptgrid.corpus.texts import describe
from conceptgrid.engine.context import Context
from conceptgrid.engine.job import RESULTS
from conceptgrid.engine.memo import recall, remember
from conceptgrid.errors import InputError
from conceptgrid.fingerprint import fingerprint, slug

PINS = RESULTS / "index" / "pins"
# A validation or test split of its own files gives this share of the sample's training words.
_HELD_OUT_SHARE = 0.25
# A sample is drawn again once a source or a split has grown by more than this factor.
_MOST_GROWTH = 2
# Sources whose numbers of lines differ by less than this share may be translations.
_SLIP = 0.02


@dataclass(frozen=True)
class DividedTask:
    sample: Task
    """The task itself, if it is small enough to be read whole."""
    rest: list[TaskBlock] = field(default_factory=list)
    """The other blocks of its training files. All their records count as train."""
    pin: Path | None = None
    """Where the sample is pinned."""

    def packed(
        self, use: str, budget: int | None, shard_words: int, context: Context
    ) -> list[list[TaskBlock]]:
        """Pack the rest, or about `budget` words of it, into shards of about `shard_words`.

        The shards that an earlier run made for this `use` stay as they were, so that a new file
        or a larger budget only adds shards.
        """
        if not (self.rest and self.pin):
            return []
        path = self.pin.with_name(self.pin.name.replace("sample.pin", f"{use}.pin"))
        free = {each.key: each for each in self.rest}
        left = words_of(self.rest) if budget is None else budget
        earlier, kept = recall(path) or [], {}
        for number in spread_order(len(earlier), context.data_seed):
            shard = [free[key] for key in earlier[number] if key in free]
            # The last block of a budget or of a shard may pass it.
            if shard and words_of(shard[1:]) < min(left, 2 * shard_words) + _largest(shard):
                kept[number] = [free.pop(each.key) for each in shard]
                left -= words_of(shard)
            if left <= 0:
                break
        added = spread_sample([*free.values()], left, context.data_seed)
        shards = [kept[number] for number in sorted(kept)] + _pack(added, shard_words)
        _keep(path, [[each.key for each in shard] for shard in shards], context)
        return shards


def divide(name: str, task: Task, words: int, context: Context) -> DividedTask:
    """Draw a sample of about `words` from the task's training files, or find the pinned one."""
    if task.parallel or tasks.awaited(task):
        return DividedTask(task)
    blocks = list_blocks(task, context.memo)
    settings = fingerprint(context.study, name, tasks.reading_settings(task), context.data_seed)
    path = PINS / f"{slug(name)}-{fingerprint(settings, words)}.sample.pin.json"
    pin = recall(path)
    if not (pin and _still_holds(pin, blocks)):
        drawn = _draw(blocks, words, context.data_seed)
        pin = {"blocks": [each.key for each in drawn], "words": _sizes(blocks)}
        _keep(path, pin, context)
    keys = set(pin["blocks"])
    if len(keys) == len(blocks):
        return DividedTask(task, pin=path)
    if (added := words_of(blocks) - sum(pin["words"].values())) > words_of(blocks) / 100:
        warning = (
            f"About {added:,} words were added after the fitted sample was drawn, so they are only "
            f"indexed. To draw it from all the files, which encodes them all again, remove {path}."
        )
        context.warnings.append({"task": name, "warning": warning})
    rest = [each for each in blocks if each.key not in keys and each.part.split == "train"]
    _refuse_translations(task, blocks)
    return DividedTask(_sampled(task, blocks, keys), [] if task.split == "test" else rest, path)


def _stratum(block: TaskBlock) -> str:
    return f"{block.source} {block.part.split}"


def _sizes(blocks: Sequence[TaskBlock]) -> dict[str, int]:
    sizes = Counter[str]()
    for each in blocks:
        sizes[_stratum(each)] += each.block.words
    return dict(sizes)


def _still_holds(pin: dict[str, Any], blocks: Sequence[TaskBlock]) -> bool:
    grown = (size > _MOST_GROWTH * pin["words"].get(key, 0) for key, size in _sizes(blocks).items())
    return set(pin["blocks"]) <= {each.key for each in blocks} and not any(grown)


def _draw(blocks: Sequence[TaskBlock], words: int, seed: int) -> list[TaskBlock]:
    """Take each source's share of each split, and at least one block of it."""
    strata, totals = defaultdict(list), Counter[str]()
    for each in blocks:
        strata[_stratum(each)].append(each)
        totals[each.part.split] += each.block.words
    drawn = []
    for own in strata.values():
        split = own[0].part.split
        due = words if split == "train" else _HELD_OUT_SHARE * words
        drawn += spread_sample(own, due * words_of(own) / totals[split], seed)
    return drawn


def _sampled(task: Task, blocks: Sequence[TaskBlock], keys: set[str]) -> Task:
    """Return the task with only these blocks. A file that keeps all of its own is read as ever."""
    drawn = files_of(each for each in blocks if each.key in keys)
    cut = {(each.source, each.part.path) for each in blocks if each.key not in keys}
    files: dict[int, list[ListedFile]] = {}
    for number, source in enumerate(task.all_sources):
        own = {file.path: file for file in drawn[number]}
        files[number] = [
            own[part.path] if (number, part.path) in cut else part.listed
            for part in parts(source)
            if part.pinned or part.path in own
        ]
    unpaired = task.model_copy(update={"parallel": False}) if task.source_names else task
    return unpaired.with_files(files)


def _refuse_translations(task: Task, blocks: Sequence[TaskBlock]) -> None:
    """Refuse sources that may be parallel, because a sample would part their lines."""
    if task.parallel is False or not task.source_names or tasks.task_kind(task) == "texts":
        return
    lines = Counter[str]()
    for each in blocks:
        lines[task.source_names[each.source]] += each.block.lines
    if any(more - less <= _SLIP * more for less, more in pairwise(sorted(lines.values()))):
        raise InputError(
            f"{describe(task)}: the sources are about equally long, so they may be translations. "
            "If they are, set `parallel: true`, and they are read whole. If not, set "
            "`parallel: false`."
        )


def _largest(blocks: Sequence[TaskBlock]) -> int:
    return max(each.block.words for each in blocks)


def _pack(blocks: Sequence[TaskBlock], shard_words: int) -> list[list[TaskBlock]]:
    """Divide blocks, in order, into as few and as equal shards as `shard_words` allows."""
    total = words_of(blocks)
    count = -(-total // shard_words)
    shards: dict[int, list[TaskBlock]] = defaultdict(list)
    done = 0
    for each in blocks:
        shards[(2 * done + each.block.words) * count // (2 * total)].append(each)
        done += each.block.words
    return list(shards.values())


def _keep(path: Path, value: Any, context: Context) -> None:
    if context.real and recall(path) != value:
        remember(path, value)
