"""Splits running text into words, and finds keywords in it."""

import re
import unicodedata
from collections.abc import Iterable
from functools import cache

Span = tuple[int, int]

_IDEOGRAPHS = "\u3040-\u30ff\u3400-\u4dbf\u4e00-\u9fff"


@cache
def _marks() -> str:
    """Return the accents, vowel signs and joiners, which `re` leaves out of a word's letters."""
    marks = (chr(code) for code in range(0x300, 0xFE30))
    return "".join(mark for mark in marks if unicodedata.category(mark)[0] == "M") + "\u200c\u200d"


@cache
def _word() -> re.Pattern[str]:
    letter = rf"(?:[^\W_{_IDEOGRAPHS}]|[{_marks()}])"
    return re.compile(
        rf"""
        (?=\S) (?: [A-Za-z]++(?![^\s,;!?])                      # most words, found sooner
        | (?:https?://|www\.)[^\s<>"]*[\w/]
        | <\|\w{{1,30}}\|> | </?\w{{1,30}}> | \[[A-Z]{{3,9}}\]      # a model's special tokens
        | (?<![^\s])-[lr][rcs]b-(?![^\s])                       # Penn brackets
        | (?:[^\W\d_]\.){{2,6}}(?!\w)                             # U.S., e.g.
        | (?:Mrs?|Ms|Dr|Prof|St|Jr|Sr|vs)\.
        | n['’]t\b | ['’](?:s|re|ve|ll|d|m)\b
        | [@\#]?{letter}+?(?=n['’]t\b)
        | [@\#]?{letter}++
          (?:(?:[-@_]|['’](?!(?:s|re|ve|ll|d|m)\b)|(?<=\d)[.,:](?=\d)|\.(?=(?:com|org|net|edu)\b))
             {letter}+)*
        | \.{{2,}} | -{{2,}} | _{{2,}} | `` | ''
        | \S(?:\u200d\S|[{_marks()}\U0001f3fb-\U0001f3ff])* )
        """,
        re.VERBOSE,
    )


def split_words(text: str) -> list[str]:
    """Return words and punctuation marks, with English clitics apart as treebanks have them: do
    n't.
    """
    return _word().findall(text)


def word_spans(text: str) -> list[Span]:
    """Return the start and end, in characters, of each word that `split_words` gives."""
    return [word.span() for word in _word().finditer(text)]


def find_keywords(text: str, keywords: Iterable[str]) -> list[Span]:
    """Return the spans of the keywords as whole words, ignoring case: in "Cat's", but not in
    "catch".
    """
    return [found.span() for found in _keyword_pattern(tuple(keywords)).finditer(text)]


@cache
def _keyword_pattern(keywords: tuple[str, ...]) -> re.Pattern[str]:
    if not keywords:
        return re.compile("(?!)")
    longest_first = sorted(keywords, key=len, reverse=True)
    choices = "|".join(r"\s+".join(map(re.escape, word.split())) for word in longest_first)
    # Not \b, as plain text marks _italics_ with underscores. Nor is "can" a word of "can't".
    letter = rf"[^\W_{_IDEOGRAPHS}]"
    return re.compile(rf"(?<!{letter})(?:{choices})(?!{letter}|[{_marks()}]|['’]t\b)", re.I)
