"""Seeded train, validation and test splits of labelled texts."""

from collections import Counter, defaultdict

from conceptgrid.corpus.config import Task
from conceptgrid.corpus.quoting import quoted
from conceptgrid.corpus.records import SPLITS, Notes, Splits, Text
from conceptgrid.corpus.splits.families import Families, in_group, separated, too_alike
from conceptgrid.corpus.splits.groups import draw, rank, share_of, spaced, unit
from conceptgrid.corpus.texts import SourceText, describe
from conceptgrid.errors import InputError

Classes = dict[str, dict[str, list[Text]]]
"""Texts by split, then by label."""


def split_texts(
    task: Task,
    found: list[SourceText],
    seed: int,
    notes: Notes,
    places: dict[str, str] | None = None,
) -> Splits[Text]:
    """Return stratified splits in a seeded order, which does not depend on the order of the rows.

    A text's family becomes its group. `places` is given each text's split, before `balance` and
    `max_texts` leave any out.
    """
    distinct = _distinct(found, notes)
    ranked = sorted(distinct, key=lambda x: (rank(seed, x.text.text), repr(x.text.whole)))
    if not ranked:
        skipped = "".join(f" Skipped: {count:,} {what}." for what, count in (+notes).items())
        raise InputError(f"{describe(task)}: no text is left.{skipped} Check the data and keys.")
    ranked = _in_families(task, ranked, notes)
    if any(item.text.group for item in ranked) and not isinstance(task.split, str):
        ranked = _carve_groups(ranked, dict(zip(SPLITS, task.split, strict=True)), seed)
    classes = _carve(task, ranked)
    _check_classes(task, classes, found)
    if places is not None:
        for split, groups in classes.items():
            places |= {spaced(text.text): split for group in groups.values() for text in group}
    if task.balance:
        before = _size(classes)
        for groups in classes.values():
            smallest = min(map(len, groups.values()), default=0)
            for group in groups.values():
                del group[smallest:]
        notes["texts left out to balance the classes"] += before - _size(classes)
    if task.max_texts and (before := _size(classes)) > task.max_texts:
        _cap(task, classes, task.max_texts)
        notes["texts beyond max_texts"] += before - _size(classes)
    # Another order than the one that chose them, in which the larger classes would come first.
    train, validation, test = (
        sorted(
            (text for group in classes[split].values() for text in group),
            key=lambda text: rank(seed, f"order {text.text}"),
        )
        for split in SPLITS
    )
    return notes.splits(train, validation, test)


def _in_families(task: Task, items: list[SourceText], notes: Notes) -> list[SourceText]:
    """Return the texts that leak into no later split of those given, each with its family as its
    group.
    """
    pooled = isinstance(task.split, str)
    splits = [0 if pooled else SPLITS.index(item.split) for item in items]
    kept = separated(task, Families(task, [item.text for item in items]), splits, notes)
    return [items[n]._replace(text=in_group(items[n].text, name)) for n, name in kept.items()]


def _size(classes: Classes) -> int:
    return sum(len(group) for groups in classes.values() for group in groups.values())


def _distinct(found: list[SourceText], notes: Notes) -> list[SourceText]:
    """Keep each text once. One that the files have in two splits stays in the later."""
    copies = defaultdict(list)
    for item in found:
        whole = item.text.whole
        copies[spaced(item.text.text), whole and spaced(repr(whole))].append(item)
    kept = []
    for items in copies.values():
        if len({item.text.label for item in items}) > 1:
            notes["copies of texts with conflicting labels"] += len(items)
        else:
            notes["repeated texts"] += len(items) - 1
            kept.append(max(items, key=lambda x: (SPLITS.index(x.split), x.text.group or "")))
    return kept


def _carve_groups(
    ranked: list[SourceText], shares: dict[str, float], seed: int
) -> list[SourceText]:
    """Move whole groups from train to the splits that all their sources lack, so that none does."""
    lacking: dict[str, tuple[str, ...]] = {}
    for text, split, own in ranked:
        before = lacking.get(unit(text), SPLITS[:0:-1])
        lacking[unit(text)] = tuple(x for x in before if x in own and split == "train")
    drawn: dict[str, str] = {}
    for splits in set(lacking.values()):
        rows = ((unit(x.text), x.text.label) for x in ranked if lacking[unit(x.text)] == splits)
        drawn |= draw(rows, {split: shares[split] for split in splits}, seed)
    return [SourceText(text, drawn.get(unit(text), split), ()) for text, split, _ in ranked]


def _carve(task: Task, ranked: list[SourceText]) -> Classes:
    """Fill the splits that a source lacks from its train split, class by class."""
    shares: dict[str, float] = {}
    if not isinstance(task.split, str):
        shares.update(zip(SPLITS, task.split, strict=True))
    sizes = Counter((item.text.label, item.lacking) for item in ranked if item.split == "train")
    taken: Counter[tuple[str, tuple[str, ...], str]] = Counter()
    classes: Classes = {split: {} for split in SPLITS}
    for text, split, lacking in ranked:
        if not shares:
            split = "test" if task.split == "test" else "train"
        elif split == "train":
            size = sizes[text.label, lacking]
            for other in reversed(lacking):
                if taken[text.label, lacking, other] < share_of(size, shares[other]):
                    taken[text.label, lacking, other] += 1
                    split = other
                    break
        classes[split].setdefault(text.label, []).append(text)
    return classes


def _check_classes(task: Task, classes: Classes, found: list[SourceText]) -> None:
    if task.split == "test" or (task.split != "all" and all("train" in x.lacking for x in found)):
        return
    labels = sorted({label for groups in classes.values() for label in groups})
    if len(labels) < 2:
        raise InputError(
            f"{describe(task)}: holds the single class {quoted(labels[0])}, and a classifier "
            "needs two. Check the labels or keywords, or set `split: test`."
        )
    shares = (1, 0, 0) if task.split == "all" else task.split
    wanted = [split for split, share in zip(SPLITS, shares, strict=True) if share]
    # A rare class may be absent from a validation or test file that was given; that is its maker's
    # choice. It must be in train, and in the splits that are drawn here.
    given = {item.split for item in found} - {"train"}
    for label in labels:
        size = sum(len(groups.get(label, ())) for groups in classes.values())
        lacking = [split for split in wanted if label not in classes[split]]
        if size < len(wanted) or set(lacking) - given:
            units = {unit(text) for groups in classes.values() for text in groups.get(label, ())}
            count = len({x.text.group for x in found if x.text.label == label} - {None})
            if len(units) < (count or size) and size >= len(wanted):
                raise too_alike(task, f"the class {quoted(label)}", len(units), lacking)
            if count:
                raise InputError(
                    f"{describe(task)}: the class {quoted(label)} lies in {count:,} "
                    f"group{'' if count == 1 else 's'}, which leaves none for "
                    f"{' or '.join(lacking)}. Give `group` a column with more values, or leave the "
                    "class out with `label_map`."
                )
            raise InputError(
                f"{describe(task)}: the class {quoted(label)} is too small to split: it has "
                f"{size:,} distinct text{'' if size == 1 else 's'}, and none for "
                f"{' or '.join(lacking)}. Add texts, merge it or leave it out with `label_map`, "
                "or check the column in `labels`."
            )


def _cap(task: Task, classes: Classes, limit: int) -> None:
    """Shrink every class of every split in proportion, leaving none empty."""
    groups = [group for split in SPLITS for _, group in sorted(classes[split].items())]
    if limit < len(groups):
        raise InputError(
            f"{describe(task)}: `max_texts: {limit}` cannot give every class a text in every "
            f"split. Raise it to {len(groups)} or more."
        )
    # The n-th text of each group has the place n / size, and the earliest places are kept. Equal
    # places go together, so balanced classes stay balanced.
    places = sorted(n / len(group) for group in groups for n in range(len(group)))
    for group in groups:
        group[:] = [text for n, text in enumerate(group) if n / len(group) < places[limit]]
