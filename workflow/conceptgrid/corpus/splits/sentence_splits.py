"""Seeded train, validation and test splits of sentences."""

from collections.abc import Callable, Mapping, Sequence

from conceptgrid.corpus.config import Files, Task
from conceptgrid.corpus.records import SPLITS, Notes, Sentence, Splits
from conceptgrid.corpus.splits.families import Families, in_group, regrouped, separated, too_alike
from conceptgrid.corpus.splits.groups import draw, rank, share_of, spaced
from conceptgrid.corpus.splits.sections import without_repeats
from conceptgrid.corpus.texts import text_of

Parts = list[list[Sentence]]
"""The sentences of train, validation and test."""

_USUAL_REPEATS = 0.05
"""Up to this share of a tagged corpus's held-out words may be in copies of earlier sentences."""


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
    of `together` sentences stays in one split. A sentence's family becomes its group.
    """
    everything = [sentence for split in SPLITS for sentence in given[split]]
    if task.split == "all":
        return notes.splits(regrouped(task, everything), [], [])
    if task.split == "test":
        return notes.splits([], [], regrouped(task, everything))
    named_splits = any(isinstance(source.data, Files) for source in task.all_sources)
    if named_splits or given["validation"] or given["test"]:
        kept = _as_given(task, [given[split] for split in SPLITS], together, notes)
        kept = without_repeats(task, kept, notes, drawn=False)
        return notes.splits(*_with_drawn_test(kept, classifier()))
    if places := classifier():
        return notes.splits(*_following(regrouped(task, everything), places))
    shares = {"test": task.split[2], "validation": task.split[1]}
    parts = draw_families(task, everything, shares, seed, together)
    parts = parts or _draw_singly(everything, shares, seed, together)
    return notes.splits(*without_repeats(task, parts, notes, drawn=True))


def draw_families(
    task: Task, sentences: list[Sentence], shares: Mapping[str, float], seed: int, together: int
) -> Parts | None:
    """Return splits of whole families, or None if the sentences have neither groups nor near
    copies.
    """
    names = Families(task, sentences, together).names([0] * len(sentences))
    if not any(names):
        return None
    units = [
        f"text {n - n % together}" if name is None else f"group {name}"
        for n, name in enumerate(names)
    ]
    drawn = draw(((unit, "") for unit in units), shares, seed)
    has_copies = any(name != each.group for name, each in zip(names, sentences, strict=True))
    empty = [split for split, share in shares.items() if share and split not in drawn.values()]
    if empty and has_copies and len(sentences) >= len(SPLITS) * together:
        raise too_alike(task, f"its {len(sentences):,} sentences", len(set(units)), empty)
    grouped = list(map(in_group, sentences, names))
    return _sorted_into(grouped, [drawn.get(unit, "train") for unit in units])


def _draw_singly(
    sentences: list[Sentence], shares: Mapping[str, float], seed: int, together: int
) -> Parts:
    order = sorted(range(len(sentences) // together), key=lambda index: rank(seed, str(index)))
    validation, test = (share_of(len(order), shares[split]) for split in SPLITS[1:])
    held = min(validation + test, len(order) - 1)
    test = min(test, held)
    return [
        [sentences[index * together + n] for index in sorted(indices) for n in range(together)]
        for indices in (order[held:], order[test:held], order[:test])
    ]


def _following(sentences: list[Sentence], of_text: dict[str, str]) -> Parts:
    """Follow the classifier's splits.

    A text that it does not use follows its family, or is in train.
    """
    places = [of_text.get(spaced(text_of(sentence))) for sentence in sentences]
    of_family = {s.group: x for s, x in zip(sentences, places, strict=True) if s.group and x}
    followed = (x or of_family.get(s.group or "") for s, x in zip(sentences, places, strict=True))
    return _sorted_into(sentences, [place or "train" for place in followed])


def _with_drawn_test(parts: Parts, of_text: dict[str, str]) -> Parts:
    """Move the test texts that a classifier draws from train to the test split here too."""
    train, validation, test = parts
    tested = {text for text, split in of_text.items() if split == "test"}
    drawn = tested - {spaced(text_of(sentence)) for sentence in test}
    if not drawn:
        return parts
    train, _, moved = _following(train, dict.fromkeys(drawn, "test"))
    return [train, validation, test + moved]


def _as_given(task: Task, parts: Parts, together: int, notes: Notes) -> Parts:
    """Keep the given splits, without the sentences that a later split would find again.

    A tagged corpus keeps the few that any language repeats, such as "Thanks." Its words recur in
    every split anyway, and published results are for the corpus as it is.
    """
    sentences = [sentence for part in parts for sentence in part]
    splits = [number for number, part in enumerate(parts) for _ in part]
    families = Families(task, sentences, together)
    if any(any(sentence.tags) for sentence in sentences):
        repeats = families.leaking([-split for split in splits])
        repeated = [each for each, repeat in zip(sentences, repeats, strict=True) if repeat]
        if _words(repeated) <= _USUAL_REPEATS * _words(parts[1] + parts[2]):
            notes["held-out sentences that are near copies of earlier ones (kept)"] += len(repeated)
            families = Families(
                task.model_copy(update={"near_copies": "ignore"}), sentences, together
            )
    kept = separated(task, families, splits, notes)
    grouped = [in_group(sentences[n], name) for n, name in kept.items()]
    return _sorted_into(grouped, [SPLITS[splits[n]] for n in kept])


def _words(sentences: list[Sentence]) -> int:
    return sum(len(sentence.words) for sentence in sentences)


def _sorted_into(sentences: list[Sentence], places: Sequence[str]) -> Parts:
    return [
        [sentence for sentence, place in zip(sentences, places, strict=True) if place == split]
        for split in SPLITS
    ]
