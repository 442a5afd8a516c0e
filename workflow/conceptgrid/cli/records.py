"""Reads the passages that a user gives to a command, as sentences or as lines of JSON."""

import json
from functools import partial

from conceptgrid.corpus.content import Content, like
from conceptgrid.errors import InputError


def in_form(text: str, forms: tuple[str, ...]) -> Content:
    """Put a text in the probe's form. A generation prompt keeps the line break that ends it."""
    content = like(text, forms)
    return content.strip() if isinstance(content, str) else content


def read_record(number: int, line: str, forms: tuple[str, ...]) -> Content:
    """Read a line as `inspect --records` prints it. A bare `text` takes one of the `forms`."""
    from conceptgrid.corpus.given import given_content

    try:
        record = json.loads(line)
    except ValueError:
        record = None
    if not isinstance(record, dict | list):
        raise InputError(
            f'Record {number} is not one of {{"messages": [...]}}, {{"pair": ["A", "B"]}} and '
            '{"text": "A"}. Write one a line, as `conceptgrid inspect --records` does.'
        )
    return given_content(record, f"Record {number}", partial(in_form, forms=forms))
