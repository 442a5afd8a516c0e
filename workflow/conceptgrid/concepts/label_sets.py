"""The label sets that a task's concepts are aligned with."""

from conceptgrid.corpus import tasks
from conceptgrid.corpus.config import Relabelled
from conceptgrid.corpus.jobs import TEXT_LABELS, Corpora, Corpus
from conceptgrid.corpus.words.derived import DERIVED, PIECES
from conceptgrid.errors import InputError, suggest

# The tagged train split for each label set; None for the one that extraction finds.
LabelSets = dict[str | None, Corpus | None]


def plan_label_sets(task_name: str, text: Corpus, corpora: Corpora, phrases: bool) -> LabelSets:
    """The labels of whole texts count where there are phrases, or where `align_with` names them."""
    sets: LabelSets = {}
    task = text.excerpt.task
    kind, own = tasks.task_kind(task), tasks.label_name(task)
    tags = TEXT_LABELS if kind == "texts" else "own"
    if kind == "words" or (kind == "texts" and (phrases or own in task.align_with)):
        sets[own] = text.alike(corpora, tags=tags)
    for name in task.align_with:
        if name == PIECES:
            sets[name] = None
        elif name in DERIVED:
            sets[name] = text.alike(corpora, tags=name)
        elif name not in sets:
            corpus = text.alike(corpora, tags=tags, task=Relabelled.of(task, name))
            own_texts = text.alike(corpora, tags=tags) if kind == "texts" else None
            # A format with one label set has no other to give.
            if corpus.name in [each.name for each in (*sets.values(), own_texts) if each]:
                known = [own, *DERIVED, PIECES] if kind == "texts" else [*DERIVED, PIECES]
                raise InputError(
                    f"tasks.{task_name}.align_with: the data has no further label set "
                    f"{name!r}. {suggest(name, known)}"
                )
            sets[name] = corpus
    for labels, tagged in sets.items():
        if tagged is not None and tagged.tags == 0:
            raise InputError(
                f"No word in the train split of task {task_name!r} has a {labels!r} tag. "
                "Check `labels` and `align_with`; `conceptgrid inspect` shows what a file has."
            )
    return sets or {None: text.alike(corpora)}
