"""A conversation as a chat template spells it, and where in that text its turns lie.

Marks, in characters that Unicode keeps for a program's own use, show where a template puts what.
"""

import re
from collections.abc import Sequence
from datetime import date
from os.path import commonprefix
from typing import Any, NamedTuple

import numpy as np

from conceptgrid.corpus.content import Conversation
from conceptgrid.corpus.prose.segmenting import Span
from conceptgrid.errors import InputError

Message = dict[str, Any]

# Some templates print today's date, and features must not change overnight. Llama 3.1 prints this.
_TODAY, _NOW = date(2024, 7, 26), re.compile(r"""strftime_now\(\s*(['"])(.*?)\1\s*\)""")
_SPECIAL, _END, _ENDS = "\ufdd0", "\ufdd1{}\ufdd1", re.compile("\ufdd1([0-9]+)\ufdd1")


class SpelledChat(NamedTuple):
    """The text that a chat template makes of a conversation."""

    text: str
    literal: list[int]
    """Where a message spells out a special token, which stays ordinary characters."""


class Template:
    """The chat template of a tokenizer. `options` are further arguments of it, such as `tools`."""

    def __init__(self, tokenizer: Any) -> None:
        self._tokenizer = tokenizer
        special = (x.content for x in tokenizer.added_tokens_decoder.values() if x.special)
        self._special = re.compile(f"(?={'|'.join(map(re.escape, special)) or '(?!)'})")

    def spell(self, messages: Sequence[Message], options: dict[str, Any]) -> SpelledChat:
        """Return the text of `apply_chat_template`. A prompt gets the generation prompt."""
        guarded = self._guarded(messages, _SPECIAL)
        text, *rest = self.apply(guarded, self._guarded(options, _SPECIAL)).split(_SPECIAL)
        literal = []
        for following in rest:
            literal.append(len(text))
            text += following
        return SpelledChat(text, literal)

    def ends(
        self, messages: Sequence[Message], options: dict[str, Any], text: str
    ) -> dict[int, int]:
        """Return where each message's content ends in `text`, if the template prints it at all."""
        marked = self._guarded(messages, "")
        for number, message in enumerate(marked):
            if (content := message["content"]) or "tool_calls" not in message:
                words = content.rstrip()
                message["content"] = words + _END.format(number) + content[len(words) :]
        spelled, *rest = _ENDS.split(self.apply(marked, self._guarded(options, "")))
        ends = {}
        for mark, following in zip(rest[::2], rest[1::2], strict=True):
            ends[int(mark)] = len(spelled)
            spelled += following
        if spelled == text:
            return ends
        # A mark has changed what the template does, as when it trims a content that it has edited.
        same = len(commonprefix([spelled, text]))  # noqa: RUF071
        shift = len(text) - len(spelled)
        return {n: end if end <= same else max(same, end + shift) for n, end in ends.items()}

    def apply(
        self, messages: Sequence[Message], options: dict[str, Any], prompting: bool = True
    ) -> str:
        try:
            template = self._tokenizer.get_chat_template(None, options.get("tools"))
            return self._tokenizer.apply_chat_template(
                list(messages),
                chat_template=_NOW.sub(lambda now: repr(_TODAY.strftime(now[2])), template),
                tokenize=False,
                add_generation_prompt=prompting and messages[-1]["role"] != "assistant",
                **options,
            )
        except Exception as error:  # A template is a program, and can fail in any way.
            raise self.refusal(messages, str(error).strip().rstrip(".")[:200]) from None

    def refusal(self, messages: Sequence[Message], cause: str) -> InputError:
        asked = next((each for each in messages if each["role"] == "user"), messages[0])["content"]
        asked = _ENDS.sub("", asked).replace(_SPECIAL, "")
        roles = ", ".join(each["role"] for each in messages[:8]) + (", ..." if messages[8:] else "")
        return InputError(
            f"The chat template of {self._tokenizer.name_or_path!r} does not take the conversation "
            f"with {asked[:40]!r}, whose roles are {roles}: {cause}. Change its turns, such as by "
            "joining a system prompt to the user's, or choose another model."
        )

    def _guarded(self, value: Any, mark: str) -> Any:
        """Return a copy in which `mark` precedes every special token that a string spells out."""
        if isinstance(value, str):
            value = _without_marks(value)
            return self._special.sub(mark, value) if mark else value
        if isinstance(value, dict):
            return {self._guarded(k, mark): self._guarded(v, mark) for k, v in value.items()}
        if isinstance(value, list | tuple):
            return [self._guarded(each, mark) for each in value]
        return value


def places_in(
    conversation: Conversation, text: str, ends: dict[int, int], spans: Sequence[Span]
) -> np.ndarray:
    """Return the (spans, 2) characters of the conversation at spans of its template's `text`.

    `ends` says where in `text` each turn ends. A span of the template's own characters is empty.
    """
    written, own = [np.zeros(0, np.int64)], [np.zeros(0, np.int64)]
    starts, after = conversation.turn_starts, 0
    for number, end in sorted(ends.items(), key=lambda item: item[1]):
        content = _without_marks(conversation.turns[number].content)
        there, here = _shared_ending(text[after:end], content)
        written.append(after + there)
        own.append(starts[number] + here)
        after = end
    first, last = np.searchsorted(np.concatenate(written), np.reshape(spans, (-1, 2))).T
    characters, filled = np.concatenate(own), last > first
    places = np.zeros((len(spans), 2), np.int64)
    places[filled] = np.c_[characters[first[filled]], characters[last[filled] - 1] + 1]
    return places


def _without_marks(text: str) -> str:
    return re.sub("[\ufdd0\ufdd1]", "\ufffd", text)


def _shared_ending(written: str, content: str) -> tuple[np.ndarray, np.ndarray]:
    """Return where the characters with which both texts end stand in each.

    A template may drop the reasoning at the start of a turn, or change the white space around it.
    """
    if written.endswith(content):
        return np.arange(len(written) - len(content), len(written)), np.arange(len(content))
    there, here = (
        [n for n, x in enumerate(each) if not x.isspace()] for each in (written, content)
    )
    backwards = ["".join(each.split())[::-1] for each in (written, content)]
    count = len(commonprefix(backwards))  # noqa: RUF071
    there, here = there[len(there) - count :], here[len(here) - count :]
    return np.array(there, np.int64), np.array(here, np.int64)
