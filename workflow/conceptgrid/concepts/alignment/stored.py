"""The files in an alignment's folder, and the tagged words that it is made from."""

from collections.abc import Iterable
from dataclasses import replace
from pathlib import Path

from conceptgrid.activations.stored import WORDS_FILE
from conceptgrid.corpus.words.stored import read_words, words_in
from conceptgrid.corpus.words.table import Words
from conceptgrid.store.parquet import read_columns

SCORES_FILE, CONCEPTS_FILE = "scores.json", "concepts.json"
# These exist only for phrases, or for labels of whole texts. Each fills the table of its name.
DETAIL_FILES = {"phrases": "phrases.json", "polarity": "polarity.json"}
# These exist only with an index: each concept's members by tag, and by source.
TAGS_FILE, SOURCES_FILE = "tags.json", "sources.json"


def read_tagged_words(path: Path) -> Words:
    """Read a table of words; or an extraction's words, tagged with their numbers of pieces."""
    if not path.is_dir():
        return read_words(path)
    table, _ = read_columns(path / WORDS_FILE, "words")
    return replace(words_in(table), tag=piece_tags(table["pieces"].to_pylist()))


def piece_tags(counts: Iterable[int]) -> list[str | None]:
    return [str(count) if count < 4 else "4+" for count in counts]
