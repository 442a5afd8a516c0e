"""The tables of rows that the concepts of one task are fitted to and scored on."""

from dataclasses import dataclass, replace
from functools import cached_property

from conceptgrid.activations.jobs import Extract
from conceptgrid.activations.tokens import Tokens
from conceptgrid.concepts.config import Concepts, HeldOut
from conceptgrid.concepts.held_out.jobs import HeldOutSplit
from conceptgrid.concepts.label_sets import LabelSets, plan_label_sets
from conceptgrid.concepts.tagged import only_tagged, plan_groups
from conceptgrid.corpus.jobs import SOURCES, Corpora, Corpus, Selection
from conceptgrid.corpus.records import Split
from conceptgrid.corpus.words.filters import Phrases
from conceptgrid.engine.context import Context
from conceptgrid.fingerprint import fingerprint


@dataclass(frozen=True)
class TaskTables:
    task_name: str
    text: Corpus
    """The rows of the train split whose vectors are stored."""
    section: Concepts
    corpora: Corpora
    context: Context

    @cached_property
    def label_sets(self) -> LabelSets:
        return plan_label_sets(self.task_name, self.text, self.corpora)

    @cached_property
    def sources(self) -> Corpus | None:
        """The same rows, tagged with the names of their sources, if the task names those."""
        named = self.text.excerpt.task.source_names
        return self.text.alike(self.corpora, tags=SOURCES) if named else None

    @cached_property
    def groups(self) -> Corpus | None:
        """The same rows, tagged with their groups, if the task has both labels and groups."""
        return None if None in self.label_sets else plan_groups(self.text, self.corpora)

    @cached_property
    def held_out(self) -> list[Corpus]:
        """The rows that are scored, and the validation rows on which the best cell is chosen."""
        settings = self.section.held_out
        if not isinstance(settings, HeldOut):
            return []
        scored = self.text.alike(self.corpora, settings.split, settings.words)
        if scored.words == 0:
            self.warn_unscored(
                f"it has no {settings.split} split, or none of it fits `held_out.words`. "
                "Give it one"
            )
            return []
        if settings.split == "validation" or None in self.label_sets:
            return [scored]
        validation = self.text.alike(self.corpora, "validation", settings.words)
        return [scored] if validation.words == 0 else [scored, validation]

    def held_split(
        self, split: Split, labels: str | None, fitted: Extract, held: Extract
    ) -> HeldOutSplit:
        """Plan the tags and groups of a split's held-out rows, whose vectors `held` stores.

        Tables with equal rows share a pass, so its own table may be of another task or split.
        """
        assert isinstance(self.section.held_out, HeldOut)
        tags, excerpt = self.label_sets[labels], (split, self.section.held_out.words)
        groups = plan_groups(self.text, self.corpora, *excerpt)
        held_tags = tags and tags.alike(self.corpora, *excerpt, tags.excerpt.tags)
        return HeldOutSplit(tags or fitted, held_tags or held, held, groups)

    def select(self, budget: int | None) -> Selection:
        """Plan which of the stored rows an algorithm with this budget is fitted to."""
        section = self.section
        phrases = section.phrases if isinstance(section.phrases, Phrases) else None
        selection = self.corpora.select(self.text, budget, section.frequency, phrases)
        if isinstance(self.text, Tokens):
            # Planning has only counted words, which tokens outnumber.
            settings = (selection.fingerprint, budget, section.frequency.model_dump())
            selection = replace(selection, fingerprint=fingerprint(*settings))
        if section.tagged_only:
            selection = only_tagged(self.task_name, self.text, selection, self.corpora)
        return selection

    def warn_unscored(self, cause: str) -> None:
        warning = f"No scoreboard for this task: {cause}, or set `concepts.held_out: false`."
        if (entry := {"task": self.task_name, "warning": warning}) not in self.context.warnings:
            self.context.warnings.append(entry)
