"""A text, a conversation or a record that a user passes in, as the passage that a model reads."""

from collections.abc import Callable, Iterable, Mapping
from typing import Any

from conceptgrid.corpus.content import Content, Pair, Templated, Whole, marked
from conceptgrid.corpus.tables import messages
from conceptgrid.errors import InputError


def each_given(given: Any) -> list[tuple[str, Any]]:
    """List one or several texts, conversations or records, each with what an error calls it."""
    if isinstance(given, str | Mapping) or not isinstance(given, Iterable):
        return [("Text 1", given)]
    # Parquet gives a conversation's messages as an array.
    items = [each.tolist() if hasattr(each, "tolist") else each for each in given]
    if messages.is_conversation(items):
        return [("Text 1", items)]
    return [(f"Text {number}", each) for number, each in enumerate(items, 1)]


def given_content(given: Any, place: str, bare: Callable[[str], Content] = str) -> Content:
    """Read a text, a list of messages, or a record as `inspect --records` prints it.

    `place` is what an error calls it, such as "Text 3". `bare` gives a text its form, where the
    user has not said which it has.
    """
    if isinstance(given, Whole):
        return given
    try:
        match given:
            case str(text):
                return bare(text)
            case [dict(), *_]:
                return messages.conversation({"messages": list(given)})
            case {"messages": [_, *_]}:
                return messages.conversation(given)
            case {"pair": [str(first), str(second)]}:
                return Pair(first.strip(), second.strip())
            case {"text": str(text), "templated": True}:
                return Templated(text)
            case {"text": str(text), "templated": False}:
                return text.strip()
            case {"text": str(text), "templated": None}:
                return marked(text)
            case {"text": str(text)}:
                return bare(text)
    except messages.MessageError as problem:
        raise InputError(f"{place}: {problem}") from None
    raise InputError(
        f'{place} is not a text, a list of messages such as {{"role": "user", "content": "Hi"}}, '
        'or one of the records {"messages": [...]}, {"pair": ["A", "B"]} and {"text": "A"}.'
    )
