"""`conceptgrid run`: Snakemake on the bundled workflow."""

import argparse
import gc
import os
import re
import runpy
import sys
from collections.abc import Sequence
from itertools import takewhile
from pathlib import Path
from typing import Annotated, NoReturn

import typer

_DRY = ("-n", "--dry-run", "--dryrun")
_CORES = r"((-c|-j|--cores|--jobs)[ =]?([1-9]\d*|all))?"


def run(
    arguments: Annotated[
        list[str] | None, typer.Argument(help="Any of Snakemake's arguments.")
    ] = None,
) -> None:
    """Run the workflow in the current folder.

    It takes the config named by --configfile, else config.yaml, else config/config.yaml, and
    with none of them runs the example. It uses all cores unless --cores says otherwise, and
    starts no more jobs at once than the machine's memory holds.
    --only KEY=VALUE computes only some cells, as in --only model=bert --only layer=12.
    --verbose shows Snakemake's own output, and has a long dry run list its jobs. Try the target
    `download` to fetch models and data and stop, and --profile slurm on a cluster.
    """
    launch(arguments or [])


def launch(arguments: Sequence[str]) -> NoReturn:
    from conceptgrid.study.progress.interruption import ending_plainly

    gc.set_threshold(100_000)  # Imports and plans make objects that last.
    with ending_plainly():
        _launch(arguments)
    sys.exit()


def _launch(arguments: Sequence[str]) -> None:
    from conceptgrid.study.files import BRIEF_VARIABLE, FILES_VARIABLE, ONLY_VARIABLE, bundle
    from conceptgrid.study.shortcut import answered
    from conceptgrid.study.snakefile.invocation import check_arguments

    # Whatever follows `--` is a target.
    options = list(takewhile("--".__ne__, arguments))
    parser = argparse.ArgumentParser("conceptgrid run", add_help=False, allow_abbrev=False)
    parser.add_argument("--configfile", "--configfiles", nargs="+", action="extend", default=[])
    parser.add_argument("--profile", action="append", default=[])
    parser.add_argument("--only", action="append", default=[])
    parser.add_argument("--verbose", action="store_true")
    own, others = parser.parse_known_args(options)
    # Snakemake would take a target that follows for another config.
    files = own.configfile[:1] + [name for name in own.configfile[1:] if _is_config(name)]
    targets = [name for name in own.configfile if name not in files] + [
        *arguments[len(options) + 1 :]
    ]
    paths = [Path(name).absolute() for name in files]
    flags = [each for each in others if each not in _DRY]
    plain = not (targets or own.profile or own.verbose) and re.fullmatch(_CORES, " ".join(flags))
    if plain and answered(paths, own.only, dry=flags != others):
        gc.freeze()
        return
    os.environ[FILES_VARIABLE] = "\n".join(map(str, paths))
    os.environ[ONLY_VARIABLE] = "\n".join(own.only)

    def given(*flags: str) -> bool:
        return any(option.startswith(flags) for option in others)

    # As in profiles/default, which a user's own workflow profile would replace.
    command = ["snakemake", "--ignore-incomplete"]
    if not given("--rerun-triggers"):
        command += ["--rerun-triggers", "params"]
    os.environ[BRIEF_VARIABLE] = ""
    if not given("-q", "--quiet", "-n", "--dry"):
        command += ["--quiet", "host", "reason"]
        os.environ[BRIEF_VARIABLE] = "" if own.verbose else "1"
    chosen = own.profile or given("--executor", "-e") or "SNAKEMAKE_PROFILE" in os.environ
    for name in own.profile if chosen else ["local"]:
        # A user's own of one of these names is `./slurm`.
        bundled = name in ("local", "slurm")
        command += [
            "--profile",
            str(bundle() / "workflow" / "profiles" / name) if bundled else name,
        ]
    # Last of the defaults, as it takes exactly one value and so cannot swallow a target.
    command += ["--snakefile", str(bundle() / "Snakefile"), *others]
    sys.argv = command + ["--", *targets] * bool(targets)
    check_arguments(command[1:])
    runpy.run_module("snakemake", run_name="__main__", alter_sys=True)


def _is_config(name: str) -> bool:
    path = Path(name)
    return path.parts[:1] != ("results",) and bool(path.suffix or path.is_file())
