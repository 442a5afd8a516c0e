"""Frequent runs of words, as further rows of a table of words."""

from collections.abc import Iterator
from dataclasses import replace

import numpy as np

from conceptgrid.corpus.words.filters import Frequency, Phrases
from conceptgrid.corpus.words.places import places_of
from conceptgrid.corpus.words.selection import frequent_enough, within_budget
from conceptgrid.corpus.words.table import Words


def select_units(
    words: Words,
    budget: int | None,
    frequency: Frequency,
    seed: int,
    phrases: Phrases | None,
    together: int = 1,
) -> Words:
    """Return what is clustered: the words within the budget that pass the filter, and any phrases.

    A phrase may hold words that the filter drops. It has its own minimum, and the filter's maximum
    and cap apply to it as to a word.
    """
    words = words.take(within_budget(words, budget, seed, together))
    kept_words = frequent_enough(words.word, frequency, seed)
    if phrases is None:
        return words.take(kept_words)
    units = with_phrases(words, phrases)
    assert units.length is not None
    single, longer = np.flatnonzero(units.length == 1), np.flatnonzero(units.length > 1)
    often = Frequency(max=frequency.max, cap=frequency.cap)
    kept_phrases = frequent_enough(units.take(longer).word, often, seed)
    return units.take(np.union1d(single[kept_words], longer[kept_phrases]))


def with_phrases(words: Words, phrases: Phrases | None) -> Words:
    """Return the words and their frequent phrases, by start and then length.

    A phrase is spelled with spaces, and has the tag that all its words share, or none.
    """
    if phrases is None:
        return words
    found = list(_frequent_starts(words, phrases))
    starts = np.concatenate(found)
    lengths = np.repeat(np.arange(1, len(found) + 1), [len(each) for each in found])
    order = np.lexsort((lengths, starts))
    starts, lengths = starts[order], lengths[order]
    spellings: dict[str, str] = {}  # So that the occurrences of a phrase share one string.
    spelled, tags = [], []
    for start, stop in zip(starts.tolist(), (starts + lengths).tolist(), strict=True):
        spelling = " ".join(words.word[start:stop])
        spelled.append(spellings.setdefault(spelling, spelling))
        if words.tag is not None:
            tags.append(words.tag[start] if len(set(words.tag[start:stop])) == 1 else None)
    tag = None if words.tag is None else tags
    spans = words.spans and replace(
        words.spans.take(starts), end=words.spans.end[starts + lengths - 1]
    )
    return Words(words.sentence[starts], words.position[starts], spelled, tag, lengths, spans)


def _frequent_starts(words: Words, phrases: Phrases) -> Iterator[np.ndarray]:
    """Yield, for each length from 1, the rows at which a phrase of that length starts.

    A frequent phrase begins with a frequent shorter one, so only those are extended, and no rare
    phrase is ever spelled out.
    """
    numbers: dict[str, int] = {}
    types = np.array([numbers.setdefault(word, len(numbers)) for word in words.word], np.int64)
    # Imported vectors may leave out words, and no phrase spans such a gap.
    follows = (np.diff(words.sentence) == 0) & (np.diff(words.position) == 1)
    if words.spans:  # Nor does one run on into the next sentence or turn of its passage.
        follows &= ~places_of(words.spans).opens_sentence[1:]
    has_next = np.append(follows, False)
    starts, kinds = np.arange(len(words)), types
    yield starts
    for length in range(2, phrases.longest + 1):
        fits = has_next[starts + length - 2]
        starts = starts[fits]
        extended = kinds[fits] * len(numbers) + types[starts + length - 1]
        _, kinds, counts = np.unique(extended, return_inverse=True, return_counts=True)
        frequent = counts[kinds] >= phrases.min
        starts, kinds = starts[frequent], kinds[frequent]
        yield starts
