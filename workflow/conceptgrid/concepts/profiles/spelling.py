"""How words and tokens are spelled in names and in lists."""

import unicodedata

_LONGEST_WORD = 18
_SIGNS = {"\n": "↵", "\r": "↵", "\t": "⇥"}


def visible(word: str) -> str:
    """Spell a token of white space with signs, and leave any other word as it is."""
    return "".join(_SIGNS.get(letter, "␣") for letter in word) if word.isspace() else word


def shortened(word: str) -> str:
    """Make a word visible, and cut it if it is long. A phrase may be twice as long."""
    word = visible(word)
    longest = _LONGEST_WORD * (2 if " " in word else 1)
    return word if len(word) <= longest else f"{word[: longest - 1]}…"


def in_name(word: str) -> str:
    """Spell a word for a name. A lone punctuation mark is quoted, or it would pass for a speck."""
    if len(word) == 1 and unicodedata.category(word)[0] == "P":
        return f"“{word}”"
    return shortened(word)
