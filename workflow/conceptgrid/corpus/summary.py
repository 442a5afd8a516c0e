"""What `conceptgrid inspect` prints."""

import json
import re
from collections import Counter

from conceptgrid.corpus.records import Sentence, Text
from conceptgrid.corpus.sources import Part
from conceptgrid.corpus.textfile import check_text
from conceptgrid.errors import InputError

_SHOWN_LABELS = 10
_KINDS = {"words": "tagged words", "texts": "labelled texts", "plain": "text with no labels"}
# Characters that JSON allows raw, but that end a line for some readers or steer a terminal.
_UNPRINTABLE = re.compile("[\x00-\x1f\x7f-\x9f\u2028\u2029]")


def read_all(part: Part, notes: Counter[str]) -> list[Sentence | Text]:
    if records := list(part.read(notes)):
        return records
    skipped = f" ({counts(+notes)})" if +notes else ""
    raise InputError(f"{part.path}: holds no words or texts{skipped}. Check the file's content.")


def as_json(record: Sentence | Text) -> str:
    fields = (
        {"text": record.text, "label": record.label}
        if isinstance(record, Text)
        else {"words": record.words, "tags": record.tags}
    )
    return _printable(json.dumps(fields, ensure_ascii=False))


def counts(notes: Counter[str]) -> str:
    return "; ".join(f"{what}: {count:,}" for what, count in notes.items())


def describe(parts: list[Part], notes: Counter[str]) -> str:
    """A block of lines for each file, and their total if there are several."""
    blocks = []
    everything: list[Sentence | Text] = []
    for part in parts:
        reader, file = part.open()
        layout = reader.layout(file)
        skipped: Counter[str] = Counter()
        records = read_all(part, skipped)
        rows = {"format": f"{reader.title} ({_KINDS[layout.kind]})"}
        if reader.is_text:
            rows["encoding"] = check_text(file.path, file.encoding)
        rows |= layout.details | ({"labels": layout.labels} if layout.labels else {})
        rows |= _totals(records) | {"skipped": counts(+skipped) or "nothing"}
        blocks.append(_block(str(file.path), rows | {"first": _example(records[0])}))
        everything += records
    if len(parts) > 1 or notes:
        rows = _totals(everything) | ({"skipped": counts(notes)} if notes else {})
        blocks.append(_block(f"All {len(parts)} files" if parts[1:] else "In all", rows))
    return "\n\n".join(blocks)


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
        rows["tokens"] = f"{sum(len(text.text.split()) for text in texts):,} between spaces"
        rows["classes"] = _commonest(Counter(text.label for text in texts))
    return rows


def _commonest(labels: Counter[str]) -> str:
    shown = "  ".join(f"{x[:40]} ({count:,})" for x, count in labels.most_common(_SHOWN_LABELS))
    return f"{len(labels):,}: {shown}" + ("  ..." if len(labels) > _SHOWN_LABELS else "")


def _example(record: Sentence | Text) -> str:
    if isinstance(record, Text):
        shown = f"[{record.label}] {record.text}"
    else:
        pairs = zip(record.words, record.tags, strict=True)
        shown = " ".join(f"{word}/{tag}" if tag else word for word, tag in pairs)
    return shown if len(shown) <= 80 else f"{shown[:76]} ..."


def _block(title: str, rows: dict[str, str]) -> str:
    return "\n".join([title, *(f"  {key:<11}{_printable(value)}" for key, value in rows.items())])


def _printable(text: str) -> str:
    return _UNPRINTABLE.sub(lambda found: f"\\u{ord(found[0]):04x}", text)
