"""Tells from a sample what each column of a file with one word a line holds."""

import re
from collections import Counter
from collections.abc import Sequence

from conceptgrid.corpus.datafile import DataFile, mostly
from conceptgrid.corpus.fields import column_number, steps
from conceptgrid.corpus.labels import looks_like_tag

Column = Sequence[str]

_MEANING_BANK = {"symbol": 2, "semtag": 3, "sem": 3, "supertag": 4, "ccg": 4, "cat": 4}
_MEANING_BANK |= {"sense": 5, "roles": 6}


def tag_share(column: Column) -> float:
    spelled = [value for value in column if any(letter.isalpha() for letter in value)]
    return sum(map(looks_like_tag, spelled)) / len(spelled) if spelled else 0


def word_counter(columns: Sequence[Column]) -> int | None:
    """The column that numbers each sentence's words, perhaps after a document's name and part."""
    for at, column in reversed(list(enumerate(columns[:-2][:3]))):
        if mostly(step == 1 for step in steps(column)):
            return at
    return None


def counts_sentences(columns: Sequence[Column]) -> bool:
    """Whether the first column numbers the sentences."""
    return len(columns) > 2 and min(steps(columns[0]), default=-1) == 0


def word_column(file: DataFile, columns: Sequence[Column]) -> int:
    """The first column after any numbers, or the last: tags repeat more, and are in capitals."""
    if file.text:
        if (chosen := column_number(file.text, len(columns))) is None:
            raise file.error(None, f"has no column {file.text!r}. Give 1 to {len(columns)}.")
        return chosen
    counter, last = word_counter(columns), len(columns) - 1
    first = int(last > 1 and bool(steps(columns[0]))) if counter is None else counter + 1
    variety = len(set(columns[first])) / len(set(columns[last]))
    capitals = tag_share(columns[last]) - tag_share(columns[first])
    inner = max((len(set(column)) for column in columns[first + 1 : last]), default=0)
    outer = max(len(set(columns[first])), len(set(columns[last])))
    if inner <= (outer if tag_share(columns[first]) > 0.6 else 2 * max(outer, 10)):
        if variety > 2 or (capitals > 0.3 and variety > 0.5) or (capitals > -0.3 and variety >= 1):
            return first
        if variety <= 0.5 or capitals < -0.3:
            return last
    raise file.error(
        None,
        f"it is unclear which column holds the words. Give its number in `text`: {shown(columns)}.",
    )


def known_names(columns: Sequence[Column], word: int) -> dict[str, int]:
    """The columns' names in the layouts that have them. A column's first name is its usual one."""
    if word != 0:
        return {}
    if len(columns) == 7 and mostly(roles.startswith("[") for roles in columns[6]):
        return _MEANING_BANK
    if len(columns) in (3, 4) and mostly(re.match(r"O$|[BI]-[A-Z]*P$", c) for c in columns[2]):
        return {"pos": 1, "chunk": 2} | ({"ner": 3} if len(columns) == 4 else {})
    return {}


def is_filler(column: Column) -> bool:
    return mostly(value in ("", "_", "-", "*") for value in column)


def top_share(column: Column) -> float:
    return max(Counter(column).values()) / len(column)


def shown(columns: Sequence[Column]) -> str:
    return f"the first row is {' | '.join(column[0][:20] for column in columns[:12])}"
