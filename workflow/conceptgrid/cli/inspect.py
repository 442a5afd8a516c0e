"""`conceptgrid inspect`: how a data file is read."""

from dataclasses import replace
from typing import TYPE_CHECKING, Annotated, Any

import typer

from conceptgrid.errors import InputError

if TYPE_CHECKING:
    from conceptgrid.corpus.config import Source
    from conceptgrid.corpus.records import Notes
    from conceptgrid.corpus.sources import Part

_MOST_BYTES = 50_000_000


def inspect(
    file: Annotated[
        str,
        typer.Argument(
            help="A data file, a folder, a quoted glob, an hf:// address, or a named data set."
        ),
    ],
    labels: Annotated[
        str | None, typer.Option(help="The column, field or CoNLL-U feature with the labels.")
    ] = None,
    text: Annotated[
        str | None,
        typer.Option(
            help="The column or field with the text, the words or the messages. A,B is a pair, "
            "and user=A,assistant=B a conversation."
        ),
    ] = None,
    group: Annotated[
        str | None, typer.Option(help="The column or field whose equal values stay in one split.")
    ] = None,
    templated: Annotated[
        bool | None, typer.Option(help="Whether the texts have a chat template applied.")
    ] = None,
    records: Annotated[
        bool, typer.Option("--records", help="Print every record as JSON Lines instead.")
    ] = False,
    format: Annotated[
        str | None, typer.Option(help="The format, if it is not recognised rightly.")
    ] = None,
    encoding: Annotated[
        str | None, typer.Option(help="The encoding, if not UTF-8, UTF-16 or Windows-1252.")
    ] = None,
) -> None:
    """Say how a data file is read, and count what it holds."""
    from conceptgrid.corpus import summary
    from conceptgrid.corpus.config import Source
    from conceptgrid.corpus.records import Notes
    from conceptgrid.corpus.sources import parts

    # Not validated as a config is: the readers say what is wrong with a setting.
    source = Source.model_construct(
        data=(file,),
        labels=labels,
        text=text,
        format=format,
        encoding=encoding,
        group=group,
        templated=templated,
    )
    source, notes = source.with_metadata() if source.hub_entries else source, Notes()
    found = _from_hub(source, notes, records) if source.hub_entries else parts(source, notes)
    if text and {",", "="} & set(text):
        try:
            next(found[0].read(Notes(), needs_labels=False), None)
        except InputError:  # No column has that very name.
            source = source.model_copy(update={"text": _columns(text)})
            found = [replace(part, source=source) for part in found]
    # Read to the end first, so that a damaged file prints nothing that looks like a result.
    read = summary.read_all(found, notes)
    problems = summary.label_problems(found, read)
    if not records:
        typer.echo(summary.describe(found, read, notes))
        if problems:
            raise InputError(problems[0])
        return
    for record in (record for some, _ in read for record in some):
        typer.echo(summary.as_json(record).encode())
    if +notes:
        typer.echo(f"Skipped: {summary.counts(+notes)}", err=True)
    for warning in summary.warnings([*notes.warnings, *problems]):
        typer.echo(warning, err=True)


def _from_hub(source: "Source", notes: "Notes", whole: bool) -> list["Part"]:
    """Fetch a source's files. Of a large one, only the start of one file of each split is read."""
    from conceptgrid.corpus.hub.addresses import HubListing
    from conceptgrid.corpus.hub.fetching import require_readable_whole
    from conceptgrid.corpus.hub.repository import download, lack_of_space
    from conceptgrid.corpus.streaming.survey import survey_file
    from conceptgrid.engine.memo import Memo

    listing, (address,) = HubListing(real=False), source.hub_entries
    found = listing.parts(source, notes)
    every = [file for part in found for file in listing.files[part.path]]
    if whole := whole or sum(file.size for file in every) <= _MOST_BYTES:
        require_readable_whole(address, every)
    else:
        found = [*{part.split: part for part in reversed(found)}.values()][::-1]
        notes.warn(address, f"has {len(every):,} files. Only the start of each split is read here.")
    files = [file for part in found for file in listing.files[part.path]]
    if problem := lack_of_space(files):
        raise InputError(f"{address}: {problem}")
    download(files)
    if whole:
        return found
    return [replace(part, blocks=(*survey_file(part, Memo(write=False))[:1],)) for part in found]


def _columns(text: str) -> Any:
    """Return the task key `text`, from its spelling in an option."""
    from conceptgrid.corpus.config import Source

    names = [name.strip() for name in text.split(",")]
    try:
        given = dict(name.split("=", 1) for name in names) if "=" in text else names
        return Source.model_validate({"text": given}).text
    except ValueError:
        raise InputError(
            f"--text {text}: give one column, a pair such as premise,hypothesis, or a conversation "
            "such as user=prompt,assistant=reply."
        ) from None
