"""Which passage a record's words are read in, and which of a passage's words are taken."""

from collections.abc import Collection, Iterable
from dataclasses import replace

from conceptgrid.corpus.content import Conversation, opening_end, spelled, start_of
from conceptgrid.corpus.prose.segmenting import split_words
from conceptgrid.corpus.records import Sentence, Within

LONGEST_SECTION, _FEWEST_SECTIONS = 2000, 100


def own(record: Sentence) -> Sentence:
    """Make the record's own content its passage.

    The marker that opens a templated text is no word of it. Like a start token, it has a far longer
    state than any other token, and the same one in every text.
    """
    content = record.content
    start, skipped = start_of(content), 0
    if opening := opening_end(content):
        for word in record.words:
            if (end := spelled(content).index(word, start) + len(word)) > opening:
                break
            start, skipped = end, skipped + 1
    words, tags = record.words[skipped:], record.tags[skipped:]
    return replace(record, words=words, tags=tags, within=Within(content, ((start, len(words)),)))


def alone(record: Sentence) -> Sentence:
    """Take a sentence out of its document, for a task that labels or pairs single sentences."""
    return own(record) if record.within and record.within.passage is not record.content else record


def section_size(records: Iterable[Sentence]) -> int:
    """Return how many words a section of prose has.

    Single sentences would scatter each split over every window, and the model would then read
    the whole corpus for a small sample of it. Little text gets short sections, so that it can
    still be split.
    """
    return min(LONGEST_SECTION, sum(len(each.words) for each in records) // _FEWEST_SECTIONS)


def in_sections(records: Iterable[Sentence], size: int) -> list[Sentence]:
    """Join the consecutive sentences of each document until they have `size` words."""
    runs: list[list[Sentence]] = []
    words = 0
    for record in records:
        if runs and words < size and _same_document(runs[-1][-1], record):
            runs[-1].append(record)
            words += len(record.words)
        else:
            runs.append([record])
            words = len(record.words)
    return [joined(run) if run[1:] else run[0] for run in runs]


def _same_document(one: Sentence, following: Sentence) -> bool:
    if not (one.within and following.within) or one.whole or following.whole:
        return False
    # Equal short texts can be one object, but then neither follows the other.
    follows = following.within.parts[0][0] > one.within.parts[0][0]
    return follows and following.within.passage is one.within.passage


def joined(run: list[Sentence]) -> Sentence:
    """Make one section of some sentences of a document."""
    places = [each.within for each in run if each.within]
    words = tuple(word for each in run for word in each.words)
    within = Within(places[0].passage, tuple(part for each in places for part in each.parts))
    text = " ".join(spelled(each.content) for each in run)
    return replace(run[0], words=words, tags=(None,) * len(words), text=text, within=within)


def is_section(record: Sentence) -> bool:
    """Say whether the record holds several sentences of a document."""
    return not record.whole and record.within is not None and len(record.within.parts) > 1


def sentences_in(record: Sentence) -> list[Sentence]:
    """Return the sentences of a section, or any other record as it is."""
    if not (record.within and is_section(record)):
        return [record]
    sentences, done = [], 0
    for start, count in record.within.parts:
        words, within = record.words[done : done + count], ((start, count),)
        sentences.append(Sentence(words, (), within=Within(record.within.passage, within)))
        done += count
    return sentences


def with_roles(record: Sentence, roles: Collection[str]) -> Sentence:
    """Give a conversation the words of the turns with these roles. They all get its label."""
    conversation = record.whole
    if not isinstance(conversation, Conversation):
        return record
    words: list[str] = []
    parts = []
    for turn, start in zip(conversation.turns, conversation.turn_starts, strict=True):
        if turn.role in roles:
            words += (found := split_words(turn.content))
            parts.append((start, len(found)))
    tags = (record.label,) * len(words)
    return replace(record, words=tuple(words), tags=tags, within=Within(conversation, tuple(parts)))
