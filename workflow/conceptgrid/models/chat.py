"""A conversation as the model's own chat template spells it, and where its turns then lie."""

import re
from collections.abc import Container, Sequence
from datetime import date
from itertools import accumulate
from os.path import commonprefix
from pathlib import Path
from typing import Any, NamedTuple

from conceptgrid.corpus.content import Conversation, Turn
from conceptgrid.corpus.segmenting import Span
from conceptgrid.errors import InputError

# Some templates print today's date, and features must not change overnight. Llama 3.1 prints this.
_TODAY, _NOW = date(2024, 7, 26), re.compile(r"""strftime_now\(\s*(['"])(.*?)\1\s*\)""")
# Marks, in characters that Unicode keeps for a program's own use, show where a template puts what.
# A turn's number marks the end of its content; no number, that a special token's spelling follows.
_MARK, _MARKS = "\ufdd0{}\ufdd1", re.compile("\ufdd0([0-9]*)\ufdd1")


class Rendered(NamedTuple):
    context: list[int]
    ids: list[int]
    """The pieces that are read."""
    spans: list[Span]
    """Their characters in the conversation's `text`. The template's own pieces have none."""


class _Spelled(NamedTuple):
    text: str
    ends: dict[int, int]
    """Where the content of each marked turn ends."""
    literal: list[int]
    """Where a turn's content spells a special token."""


def no_template(name: str) -> InputError:
    return InputError(
        f"Model {name!r} has no chat template, so it cannot read conversations. Choose its chat "
        "(instruct) version, or save a chat_template.jinja in its folder. To do without one, give "
        "the task one column of `text`, or two as a pair."
    )


def template_files(folder: Path) -> list[Path]:
    """The files of a model folder that hold a chat template."""
    files = [*folder.glob("chat_template.*"), *folder.glob("tokenizer_config.json")]
    return sorted(x for x in files if x.suffix == ".jinja" or b"chat_template" in x.read_bytes())


class Chat:
    def __init__(self, tokenizer: Any) -> None:
        if not getattr(tokenizer, "chat_template", None):
            raise no_template(tokenizer.name_or_path)
        self._tokenizer = tokenizer
        self._template = _NOW.sub(
            lambda x: repr(_TODAY.strftime(x[2])), tokenizer.get_chat_template()
        )
        special = (x.content for x in tokenizer.added_tokens_decoder.values() if x.special)
        self._special = re.compile(f"(?={'|'.join(map(re.escape, special)) or '(?!)'})")

    def opening(self, turns: Sequence[Turn]) -> list[int]:
        """All the pieces before a reply to these turns. A model writes its own from there."""
        spelled = self._before_reply(turns)
        # A space there is part of the reply's first piece.
        return self._split(spelled.text.rstrip(" "), spelled.literal)[0]

    def render(self, conversation: Conversation) -> Rendered:
        """A reply is read up to its last character; a prompt, from its first character on."""
        turns, last = conversation.turns, len(conversation.turns) - 1
        if conversation.form == "reply":
            text, ends, literal = self._spell(turns, [last])
            text = text[: ends[last]]
            # A template may move or drop a reply's reasoning, so its length does not say this.
            start = len(commonprefix([text, self._before_reply(turns[:-1]).text]))  # noqa: RUF071
        else:
            text, ends, literal = self._spell(turns, range(len(turns)))
            start = min(end - len(turns[number].content) for number, end in ends.items())
        stops = [stop - 1 for stop in accumulate(len(turn.content) + 1 for turn in turns)]

        def place(position: int) -> int:
            for number, end in ends.items():
                if position <= end:
                    return stops[number] - min(end - position, len(turns[number].content))
            return stops[-1]

        ids, spans = self._split(text, literal)
        first = next((n for n, (_, end) in enumerate(spans) if end > start), len(ids))
        return Rendered(ids[:first], ids[first:], [(place(a), place(b)) for a, b in spans[first:]])

    def _before_reply(self, turns: Sequence[Turn]) -> _Spelled:
        """Unlike the generation prompt, it has what comes with a reply, such as empty thoughts."""
        text, ends, literal = self._spell([*turns, Turn("assistant", "")], [len(turns)])
        return _Spelled(text[: ends[len(turns)]], {}, literal)

    def _spell(self, turns: Sequence[Turn], marked: Container[int]) -> _Spelled:
        messages = []
        for number, (role, content) in enumerate(turns):
            content = self._special.sub(_MARK.format(""), content.replace("\ufdd0", "\ufffd"))
            messages.append(
                {"role": role, "content": content + _MARK.format(number) * (number in marked)}
            )
        try:
            rendered = self._tokenizer.apply_chat_template(
                messages,
                tokenize=False,
                add_generation_prompt=turns[-1].role != "assistant",
                chat_template=self._template,
            )
        except Exception as error:  # A template is a program, and can fail in any way.
            raise self._refusal(turns, str(error).strip().rstrip(".")) from None
        text, *rest = _MARKS.split(rendered)
        ends, literal = {}, []
        for mark, following in zip(rest[::2], rest[1::2], strict=True):
            if mark:
                ends[int(mark)] = len(text)
            else:
                literal.append(len(text))
            text += following
        if lost := [x.role for n, x in enumerate(turns) if n in marked and n not in ends]:
            raise self._refusal(turns, f"it leaves out the {lost[0]} turn")
        return _Spelled(text, ends, literal)

    def _split(self, text: str, literal: list[int]) -> tuple[list[int], list[Span]]:
        """The template has put in any start token. Only its own markers become special tokens."""
        ids: list[int] = []
        spans: list[Span] = []
        for piece, (start, end) in self._pieces(text, False):
            own = [(piece, (0, end - start))]
            if any(start <= position < end for position in literal):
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

    def _refusal(self, turns: Sequence[Turn], cause: str) -> InputError:
        asked = next((turn.content for turn in turns if turn.role == "user"), turns[0].content)
        return InputError(
            f"The chat template of {self._tokenizer.name_or_path!r} does not take the conversation "
            f"with {asked[:40]!r}, whose roles are {', '.join(turn.role for turn in turns)}: "
            f"{cause}. Change its turns, such as by joining a system prompt to the user's, or "
            "choose another model."
        )
