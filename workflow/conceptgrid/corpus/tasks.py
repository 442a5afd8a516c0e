"""Reads a task's data. Importing this stays cheap, as every parse of the workflow does it."""

import hashlib
import json
import re
from collections import Counter
from collections.abc import Iterable, Iterator
from contextlib import suppress
from dataclasses import replace
from functools import partial
from itertools import chain
from typing import Any

from conceptgrid.corpus import downloads, passages, texts
from conceptgrid.corpus.config import Files, Relabelled, Source, Task
from conceptgrid.corpus.content import read_part, start_of
from conceptgrid.corpus.files.datafile import MAX_TEXT_WORDS
from conceptgrid.corpus.labels import clean_label, clean_tag, doubtful_tags
from conceptgrid.corpus.prose.segmenting import Span, find_keywords, split_words
from conceptgrid.corpus.quoting import quoted
from conceptgrid.corpus.records import KINDS, SPLITS, Kind, Notes, Sentence, Splits, Text
from conceptgrid.corpus.sources import Part, absent, parts
from conceptgrid.corpus.splits import pairing, sentence_splits, splitting
from conceptgrid.errors import InputError
from conceptgrid.fingerprint import fingerprint

_UNREAD = {"data", "sources", "align_with", "obtain", "original"}


def fetch(task: Task) -> None:
    """Download the task's named data sets, unless checked copies are at hand."""
    for part in [] if awaited(task) else _parts(task):
        if part.pinned:
            downloads.obtain(part.path.name, part.pinned)


def to_obtain(task: Task) -> list[str]:
    """Return the paths that are still empty, of a task that says how to `obtain` its files."""
    return [path for source in task.all_sources for path in absent(source)] if task.obtain else []


def awaited(task: Task) -> list[str]:
    """Return the entries whose files the user has yet to obtain, or a real run to fetch."""
    unlisted = (source for source in task.all_sources if source.listed is None)
    return [*to_obtain(task), *(entry for source in unlisted for entry in source.hub_entries)]


def is_available(task: Task) -> bool:
    """Say whether the data is at hand.

    It is not if files are awaited, or a named data set has yet to be downloaded.
    """
    if awaited(task):
        return False
    return all(downloads.find_copy(p.path.name, p.pinned) for p in _parts(task) if p.pinned)


def data_fingerprint(task: Task) -> str:
    """Return a hash of the files' content and the settings that affect reading; never of paths."""
    if awaited(task):
        return fingerprint(task.model_dump())
    settings, *of_sources = reading_settings(task)
    if isinstance(task, Relabelled) and task_kind(task.original) == "texts":
        settings["original"] = data_fingerprint(task.original)
    if task.source_names:
        settings["source_names"] = task.source_names
    sources = [
        [own, isinstance(source.data, Files), [[x.split, *x.hashes()] for x in parts(source)]]
        for own, source in zip(of_sources, task.all_sources, strict=True)
    ]
    return hashlib.sha256(json.dumps([settings, sources], sort_keys=True).encode()).hexdigest()[:16]


def reading_settings(task: Task) -> list[dict[str, Any]]:
    """Return the settings of the task and of each source that affect reading, without the data."""
    own = (
        source.model_dump(exclude={"data"}, exclude_defaults=True) for source in task.all_sources
    )
    return [task.model_dump(exclude=_UNREAD, exclude_defaults=True), *own]


def task_kind(task: Task) -> Kind:
    """Say whether the task has tagged words, labelled texts or plain text, by its first lines."""
    if task.contains or task.one_of:
        return "texts"
    if awaited(task):
        guess: Kind = "texts" if any(map(_suggests_texts, task.all_sources)) else "words"
        return task.expected_kind or guess
    return _one_kind(_first_parts(task))


def label_name(task: Task) -> str:
    """Return the name of the task's label set, for result tables."""
    if task.contains or task.one_of:
        return "keyword"
    if awaited(task):
        return task.labels or "tags"
    names = (
        "label" if part.source.label else part.layout().labels or "none"
        for part in _first_parts(task)
    )
    return "+".join(dict.fromkeys(names))


def positive_label(task: Task, classes: Iterable[str]) -> str:
    """Return the one of two classes that F1 and a score refer to: "cat" rather than "no cat"."""
    return texts.positive_label(task, sorted(classes))


def keyword_spans(task: Task, text: Text) -> list[Span]:
    """Find the keywords that gave a text its label. There are none if no keyword did."""
    keywords, start = task.contains or ([text.label] if task.one_of else []), start_of(text.content)
    return [(start + a, start + b) for a, b in find_keywords(text.text[start:], keywords)]


def read_texts(task: Task, seed: int) -> Splits[Text]:
    """Return labelled texts in seeded, stratified splits. No text occurs twice."""
    notes = Notes()
    return splitting.split_texts(task, texts.labelled_texts(task, notes), seed, notes)


def read_sentences(task: Task, seed: int, sections: bool = True) -> Splits[Sentence]:
    """Return the words of any task, in the files' order. A text is one record with no tags.

    With `sections`, the sentences of unlabelled prose are joined into sections of its documents.

    `keep` and `min_words` apply, but nothing that depends on a label leaves a text out. Labelled
    texts with no splits of their own follow `read_texts`; those that it does not use are in train.
    Where they come with splits, only the test texts that it draws leave train.
    """
    notes = Notes()
    names: list[str | None] = [*task.source_names] or [None]
    found = _named_parts(task, notes)
    kind = task_kind(task)
    tagged = kind == "words"
    if tagged:
        _one_kind([part for _, part in found])
    elif kind == "plain":
        _first_parts(task)[0].layout(notes)  # Only a search for labels warns of unread ones.
    sources: dict[str | None, pairing.Given] = {n: {split: [] for split in SPLITS} for n in names}
    for name, part in found:
        sources[name][part.split].extend(_records(task, name, part, tagged, notes))
    given, together = pairing.join_sources(task, sources, kind == "texts", notes)
    if sections and kind == "plain" and together == 1:
        size = passages.section_size(chain.from_iterable(given.values()))
        given = {split: passages.in_sections(own, size) for split, own in given.items()}
    elif not tagged:
        given = {split: list(map(passages.alone, own)) for split, own in given.items()}
    if not any(given.values()):
        raise InputError(f"{texts.describe(task)}: holds no words. Check the file's content.")
    if tagged and task.labels and not any(any(s.tags) for ss in given.values() for s in ss):
        raise InputError(
            f"{texts.describe(task)}: no word is labelled in {task.labels!r}. Change `labels`."
        )
    if tagged:
        tags = Counter(chain.from_iterable(s.tags for part in given.values() for s in part))
        settled = {name for x in task.all_sources for name in (x.label_map or {}).values()}
        for problem in doubtful_tags(tags, settled):
            raise InputError(f"{texts.describe(task)}: {problem}")
        for split in SPLITS[1:]:
            if given[split] and not any(any(sentence.tags) for sentence in given[split]):
                notes.warn(texts.describe(task), f"no word of the {split} split has a tag.")
    own = task.original if isinstance(task, Relabelled) else task
    places = partial(_places, own, seed, notes)
    splits = sentence_splits.split_sentences(task, given, seed, notes, places, together)
    return replace(splits, together=together)


def read_records(task: Task, kind: Kind, notes: Notes) -> list[Sentence]:
    """Return the sentences or texts of the task's files as they come, in no splits or sections."""
    records: list[Sentence] = []
    for name, part in _named_parts(task, notes):
        if kind == "words" and (own := part.layout().kind) != kind:
            raise InputError(
                f"{part.path} has {KINDS[own]}, and the task's other files have {KINDS[kind]}. "
                "Give a task files of one kind, or set `format`."
            )
        records += filter(None, _records(task, name, part, kind == "words", notes))
    return list(map(passages.alone, records)) if kind == "texts" else records


def _named_parts(task: Task, notes: Notes) -> list[tuple[str | None, Part]]:
    """Return each file with the name of its source."""
    names: list[str | None] = [*task.source_names] or [None] * len(task.all_sources)
    sources = zip(names, task.all_sources, strict=True)
    return [(name, part) for name, source in sources for part in parts(source, notes)]


def _records(
    task: Task, name: str | None, part: Part, tagged: bool, notes: Notes
) -> Iterator[Sentence | None]:
    """Yield a file's records, and None in place of each that the task leaves out."""
    for record in part.read(notes, needs_labels=tagged):
        is_wanted = texts.is_wanted(task, part.source, record, notes)
        yield _sentence(part, record, tagged, notes, name) if is_wanted else None


def _places(task: Task, seed: int, notes: Notes) -> dict[str, str]:
    """Return the split of each text that a classifier could use.

    Empty where none can be trained.
    """
    places: dict[str, str] = {}
    if task_kind(task) == "texts":
        own = Notes()
        # Concepts need no labels, so labels that are unfit for a classifier do not stop them.
        with suppress(InputError):
            splitting.split_texts(task, texts.labelled_texts(task, own), seed, own, places)
        own.clear()
        notes.absorb(own)
    return places


def _sentence(
    part: Part, record: Sentence | Text, tagged: bool, notes: Notes, source: str | None
) -> Sentence:
    if isinstance(record, Text):
        words = tuple(split_words(read_part(record.content)))
        if len(words) > MAX_TEXT_WORDS:
            raise InputError(
                f"{part.path}: the text that starts {quoted(record.text)} is longer than the limit "
                f"of {MAX_TEXT_WORDS:,} words. Split it or leave it out."
            )
        tags = (None,) * len(words)
        return passages.own(Sentence(words, tags, record.text, source, record.whole, record.group))
    if not tagged:
        record = replace(record, tags=(None,) * len(record.words), source=source)
        return passages.own(record) if record.whole else record
    if renamed := part.source.label_map:
        names = (tag and renamed.get(clean_label(tag), tag) for tag in record.tags)
        record = replace(record, tags=tuple(clean_tag(name or "") for name in names))
    if unlabelled := record.tags.count(None):
        notes["unlabelled words (kept)"] += unlabelled
    return replace(record, source=source) if source else record


def _suggests_texts(source: Source) -> bool:
    """Guess whether a source has labelled texts, for a dry run without its files."""
    sheets = any(re.search(r"\.(csv|tsv|xlsx)\b", entry) for entry in source.entries)
    return bool(source.text or source.label or sheets)


def _parts(task: Task) -> list[Part]:
    return [part for source in task.all_sources for part in parts(source)]


def _first_parts(task: Task) -> list[Part]:
    return [parts(source)[0] for source in task.all_sources]


def _one_kind(found: list[Part]) -> Kind:
    kinds = {"texts" if part.source.label else part.layout().kind: part.path for part in found}
    if len(kinds) > 1:
        mixed = " and ".join(f"{path} has {KINDS[kind]}" for kind, path in kinds.items())
        raise InputError(f"{mixed}. Give a task files of one kind, or set `format`.")
    return next(iter(kinds))
