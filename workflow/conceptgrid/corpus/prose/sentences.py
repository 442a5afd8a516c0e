"""Splits a paragraph into sentences by rule, with no model to download."""

import re
import unicodedata
from collections.abc import Iterator

STOPS = ".!?…。！？｡।॥؟۔։።፧။។"

# German quotes as „so“ or »so«, and French as « so », or with a dash before the speaker's words.
_END = re.compile(
    r"""(?<![.!?…])[.!?…]++(?:["'”’»“«)\]_]|\s»(?=\s))*+\s++"""
    r"""(?=(?:[«\u2013—]\s)?["'“‘«„»(\[_¿¡]{0,3}([^\W\d_]))"""
)
# Titles, initials and dotted abbreviations, after which a capital starts no sentence.
_ABBREVIATION = re.compile(
    r"(?<![^\W_])(?:Mrs?|Ms|Messrs|Mme|Mlle|Dr|Prof|Rev|Hon|St|Mt|Capt|Col|Gen|Gov|Sen|Lt|Sgt|Jr|Sr"
    r"|Sra|Srta|Dra|Dott|Nr|bzw|vgl|sog|ca|vs|cf|viz|Fig|Vol|z"
    r"|[A-HJ-Z]|(?:[A-Za-z]\.)+[A-Za-z])$"
)
# German writes ordinals with a full stop: "am 3. Mai", "im 19. Jahrhundert".
_ORDINAL = re.compile(r"\b(?:(?<!I )[Aa]m|[Ii]m|[Vv]om|[Zz]u[mr]|[Dd]e[mnrs]|[Dd]as) [0-9]{1,2}$")
_LATIN = re.compile(r"[A-Za-zÀ-ʯḀ-ỿ]")
_NOT_LATIN = re.compile(r"[^\W\d_\x00-ʯḀ-ỿ]")
_OTHER_STOP = re.compile(f"[{STOPS[4:]}]")
# The scripts for which ICU has rules of its own: the Greek question mark, Russian abbreviations.
_LOCALES = {"el": re.compile("[Ͱ-Ͽἀ-῿]"), "ru@ss=standard": re.compile("[Ѐ-ӿ]")}
_OPENERS = "「『（《〈【“‘("


def split_sentences(paragraph: str) -> list[str]:
    """Return the sentences, without the white space between them. No character is changed."""
    by_unicode = not paragraph.isascii() and (
        _OTHER_STOP.search(paragraph)
        or len(_NOT_LATIN.findall(paragraph)) > len(_LATIN.findall(paragraph))
    )
    sentences = []
    start = 0
    for end in [*(_unicode_ends if by_unicode else _english_ends)(paragraph), len(paragraph)]:
        if sentence := paragraph[start:end].strip():
            sentences.append(sentence)
        start = end
    return sentences


def _english_ends(paragraph: str) -> Iterator[int]:
    """Yield the place after each full stop, ! or ? that is followed by a capital."""
    for end in _END.finditer(paragraph):
        if not (end[1].islower() or _is_abbreviation(paragraph, end.start())):
            yield end.end()


def _is_abbreviation(text: str, stop: int) -> bool:
    before = (max(0, stop - 8), stop)
    return text[stop] == "." and any(x.search(text, *before) for x in (_ABBREVIATION, _ORDINAL))


def _unicode_ends(paragraph: str) -> Iterator[int]:
    """Yield where ICU's rules end a sentence, except after an initial or before the quoting
    particle.
    """
    from icu4py.breakers import SentenceBreaker

    own = (name for name, x in _LOCALES.items() if 2 * len(x.findall(paragraph)) > len(paragraph))
    end = 0
    for piece in SentenceBreaker(paragraph, next(own, "und")):
        end += len(piece)
        last = "".join(piece.rsplit(None, 1)[-1:])
        # ICU takes the Burmese comma for a full stop.
        if not last or last[-1] == "၊" or _is_initial(last):
            continue
        if _is_abbreviation(last, len(last) - 1):
            continue
        if piece[-1] in "」』" and paragraph.startswith(("と", "って"), end):
            continue
        # With no space after the stop, ICU leaves the next sentence's opening quote behind.
        unspaced = any(stop in last for stop in "。！？")
        yield end - (len(piece) - len(piece.rstrip(_OPENERS)) if unspaced else 0)


def _is_initial(word: str) -> bool:
    """Say whether it is one letter and a full stop. In Korean or Chinese, one is a whole word."""
    letters = [x for x in word[-8:].removesuffix(".").rpartition(".")[2] if x.isalnum()]
    if not word.endswith(".") or len(letters) != 1 or not letters[0].isalpha():
        return False
    return not letters[0].islower() and unicodedata.east_asian_width(letters[0]) != "W"
