"""`conceptgrid inspect`: how a data file is read."""

from typing import Annotated, Any

import typer

from conceptgrid.errors import InputError


def inspect(
    file: Annotated[
        str, typer.Argument(help="A data file, a folder, a quoted glob, or a named data set.")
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
    if text and {",", "="} & set(text):
        try:
            next(parts(source)[0].read(Notes(), needs_labels=False), None)
        except InputError:  # No column has that very name.
            source = source.model_copy(update={"text": _columns(text)})
    notes = Notes()
    found = parts(source, notes)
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
