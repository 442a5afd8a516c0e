"""Conversations as files hold them: lists of messages, or such a list spelled out in a cell."""

import ast
import json
import re
import warnings
from typing import Any

_WRITTEN = re.compile(r"""\s*\[\s*\{.*?['"](role|from)['"]\s*:""", re.DOTALL)
_MARKER = re.compile(r"<[|\uff5c][\w\u2581]+[|\uff5c]>|\[/INST\]|<start_of_turn>")
# ShareGPT's names, and Gemini's.
_ROLES = {"human": "user", "gpt": "assistant", "model": "assistant"}
_KNOWN = ("system", "developer", "user", "assistant", "tool", "function", "ipython")
_SHAPE = 'Write each turn as {"role": "user", "content": "..."}.'


class MessageError(Exception):
    """The cause and the mend. Its reader adds the place."""


def is_conversation(cell: Any) -> bool:
    if isinstance(cell, str):
        return _WRITTEN.match(cell) is not None
    first = cell[0] if isinstance(cell, list) and cell else None
    return isinstance(first, dict) and ("role" in first or {"from", "value"} <= first.keys())


def has_markers(text: str) -> bool:
    """Whether a chat template seems to have been applied to it."""
    return _MARKER.search(text) is not None


def parse(cell: Any) -> list[tuple[str, str]]:
    """Each turn's role and content."""
    if isinstance(cell, str):
        cell = _written(cell) if cell.strip() else None
    if not isinstance(cell, list | None):
        raise MessageError(f"has no list of turns where a conversation is due. {_SHAPE}")
    return [_turn(number, message) for number, message in enumerate(cell or (), 1)]


def _written(cell: str) -> Any:
    try:
        return json.loads(cell, strict=False)
    except (ValueError, RecursionError):
        pass
    try:
        with warnings.catch_warnings(action="ignore"):
            # NumPy has a line break in place of the comma.
            return ast.literal_eval(re.sub(r"\}\n\s*\{", "}, {", cell.strip()))
    except (ValueError, TypeError, SyntaxError, RecursionError, MemoryError):
        raise MessageError(
            f"{cell[:40]!r} is not a whole conversation like those around it. Export the data "
            "again, as JSON Lines or Parquet."
        ) from None


def _turn(number: int, message: Any) -> tuple[str, str]:
    given = message if isinstance(message, dict) else {}
    role, key = given.get("role") or given.get("from"), "content" if "content" in given else "value"
    if given.get("tool_calls") or given.get("function_call"):
        raise MessageError(
            f"turn {number} calls a tool, which is not read. Write the call into its content, or "
            "save the text with the template applied and set `templated: true`."
        )
    if not isinstance(role, str) or key not in given:
        raise MessageError(f"turn {number} lacks its role or its content. {_SHAPE}")
    role = role.strip().lower()
    if (role := _ROLES.get(role, role)) not in _KNOWN:
        raise MessageError(
            f"turn {number} has the unknown role {role!r}. Use system, user, assistant or tool."
        )
    parts = given[key] if isinstance(given[key], list) else [given[key]]
    texts = [part.get("text", part) if isinstance(part, dict) else part or "" for part in parts]
    if not all(isinstance(text, str) for text in texts):
        raise MessageError(
            f"turn {number} holds something other than text, such as an image. Remove that part."
        )
    return role, "".join(texts)
