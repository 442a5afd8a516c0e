"""What a model is given where that is more than a plain text.

Each kind has a `text`, which holds all its words. Probes read that from `start` on.
"""

import json
import re
from dataclasses import dataclass
from itertools import accumulate
from typing import Any, NamedTuple, Self

# How the chat templates of known families open, after any start token.
_OPENING = re.compile(
    r"(?:\s|<s>|<bos>|\[gMASK\]|<sop>)*+"
    r"(?:<[|\uff5c][^<>\s]{1,40}>|\[(?:INST|SYSTEM_PROMPT|\|\w+\|)\]"
    r"|<(?:start_of_turn|SPECIAL_\d+|extra_id_\d|seed:bos|role)>)"
)
# How they open the user's turn and the assistant's.
_USER = re.compile(r"[>|\uff5c](?:user|human)(?![a-z])|\[INST\]", re.I)
_ASSISTANT = re.compile(r"[>|\uff5c](?:assistant|model|chatbot)(?![a-z])|\[/INST\]", re.I)


class Turn(NamedTuple):
    role: str
    content: str
    """Its text, without the white space around it."""
    fields: str = ""
    """The message's other fields, such as `name` or `tool_calls`, as a JSON object. It also holds
    the `content` as it was given, if that had white space around it."""

    def message(self) -> dict[str, Any]:
        """Return the turn as a chat template takes it."""
        return {"role": self.role, "content": self.content, **json.loads(self.fields or "{}")}


@dataclass(frozen=True, slots=True)
class Conversation:
    """It is a reply if its last turn is the assistant's, and otherwise a prompt."""

    turns: tuple[Turn, ...]
    options: str = ""
    """Further arguments for the chat template, such as `tools`, as a JSON object."""

    @classmethod
    def of(cls, *turns: Turn | tuple[str, str], options: str = "") -> Self:
        """Make a conversation from turns, or from pairs of a role and its content."""
        made = (x if isinstance(x, Turn) else Turn(x[0], x[1].strip()) for x in turns)
        return cls(tuple(made), options)

    @property
    def form(self) -> str:
        return "reply" if self.turns[-1].role == "assistant" else "prompt"

    @property
    def text(self) -> str:
        return "\n".join(turn.content for turn in self.turns)

    @property
    def start(self) -> int:
        return len(self.text) - len(self.turns[-1].content) if self.form == "reply" else 0

    @property
    def turn_starts(self) -> list[int]:
        """Where each turn starts in `text`."""
        return [0, *accumulate(len(turn.content) + 1 for turn in self.turns[:-1])]

    def to_json(self) -> dict[str, Any]:
        options = {"chat_template_kwargs": json.loads(self.options)} if self.options else {}
        return {"messages": [turn.message() for turn in self.turns], **options}


@dataclass(frozen=True, slots=True)
class Pair:
    first: str
    second: str
    form, start = "pair", 0

    @property
    def text(self) -> str:
        return f"{self.first}\n{self.second}"

    def to_json(self) -> dict[str, Any]:
        return {"pair": [self.first, self.second]}


@dataclass(frozen=True, slots=True)
class Templated:
    """A text in which a chat template's markers are already spelled out."""

    text: str
    form, start = "templated", 0

    def to_json(self) -> dict[str, Any]:
        return {"text": self.text, "templated": True}


@dataclass(frozen=True, slots=True)
class Marked:
    """A text that opens with a chat template's marker. Each model decides whether it is its own."""

    text: str
    form, start = "marked", 0

    def to_json(self) -> dict[str, Any]:
        return {"text": self.text, "templated": None}


@dataclass(frozen=True, slots=True)
class Presplit:
    """A sentence that came as words, as in a tagged corpus. Each word is tokenised alone."""

    words: tuple[str, ...]
    form, start = "words", 0

    @property
    def text(self) -> str:
        return " ".join(self.words)

    def to_json(self) -> dict[str, Any]:
        return {"words": list(self.words)}


Whole = Conversation | Pair | Templated | Marked
Content = str | Whole
Passage = Content | Presplit
"""What the model reads at once, unless it is too long for that."""

FORMS = {
    "text": "plain texts",
    "reply": "the assistant's replies",
    "prompt": "prompts",
    "pair": "pairs of texts",
    "templated": "texts with a chat template applied",
    "marked": "texts with a chat template's markers",
}


def marked(text: str) -> Marked | str:
    """Return the text as `Marked` if it opens with a chat template's marker, or else as it is."""
    return Marked(text.lstrip()) if _OPENING.match(text) else text


def opening_end(content: Passage) -> int:
    """Return where the marker that opens a templated text ends, or 0 if there is none."""
    found = _OPENING.match(content.text) if isinstance(content, Templated | Marked) else None
    return found.end() if found else 0


def prompt_in(templated: str) -> str | None:
    """Return all from the user's first turn to the assistant's last, if the markers are known."""
    replies = [found.start() for found in _ASSISTANT.finditer(templated)]
    if not replies:
        return None
    user = _USER.search(templated, 0, replies[-1])
    return templated[user.end() if user else 0 : replies[-1]]


def form_of(content: Passage) -> str:
    return "text" if isinstance(content, str) else content.form


def spelled(content: Passage) -> str:
    return content if isinstance(content, str) else content.text


def start_of(content: Passage) -> int:
    return 0 if isinstance(content, str) else content.start


def read_part(content: Passage) -> str:
    return spelled(content)[start_of(content) :]


def like(text: str, forms: tuple[str, ...]) -> Content:
    """Return a bare text in the form that a probe was trained on, where one text can make that."""
    if forms == ("prompt",):
        return Conversation.of(("user", text))
    if "marked" in forms:
        return marked(text)
    return Templated(text) if forms == ("templated",) else text


def as_json(passage: Passage) -> str:
    """Spell a passage as `predict --records` takes it."""
    return json.dumps({"text": passage} if isinstance(passage, str) else passage.to_json())


def from_json(stored: str) -> Passage:
    """Read what `as_json` wrote."""
    given = json.loads(stored)
    if "messages" in given:
        options = given.get("chat_template_kwargs")
        turns = tuple(map(_turn, given["messages"]))
        return Conversation(turns, json.dumps(options) if options else "")
    if "pair" in given:
        return Pair(*given["pair"])
    if "words" in given:
        return Presplit(tuple(given["words"]))
    if "templated" in given:
        return (Templated if given["templated"] else Marked)(given["text"])
    return given["text"]


def _turn(message: dict[str, Any]) -> Turn:
    content = (message["content"] or "").strip()
    plain = {"role": message["role"], "content": content}
    fields = {key: value for key, value in message.items() if (key, value) not in plain.items()}
    return Turn(message["role"], content, json.dumps(fields) if fields else "")
