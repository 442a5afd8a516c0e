"""Splits that keep the rows of a group together."""

import hashlib
from collections import Counter, defaultdict
from collections.abc import Iterable, Mapping, Sequence

from conceptgrid.corpus.records import SPLITS, Text


def rank(seed: int, key: str) -> bytes:
    """Return a random place that, unlike a generator's, is the same in every version of Python."""
    return hashlib.blake2b(f"{seed} {key}".encode(errors="replace"), digest_size=8).digest()


def unit(text: Text) -> str:
    """Return what must not be parted: the text's group, or the text if it has none."""
    return f"text {text.text}" if text.group is None else f"group {text.group}"


def draw(rows: Iterable[tuple[str, str]], shares: Mapping[str, float], seed: int) -> dict[str, str]:
    """Draw the units that leave train, from the rows' units and labels, and return the split of
    each.

    A split comes as near to its share of each class as whole units allow. Train keeps every class.
    """
    units: dict[str, Counter[str]] = defaultdict(Counter)
    left: Counter[str] = Counter()
    for name, label in rows:
        units[name][label] += 1
        left[label] += 1
    sizes, order = left.copy(), sorted(units, key=lambda name: rank(seed, name))
    drawn: dict[str, str] = {}
    taken = {split: Counter[str]() for split, share in shares.items() if share}

    def take(name: str, split: str) -> None:
        if name not in drawn and all(left[x] > count for x, count in units[name].items()):
            drawn[name] = split
            taken[split].update(units[name])
            left.subtract(units[name])

    for split, held in taken.items():
        due = {label: max(1, round(size * shares[split])) for label, size in sizes.items()}
        for name in order:
            # The change in the squared distance from what is due, relative to that.
            if sum(n * (n + 2 * (held[x] - due[x])) / due[x] for x, n in units[name].items()) < 0:
                take(name, split)
    # A class that is still absent lies in units that are too large. The smallest does least harm.
    for name in sorted(order, key=lambda name: units[name].total()):
        for split, held in taken.items():
            if not all(held[label] for label in units[name]):
                take(name, split)
    return drawn


def set_aside(texts: Sequence[Text], seed: int) -> tuple[list[Text], list[Text]]:
    """Return training texts, and about a tenth of each class for validation."""
    aside = draw(((unit(text), text.label) for text in texts), {"validation": 0.1}, seed)
    return [t for t in texts if unit(t) not in aside], [t for t in texts if unit(t) in aside]


def share_of(size: int, share: float) -> int:
    """Return how many of so many rows a split is due, where they are enough for every split."""
    return max(1, round(size * share)) if share and size >= len(SPLITS) else 0


def spaced(text: str) -> str:
    return " ".join(text.split())


def numbered(groups: Iterable[str | None]) -> list[int]:
    """Return a number for each row's group, from 0 in their order. A row with none has its own."""
    numbers: dict[str | int, int] = {}
    return [
        numbers.setdefault(row if group is None else group, len(numbers))
        for row, group in enumerate(groups)
    ]
