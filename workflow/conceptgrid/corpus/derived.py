"""Label sets that need no annotation, so that concepts of any corpus can be aligned."""

from collections.abc import Callable, Sequence

# English endings. A word takes the longest that leaves a stem of three letters.
_SUFFIXES = sorted(
    "able al ance ant ary ate ation ed en ence ent er ers est ful ian ible ic ies ing ion ise ish "
    "ism ist ity ive ize less ly ment ness or ous s ship tion ure y".split(),
    key=len,
    reverse=True,
)


def casing(word: str) -> str | None:
    """None for a word without cased letters."""
    if word.islower():
        return "lower"
    if word[:1].isupper() and word[1:] == word[1:].lower():
        return "title"
    if word.isupper():
        return "upper"
    return None if word.lower() == word.upper() else "mixed"


def suffix(word: str) -> str | None:
    lower = word.lower()
    endings = (s for s in _SUFFIXES if lower.endswith(s) and len(lower) >= len(s) + 3)
    return next((f"-{ending}" for ending in endings), None) if lower.isalpha() else None


def _positions(words: Sequence[str]) -> list[str | None]:
    last = len(words) - 1
    return ["first" if i == 0 else "last" if i == last else "inside" for i in range(len(words))]


# From a sentence's words to their tags. The set `pieces` needs a tokenizer, so it is read from
# the table of words that extraction writes.
DERIVED: dict[str, Callable[[Sequence[str]], list[str | None]]] = {
    "casing": lambda words: [casing(word) for word in words],
    "suffix": lambda words: [suffix(word) for word in words],
    "position": _positions,
}
PIECES = "pieces"
