"""Penn Treebank brackets, with a tree on one line or on many."""

import re
from collections.abc import Iterator

from conceptgrid.corpus.files.blocks import Cutting
from conceptgrid.corpus.files.datafile import DataFile, Format, Layout, mostly
from conceptgrid.corpus.quoting import quoted
from conceptgrid.corpus.records import Sentence

_TOKEN = re.compile(r"[()]|[^ \t()]+")
_LEAF = re.compile(r"\([^\s()]+ +[^ \t()]+ *\)")
_COMMENT = ("*x*", "#")


def _recognises(file: DataFile) -> bool:
    lines = [line.strip() for line in file.sample if not line.startswith(_COMMENT)]
    text = " ".join(lines)
    return mostly(line[0] in "()" for line in lines) and (
        len(_LEAF.findall(text)) > len(text.split()) / 8
    )


def _read(file: DataFile) -> Iterator[Sentence]:
    words: list[str] = []
    tags: list[str] = []
    depth = opened_at = 0
    # The bare tokens since the last opening bracket; None once a child has closed.
    bare: list[str] | None = None
    for number, line in file.lines():
        if not depth and line.startswith(_COMMENT):
            file.notes["comment lines"] += 1
            continue
        for token in _TOKEN.findall(line if line.strip() else ""):
            if token == "(" and len(bare or ()) < 2:
                opened_at = opened_at if depth else number
                depth, bare = depth + 1, []
            elif token == ")" and depth and (bare is None or len(bare) == 2 or not bare):
                if bare and bare[0] == "-NONE-":
                    file.notes["empty elements"] += 1
                elif bare:
                    tags.append(bare[0])
                    words.append(bare[1])
                    file.check_length(opened_at, len(words))
                depth, bare = depth - 1, None
                if not depth and words:
                    yield file.sentence(opened_at, words, tags)
                    words, tags = [], []
                elif not depth:
                    file.notes["trees with no words"] += 1
            elif token not in "()" and bare is not None and len(bare) < 2:
                bare.append(token)
            else:
                raise file.error(
                    number,
                    f"{quoted(token)} is out of place. Check that the brackets balance and that "
                    "each word stands as (TAG word).",
                )
    if depth:
        raise file.error(opened_at, "the tree that starts here is not closed. Add the missing ).")


def _starts(lines: Iterator[str]) -> Iterator[int]:
    depth = 0
    for number, line in enumerate(lines, 1):
        if depth or not line.startswith(_COMMENT):
            depth = max(0, depth + line.count("(") - line.count(")"))
        if not depth:
            yield number


FORMAT = Format(
    "Penn Treebank brackets",
    _recognises,
    lambda file: Layout("words", file.labels or "pos"),
    _read,
    (".mrg", ".ptb"),
    cutting=lambda file: Cutting(starts=_starts),
)
