"""CCGbank's .auto files: a header line, then a whole derivation on one line."""

import re
from collections.abc import Iterator

from conceptgrid.corpus.files.blocks import Cutting
from conceptgrid.corpus.files.datafile import DataFile, Format, Layout, mostly
from conceptgrid.corpus.records import Sentence

_NODE = re.compile(r"\(<[LT] ")
# Categories hold brackets of their own, so the tree is not parsed by counting them.
_LEAF = re.compile(r"\(<L +([^ ]+) +([^ ]+) +[^ ]+ +([^ ]+) +[^ ]+>\)")
_INNER = re.compile(r"\(<T +[^ ]+ +[0-9] +([0-9])>")


def label_set(file: DataFile) -> Layout:
    name = (file.labels or "supertag").strip().lower()
    if name not in ("supertag", "ccg", "category", "pos"):
        raise file.error(None, f"has no labels {file.labels!r}. Choose from: supertag, pos.")
    return Layout("words", "pos" if name == "pos" else "supertag", {"can label": "supertag, pos"})


def _recognises(file: DataFile) -> bool:
    lines = (line.lstrip() for line in file.sample)
    return mostly(_NODE.match(line) for line in lines if not line.startswith(("ID=", "#")))


def _read(file: DataFile) -> Iterator[Sentence]:
    column = 1 if label_set(file).labels == "pos" else 0
    awaited = False
    for number, line in file.lines():
        line = line.replace("\t", " ").strip()
        if line.startswith("ID="):
            file.notes["headers with no derivation"] += awaited
            awaited = True
        elif line.startswith("#"):
            file.notes["comment lines"] += 1
        elif line:
            awaited = False
            leaves, children = _LEAF.findall(line), _INNER.findall(line)
            # In a whole tree, every node but the root is some node's child.
            if not leaves or len(leaves) + len(children) != 1 + sum(map(int, children)):
                raise file.error(
                    number,
                    "is not a whole derivation. Keep each on one line, with leaves of the form "
                    "(<L category POS POS word category>).",
                )
            yield file.sentence(number, [leaf[2] for leaf in leaves], [x[column] for x in leaves])
    file.notes["headers with no derivation"] += awaited


def _starts(lines: Iterator[str]) -> Iterator[int]:
    return (number for number, line in enumerate(lines, 1) if line.lstrip().startswith("("))


FORMAT = Format(
    "CCGbank derivations",
    _recognises,
    label_set,
    _read,
    (".auto",),
    cutting=lambda file: Cutting(starts=_starts),
)
