"""Parallel sources, whose sentences are translations of each other, line by line."""

from collections.abc import Callable
from itertools import chain, pairwise

from conceptgrid.corpus.records import SPLITS, Sentence

Given = dict[str, list[Sentence | None]]
"""A source's sentences in each split, with None for one that is left out."""

_NEARLY = 0.98


def merge(
    sources: dict[str | None, Given], pair: bool, warn: Callable[[str], None]
) -> tuple[dict[str, list[Sentence]], int]:
    """Each split's sentences, and how many consecutive ones belong together.

    Sources count as parallel if they are equally long.
    """
    sizes = {name: [len(given[split]) for split in SPLITS] for name, given in sources.items()}
    parallel = pair and len(set(map(tuple, sizes.values()))) == 1
    totals = pairwise(sorted(map(sum, sizes.values())))
    if pair and not parallel and any(less >= _NEARLY * more for less, more in totals):
        counts = ", ".join(f"{name}: {sum(size):,}" for name, size in sizes.items())
        warn(
            f"the sources are not all equally long ({counts}), so they are not split in pairs. If "
            "some are translations, test sentences are seen in training. Mend their lines, and "
            "give them a task of their own."
        )
    merged: dict[str, list[Sentence]] = {}
    for split in SPLITS:
        columns = [given[split] for given in sources.values()]
        kept = filter(all, zip(*columns, strict=True)) if parallel else columns
        merged[split] = [sentence for sentence in chain.from_iterable(kept) if sentence]
    read = sum(sum(map(bool, each)) for given in sources.values() for each in given.values())
    if lost := read - sum(map(len, merged.values())):
        warn(
            f"the sources are equally long, so they count as translations, and {lost:,} sentences "
            "are left out with their partners. If they are not, remove a sentence from one."
        )
    return merged, len(sources) if parallel else 1
