"""What `conceptgrid inspect` prints."""

import json
import re
from collections import Counter
from collections.abc import Iterable

from conceptgrid.corpus.content import FORMS, form_of, read_part
from conceptgrid.corpus.files.textfile import check_text
from conceptgrid.corpus.labels import doubtful_tags, doubts
from conceptgrid.corpus.records import KINDS, Notes, Sentence, Text
from conceptgrid.corpus.sources import Part
from conceptgrid.errors import InputError, brief

_SHOWN_LABELS = 10
_SHOWN_FILES = 10
# Characters that JSON allows raw, but that end a line for some readers or steer a terminal.
_UNPRINTABLE = re.compile("[\x00-\x1f\x7f-\x9f\u2028\u2029]")

Read = list[tuple[list[Sentence | Text], Notes]]
"""Each file's records and notes."""


def read_all(parts: list[Part], notes: Notes) -> Read:
    """Read every file. `notes` is given the notes of all."""
    read = []
    for part in parts:
        read.append((list(part.read(own := Notes())), own))
        notes.absorb(own)
    if not any(records for records, _ in read):
        skipped = f" ({counts(+notes)})" if +notes else ""
        raise InputError(
            f"{_place(parts)}: holds no words or texts{skipped}. Check the file's content."
        )
    return read


def label_problems(parts: list[Part], read: Read) -> list[str]:
    """Return why a task would refuse these labels until it has a `label_map`."""
    labels: Counter[str] = Counter()
    tags: Counter[str | None] = Counter()
    for part, (records, _) in zip(parts, read, strict=True):
        own = Counter(record.label for record in records if isinstance(record, Text))
        # A benchmark hides its test labels as -1.
        if part.split == "train" or own.keys() != {"-1"}:
            labels += own
        tags.update(tag for x in records if isinstance(x, Sentence) for tag in x.tags)
    return [f"{_place(parts)}: {problem}" for problem in (*doubts(labels), *doubtful_tags(tags))]


def _place(parts: list[Part]) -> str:
    return f"{parts[0].path}{f' and {len(parts) - 1:,} more' if parts[1:] else ''}"


def as_json(record: Sentence | Text) -> str:
    fields = (
        {"text": read_part(record.content), "label": record.label}
        if isinstance(record, Text)
        else {"words": record.words, "tags": record.tags}
    )
    more = record.whole.to_json() if record.whole else {}
    more |= {"group": record.group} if record.group else {}
    spelled = json.dumps(fields | more, ensure_ascii=False)
    return _UNPRINTABLE.sub(lambda found: f"\\u{ord(found[0]):04x}", spelled)


def counts(notes: Counter[str]) -> str:
    return "; ".join(f"{what}: {count:,}" for what, count in notes.items())


def describe(parts: list[Part], read: Read, notes: Notes) -> str:
    """Return a block of lines for each of the first files, their total, and the warnings."""
    blocks = []
    for part, (records, skipped) in zip(parts[:_SHOWN_FILES], read, strict=False):
        reader, file = part.open()
        layout = reader.layout(file)
        rows = {"format": f"{reader.title} ({KINDS[layout.kind]})"}
        if any(each.split != "train" for each in parts):
            rows["split"] = part.split
        if reader.is_text:
            rows["encoding"] = check_text(file.path, file.encoding, limited=not file.streamed)
        rows |= layout.details | ({"labels": layout.labels} if layout.labels else {})
        rows |= _totals(records) | {"skipped": counts(+skipped) or "nothing"}
        rows |= {"first": _example(records[0])} if records else {}
        blocks.append(_block(str(file.path), rows))
    if parts[1:] or +notes != +read[0][1]:
        rows = _totals([record for records, _ in read for record in records])
        rows |= {"skipped": counts(+notes)} if +notes else {}
        blocks.append(_block(f"All {len(parts):,} files" if parts[1:] else "In all", rows))
    return "\n\n".join(blocks + warnings(notes.warnings))


def warnings(problems: Iterable[str]) -> list[str]:
    return [f"Warning: {brief(problem)}" for problem in problems]


def _totals(records: list[Sentence | Text]) -> dict[str, str]:
    rows = {}
    if sentences := [record for record in records if isinstance(record, Sentence)]:
        lengths = [len(sentence.words) for sentence in sentences]
        rows["sentences"] = f"{len(sentences):,} (the longest has {max(lengths):,} words)"
        rows["words"] = f"{sum(lengths):,}"
        tags = Counter(tag for sentence in sentences for tag in sentence.tags)
        if labelled := Counter({tag: count for tag, count in tags.items() if tag}):
            rows["tags"] = _commonest(labelled)
            if tags[None]:
                rows["unlabelled"] = f"{tags[None]:,} words"
    if texts := [record for record in records if isinstance(record, Text)]:
        rows["texts"] = f"{len(texts):,}"
        tokens = sum(len(read_part(text.content).split()) for text in texts)
        rows["tokens"] = f"{tokens:,} between spaces"
        rows["classes"] = _commonest(Counter(text.label for text in texts))
    if forms := Counter(FORMS[form_of(record.whole)] for record in records if record.whole):
        rows["read"] = counts(forms)
    if groups := {record.group for record in records} - {None}:
        rows["groups"] = f"{len(groups):,}"
    return rows


def _commonest(labels: Counter[str]) -> str:
    shown = "  ".join(f"{x[:40]} ({count:,})" for x, count in labels.most_common(_SHOWN_LABELS))
    return f"{len(labels):,}: {shown}" + ("  ..." if len(labels) > _SHOWN_LABELS else "")


def _example(record: Sentence | Text) -> str:
    if isinstance(record, Text):
        shown = f"[{record.label}] {read_part(record.content)}"
    else:
        pairs = zip(record.words, record.tags, strict=True)
        shown = " ".join(f"{word}/{tag}" if tag else word for word, tag in pairs)
    return shown if len(shown) <= 80 else f"{shown[:76]} ..."


def _block(title: str, rows: dict[str, str]) -> str:
    return "\n".join(
        [
            brief(title),
            *(f"  {key:<11}{brief(value)}" for key, value in rows.items()),
        ]
    )
