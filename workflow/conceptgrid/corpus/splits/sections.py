"""Keeps a sentence that prose repeats from standing in two splits.

Sections are too long to be near copies of each other when they share only a paragraph. To join all
that share a sentence would chain whole books together, so the repeated sentences are left out.
"""

from collections import defaultdict
from dataclasses import replace

from conceptgrid.corpus import passages
from conceptgrid.corpus.config import Task
from conceptgrid.corpus.records import SPLITS, Notes, Sentence
from conceptgrid.corpus.splits.copies import QUOTED
from conceptgrid.corpus.splits.families import Families, count_left_out


def without_repeats(
    task: Task, parts: list[list[Sentence]], notes: Notes, drawn: bool
) -> list[list[Sentence]]:
    """Return the records of train, validation and test, without sentences that another split has.

    If the splits were `drawn`, the earlier one keeps such a sentence, and otherwise the later one
    does. Short ones such as "Yes." stay, since their states depend on what is around them.
    """
    has_sections = any(passages.is_section(record) for part in parts for record in part)
    if task.near_copies == "ignore" or not has_sections or sum(map(bool, parts)) < 2:
        return parts
    rows, places = [], []
    for split, part in enumerate(parts):
        for number, record in enumerate(part):
            for place, sentence in enumerate(passages.sentences_in(record)):
                if sum(word[:1].isalnum() for word in sentence.words) >= QUOTED:
                    rows.append(sentence)
                    places.append((split, number, place))
    leaking = Families(task, rows).leaking([-split if drawn else split for split, *_ in places])
    repeats: list[dict[int, set[int]]] = [defaultdict(set) for _ in parts]
    for (split, number, place), leaks in zip(places, leaking, strict=True):
        if leaks:
            repeats[split][number].add(place)

    for name, part, own in zip(SPLITS, parts, repeats, strict=True):
        if own:
            what = f"{name} sentences with a near copy in another split"
            total = sum(len(each.within.parts) if each.within else 1 for each in part)
            count_left_out(task, what, sum(map(len, own.values())), total, notes)
    return [_without(part, own) for part, own in zip(parts, repeats, strict=True)]


def _without(records: list[Sentence], repeats: dict[int, set[int]]) -> list[Sentence]:
    """`repeats` has, under a record's number, the numbers of its sentences that are left out."""
    kept = []
    for number, record in enumerate(records):
        if number not in repeats:
            kept.append(record)
            continue
        sentences = enumerate(passages.sentences_in(record))
        if rest := [each for place, each in sentences if place not in repeats[number]]:
            kept.append(replace(passages.joined(rest), source=record.source, group=record.group))
    return kept
