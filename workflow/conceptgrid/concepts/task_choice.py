"""Which tasks the concepts come from, and how much of each is read whole."""

from collections.abc import Mapping

from conceptgrid.concepts.config import Concepts, HeldOut
from conceptgrid.corpus import tasks
from conceptgrid.corpus.config import Task
from conceptgrid.corpus.streaming.sample import DividedTask, divide
from conceptgrid.engine.context import Context

# A corpus of up to this many words is always read whole, and so has the splits that it has without
# an index.
FEWEST_SAMPLED = 300_000
# A sample has room for the fitted words, and for the held-out ones in a tenth of it.
_FOR_A_FITTED_WORD, _FOR_A_HELD_OUT_WORD = 2, 15


def concept_tasks(section: Concepts, every: Mapping[str, Task]) -> list[str]:
    """List the tasks. Labelled texts are left to the probes, if there are other tasks."""
    if section.tasks:
        return list(dict.fromkeys(section.tasks))
    others = [n for n, task in every.items() if section.phrases or tasks.task_kind(task) != "texts"]
    return others or list(every)


def divide_tasks(
    section: Concepts | None, every: Mapping[str, Task], context: Context
) -> dict[str, DividedTask]:
    """Divide each task that the study streams into a sample and the rest."""
    if section is None or not section.streams:
        return {}
    held_out = section.held_out.words if isinstance(section.held_out, HeldOut) else 0
    fitted = _FOR_A_FITTED_WORD * (section.fitted_words or 0)
    words = max(FEWEST_SAMPLED, fitted, _FOR_A_HELD_OUT_WORD * held_out)
    return {n: divide(n, every[n], words, context) for n in concept_tasks(section, every)}
