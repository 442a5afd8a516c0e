"""One sentence a line, with each tag joined to its word: word/TAG or word|POS|supertag."""

from collections.abc import Iterator

from conceptgrid.corpus.datafile import DataFile, Format, Layout, mostly, split_at_spaces
from conceptgrid.corpus.formats.ccgbank import label_set
from conceptgrid.corpus.labels import looks_like_tag
from conceptgrid.corpus.records import Sentence


def _tokens(file: DataFile) -> list[str]:
    lines = (split_at_spaces(line) for line in file.sample[:200])
    return [token for tokens in lines if tokens[0] != "#" for token in tokens[:200]]


def _separator(file: DataFile) -> str | None:
    """What joins a word to its tag: the slash, or the underscore or bar that some taggers use."""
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


def _read(file: DataFile, separator: str, form: str, column: int) -> Iterator[Sentence]:
    joins = form.count(separator)
    for number, line in file.lines():
        if not line.strip():
            continue
        tokens = split_at_spaces(line)
        # The word # carries a tag, so a bare one starts a comment.
        if not tokens[0].strip("#"):
            file.notes["comment lines"] += 1
            continue
        file.check_length(number, len(tokens))
        rows = [token.rsplit(separator, joins) for token in tokens]
        for token, row in zip(tokens, rows, strict=True):
            if len(row) <= joins or not all(row):
                raise file.error(
                    number, f"{token[:40]!r} is not {form}. Complete it, with _ for a missing tag."
                )
        yield file.sentence(number, [row[0] for row in rows], [row[column] for row in rows])


def _read_word_tag(file: DataFile) -> Iterator[Sentence]:
    separator = _separator(file) or "/"
    return _read(file, separator, f"word{separator}TAG", 1)


def _read_supertagged(file: DataFile) -> Iterator[Sentence]:
    return _read(file, "|", "word|POS|supertag", 1 if label_set(file).labels == "pos" else 2)


WORD_TAG = Format(
    "word/TAG",
    lambda file: _separator(file) is not None,
    lambda file: Layout("words", file.labels or "tags"),
    _read_word_tag,
)
SUPERTAGGED = Format(
    "word|POS|supertag",
    lambda file: mostly((token.count("|") >= 2 for token in _tokens(file)), 0.7),
    label_set,
    _read_supertagged,
    (".stagged",),
)
