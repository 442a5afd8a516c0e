"""Parallel sources, whose sentences are translations of each other, line by line."""

from itertools import chain, pairwise

from conceptgrid.corpus.config import Task
from conceptgrid.corpus.records import SPLITS, Notes, Sentence
from conceptgrid.corpus.texts import describe
from conceptgrid.errors import InputError

Given = dict[str, list[Sentence | None]]
"""A source's sentences in each split, with None for one that is left out."""

_SLIP = 0.02
"""Sources whose lengths differ by less than this share may be translations that lost lines."""
_FEW = 10
"""Shorter sources are nearly equal by chance."""


def join_sources(
    task: Task, sources: dict[str | None, Given], labelled: bool, notes: Notes
) -> tuple[dict[str, list[Sentence]], int]:
    """Return each split's sentences, and how many consecutive ones belong together.

    Sources of `labelled` texts are never paired, as they are split class by class.
    """
    parallel = _are_parallel(task, sources, labelled)
    merged: dict[str, list[Sentence]] = {}
    for split in SPLITS:
        columns = [given[split] for given in sources.values()]
        kept = filter(all, zip(*columns, strict=True)) if parallel else columns
        merged[split] = [sentence for sentence in chain.from_iterable(kept) if sentence]
    read = sum(sum(map(bool, each)) for given in sources.values() for each in given.values())
    lost = read - sum(map(len, merged.values()))
    notes["sentences left out with their translations"] += lost
    if lost and task.parallel is None:
        notes.warn(
            describe(task),
            f"the sources are equally long, so they count as translations, and {lost:,} sentences "
            "are left out with their partners. If they are not, set `parallel: false`.",
        )
    return merged, len(sources) if parallel else 1


def _are_parallel(task: Task, sources: dict[str | None, Given], labelled: bool) -> bool:
    if labelled or not task.source_names:
        if task.parallel:
            raise InputError(
                f"{describe(task)}: `parallel` is for named `sources` of tagged words or plain "
                "text. To keep labelled texts with their translations, give them one `group`."
            )
        return False
    if task.parallel is False:
        return False
    sizes = {name: [len(given[split]) for split in SPLITS] for name, given in sources.items()}
    if len(set(map(tuple, sizes.values()))) == 1:
        return True
    totals = pairwise(sorted(map(sum, sizes.values())))
    nearly = any(more - less <= max(_SLIP * more, 1) and less >= _FEW for less, more in totals)
    is_drawn = not isinstance(task.split, str) and not any(any(x[1:]) for x in sizes.values())
    if task.parallel or (nearly and is_drawn and not all(x.group for x in task.all_sources)):
        counts = ", ".join(f"{name}: {sum(size):,}" for name, size in sizes.items())
        raise InputError(
            f"{describe(task)}: the sources seem to be translations, but are not all equally long "
            f"({counts}), so test sentences would be seen in training in another language. Mend "
            "their lines, and give other sources a task of their own. If none is a translation, "
            "set `parallel: false`."
        )
    return False
