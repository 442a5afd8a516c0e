"""Divides a large task into a sample, which is read whole, and the rest, which is only streamed.

The sample stands in for the task: its splits are drawn as those of any other. What was drawn is
pinned, as a hub model's commit is, so that a file that is added or mended does not change the
fitted dictionaries, and with them every shard of codes.
"""

import math
from collections import Counter, defaultdict
from collections.abc import Container, Mapping, Sequence
from dataclasses import dataclass, field
from itertools import pairwise
from pathlib import Path
from typing import Any

from conceptgrid.corpus import tasks
from conceptgrid.corpus.config import ListedFile, Task
from conceptgrid.corpus.records import Notes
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
# A validation or test split of its own files gives this share of the sample's training words,
# unless it is no larger than those, and so is taken whole.
HELD_OUT_SHARE = 0.25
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
    words: int = 0
    """About how many words all its files have, apart from named data sets."""
    sample_words: int = 0
    key: str = ""
    """A fingerprint of the sample's blocks, which does not depend on how their files are packed."""

    @property
    def is_sampled(self) -> bool:
        return self.sample_words < self.words

    @property
    def pins(self) -> list[Path]:
        """The stored pins of its sample and of its packings."""
        return sorted(PINS.glob(self._pin_of("*").name)) if self.pin else []

    def packed(
        self, use: str, budget: int | None, shard_words: int, context: Context
    ) -> list[list[TaskBlock]]:
        """Pack the rest, or about `budget` words of it, into shards of about `shard_words`.

        A request that was made before for this `use` gets the same shards again. Another keeps as
        many earlier shards as it can, so that a new file or a larger budget only adds shards.
        """
        if not (self.rest and self.pin):
            return []
        path, blocks = self._pin_of(use), {each.key: each for each in self.rest}
        pin = recall(path) or {"shards": [], "packings": {}}
        request = fingerprint(budget, shard_words, sorted(blocks))
        if request not in pin["packings"]:
            words = math.inf if budget is None else budget
            pin["packings"][request] = _repack(pin, blocks, words, shard_words, context.data_seed)
            _keep(path, pin, context)
        shards = (pin["shards"][number] for number in pin["packings"][request])
        return [[blocks[key] for key in shard] for shard in shards]

    def _pin_of(self, use: str) -> Path:
        assert self.pin
        return self.pin.with_name(self.pin.name.replace("sample.pin", f"{use}.pin"))


def divide(name: str, task: Task, words: int, context: Context) -> DividedTask:
    """Draw a sample of about `words` from the task's training files, or find the pinned one."""
    if task.parallel or tasks.awaited(task) or not (blocks := list_blocks(task, context.memo)):
        return DividedTask(task)
    addresses = [entry for source in task.all_sources for entry in source.hub_entries]
    settings = (context.study, name, tasks.reading_settings(task), addresses, context.data_seed)
    path = PINS / f"{slug(name)}-{fingerprint(settings, words)}.sample.pin.json"
    # Every sample stays pinned, so that changing the data back finds the old results again.
    pinned = recall(path) or []
    # More files from the hub are the same corpus with a larger budget, and no growth.
    growth = math.inf if addresses else _MOST_GROWTH
    pin = next((each for each in pinned if _still_holds(each, blocks, growth)), None)
    if pin is None:
        drawn = _draw(blocks, words, context.data_seed)
        pin = {"blocks": [each.key for each in drawn], "words": _sizes(blocks)}
        _keep(path, [*pinned, pin], context)
    keys, total = set(pin["blocks"]), words_of(blocks)
    if len(keys) == len(blocks):
        return DividedTask(task, [], path, total, total)
    _refuse_translations(task, blocks)
    # The sample lists its files, so nothing else will look into the folders again.
    for source in task.all_sources:
        parts(source, notes := Notes())
        context.warnings += ({"task": name, "warning": each} for each in notes.warnings)
    if (added := total - sum(pin["words"].values())) > total / 100:
        warning = (
            f"About {added:,} words were added after the fitted sample was drawn, so it has none "
            f"of them. To draw it from all the files, which encodes them all again, remove {path}."
        )
        context.warnings.append({"task": name, "warning": warning})
    others = [each for each in blocks if each.key not in keys]
    rest = [x for x in others if x.part.split == "train" or task.split == "all"]
    if task.split != "test" and (unread := words_of(others) - words_of(rest)):
        warning = (
            f"About {unread:,} words of the validation and test files are not in the sample. They "
            "are not scored, and any copies of them in the training files are not left out."
        )
        context.warnings.append({"task": name, "warning": warning})
    # The pin keeps their order, so that files may be renamed.
    by_key = {each.key: each for each in blocks if each.key in keys}
    files = files_of(by_key[key] for key in pin["blocks"])
    sample = _sampled(task, files, {(each.source, each.part.path) for each in others})
    named = [x.hashes() for source in sample.all_sources for x in parts(source) if x.pinned]
    key = fingerprint(pin["blocks"], named)
    rest = [] if task.split == "test" else rest
    return DividedTask(sample, rest, path, total, total - words_of(others), key)


def _stratum(block: TaskBlock) -> str:
    return f"{block.source} {block.part.split}"


def _sizes(blocks: Sequence[TaskBlock]) -> dict[str, int]:
    sizes = Counter[str]()
    for each in blocks:
        sizes[_stratum(each)] += each.block.words
    return dict(sizes)


def _still_holds(pin: dict[str, Any], blocks: Sequence[TaskBlock], growth: float) -> bool:
    """Say whether a sample's blocks are all there, and no source or split is new or has grown."""
    then = pin["words"]
    grown = (key not in then or size / growth > then[key] for key, size in _sizes(blocks).items())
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
        due = words if split == "train" or totals[split] <= words else HELD_OUT_SHARE * words
        drawn += spread_sample(own, max(1, due * words_of(own) / max(1, totals[split])), seed)
    return drawn


def _sampled(
    task: Task, drawn: Mapping[int, Sequence[ListedFile]], cut: Container[tuple[int, Path]]
) -> Task:
    """Return the task with its named data sets, and only the `drawn` blocks of its other files.

    A file that is not `cut` keeps all its blocks, and is read as ever.
    """
    files: dict[int, list[ListedFile]] = {}
    for number, source in enumerate(task.all_sources):
        own = (x if (number, x.path) in cut else x._replace(blocks=None) for x in drawn[number])
        files[number] = [*(part.listed for part in parts(source) if part.pinned), *own]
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


def _repack(
    pin: dict[str, Any], blocks: Mapping[str, TaskBlock], words: float, shard_words: int, seed: int
) -> list[int]:
    """Choose shards with about `words` together, and return their numbers in the pin.

    The pin's own come first, from the oldest packing on. New ones are added to it.
    """
    usable = {}
    for number, keys in enumerate(pin["shards"]):
        shard = [blocks[key] for key in keys if key in blocks]
        # A block at each end may pass a shard's size.
        if len(shard) == len(keys) and words_of(shard) < 2 * (shard_words + _largest(shard)):
            usable[number] = shard
    packings = [own for own in pin["packings"].values() if own]
    for own in (own for own in packings if usable.keys() >= set(own)):
        whole = [each for number in own for each in usable[number]]
        if words <= words_of(whole) and _is_within(whole, words):
            return own
    free, kept = dict(blocks), []
    earlier = (own[place] for own in packings for place in spread_order(len(own), seed))
    for number in filter(usable.__contains__, dict.fromkeys(earlier)):
        if _is_within(usable[number], words) and all(x.key in free for x in usable[number]):
            kept.append(number)
            words -= words_of(free.pop(each.key) for each in usable[number])
    added = _pack(spread_sample([*free.values()], words, seed), shard_words)
    first = len(pin["shards"])
    pin["shards"] += [[each.key for each in shard] for shard in added]
    return [*sorted(kept), *range(first, first + len(added))]


def _is_within(blocks: Sequence[TaskBlock], budget: float) -> bool:
    """Say whether the blocks pass a budget by less than one of them."""
    return words_of(blocks) - _largest(blocks) < budget


def _largest(blocks: Sequence[TaskBlock]) -> int:
    return max(each.block.words for each in blocks)


def _pack(blocks: Sequence[TaskBlock], shard_words: int) -> list[list[TaskBlock]]:
    """Divide blocks, in order, into as few and as equal shards as `shard_words` allows."""
    total = max(1, words_of(blocks))
    count = -(-total // shard_words)
    shards: dict[int, list[TaskBlock]] = defaultdict(list)
    done = 0
    for each in blocks:
        shards[(2 * done + each.block.words) * count // (2 * total)].append(each)
        done += each.block.words
    return list(shards.values())


def _keep(path: Path, value: Any, context: Context) -> None:
    if context.real:
        remember(path, value)
