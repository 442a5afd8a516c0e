"""Seeded train, validation and test splits."""

from collections import Counter, defaultdict
from collections.abc import Callable

from conceptgrid.corpus.config import Files, Task
from conceptgrid.corpus.content import form_of, start_of
from conceptgrid.corpus.groups import draw, leaks, rank, unit
from conceptgrid.corpus.records import SPLITS, Notes, Sentence, Splits, Text
from conceptgrid.corpus.segmenting import bare
from conceptgrid.corpus.texts import Sourced, describe, text_of
from conceptgrid.errors import InputError

Classes = dict[str, dict[str, list[Text]]]
"""Texts by split, then by label."""


def split_sentences(
    task: Task,
    given: dict[str, list[Sentence]],
    seed: int,
    notes: Notes,
    classifier: Callable[[], dict[str, str]],
    together: int,
) -> Splits[Sentence]:
    """Keep the splits that the data comes in, or draw them. The files' order stays.

    `classifier` gives the split of each labelled text, where the task has such texts. Each run
    of `together` sentences stays in one split.
    """
    everything = [sentence for split in SPLITS for sentence in given[split]]
    if task.split == "all":
        return notes.splits(everything, [], [])
    if task.split == "test":
        return notes.splits([], [], everything)
    named_splits = any(isinstance(source.data, Files) for source in task.all_sources)
    if named_splits or given["validation"] or given["test"]:
        for problem in leaks(given.values()):
            notes.warn(describe(task), problem)
        return notes.splits(given["train"], given["validation"], given["test"])
    drawn: dict[str, list[Sentence]] = {split: [] for split in SPLITS}
    if held_out := classifier():
        # A text that no classifier uses follows its group.
        places = [held_out.get(_spaced(text_of(sentence))) for sentence in everything]
        of_group = {s.group: x for s, x in zip(everything, places, strict=True) if s.group and x}
        for sentence, place in zip(everything, places, strict=True):
            drawn[place or of_group.get(sentence.group or "", "train")].append(sentence)
        return notes.splits(*drawn.values())
    if any(sentence.group for sentence in everything):
        firsts = [n - n % together for n in range(len(everything))]
        units = [unit(Text(str(n), "", group=everything[n].group)) for n in firsts]
        shares = {"test": task.split[2], "validation": task.split[1]}
        held_out = draw(((name, "") for name in units), shares, seed)
        for sentence, name in zip(everything, units, strict=True):
            drawn[held_out.get(name, "train")].append(sentence)
        return notes.splits(*drawn.values())
    order = sorted(range(len(everything) // together), key=lambda index: rank(seed, str(index)))
    validation, test = (_share(len(order), share) for share in task.split[1:])
    held = min(validation + test, len(order) - 1)
    test = min(test, held)
    train, validation_part, test_part = (
        [everything[index * together + n] for index in sorted(indices) for n in range(together)]
        for indices in (order[held:], order[test:held], order[:test])
    )
    return notes.splits(train, validation_part, test_part)


def split_texts(
    task: Task, found: list[Sourced], seed: int, notes: Notes, places: dict[str, str] | None = None
) -> Splits[Text]:
    """Stratified splits in a seeded order, which does not depend on the order of the rows.

    `places` is given each text's split, before `balance` and `max_texts` leave any out.
    """
    ranked = sorted(_distinct(found, notes), key=lambda item: rank(seed, item.text.text))
    if not ranked:
        skipped = "".join(f" Skipped: {count:,} {what}." for what, count in (+notes).items())
        raise InputError(f"{describe(task)}: no text is left.{skipped} Check the data and keys.")
    if any(item.text.group for item in ranked) and not isinstance(task.split, str):
        for problem in leaks([x.text for x in ranked if x.split == split] for split in SPLITS):
            notes.warn(describe(task), problem)
        ranked = _carve_groups(ranked, dict(zip(SPLITS, task.split, strict=True)), seed)
    classes = _carve(task, ranked)
    _check_classes(task, classes, found)
    if places is not None:
        for split, groups in classes.items():
            places |= {_spaced(text.text): split for group in groups.values() for text in group}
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
    held = Counter(bare(text.text) for text in validation + test)
    if twins := sum(held[key] for key in held.keys() & (bare(x.text) for x in train) if key):
        notes.warn(
            describe(task),
            f"{twins:,} of {held.total():,} validation and test texts differ from a training text "
            "only in case, punctuation or spacing, so their scores may be too high. Keep one of "
            "each, or split the data yourself under `data: {train, validation, test}`.",
        )
    asked = {_prompt(text) for text in train} - {None}
    # One prompt for all tells no text from another.
    if len(asked) > 1 and (shared := sum(_prompt(text) in asked for text in validation + test)):
        notes.warn(
            describe(task),
            f"{shared:,} of {held.total():,} validation and test replies answer a prompt that is "
            "in train too, so their scores may be too high. Set `group` to a column that holds "
            "the prompt or its id.",
        )
    return notes.splits(train, validation, test)


def _prompt(text: Text) -> str | None:
    """Of a reply that is in no group."""
    is_reply = form_of(text.content) == "reply"
    return text.text[: start_of(text.content)] if is_reply and text.group is None else None


def _spaced(text: str) -> str:
    return " ".join(text.split())


def _share(size: int, share: float) -> int:
    return max(1, round(size * share)) if share and size >= len(SPLITS) else 0


def _size(classes: Classes) -> int:
    return sum(len(group) for groups in classes.values() for group in groups.values())


def _distinct(found: list[Sourced], notes: Notes) -> list[Sourced]:
    """Each text once. One that the files have in two splits stays in the later."""
    copies = defaultdict(list)
    for item in found:
        copies[_spaced(item.text.text)].append(item)
    kept = []
    for items in copies.values():
        if len({item.text.label for item in items}) > 1:
            notes["copies of texts with conflicting labels"] += len(items)
        else:
            notes["repeated texts"] += len(items) - 1
            kept.append(max(items, key=lambda x: (SPLITS.index(x.split), x.text.group or "")))
    return kept


def _carve_groups(ranked: list[Sourced], shares: dict[str, float], seed: int) -> list[Sourced]:
    """Move whole groups from train to the splits that all their sources lack, so that none does."""
    lacking: dict[str, tuple[str, ...]] = {}
    for text, split, own in ranked:
        before = lacking.get(unit(text), SPLITS[:0:-1])
        lacking[unit(text)] = tuple(x for x in before if x in own and split == "train")
    drawn: dict[str, str] = {}
    for splits in set(lacking.values()):
        rows = ((unit(x.text), x.text.label) for x in ranked if lacking[unit(x.text)] == splits)
        drawn |= draw(rows, {split: shares[split] for split in splits}, seed)
    return [Sourced(text, drawn.get(unit(text), split), ()) for text, split, _ in ranked]


def _carve(task: Task, ranked: list[Sourced]) -> Classes:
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
                if taken[text.label, lacking, other] < _share(size, shares[other]):
                    taken[text.label, lacking, other] += 1
                    split = other
                    break
        classes[split].setdefault(text.label, []).append(text)
    return classes


def _check_classes(task: Task, classes: Classes, found: list[Sourced]) -> None:
    if task.split == "test" or (task.split != "all" and all("train" in x.lacking for x in found)):
        return
    labels = sorted({label for groups in classes.values() for label in groups})
    if len(labels) < 2:
        raise InputError(
            f"{describe(task)}: holds the single class {labels[0]!r}, and a classifier needs two. "
            "Check the labels or keywords, or set `split: test`."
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
            if count := len({x.text.group for x in found if x.text.label == label} - {None}):
                raise InputError(
                    f"{describe(task)}: the class {label!r} lies in {count:,} "
                    f"group{'s' * (count != 1)}, which leaves none for {' or '.join(lacking)}. "
                    "Give `group` a column with more values, or leave the class out with "
                    "`label_map`."
                )
            raise InputError(
                f"{describe(task)}: the class {label!r} is too small to split: it has {size:,} "
                f"distinct text{'s' * (size != 1)}, and none for {' or '.join(lacking)}. Add texts,"
                " merge it or leave it out with `label_map`, or check the column in `labels`."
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
