"""A label, a space and a text on each line, as in the Stanford Sentiment Treebank and fastText."""

from collections.abc import Iterator
from itertools import pairwise

from conceptgrid.corpus.files.blocks import Cutting
from conceptgrid.corpus.files.datafile import (
    DataFile,
    Format,
    Layout,
    mostly,
    once,
    split_at_spaces,
)
from conceptgrid.corpus.labels import clean_label, looks_like_label
from conceptgrid.corpus.quoting import quoted
from conceptgrid.corpus.records import Text
from conceptgrid.corpus.tables.fields import LABEL_NAMES, TEXT_NAMES

_PREFIX = "__label__"


@once
def _labelled(file: DataFile) -> bool:
    """Say whether the lines start with something that can only be a label."""
    return mostly(looks_like_label(split_at_spaces(line)[0]) for line in file.sample)


def _recognises(file: DataFile) -> bool:
    rows = [split_at_spaces(line) for line in file.sample]
    if not _labelled(file):
        # Labels of any other spelling show as a few values before a capital, line after line.
        few = 2 <= len({row[0] for row in rows}) <= len(rows) / 10
        return (
            few
            and not (file.suffix == ".csv" and mostly(row[0][-1] in ",;" for row in rows))
            and mostly(any(map(str.isalnum, row[0])) for row in rows)
            and mostly((len(row) > 4 and row[1].istitle() for row in rows), 0.7)
            and (not mostly(row[0].istitle() for row in rows))
        )
    if not mostly((len(row) > 2 for row in rows), 0.3):
        return False
    if mostly("\t" in line.strip().partition("\t")[2] for line in file.sample):
        return False
    firsts = [clean_label(row[0]) for row in rows]
    # Numbered lines count upwards, and years or amounts hardly repeat.
    counting = len(set(firsts)) > 2 and mostly(
        (a.isdecimal() and len(a) < 9 and b == str(int(a) + 1) for a, b in pairwise(firsts)), 0.7
    )
    in_columns = len(set(map(len, rows))) == 1
    if counting and (in_columns or len(set(firsts)) > 5):
        return False
    return rows[0][0].startswith(_PREFIX) or len(set(firsts)) <= max(10, len(rows) / 2)


def _read(file: DataFile) -> Iterator[Text]:
    checked = _labelled(file)
    for number, line in file.lines():
        if not line.strip():
            continue
        label, *words = split_at_spaces(line)
        if len(words) == 1 and label.lower() in LABEL_NAMES and words[0].lower() in TEXT_NAMES:
            file.notes["titles and headers"] += 1
            continue
        if checked and not looks_like_label(label):
            raise file.error(
                number,
                f"starts with {quoted(label)}, not with a label like the other lines. Keep each "
                "text on one line, after its label and a space.",
            )
        if words and words[0].startswith(_PREFIX):
            raise file.error(number, "has several labels. Give each text one.")
        if text := " ".join(words).strip():
            yield Text(text, clean_label(label) or label)
        else:
            file.notes["empty texts"] += 1


FORMAT = Format(
    "label-first lines",
    _recognises,
    lambda file: Layout("texts", file.labels or "label"),
    _read,
    cutting=lambda file: Cutting(),
)
