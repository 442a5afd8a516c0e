"""What a model is given where that is more than a plain text.

Each kind has a `text`, which holds all its words. Probes read that from `start` on.
"""

from dataclasses import dataclass
from typing import Any, NamedTuple, Self


class Turn(NamedTuple):
    role: str
    content: str


@dataclass(frozen=True, slots=True)
class Conversation:
    """Either its last turn is the assistant's, or none is."""

    turns: tuple[Turn, ...]

    @classmethod
    def of(cls, *turns: tuple[str, str]) -> Self:
        """From roles and contents, up to the assistant's last turn."""
        replies = [number for number, (role, _) in enumerate(turns, 1) if role == "assistant"]
        kept = turns[: max(replies, default=len(turns))]
        return cls(tuple(Turn(role, content.strip()) for role, content in kept))

    @property
    def form(self) -> str:
        return "reply" if self.turns[-1].role == "assistant" else "prompt"

    @property
    def text(self) -> str:
        return "\n".join(turn.content for turn in self.turns)

    @property
    def start(self) -> int:
        return len(self.text) - len(self.turns[-1].content) if self.form == "reply" else 0

    def to_json(self) -> dict[str, Any]:
        return {"messages": [turn._asdict() for turn in self.turns]}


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


Whole = Conversation | Pair | Templated
Content = str | Whole

FORMS = {
    "text": "plain texts",
    "reply": "the assistant's replies",
    "prompt": "prompts",
    "pair": "pairs of texts",
    "templated": "texts with a chat template applied",
}


def form_of(content: Content) -> str:
    return "text" if isinstance(content, str) else content.form


def spelled(content: Content) -> str:
    return content if isinstance(content, str) else content.text


def start_of(content: Content) -> int:
    return 0 if isinstance(content, str) else content.start


def read_part(content: Content) -> str:
    return spelled(content)[start_of(content) :]


def like(text: str, forms: tuple[str, ...]) -> Content:
    """A bare text in the form that a probe was trained on, where one text can make that."""
    if forms == ("prompt",):
        return Conversation.of(("user", text))
    return Templated(text) if forms == ("templated",) else text
