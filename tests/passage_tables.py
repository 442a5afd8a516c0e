"""Tables of rows for some texts, pairs or conversations."""

from conceptgrid.corpus.content import read_part
from conceptgrid.corpus.passages import own, with_roles
from conceptgrid.corpus.prose.segmenting import split_words
from conceptgrid.corpus.records import Sentence
from conceptgrid.corpus.words.table import Words


def table(contents, labels=None, roles=None):
    records = []
    for content, label in zip(contents, labels or "ab" * len(contents), strict=False):
        words = tuple(split_words(read_part(content)))
        text, whole = (content, None) if isinstance(content, str) else (None, content)
        records.append(own(Sentence(words, (label,) * len(words), text, whole=whole)))
    return Words.of([with_roles(each, roles) for each in records] if roles else records)
