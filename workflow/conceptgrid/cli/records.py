"""Reads the passages that a user gives to a command, as sentences or as lines of JSON."""

import json

from conceptgrid.corpus.content import Content, Pair, Templated, like, marked
from conceptgrid.errors import InputError


def in_form(text: str, forms: tuple[str, ...]) -> Content:
    """Put a text in the probe's form. A generation prompt keeps the line break that ends it."""
    content = like(text, forms)
    return content.strip() if isinstance(content, str) else content


def read_record(number: int, line: str, forms: tuple[str, ...]) -> Content:
    """Read a line as `inspect --records` prints it. A bare `text` takes one of the `forms`."""
    from conceptgrid.corpus.tables import messages

    try:
        match json.loads(line):
            case {"messages": [_, *_]} as row:
                return messages.conversation(row)
            case {"pair": [str(first), str(second)]}:
                return Pair(first.strip(), second.strip())
            case {"text": str(text), "templated": True}:
                return Templated(text)
            case {"text": str(text), "templated": False}:
                return text.strip()
            case {"text": str(text), "templated": None}:
                return marked(text)
            case {"text": str(text)}:
                return in_form(text, forms)
    except messages.MessageError as problem:
        raise InputError(f"Record {number}: {problem}") from None
    except ValueError:
        pass
    raise InputError(
        f'Record {number} is not one of {{"messages": [...]}}, {{"pair": ["A", "B"]}} and '
        '{"text": "A"}. Write one a line, as `conceptgrid inspect --records` does.'
    )
