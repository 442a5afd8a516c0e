"""A text and then its label on each line, as in `Sales rose .@positive`."""

import re
from collections.abc import Iterator

from conceptgrid.corpus.files.blocks import Cutting
from conceptgrid.corpus.files.datafile import DataFile, Format, Layout, mostly, once
from conceptgrid.corpus.labels import clean_label, looks_like_label
from conceptgrid.corpus.records import Text
from conceptgrid.corpus.tables.fields import LABEL_NAMES

_LABEL = re.compile(r"[0-9]+(?:,[0-9]+)+|[-+]?\w+(?:[-.:/]\w+)*")


def _split(line: str, separator: str) -> tuple[str, str] | None:
    text, found, label = line.strip().rpartition(separator)
    return (text.strip(), label.strip()) if found and _LABEL.fullmatch(label.strip()) else None


@once
def _separator(file: DataFile) -> str:
    fits = (x for x in "\t@|;," if mostly((_split(line, x) for line in file.sample), 0.9))
    return next(fits, " ")


def _recognises(file: DataFile) -> bool:
    separator = _separator(file)
    rows = [row for line in file.sample if (row := _split(line, separator))]
    labels = [label for _, label in rows]
    # Any sentence ends in a word, so after a space only the usual labels count.
    spaced = mostly(line.rstrip().rpartition(separator)[2][:1] == " " for line in file.sample)
    apart = (
        separator == " " or spaced or (separator == "@" and mostly(" @" in x for x in file.sample))
    )
    usual = mostly((looks_like_label(x) and not re.search(r"\d\d", x) for x in labels), 0.9)
    found = (
        file.suffix not in (".csv", ".tsv")
        and len(rows) >= 0.9 * len(file.sample)
        and mostly(" " in text for text, _ in rows)
        and 2 <= len(set(labels)) <= min(len(rows) / 4, 5 if separator == " " else 50)
        and (usual or not apart)
    )
    if found and separator == " " and not all(x.startswith("__label__") for x in labels):
        raise file.error(
            None,
            "it is unclear whether each line's last word is its label. Set `format: label-last` "
            "if it is, or `format: lines` if it belongs to the text.",
        )
    return found


def _read(file: DataFile) -> Iterator[Text]:
    separator = _separator(file)
    for number, line in file.lines():
        if not line.strip():
            continue
        if not (row := _split(line, separator)):
            raise file.error(
                number,
                f"does not end in {separator!r} and a label. Keep each text on one line with its "
                "label, or set `format: lines` if the file has no labels.",
            )
        if row[1].lower() in LABEL_NAMES and " " not in row[0]:
            file.notes["titles and headers"] += 1
        elif row[0]:
            yield Text(row[0], clean_label(row[1]))
        else:
            file.notes["empty texts"] += 1


FORMAT = Format(
    "label-last lines",
    _recognises,
    lambda file: Layout("texts", file.labels or "label"),
    _read,
    cutting=lambda file: Cutting(_separator(file)),
)
