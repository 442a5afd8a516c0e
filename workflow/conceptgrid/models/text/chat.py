"""The pieces of a conversation, as the model's own chat template gives them."""

import json
import logging
import re
from bisect import bisect_left
from contextlib import suppress
from functools import cached_property
from itertools import accumulate
from os.path import commonprefix
from typing import Any, NamedTuple

import numpy as np

from conceptgrid.corpus.content import Content, Conversation, Marked, Templated
from conceptgrid.corpus.prose.segmenting import Span
from conceptgrid.errors import InputError
from conceptgrid.models.text.templates import Message, SpelledChat, Template, places_in

log = logging.getLogger(__name__)


class RenderedChat(NamedTuple):
    """A conversation's pieces: those that probes read, and the context before them."""

    context: list[int]
    ids: list[int]
    """The pieces that are read."""
    spans: list[Span]
    """Their characters in the conversation's `text`. The template's own pieces have none."""
    places: np.ndarray
    """(context + ids, 2) the same for all the pieces, of every turn that the model is given."""


def no_template(name: str) -> InputError:
    return InputError(
        f"Model {name!r} has no chat template, so it cannot read conversations. Choose its chat "
        "(instruct) version, or save a chat_template.jinja in its folder. To do without one, give "
        "the task one column of `text`, or two as a pair."
    )


class Chat:
    """Applies a tokenizer's chat template, and warns once of each thing that it leaves out."""

    def __init__(self, tokenizer: Any) -> None:
        self._tokenizer = tokenizer
        self._told: set[str] = set()

    @cached_property
    def _template(self) -> Template:
        if not getattr(self._tokenizer, "chat_template", None):
            raise no_template(self._tokenizer.name_or_path)
        return Template(self._tokenizer)

    def settled(self, content: Content) -> Content:
        """Take a text with markers as templated only if this template has written it."""
        if not isinstance(content, Marked):
            return content
        if self._user_turn and self._user_turn.search(content.text):
            return Templated(content.text)
        self._tell(
            "Some texts open with a marker, but the chat template of {model} has not written them, "
            "so they are read as ordinary characters. Give conversations as lists of messages, "
            "which suit every chat model, or decide with `templated: true` or `false`."
        )
        return content.text.strip()

    def opening(self, prompt: Conversation) -> list[int]:
        """Return the pieces from which the model writes its reply, with the generation prompt."""
        return self._split(self._checked(prompt)[0])[0]

    def begun(self, prompt: Conversation) -> str:
        """Return what the generation prompt has written of the reply already, such as `<think>`."""
        messages, options = _arguments(prompt)
        text = self._template.spell(messages, options).text
        before = self._before_reply(messages, options)
        return text[len(before) :] if text.startswith(before) else ""

    def render(self, conversation: Conversation) -> RenderedChat:
        """Split a conversation. A reply is read to its last character, a prompt from its first."""
        turns, (messages, options) = conversation.turns, _arguments(conversation)
        (text, literal), ends = self._checked(conversation)
        every_end = ends
        last, calls = len(turns) - 1, "tool_calls" in messages[-1]
        if conversation.form == "reply":
            ends = {last: ends[last]} if last in ends else {}
            text = text[: self._last_word(text) if calls else ends[last]]
            # A template may move or drop a reply's reasoning, so its length does not say this.
            start = len(commonprefix([text, self._before_reply(messages[:-1], options)]))  # noqa: RUF071
        else:
            start = min(end - len(turns[number].content) for number, end in ends.items())
        stops = [stop - 1 for stop in accumulate(len(turn.content) + 1 for turn in turns)]

        def place(position: int) -> int:
            for number, end in ends.items():
                if position <= end:
                    return stops[number] - min(end - position, len(turns[number].content))
            return stops[-1]

        ids, spans = self._split(SpelledChat(text, literal))
        first = next((n for n, (_, end) in enumerate(spans) if end > start), len(ids))
        if calls and first == len(ids):
            raise self._template.refusal(messages, "it leaves out the reply's tool call")
        read = [(place(a), place(b)) for a, b in spans[first:]]
        places = places_in(conversation, text, every_end, spans)
        return RenderedChat(ids[:first], ids[first:], read, places)

    def _checked(self, conversation: Conversation) -> tuple[SpelledChat, dict[int, int]]:
        """Return its text, and where its turns end. Refuse or warn if anything is left out."""
        messages, options = _arguments(conversation)
        spelled = self._template.spell(messages, options)
        ends = self._template.ends(messages, options, spelled.text)
        for number, (turn, message) in enumerate(zip(conversation.turns, messages, strict=True)):
            role, latest = turn.role, number >= len(messages) - 2
            if number in ends or "tool_calls" in message:
                if number == len(messages) - 1 and turn.content not in spelled.text:
                    self._tell_dropped(f"part of the last {role} turn, such as its reasoning")
            elif latest or role in ("system", "developer") or conversation.form == "prompt":
                raise self._template.refusal(messages, f"it leaves out the {role} turn")
            else:
                self._tell_dropped(f"earlier {role} turns")
        self._check_fields(messages, options)
        return spelled, ends

    def _check_fields(self, messages: list[Message], options: dict[str, Any]) -> None:
        """Warn of the fields without which the template gives the same text."""
        keys = dict.fromkeys(key for message in messages for key in message)
        trials = {
            f"the field {key[:40]!r} of messages": ([_without(x, key) for x in messages], options)
            for key in keys
            if key not in ("role", "content")
        }
        trials |= {
            f"the argument {key[:40]!r}": (messages, _without(options, key)) for key in options
        }
        whole = trials and self._template.apply(messages, options)
        for what, arguments in trials.items():
            with suppress(InputError):  # It cannot do without the field.
                if self._template.apply(*arguments) == whole:
                    self._tell_dropped(what)

    def _tell_dropped(self, what: str) -> None:
        self._tell(f"The chat template of {{model}} leaves out {what}. The model never sees that.")

    def _tell(self, warning: str) -> None:
        if warning not in self._told:
            self._told.add(warning)
            log.warning(warning.replace("{model}", repr(self._tokenizer.name_or_path), 1))

    def _before_reply(self, messages: list[Message], options: dict[str, Any]) -> str:
        """Return the text before a reply, with what only a reply brings, such as empty thoughts."""
        messages = [*messages, {"role": "assistant", "content": "a"}]
        text = self._template.spell(messages, options).text
        if (end := self._template.ends(messages, options, text).get(len(messages) - 1)) is None:
            raise self._template.refusal(messages, "it leaves out the assistant turn")
        return text[: end - 1]

    def _last_word(self, text: str) -> int:
        """Return where a text ends, less the special tokens and the white space that close it."""
        added = self._tokenizer.added_tokens_decoder
        for piece, (start, end) in reversed(self._pieces(text, False)):
            if text[start:end].strip() and not (piece in added and added[piece].special):
                return end
        return 0

    @cached_property
    def _user_turn(self) -> re.Pattern[str] | None:
        """Finds a user's turn as the template spells it, whatever its white space."""
        roles = ("user", "assistant", "user")
        messages = [{"role": role, "content": "\ufdd0"} for role in roles]
        try:
            _, handover, between, prompting = self._template.apply(messages, {}).split("\ufdd0")
            closing = self._template.apply(messages, {}, prompting=False).split("\ufdd0")[-1]
            after_reply = self._template.apply(messages[:2], {}).split("\ufdd0")[-1]
        except (InputError, ValueError):  # There is no template, or it drops or repeats turns.
            return None
        opener = between.removeprefix(commonprefix([between, after_reply]))  # noqa: RUF071
        opener = opener.strip().removeprefix(self._tokenizer.bos_token or "")
        handover = commonprefix([handover, prompting])  # noqa: RUF071
        # The search keeps to the first opener, so its time grows only as the text does.
        opener, handover, closing = (
            r"\s*".join(map(re.escape, each.split())) for each in (opener, handover, closing)
        )
        ending = rf"{handover}|{closing}\s*\Z" if closing else handover
        return re.compile(rf"(?s)\A(?>.*?{opener}).*?(?:{ending})") if opener and handover else None

    def _split(self, spelled: SpelledChat) -> tuple[list[int], list[Span]]:
        """Split a template's text, in which only its own markers become special tokens."""
        text, literal = spelled
        ids: list[int] = []
        spans: list[Span] = []
        for piece, (start, end) in self._pieces(text, False):
            own = [(piece, (0, end - start))]
            if bisect_left(literal, start) < bisect_left(literal, end):
                own = self._pieces(text[start:end], True)
            ids += (each for each, _ in own)
            spans += ((start + a, start + b) for _, (a, b) in own)
        return ids, spans

    def _pieces(self, text: str, plain: bool) -> list[tuple[int, Span]]:
        found = self._tokenizer(
            text,
            add_special_tokens=False,
            split_special_tokens=plain,
            return_offsets_mapping=True,
            verbose=False,
        )
        return list(zip(found["input_ids"], found["offset_mapping"], strict=True))


def _arguments(conversation: Conversation) -> tuple[list[Message], dict[str, Any]]:
    """Return the messages and the further arguments of `apply_chat_template`."""
    return [turn.message() for turn in conversation.turns], json.loads(conversation.options or "{}")


def _without(fields: dict[str, Any], key: str) -> dict[str, Any]:
    return {name: value for name, value in fields.items() if name != key}
