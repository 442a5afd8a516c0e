"""`conceptgrid run`: Snakemake on the bundled workflow."""

import os
import sys
from collections.abc import Sequence
from itertools import takewhile
from pathlib import Path
from typing import Annotated, NoReturn

import typer


def run(
    arguments: Annotated[
        list[str] | None, typer.Argument(help="Any of Snakemake's arguments.")
    ] = None,
) -> None:
    """Run the workflow in the current folder.

    It takes the config named by --configfile, else config.yaml, else config/config.yaml, and
    with none of them runs the example. It uses all cores unless --cores says otherwise, and
    starts no more jobs at once than the machine's memory holds.
    Try -n for a dry run, the target `download` to fetch models and data and stop, and
    --profile slurm on a cluster.
    """
    launch(arguments or [])


def launch(arguments: Sequence[str]) -> NoReturn:
    from conceptgrid.study.files import bundle

    command = [sys.executable, "-m", "snakemake", *_defaults(arguments)]
    # Last of the defaults, as it takes exactly one value and so cannot swallow a target.
    command += ["--snakefile", str(bundle() / "Snakefile"), *_with_checked_configs(arguments)]
    command = _with_bundled_profiles(command, bundle() / "workflow" / "profiles")
    os.execv(sys.executable, command)


def _defaults(arguments: Sequence[str]) -> list[str]:
    def given(*flags: str) -> bool:
        return any(argument.startswith(flags) for argument in arguments)

    defaults = ["--rerun-incomplete"] if not given("--ignore-incomplete", "--ii") else []
    if not given("--profile", "--executor", "-e") and "SNAKEMAKE_PROFILE" not in os.environ:
        defaults += ["--profile", "local"]
    if not given("-q", "--quiet", "-n", "--dry", "--verbose"):
        defaults += ["--quiet", "host", "reason"]
    return defaults


def _with_bundled_profiles(arguments: Sequence[str], profiles: Path) -> list[str]:
    """`local` and `slurm` mean the bundled profiles. A user's own of that name is `./slurm`."""
    bundled = {path.name: str(path) for path in profiles.iterdir()}
    changed = list(arguments)
    for index, argument in enumerate(arguments):
        flag, _, value = argument.partition("=")
        if flag == "--profile" and value in bundled:
            changed[index] = f"{flag}={bundled[value]}"
        elif arguments[index - 1] == "--profile":
            changed[index] = bundled.get(argument, argument)
    return changed


def _with_checked_configs(arguments: Sequence[str]) -> list[str]:
    """Read the configs first: Snakemake names no line, and takes only UTF-8."""
    checked = list(arguments)
    for index, argument in enumerate(arguments):
        flag, _, value = argument.partition("=")
        if flag not in ("--configfile", "--configfiles"):
            continue
        if value:
            checked[index] = f"{flag}={_readable(Path(value))}"
            continue
        files = takewhile(lambda name: not name.startswith("-"), arguments[index + 1 :])
        for place, name in enumerate(files, index + 1):
            checked[place] = str(_readable(Path(name)))
    return checked


def _readable(path: Path) -> Path:
    """The config itself, or a copy of it in plain UTF-8."""
    from conceptgrid.fingerprint import fingerprint
    from conceptgrid.study.files import read_text, read_yaml

    read_yaml(path)
    text = read_text(path)
    if text.encode() == path.read_bytes().removeprefix(b"\xef\xbb\xbf"):
        return path
    copy = Path(".snakemake", "configs", fingerprint(text), path.name)
    copy.parent.mkdir(parents=True, exist_ok=True)
    copy.write_bytes(text.encode())
    return copy
