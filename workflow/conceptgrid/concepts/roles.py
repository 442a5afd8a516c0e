"""Which turns of a task's conversations give the rows that are clustered."""

from collections.abc import Sequence

from conceptgrid.corpus import tasks
from conceptgrid.corpus.content import Conversation
from conceptgrid.corpus.jobs import Corpora
from conceptgrid.corpus.records import Sentence, Splits
from conceptgrid.errors import InputError, suggest

_USUAL = ("system", "developer", "user", "assistant", "tool")


def roles_in(
    task_name: str, asked: Sequence[str] | None, corpora: Corpora
) -> tuple[str, ...] | None:
    """Return those of the asked roles that the task has. Without conversations it is read whole."""
    if not asked:
        return None
    _, present = corpora.ask(corpora.tasks[task_name], tasks.read_sentences, "roles", _present)
    if present is None:  # A dry run lacks the data.
        return tuple(sorted(asked))
    for role in asked:
        if role not in (*_USUAL, *present):
            hint = suggest(role, present or _USUAL)
            raise InputError(f"concepts.roles: task {task_name!r} has no role {role!r}. {hint}")
    if present and not set(asked) & set(present):
        raise InputError(
            f"concepts.roles: the conversations of task {task_name!r} have no turn of "
            f"{' or '.join(asked)}. Choose from: {', '.join(present)}."
        )
    return tuple(sorted(set(asked) & set(present))) or None


def _present(splits: Splits[Sentence]) -> list[str]:
    conversations = (each.whole for each in splits.train if isinstance(each.whole, Conversation))
    return sorted({turn.role for each in conversations for turn in each.turns})
