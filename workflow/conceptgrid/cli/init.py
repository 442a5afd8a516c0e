"""`conceptgrid init`: a starter config."""

import shutil
from pathlib import Path
from typing import Annotated

import typer

from conceptgrid.errors import InputError


def init(
    folder: Annotated[Path, typer.Argument(metavar="[DIR]", help="Made if absent.")] = Path(),
) -> None:
    """Write a commented starter config, with a small corpus so that it runs as it is."""
    from conceptgrid.study.files import DEFAULT_FILES, bundle

    for name in DEFAULT_FILES:
        if (folder / name).exists():
            raise InputError(f"{folder / name} exists already. Edit it, or name another folder.")
    config = folder / DEFAULT_FILES[0]
    try:
        folder.mkdir(parents=True, exist_ok=True)
        for corpus in (folder / "example.conllu", folder / "example.txt"):
            if not corpus.exists():
                shutil.copyfile(bundle() / "resources" / corpus.name, corpus)
        shutil.copyfile(Path(__file__).with_name("starter.yaml"), config)
    except OSError as error:
        raise InputError(f"Cannot write to {folder}: {error.strerror}.") from None
    typer.echo(
        f"Wrote {config}. Name your model and data in it, then type `conceptgrid run` there."
    )
