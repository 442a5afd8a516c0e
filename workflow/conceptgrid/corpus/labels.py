"""One spelling for a label that spreadsheets and exporters write in several ways."""

import re
import sys
import unicodedata
from collections import Counter
from collections.abc import Container, Iterator
from functools import lru_cache

from conceptgrid.corpus.quoting import quoted

_WHOLE_NUMBER = re.compile(r"(-?[0-9]+)(?:\.0+)?(?:[eE][+-]00)?")
_DECORATION = re.compile(r"^\s*(?:__label__(?=.))?(?:\+(?=[0-9]))?")
CLASS_NAMES = ("pos", "neg", "neu", "positive", "negative", "neutral", "spam", "ham")
_USUAL_LABEL = re.compile(
    r"[-+]?[0-9]+(?:[.,][0-9]+)?|__label__.+|true|false|" + "|".join(CLASS_NAMES), re.IGNORECASE
)
_NO_TAG = re.compile(r"#?N/?A|nan|null|[-*?]", re.I)
_MISSING = re.compile(r"n/?a|nan|null|none|-|\?|_|#[A-Z/0]+[!?]?", re.I)


@lru_cache(maxsize=2**14)
def clean_label(label: str) -> str:
    """Return a label's one spelling: "1" for "1.0", "+1" and " 1", and "true" for "TRUE"."""
    label = _tidy(_DECORATION.sub("", label))
    return label.lower() if label in ("TRUE", "True", "FALSE", "False") else label


@lru_cache(maxsize=2**14)
def clean_tag(tag: str) -> str | None:
    """Return a word's tag, or None where the word is unlabelled."""
    tag = _tidy(tag)
    return None if tag in ("", "_") else sys.intern(tag)


def _tidy(label: str) -> str:
    number = _WHOLE_NUMBER.fullmatch(unicodedata.normalize("NFKC", label.strip()))
    return number[1] if number else unicodedata.normalize("NFC", label.strip())


def looks_like_tag(value: str) -> bool:
    """Say whether a value is spelled as tags usually are, and words seldom: NN, PRP$, B-loc,
    S[dcl].
    """
    return value.isascii() and (
        value.isupper() or re.match(r"[BIES]-\w|\(*[A-Z]+\[[a-z]+\]", value) is not None
    )


def looks_like_label(value: str) -> bool:
    """Say whether a value is one of the usual names of a class: a number, "pos", "__label__x"."""
    return _USUAL_LABEL.fullmatch(_tidy(value)) is not None


def number_in(cell: str) -> int | None:
    cell = clean_label(cell)
    return int(cell) if cell.isdecimal() and len(cell) < 10 else None


def doubts(counts: Counter[str], settled: Container[str | None] = ()) -> Iterator[str]:
    """Yield what `label_map` has to settle before texts with these labels can be learned.

    The labels in `settled` are those that the config itself has named.
    """
    missing = sorted(filter(_MISSING.fullmatch, counts))
    others = counts.keys() - missing
    surely = len(others) > 1 and all(map(looks_like_label, others))
    suspects = [label for label in missing if surely or label.lower() != "none"]
    # On a scale such as -1, 0, 1 it is a class, about as common as the others.
    scale = all(label in ("0", "1") or f"-{label}" in counts or "-" in label for label in others)
    common = 2 * counts["-1"] * len(counts) >= counts.total()
    if counts["-1"] and len(counts) != 2 and not (scale and common and len(counts) > 2):
        suspects.append("-1")
    if counts["-100"] and "100" not in counts:
        suspects.append("-100")
    for label in (label for label in suspects if label not in settled):
        yield (
            f"the label {quoted(label)} looks like a missing value ({counts[label]:,} of "
            f"{counts.total():,} texts). List the labels in `label_map`, with null for those to "
            "leave out, and its own name for each other."
        )
    seen: dict[str, str] = {}
    for label in sorted(counts):
        plain = unicodedata.normalize("NFKC", label).casefold().removesuffix(".")
        # "1,0" can be the labels 1 and 0, or the number 1 with a decimal comma.
        plain = re.sub(r"^(-?[0-9]+),00?$", r"\1", plain)
        other = seen.setdefault(plain, label)
        if other != label and not (label in settled and other in settled):
            yield (
                f"the labels {quoted(other)} and {quoted(label)} look like one class. Spell them "
                "alike, or say in `label_map` which class each is."
            )


def doubtful_tags(counts: Counter[str | None], settled: Container[str | None] = ()) -> list[str]:
    """Return what `label_map` has to settle about words' tags.

    A tag set can have a tag such as `-` or `NA`, but as its commonest it fills the gaps.
    """
    suspects = {tag: tag for tag in ("-1", "-100") if counts[tag] and not counts["-2"]}
    for tag, _ in counts.most_common(1):
        if tag and _NO_TAG.fullmatch(tag) and not counts["+"]:
            suspects[tag] = f"'{tag}'"
    return [
        f"the tag {spelled} usually marks a word with no label. If so, set `label_map: "
        f"{{{spelled}: null}}`; if it is a tag, set `label_map: {{{spelled}: {spelled}}}`."
        for tag, spelled in suspects.items()
        if tag not in settled
    ]
