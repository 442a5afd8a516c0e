"""One spelling for a label that spreadsheets and exporters write in several ways."""

import re
import sys
import unicodedata
from functools import lru_cache

_WHOLE_NUMBER = re.compile(r"(-?[0-9]+)(?:\.0+|,00?)?(?:[eE][+-]00)?")
_DECORATION = re.compile(r"^\s*(?:__label__(?=.))?(?:\+(?=[0-9]))?")
_USUAL_LABEL = re.compile(
    r"[-+]?[0-9]+(?:[.,][0-9]+)?|__label__.+"
    r"|pos|neg|neu|positive|negative|neutral|true|false|spam|ham",
    re.IGNORECASE,
)


@lru_cache(maxsize=2**14)
def clean_label(label: str) -> str:
    """Gives "1" for "1.0", "+1" and " 1", and "true" for "TRUE"."""
    label = _tidy(_DECORATION.sub("", label))
    return label.lower() if label in ("TRUE", "True", "FALSE", "False") else label


@lru_cache(maxsize=2**14)
def clean_tag(tag: str) -> str | None:
    """A word's tag, or None where the word is unlabelled."""
    tag = _tidy(tag)
    return None if tag in ("", "_") else sys.intern(tag)


def _tidy(label: str) -> str:
    number = _WHOLE_NUMBER.fullmatch(unicodedata.normalize("NFKC", label.strip()))
    return number[1] if number else unicodedata.normalize("NFC", label.strip())


def looks_like_tag(value: str) -> bool:
    """Whether a value is spelled as tags usually are, and words seldom: NN, PRP$, B-loc, S[dcl]."""
    return value.isascii() and (
        value.isupper() or re.match(r"[BIES]-\w|\(*[A-Z]+\[[a-z]+\]", value) is not None
    )


def looks_like_label(value: str) -> bool:
    """Whether a value is one of the usual names of a class: a number, "pos", "__label__x"."""
    return _USUAL_LABEL.fullmatch(_tidy(value)) is not None
