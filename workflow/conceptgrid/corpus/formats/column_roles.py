"""Tells from a sample what each column of a file with one word a line holds."""

import re
from collections import Counter
from collections.abc import Sequence

from conceptgrid.corpus.files.datafile import DataFile, mostly
from conceptgrid.corpus.labels import looks_like_tag, number_in
from conceptgrid.corpus.quoting import bare_name
from conceptgrid.corpus.tables.fields import column_number, steps

Column = Sequence[str]

_MEANING_BANK = {"symbol": 2, "semtag": 3, "sem": 3, "supertag": 4, "ccg": 4, "cat": 4}
_MEANING_BANK |= {"sense": 5, "roles": 6}
_DIMSUM = {"lemma": 2, "upos": 3, "pos": 3, "mwe": 4, "supersense": 7}
_FILLERS = frozenset(("", "_", "-", "*"))
_NUMBERS = re.compile(r"[0-9]+(?:[-:,][0-9]+)?")


def tag_share(column: Column) -> float:
    spelled = [value for value in column if any(letter.isalpha() for letter in value)]
    return sum(map(looks_like_tag, spelled)) / len(spelled) if spelled else 0


def word_counter(columns: Sequence[Column]) -> int | None:
    """Return the column that numbers each sentence's words, perhaps after a document's name and
    part.
    """
    for at, column in reversed(list(enumerate(columns[:-2][:3]))):
        if mostly(step == 1 for step in steps(column)):
            return at
    return None


def counts_sentences(columns: Sequence[Column]) -> bool:
    """Say whether the first column numbers the sentences."""
    return len(columns) > 2 and min(steps(columns[0]), default=-1) == 0


def word_column(file: DataFile, columns: Sequence[Column]) -> int:
    """Return the first column after any numbers, or the last: tags repeat more, and are in
    capitals.
    """
    if file.text:
        if (chosen := column_number(file.text, len(columns))) is None:
            raise file.error(None, f"has no column {file.text!r}. Give 1 to {len(columns)}.")
        return chosen
    if _is_dimsum(columns):
        return 1
    counter, last = word_counter(columns), len(columns) - 1
    first = int(last > 1 and bool(steps(columns[0]))) if counter is None else counter + 1
    variety = len(set(columns[first])) / len(set(columns[last]))
    capitals = tag_share(columns[last]) - tag_share(columns[first])
    inner = max((len(set(column)) for column in columns[first + 1 : last]), default=0)
    outer = max(len(set(columns[first])), len(set(columns[last])))
    are_offsets = last > 1 and mostly(map(_NUMBERS.fullmatch, columns[first]), 0.9)
    most = outer if tag_share(columns[first]) > 0.6 else 2 * max(outer, 10)
    if inner <= most and not are_offsets:
        if variety > 2 or (capitals > 0.3 and variety > 0.5) or (capitals > -0.3 and variety >= 1):
            return first
        if variety <= 0.5 or capitals < -0.3:
            return last
    raise file.error(
        None,
        f"it is unclear which column holds the words. Give its number in `text`: {shown(columns)}.",
    )


def known_layout(columns: Sequence[Column], word: int) -> tuple[dict[str, int], int | None]:
    """Return the columns' names and the usual column of tags, if the layout is a known one.

    A column's first name is its usual one.
    """
    if word == 1 and _is_dimsum(columns):
        return _DIMSUM, _DIMSUM["supersense"]
    if word != 0:
        return {}, None
    if len(columns) == 7 and mostly(roles.startswith("[") for roles in columns[6]):
        return _MEANING_BANK, _MEANING_BANK["semtag"]
    if len(columns) in (3, 4) and _are_chunks(columns[2]):
        more = {"ner": 3} if len(columns) == 4 else {}
        return {"pos": 1, "chunk": 2} | more, len(columns) - 1
    return {}, None


def _are_chunks(column: Column) -> bool:
    """Say whether a column holds chunk tags. One of nothing but O could be anything."""
    phrases = [tag for tag in column if tag != "O"]
    return mostly(re.match(r"[BI]-[A-Z]*P$", tag) for tag in phrases) and (
        len(phrases) >= 0.2 * len(column)
    )


def _is_dimsum(columns: Sequence[Column]) -> bool:
    return (
        len(columns) == 9
        and mostly((number_in(cell) is not None for cell in [*columns[0], *columns[5]]), 0.9)
        and mostly((re.fullmatch("[OoBbIi]", cell) for cell in columns[4]), 0.9)
        and mostly((re.match(r"[nv]\.|$", sense) for sense in columns[7]), 0.9)
    )


def are_surely_the_tags(columns: Sequence[Column], word: int, tag: int) -> bool:
    """Say whether the outermost column can be taken unasked.

    Beside other columns, it is often a lemma, a head, an id or a rare second layer of names.
    """
    own = columns[tag]
    rivals = [
        column
        for at, column in enumerate(columns)
        if at not in (word, tag)
        and column != columns[word]
        and set(column) - _FILLERS
        and not (at < word < tag)
    ]
    if not rivals:
        return len(columns) == 2 or bool(set(own) - _FILLERS)
    kinds = set(own) - _FILLERS - {"O"}
    return (
        len(columns) <= 6
        and len(rivals) <= 2
        and tag_share(own) >= 0.6
        and not mostly(value in _FILLERS for value in own)
        and not mostly(re.search("[0-9*]", kind) for kind in kinds)
        and max(Counter(own).values()) <= 0.97 * len(own)
        and not any(mostly(map(set(rival).__contains__, kinds), 0.5) for rival in rivals)
    )


def shown(columns: Sequence[Column], but: int | None = None) -> str:
    """Return each column's number and commonest values."""

    def commonest(column: Column) -> str:
        values = Counter(filter(None, column)).most_common(3)
        return ", ".join(bare_name(value[:16]) for value, _ in values) or "nothing"

    return "; ".join(
        f"column {at + 1} has {commonest(column)}"
        for at, column in enumerate(columns[:15])
        if at != but
    )
