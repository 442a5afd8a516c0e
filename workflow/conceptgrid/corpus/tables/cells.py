"""What the cells of a table's column look like: texts, classes, measures, names or tags."""

import re
from contextlib import suppress
from typing import Any

from conceptgrid.corpus.files.datafile import mostly, split_at_spaces
from conceptgrid.corpus.labels import looks_like_label
from conceptgrid.corpus.tables import messages

_MOST_CLASSES = 50


def tags_each_word(pairs: list[tuple[Any, Any]]) -> bool:
    """Say whether the labels are as many words as their texts, however long those are."""
    lengths = [
        (len(split_at_spaces(text)), len(split_at_spaces(tags) if isinstance(tags, str) else tags))
        for text, tags in pairs
        if isinstance(text, str) and isinstance(tags, str | list) and tags
    ]
    equal = [words for words, tags in lengths if words == tags]
    share, longest = (0.5, 1) if any(isinstance(tags, list) for _, tags in pairs) else (0.9, 2)
    return len(equal) >= share * len(lengths) and max(equal, default=0) > longest


def is_text(value: Any) -> bool:
    """Say whether a cell has two words or a run of ideographs. A date or an address has neither."""
    pattern = r"[^\W\d_]\W{0,2} [^\W\d_]|[\u3040-\u9fff]{6}"
    return isinstance(value, str) and re.search(pattern, value) is not None


def are_few(column: list[Any]) -> bool:
    return len(set(map(str, column))) <= min(_MOST_CLASSES, max(10, len(column) / 2))


def are_measures(column: list[Any]) -> bool:
    """Say whether it holds many fractions, as a confidence does."""
    fractions = {str(cell) for cell in column if re.fullmatch(r"-?[0-9]*\.[0-9]+", str(cell))}
    return len(fractions) > 10


def are_classes(column: list[Any]) -> bool:
    """Say whether it holds a few values such as 0 and 1, true and false, or yes and no."""
    values = {str(cell).lower() for cell in column}
    return 2 <= len(values) <= 5 and all(looks_like_label(x) or x in ("yes", "no") for x in values)


def are_names(column: list[Any]) -> bool:
    return mostly(isinstance(cell, str) and re.fullmatch(r"[!-~]+", cell) for cell in column)


def holds(whole: Any, part: Any) -> bool:
    """Say whether the part is the whole text, or a turn of the conversation."""
    if isinstance(whole, str) and messages.is_conversation(whole):
        with suppress(messages.MessageError):
            whole = [turn.message() for turn in messages.conversation({"messages": whole}).turns]
    turns = whole if isinstance(whole, list) else [{"content": whole}]
    cells = (cell for turn in turns if isinstance(turn, dict) for cell in turn.values())
    return any(isinstance(cell, str) and str(part).strip() == cell.strip() for cell in cells)
