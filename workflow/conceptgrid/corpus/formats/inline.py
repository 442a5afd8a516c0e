"""One sentence a line, with each tag joined to its word: word/TAG or word|POS|supertag."""

from collections.abc import Iterator
from itertools import chain

from conceptgrid.corpus.files.blocks import Cutting, after_blank_lines
from conceptgrid.corpus.files.datafile import (
    DataFile,
    Format,
    Layout,
    mostly,
    once,
    split_at_spaces,
)
from conceptgrid.corpus.formats.ccgbank import label_set
from conceptgrid.corpus.labels import looks_like_tag
from conceptgrid.corpus.quoting import quoted
from conceptgrid.corpus.records import Sentence
from conceptgrid.corpus.tables.fields import column_number


def _tokens(file: DataFile) -> list[str]:
    lines = (split_at_spaces(line) for line in file.sample[:200])
    return [token for tokens in lines if tokens[0] != "#" for token in tokens[:200]]


@once
def _separator(file: DataFile) -> str | None:
    """Return what joins a word to its tag: the slash, or the underscore or bar that some taggers
    use.
    """
    tokens = _tokens(file)
    for separator in "/_|":
        pairs = [token.rpartition(separator) for token in tokens]
        tags = [tag for word, _, tag in pairs if word and tag and not word.endswith(":/")]
        if len(tags) > 0.7 * len(tokens) and (
            (separator == "/" and len(tokens) > len(file.sample[:200]))
            or mostly(map(looks_like_tag, tags), 0.5)
        ):
            return separator
    return None


@once
def _is_vertical(file: DataFile) -> bool:
    """Say whether it has one word a line, so that it is the blank lines that end sentences."""
    lines = [tokens for tokens in map(split_at_spaces, file.sample) if tokens[0].strip("#")]
    return file.has_blocks and len(lines) > 3 and all(len(tokens) == 1 for tokens in lines)


def _cutting(file: DataFile, *form: object) -> Cutting:
    return Cutting([_is_vertical(file), form], after_blank_lines if _is_vertical(file) else None)


def _word_tag_cutting(file: DataFile) -> Cutting:
    separator = _separator(file) or "/"
    return _cutting(file, separator, _tags_per_word(file, separator))


def _read(file: DataFile, separator: str, form: str, column: int) -> Iterator[Sentence]:
    joins = form.count(separator)
    vertical = _is_vertical(file)
    rows: list[list[str]] = []
    for number, line in chain(file.lines(), [(0, "")]):
        tokens = split_at_spaces(line) if line.strip() else []
        # The word # carries a tag, so a bare one starts a comment.
        if tokens and not tokens[0].strip("#"):
            file.notes["comment lines"] += 1
            continue
        file.check_length(number, len(rows) + len(tokens))
        for token in tokens:
            row = token.rsplit(separator, joins)
            if separator == "_" and joins == 1 and token.endswith("__"):
                row = [token[:-2], "_"]
            if len(row) <= joins or not all(row):
                raise file.error(
                    number, f"{quoted(token)} is not {form}. Complete it, with _ for a missing tag."
                )
            rows.append(row)
        if rows and not (vertical and tokens):
            yield file.sentence(number, [row[0] for row in rows], [row[column] for row in rows])
            rows = []


@once
def _tags_per_word(file: DataFile, separator: str) -> int:
    """Count the tags of a word: two for Tom/NNP/B-PER, but one for 1/2/CD."""
    rows = [token.split(separator) for token in _tokens(file)]
    longer = [row for row in rows if len(row) > 2 and any(map(looks_like_tag, row[1:-1]))]
    if len(longer) > 3 and mostly(len(row) > 2 for row in rows) and len(longer) > len(rows) / 2:
        count = min(len(row) for row in longer)
        if mostly((len(row) == count for row in rows), 0.8):
            return count - 1
    if len(longer) >= max(10, 0.15 * len(rows)):
        raise file.error(
            None,
            f"it is unclear where the word ends in {quoted(separator.join(longer[0]))}. Join words "
            "and tags with a character that no tag holds: /, _ or |.",
        )
    return 1


def _read_word_tag(file: DataFile) -> Iterator[Sentence]:
    separator = _separator(file) or "/"
    count = _tags_per_word(file, separator)
    form = "word" + f"{separator}TAG" * count
    column = column_number(file.labels, count + 1) if file.labels and count > 1 else count
    if not column:
        raise file.error(None, f"is {form}. Give `labels` as a number from 2 to {count + 1}.")
    return _read(file, separator, form, column)


def _read_supertagged(file: DataFile) -> Iterator[Sentence]:
    return _read(file, "|", "word|POS|supertag", 1 if label_set(file).labels == "pos" else 2)


WORD_TAG = Format(
    "word/TAG",
    lambda file: _separator(file) is not None,
    lambda file: Layout("words", file.labels or "tags"),
    _read_word_tag,
    cutting=_word_tag_cutting,
)
SUPERTAGGED = Format(
    "word|POS|supertag",
    lambda file: mostly((token.count("|") >= 2 for token in _tokens(file)), 0.7),
    label_set,
    _read_supertagged,
    (".stagged",),
    cutting=_cutting,
)
