"""Where the turns and the sentences of running text start."""

import re
from itertools import pairwise
from typing import NamedTuple

import numpy as np

from conceptgrid.corpus.content import Conversation, Pair, Passage, Presplit, spelled
from conceptgrid.corpus.prose.sentences import split_sentences
from conceptgrid.corpus.words.table import Spans

# A line that starts in lower case goes on with the one before it.
_PARAGRAPH = re.compile(r"\S(?:[^\n]|\n(?=[a-z]))*")


class Places(NamedTuple):
    """Each of these is (rows,)."""

    turn: np.ndarray
    """The number of the row's turn in its passage."""
    opens_turn: np.ndarray
    opens_sentence: np.ndarray


def places_of(spans: Spans) -> Places:
    """Return each row's turn, whether it opens that turn, and whether it opens a sentence."""
    turns = np.zeros(len(spans.start), np.int64)
    opens_turn, opens_sentence = np.zeros((2, len(turns)), bool)
    for first, stop in pairwise(spans.bounds.tolist()):
        passage, starts = spans.passages[int(spans.passage[first])], spans.start[first:stop]
        turn_starts, sentence_starts = _turn_starts(passage), _sentence_starts(passage)
        turns[first:stop] = np.searchsorted(turn_starts, starts, side="right")
        opens_turn[first:stop] = np.isin(starts, turn_starts)
        opens_sentence[first:stop] = np.isin(starts, turn_starts + sentence_starts)
    return Places(turns, opens_turn, opens_sentence)


def _turn_starts(passage: Passage) -> list[int]:
    """Return where each turn starts. A pair has two turns, and a plain text has one."""
    if isinstance(passage, Conversation):
        return passage.turn_starts
    if isinstance(passage, Pair):
        return [_indent(passage.first), len(passage.first) + 1 + _indent(passage.second)]
    return [_indent(spelled(passage))]


def _indent(text: str) -> int:
    return len(text) - len(text.lstrip())


def _sentence_starts(passage: Passage) -> list[int]:
    if isinstance(passage, Presplit):
        return []
    text, starts = spelled(passage), []
    for paragraph in _PARAGRAPH.finditer(text):
        at = paragraph.start()
        for sentence in split_sentences(paragraph[0]):
            starts.append(at := text.index(sentence, at))
            at += len(sentence)
    return starts
