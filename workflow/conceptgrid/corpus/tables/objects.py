"""Rows with named, perhaps nested fields, as in JSON and Parquet. A nested one is named `a.b`."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from itertools import chain
from typing import Any

from conceptgrid.corpus.files.datafile import DataFile
from conceptgrid.corpus.quoting import quoted
from conceptgrid.corpus.tables import choosing, fields
from conceptgrid.corpus.tables.fields import holds_objects, plain_name
from conceptgrid.corpus.tables.rows import Row

Object = dict[str, Any]
Keys = tuple[str, ...]

_MAX_DEPTH, _MAX_FIELDS = 5, 1_000


@dataclass(frozen=True)
class Annotation:
    choice: fields.Choice
    text: Keys
    labels: Keys
    """Empty where no labels are read."""
    more: dict[str, Keys]

    @property
    def settings(self) -> list[Any]:
        """All of it that decides what a row gives, as JSON."""
        return [self.choice.layout.kind, self.choice.written, self.text, self.labels, self.more]


def choose(file: DataFile, sample: list[Object]) -> Annotation:
    if not sample:
        raise file.error(None, "has no rows. Check the path.")
    # A later row's "Text" is the first row's "text".
    found = list(_paths(sample[0]))
    known = {plain_name(".".join(keys)) for keys in found}
    for keys in dict.fromkeys(chain.from_iterable(map(_paths, sample))):
        if (name := plain_name(".".join(keys))) not in known:
            known.add(name)
            found.append(keys)
    found = sorted(dict.fromkeys(found), key=len)[:_MAX_FIELDS]
    rows = [[value_at(row, keys) for keys in found] for row in sample]
    nested = {at for at, keys in enumerate(found) if keys[1:]}
    choice = choosing.choose(file, [".".join(keys) for keys in found], rows, nested)
    labels = () if choice.labels is None else found[choice.labels]
    more = {role: found[at] for role, at in choice.more.items()}
    return Annotation(choice, found[choice.text], labels, more)


def _paths(value: Any, above: Keys = ()) -> Iterator[Keys]:
    for item in value if isinstance(value, list) and holds_objects(value) else [value]:
        # The parts of a span or of a conversation's turn are not a text's fields.
        if isinstance(item, dict) and not (above and item.keys() & {"start", "role", "from"}):
            for key, inner in item.items():
                yield (*above, key)
                if len(above) < _MAX_DEPTH and holds_objects(inner):
                    yield from _paths(inner, (*above, key))


def key_in(row: Object, name: str) -> str | None:
    """Return the row's own spelling of a name."""
    if name in row:
        return name
    return next((key for key in row if plain_name(key) == plain_name(name)), None)


def value_at(value: Any, keys: Keys) -> Any:
    """Return a field's value, or None if it is absent.

    A field in a list of objects gives the list of their values.
    """
    if not keys:
        return value
    if isinstance(value, list):
        found = (value_at(item, keys) for item in value if isinstance(item, dict))
        return [x for each in found for x in (each if isinstance(each, list) else [each])]
    key = key_in(value, keys[0]) if isinstance(value, dict) else None
    return None if key is None else value_at(value[key], keys[1:])


def rows(
    file: DataFile, chosen: Annotation, objects: Iterable[tuple[int, Object]]
) -> Iterator[Row]:
    for number, row in objects:
        if key_in(row, chosen.text[0]) is None:
            raise file.error(
                number, f"has no {quoted(chosen.text[0])}. Add it, as null if unknown."
            )
        labels = value_at(row, chosen.labels) if chosen.labels else None
        # Prodigy keeps the label that it proposed, whatever the annotator answered.
        answer = row.get("answer") if chosen.choice.layout.kind == "texts" else None
        if answer in ("ignore", "reject") and "_task_hash" in row:
            if answer == "reject" and chosen.labels != ("answer",):
                file.warn(
                    "texts that were rejected in Prodigy are left out. Where accepting and "
                    "rejecting are the classes, set `labels: answer`."
                )
            labels = labels if labels == answer == "reject" else None
        more = {role: value_at(row, keys) for role, keys in chosen.more.items()}
        yield number, value_at(row, chosen.text), labels, more
