"""Parallel sources, whose sentences are translations of each other, line by line."""

from collections.abc import Callable
from itertools import chain

from conceptgrid.corpus.records import SPLITS, Sentence

Given = dict[str, list[Sentence | None]]
"""A source's sentences in each split, with None for one that is left out."""

_NEARLY = 0.98


def merge(
    sources: dict[str | None, Given], pair: bool, warn: Callable[[str], None]
) -> tuple[dict[str, list[Sentence]], int]:
    """Each split's sentences, and how many consecutive ones belong together.

    Sources count as parallel if they are equally long. That does no harm where they are not.
    """
    sizes = {name: [len(given[split]) for split in SPLITS] for name, given in sources.items()}
    totals = list(map(sum, sizes.values()))
    parallel = pair and len(set(map(tuple, sizes.values()))) == 1
    if pair and not parallel and min(totals) >= _NEARLY * max(totals):
        counts = ", ".join(f"{name}: {sum(size):,}" for name, size in sizes.items())
        warn(
            f"the sources differ a little in their sentences ({counts}), so they are not split in "
            "pairs. If they are translations, mend that, or test sentences are seen in training."
        )
    merged: dict[str, list[Sentence]] = {}
    for split in SPLITS:
        columns = [given[split] for given in sources.values()]
        kept = filter(all, zip(*columns, strict=True)) if parallel else columns
        merged[split] = [sentence for sentence in chain.from_iterable(kept) if sentence]
    return merged, len(sources) if parallel else 1
