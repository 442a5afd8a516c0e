"""`conceptgrid run`: Snakemake on the bundled workflow."""

import argparse
import gc
import os
import re
import sys
from collections.abc import Sequence
from itertools import takewhile
from pathlib import Path
from typing import Annotated, NoReturn

import typer

from conceptgrid.engine.execution import warm
from conceptgrid.engine.job import FITTING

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
        succeeded = _launch(arguments)
    gc.freeze()  # Otherwise Python searches all those objects once more as it exits.
    sys.exit(0 if succeeded else 1)


def _launch(arguments: Sequence[str]) -> bool:
    # Whatever follows `--` is a target.
    options = list(takewhile(lambda each: each != "--", arguments))
    parser = argparse.ArgumentParser("conceptgrid run", add_help=False, allow_abbrev=False)
    parser.add_argument("--configfile", "--configfiles", nargs="+", action="extend", default=[])
    parser.add_argument("--profile", action="append", default=[])
    parser.add_argument("--only", action="append", default=[])
    parser.add_argument("--verbose", action="store_true")
    own, others = parser.parse_known_args(options)
    # Snakemake would take a target that follows for another config.
    files = own.configfile[:1] + [name for name in own.configfile[1:] if _is_config(name)]
    targets = [name for name in own.configfile if name not in files]
    targets += arguments[len(options) + 1 :]
    paths = [Path(name).absolute() for name in files]
    flags = [each for each in others if each not in _DRY]
    is_plain = not (targets or own.profile or own.verbose) and re.fullmatch(_CORES, " ".join(flags))
    if is_plain and flags == others:
        warm.start(FITTING)  # It imports on another core, while we import and plan.

    from conceptgrid.study.files import bundle
    from conceptgrid.study.progress.counting import count_if_long
    from conceptgrid.study.snakefile.invocation import RunCommand, run_snakemake

    if is_plain and flags != others and count_if_long(paths, own.only):
        return True

    def given(*flags: str) -> bool:
        return any(option.startswith(flags) for option in others)

    # These repeat profiles/default, which a user's own workflow profile would replace.
    passed = ["--ignore-incomplete"]
    if not given("--rerun-triggers"):
        passed += ["--rerun-triggers", "params"]
    is_dry, is_quiet = given("-n", "--dry"), given("-q", "--quiet")
    if not (is_dry or is_quiet):
        passed += ["--quiet", "host", "reason"]
    chosen = own.profile or given("--executor", "-e") or "SNAKEMAKE_PROFILE" in os.environ
    for name in own.profile if chosen else ["local"]:
        # A user's own profile of one of these names is spelled `./slurm`.
        folder = bundle() / "workflow" / "profiles" / name if name in ("local", "slurm") else name
        passed += ["--profile", str(folder)]
    # This is the last default, as it takes exactly one value and so cannot swallow a target.
    passed += ["--snakefile", str(bundle() / "Snakefile"), *others]
    if targets:
        passed += ["--", *targets]
    brief = not (is_dry or is_quiet or own.verbose)
    return run_snakemake(passed, RunCommand(paths, own.only, brief))


def _is_config(name: str) -> bool:
    path = Path(name)
    return path.parts[:1] != ("results",) and bool(path.suffix or path.is_file())
