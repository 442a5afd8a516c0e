"""Which rows must stay in one split: a group's, near copies, and the replies to one prompt."""

from collections import Counter, defaultdict
from collections.abc import Sequence
from dataclasses import replace
from typing import TypeVar

from conceptgrid.corpus.config import Task
from conceptgrid.corpus.content import (
    Content,
    Conversation,
    Marked,
    Templated,
    prompt_in,
    read_part,
    spelled,
)
from conceptgrid.corpus.records import SPLITS, Notes, Sentence, Text
from conceptgrid.corpus.splits.copies import Copies, find_copies
from conceptgrid.corpus.splits.groups import rank
from conceptgrid.corpus.texts import describe
from conceptgrid.errors import InputError

Row = TypeVar("Row", Text, Sentence)

_MUCH = 0.1
"""The user is warned if this share of a split is left out."""


class Families:
    """The links between some rows. A family is all the rows that a chain of links reaches.

    Each run of `together` rows holds one sentence's translations, which count as one row.
    """

    def __init__(self, task: Task, rows: Sequence[Text | Sentence], together: int = 1) -> None:
        self._rows, self._together = rows, together
        if task.near_copies == "ignore":
            self._copies = Copies(list(range(len(rows))), [], [])
        else:
            self._copies = find_copies(_compared(rows))

    def leaking(self, splits: Sequence[int]) -> list[bool]:
        """Say whether each row is linked directly to one in a later split.

        `splits` numbers them.
        """
        latest: dict[int | str, int] = {}
        for n, split in enumerate(splits):
            for key in self._keys(n):
                latest[key] = max(latest.get(key, split), split)
        reached = latest.copy()
        for one, other in self._copies.near:
            reached[one] = max(reached[one], latest[other])
            reached[other] = max(reached[other], latest[one])
        runs = {
            n // self._together
            for n, split in enumerate(splits)
            if any(reached[key] > split for key in self._keys(n))
        }
        return [n // self._together in runs for n in range(len(splits))]

    def names(self, splits: Sequence[int | None]) -> list[str | None]:
        """Return each row's family within its split, or None for a row that stands alone.

        A row whose split is None is left out, and links nothing. A family takes the name of its
        first group, so that data without near copies is drawn as by its groups alone.
        """
        kept = [n for n, split in enumerate(splits) if split is not None]
        leaders = [n - n % self._together for n in range(len(splits))]

        def leader(n: int) -> int:
            while leaders[n] != n:
                leaders[n] = leaders[leaders[n]]
                n = leaders[n]
            return n

        def join(one: int, other: int) -> None:
            if splits[one] == splits[other]:
                leaders[leader(one)] = leader(other)

        first: dict[int | str, int] = {}
        for n in kept:
            for key in self._keys(n):
                if first.setdefault(key, n) != n:
                    join(n, first[key])
        for one, other in (*self._copies.near, *self._copies.fragments):
            if one in first and other in first:
                join(first[one], first[other])
        members = defaultdict(list)
        for n in kept:
            members[leader(n)].append(self._rows[n])
        names = {head: self._name(rows) for head, rows in members.items()}
        return [names.get(leader(n)) for n in range(len(splits))]

    def _keys(self, n: int) -> tuple[int | str, ...]:
        wording, group = self._copies.wording[n], self._rows[n].group
        return (wording,) if group is None else (wording, group)

    def _name(self, rows: list[Text | Sentence]) -> str | None:
        if groups := [row.group for row in rows if row.group is not None]:
            return min(groups)
        if len(rows) == self._together:
            return None
        return f"copies {rank(0, min(spelled(row.content) for row in rows)).hex()}"


def separated(
    task: Task, families: Families, splits: Sequence[int], notes: Notes
) -> dict[int, str | None]:
    """Return the numbers of the rows that leak into no later split, each with its family."""
    leaking = families.leaking(splits) if len(set(splits)) > 1 else [False] * len(splits)
    left = [None if leaks else split for split, leaks in zip(splits, leaking, strict=True)]
    if emptied := set(splits) - set(left):
        raise InputError(
            f"{describe(task)}: every text of the {SPLITS[min(emptied)]} split is a near copy of "
            "a held-out one, or shares its prompt or its `group`. List the files under "
            "`sources` to have the splits drawn. If the likeness is meant, remove `group` and set "
            "`near_copies: ignore`."
        )
    sizes = Counter(splits)
    for split, lost in (sizes - Counter(x for x in left if x is not None)).items():
        what = f"{SPLITS[split]} texts with a near copy, prompt or group in a later split"
        count_left_out(task, what, lost, sizes[split], notes)
    return {n: name for n, name in enumerate(families.names(left)) if not leaking[n]}


def count_left_out(task: Task, what: str, lost: int, total: int, notes: Notes) -> None:
    """Note that `lost` of a split's `total` rows are left out, and warn if that is many."""
    notes[what] += lost
    if lost >= _MUCH * total:
        notes.warn(describe(task), f"{what} are left out: {lost:,} of {total:,}.")


def too_alike(task: Task, what: str, families: int, empty: Sequence[str]) -> InputError:
    return InputError(
        f"{describe(task)}: near copies and replies to one prompt stay in one split. That joins "
        f"{what} into {families:,} group{'' if families == 1 else 's'}, and leaves none for "
        f"{' or '.join(empty)}. Add other texts, or give splits of your own under "
        "`data: {train, test}`. If the likeness is meant, set `near_copies: ignore`."
    )


def regrouped(task: Task, rows: Sequence[Row]) -> list[Row]:
    """Return the rows, each with its family as its group."""
    names = Families(task, rows).names([0] * len(rows))
    return [in_group(row, name) for row, name in zip(rows, names, strict=True)]


def in_group(row: Row, name: str | None) -> Row:
    return row if row.group == name else replace(row, group=name)


def _compared(rows: Sequence[Text | Sentence]) -> list[str]:
    """Return the texts to compare.

    A reply goes by its prompt, unless all have the same, which tells no text from another.
    """
    prompts = [_prompt(row.content) for row in rows]
    if len(set(prompts) - {None}) < 2:
        return [read_part(row.content) for row in rows]
    return [prompt or read_part(row.content) for row, prompt in zip(rows, prompts, strict=True)]


def _prompt(content: Content) -> str | None:
    if isinstance(content, Marked | Templated):
        return prompt_in(content.text)
    if not isinstance(content, Conversation):
        return None
    turns = content.turns[:-1] if content.form == "reply" else content.turns
    return "\n".join(turn.content for turn in turns if turn.role not in ("system", "developer"))
