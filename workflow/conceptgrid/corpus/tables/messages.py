"""Conversations as files hold them: lists of messages, such a list in a cell, or transcripts."""

import ast
import json
import re
import warnings
from collections.abc import Mapping
from typing import Any

from conceptgrid.corpus.content import Conversation, Turn
from conceptgrid.corpus.quoting import quoted

SYSTEM_FIELDS = ("system", "system_prompt", "system_message")
OPTION_FIELDS = ("tools", "documents", "chat_template_kwargs")

_WRITTEN = re.compile(r"""\s*\[\s*\{.*?['"](role|from)['"]\s*:""", re.DOTALL)
_SPEAKER = re.compile(r"(?:\A\s*+|\n\r?\n)(Human|Assistant):")
# ShareGPT's names, and Gemini's.
_ROLES = {"human": "user", "gpt": "assistant", "model": "assistant"}
_KNOWN = ("system", "developer", "user", "assistant", "tool", "function", "ipython")
_TEXT_PARTS = (None, "text", "input_text", "output_text")
_SHAPE = 'Write each turn as {"role": "user", "content": "..."}.'


class MessageError(Exception):
    """The cause and the mend. Its reader adds the place."""


class Number(str):
    """A JSON number in the file's own spelling. As a word or a label it is that string."""

    __slots__ = ()


def is_conversation(cell: Any) -> bool:
    if isinstance(cell, str):
        return _WRITTEN.match(cell) is not None
    first = cell[0] if isinstance(cell, list) and cell else None
    return isinstance(first, dict) and ("role" in first or {"from", "value"} <= first.keys())


def is_transcript(cell: Any) -> bool:
    """Say whether it has "Human: ..." and "Assistant: ..." turns, parted by blank lines."""
    first = _SPEAKER.match(cell) if isinstance(cell, str) else None
    return first is not None and first[1] == "Human" and "Assistant" in _SPEAKER.findall(cell)


def conversation(row: Mapping[str, Any]) -> Conversation:
    """Return a row's `messages`, with its system prompt and further template arguments."""
    turns = _turns(row["messages"])
    for name in SYSTEM_FIELDS:
        if not (turns and (system := row.get(name))):
            continue
        if not isinstance(system, str):
            raise MessageError(f"its {name!r} is not a text. Write the system prompt as one.")
        if turns[0].role != "system":
            turns = [_turn(0, {"role": "system", "content": system}), *turns]
        elif turns[0].content != system.strip():
            raise MessageError(f"has a system turn, and another prompt in {name!r}. Keep one.")
    options: dict[str, Any] = {}
    for name in OPTION_FIELDS:
        options |= _option(name, row.get(name))
    return Conversation(tuple(turns), _as_json(options))


def calls_tool(message: Mapping[str, Any]) -> bool:
    return bool(message.get("tool_calls") or message.get("function_call"))


def _turns(cell: Any) -> list[Turn]:
    if isinstance(cell, str):
        if _SPEAKER.search(cell) and not cell.lstrip().startswith("["):
            return _transcript(cell)
        cell = _written(cell, "conversation") if cell.strip() else None
    if not isinstance(cell, list | None):
        raise MessageError(f"has no list of turns where a conversation is due. {_SHAPE}")
    return [_turn(number, message) for number, message in enumerate(cell or (), 1)]


def _transcript(cell: str) -> list[Turn]:
    system, *rest = _SPEAKER.split(cell)
    turns = [Turn("system", system.strip())] if system.strip() else []
    for speaker, said in zip(rest[::2], rest[1::2], strict=True):
        turns.append(Turn("user" if speaker == "Human" else "assistant", said.strip()))
    # A bare "Assistant:" at the end asks for a reply.
    return turns[:-1] if turns[-1] == Turn("assistant", "") else turns


def _option(name: str, value: Any) -> dict[str, Any]:
    if isinstance(value, str):
        value = _written(value, f"value of {name!r}") if value.strip() else None
    if not value:
        return {}
    if name == "chat_template_kwargs":
        if not isinstance(value, dict):
            raise MessageError(f"its {name!r} is not an object. Write it as {{...}}, or remove it.")
        return {key: each for key, each in value.items() if each is not None}
    if not (isinstance(value, list) and all(isinstance(each, dict) for each in value)):
        raise MessageError(
            f"its {name!r} is not a list of objects, which a chat template needs. Write it as "
            "one, or give the field another name."
        )
    return {name: value}


def _written(cell: str, what: str) -> Any:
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
            f"{quoted(cell)} is not a whole {what}. Export the data again, as JSON Lines or "
            "Parquet."
        ) from None


def _turn(number: int, message: Any) -> Turn:
    # Parquet gives every message the fields of all the others, as nulls.
    given = message if isinstance(message, dict) else {}
    fields = {name: value for name, value in given.items() if value is not None}
    role = fields.pop("role", None) or fields.pop("from", None)
    if not isinstance(role, str) or not (calls_tool(fields) or given.keys() & {"content", "value"}):
        raise MessageError(f"turn {number} lacks its role or its content. {_SHAPE}")
    role = role.strip().lower()
    if (role := _ROLES.get(role, role)) not in _KNOWN:
        raise MessageError(
            f"turn {number} has the unknown role {quoted(role)}. Use system, user, assistant or "
            "tool."
        )
    content = fields.pop("content" if "content" in fields else "value", "")
    parts = content if isinstance(content, list) else [content]
    text = "".join(_text_of(number, part) for part in parts)
    if text != text.strip():
        fields["content"] = text
    return Turn(role, text.strip(), _as_json(fields))


def _text_of(number: int, part: Any) -> str:
    if isinstance(part, dict) and part.get("type") in _TEXT_PARTS:
        part = part.get("text", part)
    if not isinstance(part, str | None):
        raise MessageError(
            f"turn {number} holds something other than text, such as an image. Remove that part."
        )
    return part or ""


def _as_json(fields: dict[str, Any]) -> str:
    try:
        return json.dumps(_with_numbers(fields), ensure_ascii=False, default=str) if fields else ""
    except (ValueError, TypeError, RecursionError):
        raise MessageError("has a field that JSON cannot hold. Remove that field.") from None


def _with_numbers(value: Any) -> Any:
    if isinstance(value, dict):
        return {key: _with_numbers(each) for key, each in value.items()}
    if isinstance(value, list):
        return [_with_numbers(each) for each in value]
    return json.loads(value) if isinstance(value, Number) else value
