"""Finds the word that each of NeuroX's tokens belongs to. Such a token is a word's joined pieces.

NeuroX writes a token for whatever stands between two spaces, until the model's input is full.
Tokens and words are paired in order, and one is passed over only for a known cause.
"""

import re
import unicodedata
from collections import Counter

from conceptgrid.corpus.quoting import quoted
from conceptgrid.errors import InputError
from conceptgrid.exchange.incoming import DROPPED, OTHER_CORPUS

GAP = re.compile("(?:Ġĉ*|▁)*")
"""This matches a token with no pieces, or with only those of spaces and tabs."""
_PIECE_MARK = re.compile(r"##|</w>|@@|[Ġ▁]")
_BYTE_PIECES = re.compile(r"(?:<0x[0-9A-F]{2}>)+")
# Byte-level BPE spells a printable byte as itself, and the others as the characters from 256 on.
_UNPRINTABLE_BYTES = dict(enumerate([*range(33), *range(127, 161), 173], 256))
_UNKNOWN = re.compile(r"\[UNK\]|<unk>")
# What can be a special token; and the replacement character, which BERT's tokenizer deletes.
_SPECIAL = re.compile(r"<[\w/|]+>|\[[\w/]+\]|\ufffd", re.ASCII)
_SHORTEST_CUT_BYTES = 256  # A shorter text fits into any model, so it was not cut.
_MOST_JOINED = 8


def match_tokens(
    place: str, number: int, tokens: list[str], words: list[str], left_out: Counter[str]
) -> dict[int, int]:
    """Map each word's position to its token's index, and count in `left_out` those with none."""
    pairs: dict[int, int] = {}
    at = gaps = 0
    for index, token in enumerate(tokens):
        if GAP.fullmatch(token) and token not in words:
            gaps += 1
            continue
        if _SPECIAL.fullmatch(token) and not any(_spells(token, word) for word in words):
            continue
        while at < len(words) and may_be_dropped(words[at], [token]):
            stripped = not pairs and words[at].isspace()  # From the line, which leaves no gap.
            if not (stripped or gaps):
                break
            left_out[DROPPED] += 1
            at += 1
            if not stripped:
                gaps -= 1
        ahead = words[at : at + _MOST_JOINED]
        spans = (n for n in range(1, len(ahead) + 1) if _spells(token, "".join(ahead[:n])))
        if not (span := next(spans, 0)):
            raise InputError(
                f"{place}: word {at} of sentence {number} (from 0) is {quoted(token)}, but the "
                f"corpus has {quoted(ahead[0]) if ahead else 'no such word'}. {OTHER_CORPUS}"
            )
        if span == 1:
            pairs[at] = index
        else:
            left_out["joined into one token, as around a tab"] += span
        at, gaps = at + span, 0
    rest = words[at:]
    if (
        all(may_be_dropped(word, []) for word in rest)
        and sum(not word.isspace() for word in rest) <= gaps
    ):
        left_out[DROPPED] += len(rest)
    elif len(" ".join(words[: at + 1]).encode()) >= _SHORTEST_CUT_BYTES:
        left_out["past the end of the model's input"] += len(rest)
    else:
        raise InputError(
            f"{place}: sentence {number} (from 0) has {at} words, but {len(words)} in the corpus. "
            + OTHER_CORPUS
        )
    return pairs


def may_be_dropped(word: str, tokens: list[str]) -> bool:
    """Whether the word is invisible or a special token, and none of these tokens is exactly it."""
    if _visible(_SPECIAL.sub("", word)):
        return False
    spellings = (_PIECE_MARK.sub("", each) for token in tokens for each in _spellings(token))
    return all(each.strip(" ").casefold() != word.casefold() for each in spellings)


def _spells(token: str, word: str) -> bool:
    """Whether a token can be this word.

    Tokenizers may lower its case, strip its accents, spell it in bytes, not know it, or take
    special tokens out of it.
    """
    if token == word:
        return True
    *known, last = _UNKNOWN.split(token)
    if known and all(_folded(part) in _folded(word) for part in (*known, last)):
        return True
    forms = {_folded(word), _folded(_SPECIAL.sub("", word) or word)}
    return any(_folded(spelling) in forms for spelling in _spellings(token))


def _spellings(token: str) -> tuple[str, str]:
    token = _BYTE_PIECES.sub(_from_byte_pieces, token)
    as_bytes = token.translate(_UNPRINTABLE_BYTES).encode("latin-1", "replace")
    return token, as_bytes.decode(errors="replace")


def _from_byte_pieces(pieces: re.Match[str]) -> str:
    return bytes.fromhex(re.sub("<0x|>", "", pieces[0])).decode(errors="replace")


def _folded(text: str) -> str:
    """Remove piece marks, case, accents, spaces and control characters."""
    text = re.sub("``|''", '"', _PIECE_MARK.sub("", text))  # As XLNet and ALBERT spell quotes.
    return re.sub("[#@]", "", _visible(unicodedata.normalize("NFKD", text).casefold()))


def _visible(text: str) -> str:
    return "".join(x for x in text if unicodedata.category(x)[0] not in "MCZ")
